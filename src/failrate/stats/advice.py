"""How many repeats would decide an inconclusive gate, if the rates seen so far hold."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from failrate.stats.gate import FailureRate, Levels
from failrate.stats.intervals import normal_quantile
from failrate.stats.paired import Pair, PairedTest
from failrate.stats.planning import smallest
from failrate.stats.scores import Count, group_counts, half_width, mean_and_variance

# A run of exactly the projected size decides about half the time, and each look makes the
# next one stricter. So advice leaves room for the rates to move.
_HEADROOM = 1.5

_MOST_GROWTH = 200
_MOST_LIMIT_TRIALS = 10**9

# Running the baseline again is a nuisance, worth this many times more repeats to avoid.
_BASELINE_NUISANCE = 4


@dataclass(frozen=True)
class Extension:
    """The repeats that each case should have in all."""

    repeats: int
    baseline_too: bool = False


def to_decide_limit(counts: Sequence[Count], limit: float, levels: Levels) -> Extension | None:
    """None if the rate is so near the limit that no practical run would decide."""
    now, fewest = FailureRate.of(counts), min(n for _, n in counts)

    def decides(repeats: int) -> bool:
        later = replace(now, variance=_variance_at(counts, repeats), size=len(counts) * repeats)
        return later.upper(levels.clear) <= limit or later.lower(levels.fail) > limit

    if now.rate == 0:
        flawless = smallest(decides, fewest + 1, _MOST_LIMIT_TRIALS)
        return None if flawless is None else Extension(flawless)
    most = max(_MOST_GROWTH * fewest, math.ceil(_MOST_GROWTH / limit / len(counts)))
    repeats = smallest(decides, fewest + 1, most)
    return None if repeats is None else Extension(math.ceil(repeats * _HEADROOM))


def to_decide_baseline(pairs: Sequence[Pair], margin: float, levels: Levels) -> Extension | None:
    """Prefer more repeats of the candidate alone, unless the baseline's own noise is too large."""
    before, after = [pair[0] for pair in pairs], [pair[1] for pair in pairs]
    fewest_before, fewest_after = min(n for _, n in before), min(n for _, n in after)
    drop = FailureRate.of(after).rate - FailureRate.of(before).rate
    z = normal_quantile(1 - levels.clear)

    def decides(baseline_repeats: int, repeats: int) -> bool:
        variance = _variance_at(before, baseline_repeats) + _variance_at(after, repeats)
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


def _variance_at(counts: Sequence[Count], repeats: int) -> float:
    """The variance of the mean once every case has at least this many repeats."""
    by_size: dict[int, dict[Count, int]] = {}
    for (s, n), cases in group_counts(counts).items():
        by_size.setdefault(n, {})[s, n] = cases
    return sum(
        mean_and_variance(groups)[1]
        * (sum(groups.values()) / len(counts)) ** 2
        * min(1, n / repeats)
        for n, groups in by_size.items()
    )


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
