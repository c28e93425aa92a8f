"""How many repeats would probably decide an inconclusive gate.

Each look makes the next one stricter, so the advice aims to need only one more.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from statistics import NormalDist

from failrate.stats.estimates import Drop, Estimate
from failrate.stats.gate import Levels
from failrate.stats.paired import PairedTest
from failrate.stats.planning import smallest

# A run of exactly the size that the present figure calls for decides about half the time.
_HEADROOM = 1.5

# A figure that sits on its limit calls for no size at all. But it is unlikely to stay there,
# and this much growth decides about two times in three.
_MOST_GROWTH = 25

_UNDECIDED = 0.10
_ONE_STANDARD_ERROR = NormalDist().cdf(-1)
_MOST_REPEATS = 10**15

# Running the baseline again is a nuisance, worth this many times more repeats to avoid.
_BASELINE_NUISANCE = 3


@dataclass(frozen=True)
class Extension:
    """The repeats that each case should have in all."""

    repeats: int
    baseline_too: bool = False


def to_decide_limit(now: Estimate, limit: float, levels: Levels) -> Extension:
    """For a run with no failures it is exact: the fewest repeats that pass if none comes."""

    def decides(repeats: int) -> bool:
        later = now.at(repeats)
        return later.upper(levels.clear) <= limit or later.lower(levels.fail) > limit

    # Showing a small limit takes many trials, however few the run began with.
    most = _MOST_GROWTH * max(now.repeats, math.ceil(1 / limit / now.cases) if limit else 0)
    repeats = smallest(decides, now.repeats + 1, most) or most
    flawless = now.value == 0 and now.variance == 0
    return Extension(repeats if flawless else min(most, math.ceil(repeats * _HEADROOM)))


def to_decide_baseline(test: PairedTest, margin: float, levels: Levels) -> Extension:
    """Prefer more repeats of the candidate alone, unless the baseline's own noise is too large."""
    baseline, candidate = test.baseline.with_unseen_spread(), test.candidate.with_unseen_spread()
    now = Drop(baseline, candidate)

    def decides(baseline_repeats: int, repeats: int) -> bool:
        later = Drop(baseline.at(baseline_repeats), candidate.at(repeats))
        passes_below = margin - later.reach(levels.clear)
        fails_above = later.reach(levels.fail / 2)
        # New trials move the drop by as much as they take off its uncertainty.
        moves = now.reach(_ONE_STANDARD_ERROR) ** 2 - later.reach(_ONE_STANDARD_ERROR) ** 2
        drop = NormalDist(now.value, math.sqrt(max(moves, 1e-30)))
        return drop.cdf(fails_above) - drop.cdf(passes_below) <= _UNDECIDED

    least = math.ceil(now.repeats * _HEADROOM)
    both = smallest(lambda n: decides(n, n), least, _MOST_REPEATS) or _MOST_REPEATS
    least, most = math.ceil(candidate.repeats * _HEADROOM), _BASELINE_NUISANCE * both
    if least <= most and (alone := smallest(lambda n: decides(1, n), least, most)):
        return Extension(alone)
    return Extension(both, baseline_too=both > baseline.repeats)
