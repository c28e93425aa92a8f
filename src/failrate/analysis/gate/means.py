"""Compare two runs' mean cost, tokens, duration and scores, and hold them to the spec's limits."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import cached_property
from statistics import fmean
from typing import cast

from failrate.amounts import SCORE, USED
from failrate.analysis.completeness import max_invalid
from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import Finding, as_sentence, names
from failrate.analysis.shapes.gate import RuleFigures
from failrate.analysis.shapes.means import MeanJson, Quantity
from failrate.jsondata import mapping
from failrate.pricing import currency_of
from failrate.records import Notice, Source
from failrate.stats.gate import ALPHA, Outcome
from failrate.stats.means import MeanChange, difference_of_means, ratio_of_means
from failrate.text import clip, plural

MEAN_LIMITS = ("max_increase", "max_score_drop")
"""The keys of the `gate` block, which are also the kinds of their findings."""

_ROUNDING = 1e-6
"""Means are kept to 7 digits, and a change that equals its limit doesn't exceed it."""

_REMEDIES = {
    "cost": "Have every trial report its cost, or its tokens with `prices` in the spec",
    "tokens": "Have every trial report its tokens, or use `capture: true`",
    "duration": "Use results that give each trial's duration",
    "score": "Have a check return `Verdict(passed, score=...)` in every trial",
}


def compare_means(baseline: GateCounts | None, candidate: GateCounts) -> list[Mean]:
    """Each quantity that either run has, or that is limited. The limits share one 5%."""
    if baseline is None:
        return []
    block, runs = candidate.source.spec_block("gate"), (baseline, candidate)
    given = candidate.mean_limits
    limits = {**mapping(block.get("max_increase")), **given.get("max_increase", {})}
    scores = sorted({name for run in runs for name in run.amounts.scores})
    # A check that only the candidate has can't have fallen. One that it lost may have.
    if (drop := {**block, **given}.get("max_score_drop")) is not None:
        limits |= dict.fromkeys(baseline.amounts.scores or scores or [SCORE], drop)
    used = [n for n in USED if n in limits or any(n in run.amounts.values for run in runs)]
    before = {item.id for item in baseline.counts.values() if item.valid}
    shared = [item.id for item in candidate.deciding() if item.valid and item.id in before]
    return [
        Mean(name, baseline, candidate, shared, limits.get(name), len(limits))
        for name in [*used, *(scores or [SCORE] * (SCORE in limits))]
    ]


def limit_flags(candidate: GateCounts) -> list[str]:
    """The flags that repeat the limits which this gate was given."""
    given = candidate.mean_limits
    rises = given.get("max_increase", {}).items()
    flags = [f"--max-increase={name}={limit * 100:.12g}%" for name, limit in rises]
    return flags + [f"--max-score-drop={given[key]}" for key in given.keys() & {"max_score_drop"}]


def mean_warnings(means: list[Mean], candidate: GateCounts, has_baseline: bool) -> Iterator[Notice]:
    block = candidate.source.spec_block("gate")
    keys = [f"`gate.{key}`" for key in MEAN_LIMITS if block.get(key) not in (None, {})]
    if keys and not has_baseline:
        message = f"There is no baseline, so nothing was held to {' or '.join(keys)}."
        yield Notice("limit_needs_baseline", f"{message} Give one with --baseline.")
    for mean in means:
        if mean.outcome == "pass" and mean.gap:
            message = f"the limit on {mean.subject} was judged on part of the trials: {mean.gap}"
            yield Notice("partly_measured", as_sentence(message))


