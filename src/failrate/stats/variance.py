"""Split the variance of a score among the judge, the system and the choice of cases.

Judgings are nested in outputs, and outputs in cases. Each level's spread, less what the level
below explains, estimates its component (the method of moments, with every case weighing the
same, as it does in the score). A level that was never repeated can't be told from the one above.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from failrate.stats.scores import Count


@dataclass(frozen=True)
class Component:
    """One source of noise, or several that the design can't separate."""

    sources: tuple[str, ...]
    of_verdict: float
    """Its part of the variance of one verdict on one output of a case drawn at random."""
    of_score: float
    """Its part of the variance of the score of a run like this, with each output judged once."""


def split_variance(cases: Sequence[Sequence[Count]]) -> list[Component]:
    """The components, innermost first. Each case lists (passes, judgings) for each output.

    One case says nothing of how cases differ, so then `cases` is in no component.
    """
    means = [[passes / judgings for passes, judgings in case] for case in cases]
    per_output = fmean(1 / len(case) for case in cases)
    components: list[Component] = []
    merged: tuple[str, ...] = ()

    def add(source: str, variance: float | None, weight: float) -> None:
        nonlocal merged
        merged = (*merged, source)
        if variance is not None:
            kept = max(0.0, variance)
            components.append(Component(merged, kept, kept * weight / len(cases)))
            merged = ()

    judge = _mean([_mean([_bernoulli(*output) for output in case]) for case in cases])
    add("judge", judge, per_output)
    # How much of the judge's variance is left in the mean verdict on an output of each case.
    judge_left = [(judge or 0) * fmean(1 / judgings for _, judgings in case) for case in cases]
    within = [_sample_variance(case) for case in means]
    system = _mean(
        [None if w is None else w - left for w, left in zip(within, judge_left, strict=True)]
    )
    add("system", system, per_output)
    between = _sample_variance([fmean(case) for case in means])
    explained = fmean(
        ((system or 0) + left) / len(case) for case, left in zip(cases, judge_left, strict=True)
    )
    add("cases", None if between is None else between - explained, 1)
    return components


def _bernoulli(passes: int, judgings: int) -> float | None:
    """The unbiased estimate of p (1 − p)."""
    if judgings < 2:
        return None
    return passes * (judgings - passes) / (judgings * (judgings - 1))


def _sample_variance(values: Sequence[float]) -> float | None:
    if len(values) < 2:
        return None
    mean = fmean(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def _mean(values: Sequence[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
