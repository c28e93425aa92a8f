"""Rank the variants of one run, and find where one is shown to be better than another."""

from __future__ import annotations

import math
from collections.abc import Mapping
from statistics import fmean

from failrate.amounts import Amounts, Values
from failrate.analysis.counts import count_trials
from failrate.analysis.shapes.summary import SummaryJson
from failrate.analysis.shapes.variants import Measure, RankedVariant
from failrate.records import Source
from failrate.stats.gate import ALPHA
from failrate.stats.means import ratio_of_means
from failrate.stats.paired import PairedTest

_SHARES: dict[Measure, float] = {"reliability": 0.5, "cost": 0.25, "latency": 0.25}
"""How the 5% chance of a wrong "better" anywhere in the table is shared by its columns."""
_LEAST_SECONDS = 0.001
"""A smaller difference in latency could be the harness's own."""


class _Variant:
    """One variant's unperturbed trials, by case."""

    def __init__(self, source: Source) -> None:
        self.amounts = Amounts()
        recorded = count_trials(source, [self.amounts])
        self.counts = {k: c for k, c in recorded.items() if c.valid and c.perturbation is None}

    def values(self, quantity: str) -> dict[str, Values]:
        """Empty unless every valid trial states the quantity, since a gap would look cheap."""
        found = self.amounts.of(quantity)
        whole = all(key in found and found[key].trials == c.valid for key, c in self.counts.items())
        return {key: found[key] for key in self.counts} if whole else {}

    def mean(self, quantity: str) -> float | None:
        values = self.values(quantity).values()
        return fmean(each.mean for each in values) if values else None

    def is_ahead(self, other: _Variant, measure: Measure, level: float) -> bool:
        if measure == "reliability":
            return self._fails_less(other, level)
        quantity = "cost" if measure == "cost" else "duration"
        ours, theirs = self.values(quantity), other.values(quantity)
        shared = [(theirs[key], ours[key]) for key in ours if key in theirs]
        # A crash is quick and cheap, and no saving.
        if not shared or sum(new.crashes - old.crashes for old, new in shared) > 0:
            return False
        change = ratio_of_means([(old.moments, new.moments) for old, new in shared], 2 * level)
        least = _LEAST_SECONDS if measure == "latency" else 0
        return change.upper < 1 - 1e-6 and change.baseline - change.candidate > least

    def _fails_less(self, other: _Variant, level: float) -> bool:
        """Over the whole suite, even with its own invalid trials counted as failures."""
        pairs = [
            ((c.passed, c.valid + min(c.invalid, c.unfilled)), (theirs.passed, theirs.valid))
            for key, c in self.counts.items()
            if (theirs := other.counts.get(key))
        ]
        if not pairs:
            return False
        test = PairedTest(pairs)
        return test.p_suite <= level and test.drop.value > 0


def ranking(
    sources: Mapping[str, Source], systems: Mapping[str, SummaryJson]
) -> list[RankedVariant]:
    """The most reliable first. Cost and then latency break a tie."""
    variants = {name: _Variant(source) for name, source in sources.items()}
    claims = len(variants) * (len(variants) - 1)
    rows: list[RankedVariant] = []
    for name, variant in variants.items():
        trials, success = systems[name]["trials"], systems[name]["success"]
        estimate, bounds = success["estimate"], success["these_cases"]
        others = {key: other for key, other in sorted(variants.items()) if key != name}
        rows.append(
            {
                "name": name,
                "valid": trials["valid"],
                "failed": trials["failed"],
                "failure_rate": None if estimate is None else 1 - estimate,
                "interval": bounds and [1 - bounds[1], 1 - bounds[0]],
                "cost": variant.mean("cost"),
                "latency_s": variant.mean("duration"),
                "ahead_of": {
                    measure: [
                        key
                        for key, other in others.items()
                        if variant.is_ahead(other, measure, ALPHA * share / claims)
                    ]
                    for measure, share in _SHARES.items()
                },
            }
        )
    return sorted(rows, key=_place)


def _place(row: RankedVariant) -> tuple[list[float], str]:
    figures = row["failure_rate"], row["cost"], row["latency_s"]
    return [math.inf if figure is None else round(figure, 10) for figure in figures], row["name"]