class Mean:
    """One quantity in two runs. `shared` are the deciding conditions with valid trials in both."""

    def __init__(
        self,
        name: str,
        baseline: GateCounts,
        candidate: GateCounts,
        shared: list[str],
        limit: float | None,
        limits: int,
    ) -> None:
        self.name, self.limit = name, limit
        self.is_score = name.startswith(SCORE)
        self.quantity = cast(Quantity, "score" if self.is_score else name)
        self.check = name.removeprefix(SCORE) or None if self.is_score else None
        self.subject = f'the score of "{clip(self.check, 60)}"' if self.check else self.quantity
        self._runs = {"baseline": baseline, "candidate": candidate}
        self._values = {side: run.amounts.of(name) for side, run in self._runs.items()}
        old, new = self._values.values()
        # A check may belong to some cases only, but every trial has a cost.
        self._shared = [key for key in shared if not self.is_score or key in old or key in new]
        self._paired = [key for key in self._shared if key in old and key in new]
        self._alpha = ALPHA if limit is None else 2 * candidate.alpha / limits
        self._currencies = [_currency(run.source) for run in (baseline, candidate)]
        self._clash = name == "cost" and len(set(self._currencies)) > 1 and bool(self._paired)

    @cached_property
    def _change(self) -> MeanChange | None:
        if not self._paired or self._clash:
            return None
        old, new = self._values.values()
        pairs = [(old[key].moments, new[key].moments) for key in sorted(self._paired)]
        if self.is_score:
            return difference_of_means(pairs, self._alpha)
        ratio = ratio_of_means(pairs, self._alpha)
        relative = (value - 1 for value in (ratio.estimate, ratio.lower, ratio.upper))
        return MeanChange(ratio.baseline, ratio.candidate, *relative)

    @cached_property
    def outcome(self) -> Outcome | None:
        if self.limit is None:
            return None
        if change := self._change:
            least = -change.upper if self.is_score else change.lower
            size = abs(change.baseline) if self.is_score else 1 + self.limit
            if least > self.limit + _ROUNDING * size:
                return "fail"
        return "inconclusive" if change is None or self._gaps[1] else "pass"

    @property
    def gap(self) -> str | None:
        return ", and ".join(self._gaps[0]) or None

    @cached_property
    def _gaps(self) -> tuple[list[str], bool]:
        """What wasn't measured, and whether that is too much for a pass.

        A crash is judged as a failure, so what it didn't live to report is only mentioned.
        """
        what = f'score of "{clip(self.check, 60)}"' if self.check else self.quantity
        if empty := [side for side, values in self._values.items() if not values]:
            if len(empty) == 2:
                return [f"neither run has any {what}"], True
            is_file = self._runs[empty[0]].source.counts_only
            return [f"the {empty[0]}{' file' * is_file} has no {what}"], True
        if self._clash:
            old, new = (clip(name, 20) for name in self._currencies)
            return [f"the baseline's cost is in {old} and the candidate's in {new}"], True
        if not self._paired:
            return [f"no case has its {what} in both runs"], True
        gaps, serious = [], False
        for side, run in self._runs.items():
            values, amounts = self._values[side], run.amounts
            crashes = {key: amounts.crashes_without(self.name, key) for key in self._shared}
            due = {key: run.recorded[key].valid - crashes[key] for key in self._shared}
            have = sum(values[key].trials for key in self._shared if key in values)
            expected, lost = sum(due.values()), [k for k in due if due[k] and k not in values]
            if (lacking := expected - have) > 0:
                gap = f"{lacking:,} of the {side}'s {plural(expected, 'trial')} gave no {what}"
                gaps.append(gap + (f" (all those of {names(lost, 3)})" if lost else ""))
                serious |= lacking > max_invalid(self._runs["candidate"].source) * expected + 1e-9
                serious |= bool(lost) and side == "candidate"
            if crashed := sum(crashes.values()):
                gaps.append(f"{plural(crashed, 'trial')} of the {side} crashed and gave no {what}")
        candidate = self._runs["candidate"]
        planned = [item.id for item in candidate.deciding() if not item.valid]
        if unrun := [key for key in planned if key in self._values["baseline"]]:
            gaps.append(f"the candidate has no valid trial of {names(unrun, 3)}")
        return gaps, serious

    def judge(self) -> Finding:
        """The finding of a quantity that has a limit."""
        assert self.limit is not None
        assert self.outcome is not None
        kind = MEAN_LIMITS[self.is_score]
        limit = f"{self.limit:g}" if self.is_score else f"{self.limit * 100:g}%"
        name = f"{self.subject} {'falls' if self.is_score else 'rises'} by at most {limit}"
        figures: RuleFigures = {"limit": self.limit, "quantity": self.quantity}
        if self.outcome == "inconclusive":
            reason = f"the limit on {self.subject} can't be judged: {self.gap}"
            finding = Finding.unmeasured(kind, name, reason)
            finding.figures, finding.advice = figures, self._advice()
            return finding
        row = self.to_dict()
        state = "over" if self.outcome == "fail" else "not shown to be over"
        reason = (
            f"{self.subject if self.check else f'mean {self.subject}'} "
            f"{'changed by ' + change_text(row) if row['change'] is not None else 'rose from 0'} "
            f"({range_text(row)}), which is {state} the allowed "
            f"{'drop' if self.is_score else 'rise'} of {limit}"
        )
        return Finding(kind, name, self.outcome, reason, figures)

    def _advice(self) -> str | None:
        if not self._shared and not self.is_score:
            return None  # The runs share no measured case, which another finding explains.
        if self._clash:
            return "Price both runs in one currency."
        if self._values["candidate"] and not self._values["baseline"]:
            if self._runs["baseline"].source.counts_only:
                return "Make the baseline file again, from a run that has what it lacks."
            return "Make a new baseline."
        if self.check and not self._values["candidate"]:
            return "Restore that check's name and score, or make a new baseline."
        return f"{_REMEDIES[self.quantity]}."

    def to_dict(self) -> MeanJson:
        change = self._change
        units = {"cost": self._currencies[bool(self._values["candidate"])], "duration": "s"}
        return {
            "quantity": self.quantity,
            "check": self.check,
            "unit": None if self.is_score else units.get(self.name, self.name),
            "baseline": change.baseline if change else self._alone("baseline"),
            "candidate": change.candidate if change else self._alone("candidate"),
            "change": _finite(change.estimate) if change else None,
            "interval": [_finite(change.lower), _finite(change.upper)] if change else None,
            "confidence": 1 - self._alpha,
            "paired_cases": len(self._paired),
            "gap": self.gap,
            "limit": self.limit,
            "outcome": self.outcome,
        }

    def _alone(self, side: str) -> float | None:
        """One run's mean, where there is nothing to pair it with."""
        values = self._values[side]
        means = [values[key].moments.mean for key in self._shared if key in values]
        return fmean(means) if means and not self._clash else None


def change_text(row: MeanJson) -> str:
    return "-" if row["change"] is None else _signed(row["change"], row)


def range_text(row: MeanJson) -> str:
    """The interval on a change, with its confidence."""
    low, high = row["interval"] or (None, None)
    level = f"{row['confidence'] * 100:.3g}% range"
    if row["quantity"] != "score" and row["baseline"] == 0 and row["candidate"]:
        return "it was 0 before"
    if low is None or (high is None and low <= -1):
        return "too few trials for a range"
    if high is None:
        return f"{level} {_signed(low, row)} or more"
    return f"{level} {_signed(low, row)} to {_signed(high, row)}"


def _signed(change: float, row: MeanJson) -> str:
    if row["quantity"] == "score":
        return f"{round(change, 12) or 0:+.3g}"
    return f"{round(change * 100, 1) or 0:+,.{int(abs(change) < 1)}f}%".replace(".0%", "%")


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _currency(source: Source) -> str:
    name = currency_of(source.spec_block("prices"))
    return "USD" if name == "$" else name.upper()
