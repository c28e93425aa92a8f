"""How many repeats would decide an inconclusive gate, if the rates seen so far hold."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from failrate.stats.estimates import Estimate, FailureRate
from failrate.stats.gate import Levels
from failrate.stats.intervals import normal_quantile
from failrate.stats.paired import Pair, PairedTest
from failrate.stats.planning import smallest
from failrate.stats.scores import Count, half_width

# A run of exactly the projected size decides about half the time, and each look makes the
# next one stricter. So advice leaves room for the rates to move.
_HEADROOM = 1.5

_MOST_GROWTH = 200

# Running the baseline again is a nuisance, worth this many times more repeats to avoid.
_BASELINE_NUISANCE = 4


@dataclass(frozen=True)
class Extension:
    """The repeats that each case should have in all."""

    repeats: int
    baseline_too: bool = False


def to_decide_limit(now: Estimate, limit: float, levels: Levels) -> Extension | None:
    """None if the figure is so near the limit that no practical run would decide."""

    def decides(repeats: int) -> bool:
        later = now.at(repeats)
        return later.upper(levels.clear) <= limit or later.lower(levels.fail) > limit

    # Showing a small limit takes many trials, however few the run began with.
    most = _MOST_GROWTH * max(now.repeats, math.ceil(1 / limit / now.cases) if limit else 0)
    repeats = smallest(decides, now.repeats + 1, most)
    if repeats is None:
        return None
    flawless = now.value == 0 and now.variance == 0
    return Extension(repeats if flawless else math.ceil(repeats * _HEADROOM))


def to_decide_baseline(pairs: Sequence[Pair], margin: float, levels: Levels) -> Extension | None:
    """Prefer more repeats of the candidate alone, unless the baseline's own noise is too large."""
    before, after = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    baseline, candidate = FailureRate.of(before), FailureRate.of(after)
    fewest_before, fewest_after = baseline.repeats, candidate.repeats
    drop = candidate.value - baseline.value
    z = normal_quantile(1 - levels.clear)

    def decides(baseline_repeats: int, repeats: int) -> bool:
        variance = baseline.at(baseline_repeats).variance + candidate.at(repeats).variance
        size = len(pairs) * min(baseline_repeats, repeats)
        # A lucky candidate is not expected to stay ahead.
        if max(drop, 0) + half_width(_HEADROOM * variance, size, z) < margin:
            return True
        if drop <= 0:
            return False
        later = zip(_grown(before, baseline_repeats), _grown(after, repeats), strict=True)
        return PairedTest(list(later)).p_suite <= levels.fail / 2 / _HEADROOM**2

    for both in _ladder(min(fewest_before, fewest_after)):
        if decides(max(both, fewest_before), max(both, fewest_after)):
            break
    else:
        return None
    for alone in _ladder(fewest_after):
        if alone > _BASELINE_NUISANCE * both:
            break
        if decides(fewest_before, alone):
            return Extension(alone)
    return Extension(max(both, fewest_after), baseline_too=both > fewest_before)


def _ladder(repeats: int) -> Iterator[int]:
    most = _MOST_GROWTH * repeats
    while repeats < most:
        repeats = math.ceil(repeats * _HEADROOM)
        yield repeats


def _grown(counts: Sequence[Count], repeats: int) -> list[Count]:
    """The same rates at more repeats. Rounding is carried along, so that the total keeps up."""
    grown, carried = [], 0.0
    for s, n in counts:
        size = max(n, repeats)
        passes = s * size // n
        if s * size % n:
            carried += s * size % n / n
            if carried >= 0.5:
                passes, carried = passes + 1, carried - 1
        grown.append((passes, size))
    return grown
