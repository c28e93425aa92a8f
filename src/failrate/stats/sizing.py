"""How large a baseline must be, how far `--until-decided` may go, and how far it usually does."""

from __future__ import annotations

import math
from collections.abc import Sequence

from failrate.stats.estimates import Drop, FailureRate
from failrate.stats.gate import ALPHA
from failrate.stats.planning import smallest
from failrate.stats.scores import Count

# Trials in all, times the square of the margin. With these, a pass or a fail is certain by the
# last checkpoint even if every case is a coin toss.
_BASELINE, _CANDIDATE = 10, 15

# Fewer repeats than these can't show one broken case among many.
_FEWEST_BASELINE, _FEWEST_CANDIDATE = 10, 15

# Trials in all, times the limit: enough to decide a rate of half the limit, or of twice it.
_LIMIT = 50

USUAL_LIMIT_LEVEL = 0.005
"""About the level at which a checkpoint passes a limit."""

# A pass and a fail each need about 2 standard errors, so the margin must hold 4 of them.
_ERRORS_TO_DECIDE = 2 * 1.96


def baseline_repeats(cases: int, margin: float) -> int:
    """The repeats that a baseline needs, for later runs to be decided against it."""
    return max(_FEWEST_BASELINE, _shared(_BASELINE / margin**2, cases))


def most_repeats_for_margin(cases: int, margin: float) -> int:
    return max(_FEWEST_CANDIDATE, _shared(_CANDIDATE / margin**2, cases)) if margin else 0


def most_repeats_for_limit(cases: int, limit: float) -> int:
    return _shared(_LIMIT / limit, cases) if limit else 0


def smallest_decided_drop(before: Sequence[Count], repeats: int) -> float:
    """The smallest margin at which so many repeats are sure to pass or fail."""
    return _ERRORS_TO_DECIDE * math.sqrt(_unchanged(before, repeats).variance)


def can_decide(before: Sequence[Count], margin: float, repeats: int) -> bool:
    return smallest_decided_drop(before, repeats) <= margin


def usual_repeats(before: Sequence[Count], margin: float, most: int) -> int:
    """About how many repeats an unchanged system needs to pass, and at most `most`."""

    def passes(repeats: int) -> bool:
        drop = _unchanged(before, repeats)
        return drop.reach(ALPHA / 4) + math.sqrt(drop.variance) / 2 < margin

    return smallest(passes, min(2, most), most) or most


def _unchanged(before: Sequence[Count], repeats: int) -> Drop:
    """No drop, as sure as it would be with a candidate of so many repeats."""
    baseline = FailureRate.of(before).with_unseen_spread()
    variance = baseline.variance * baseline.repeats / repeats
    return Drop(baseline, FailureRate(baseline.value, variance, len(before), repeats, ()))


def _shared(trials: float, cases: int) -> int:
    return math.ceil(round(trials, 6) / max(1, cases))
