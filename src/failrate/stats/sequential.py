"""Wald's test of one condition, and the early pass of a run whose manifest names no other rule.

Every other run that may stop early follows `stopping.py`.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from failrate.stats.estimates import Estimate
from failrate.stats.gate import ALPHA, DEFAULT_MARGIN, Outcome
from failrate.stats.paired import Pair, PairedTest

WALD = "wald"
"""The name of Wald's test in a manifest."""

LEAST_EARLY_P = 0.3

# An early pass needs a stricter bound than the last look does: a quarter of its error rate.
_EARLY_LEVEL = ALPHA / 4  # z = 2.241

_PASS_AT = math.log(20)
_FAIL_AT = -math.log(10)


def clears_baseline_early(
    pairs: Sequence[Pair], least_p: float, margin: float = DEFAULT_MARGIN
) -> bool:
    """Whether a run that skipped some of its trials may pass its baseline."""
    test = PairedTest(pairs)
    return test.drop.upper(_EARLY_LEVEL) < margin and test.p_value >= least_p


def clears_limit_early(now: Estimate, limit: float) -> bool:
    """Whether a run that skipped some of its trials may pass its limit."""
    return now.upper(_EARLY_LEVEL) <= limit


def good_rate(limit: float) -> float:
    """The rate that the sequential test tells apart from the limit. One between them may fail."""
    return limit / 5


def sequential_test(failures: int, trials: int, limit: float) -> Outcome:
    """Wald's test of one condition against a limit. Ask after every trial, until it decides.

    A rate at or above the limit passes at most 5% of the time, however long it goes on. A
    fail shows only that the rate is not as low as `good_rate(limit)`.
    """
    if limit == 0:
        return "fail" if failures else "inconclusive"
    if limit == 1:
        return "pass" if trials else "inconclusive"
    gain, loss = _steps(limit)
    evidence = (trials - failures) * gain - failures * loss
    if evidence >= _PASS_AT:
        return "pass"
    return "fail" if evidence <= _FAIL_AT else "inconclusive"


def sequential_cap(failures: int, trials: int, limit: float) -> int:
    """A number of trials in all within which an undecided test will very likely decide."""
    gain, loss = _steps(limit)
    flawless = math.ceil(_PASS_AT / gain)
    if failures == 0:
        return max(flawless, trials + 1)
    # The walk is slowest where it has no drift: a mean of pass * fail / variance steps.
    return trials + max(flawless, math.ceil(3 * _PASS_AT * -_FAIL_AT / (gain * loss)))


def _steps(limit: float) -> tuple[float, float]:
    """The log likelihood ratio that a pass adds, and the one that a failure takes away."""
    good = good_rate(limit)
    return math.log1p(-good) - math.log1p(-limit), math.log(limit / good)
