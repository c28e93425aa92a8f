"""Compare the mean of a quantity, such as cost, between two runs whose cases are paired.

Each case counts equally, however often it ran. The intervals are for many more runs of these
cases: Student's t for a difference, and Fieller's form of it for a ratio.

The variance comes from the repeats within each case. A small run may lack the rare large values
that a larger one shows, so it is estimated in two ways, from each run's own repeats and from both
runs' together, and the wider interval is kept. Cases with a single trial have no variance of
their own, and use the spread of their changes, as a paired t-test does.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from failrate.stats._numeric import special

_FEWEST_TRIALS = 6
"""In both runs together. Fewer often agree exactly by chance, which would look like certainty."""


class Moments(NamedTuple):
    """The values of one case in one run."""

    trials: int
    mean: float
    sd: float
    """The sample standard deviation, and 0 for one trial."""


MeanPair = tuple[Moments, Moments]
"""One case in the baseline and in the candidate."""


@dataclass(frozen=True)
class MeanChange:
    """The two runs' means, and the bounds on their ratio or difference. A bound may be infinite."""

    baseline: float
    candidate: float
    estimate: float
    lower: float
    upper: float


class _Part(NamedTuple):
    """A part of the variance of `candidate - r * baseline`, which is `new - 2r both + r² old`."""

    new: float
    both: float
    old: float
    freedom: int

    def at(self, ratio: float) -> float:
        return max(0.0, self.new - 2 * ratio * self.both + ratio * ratio * self.old)


def ratio_of_means(pairs: Sequence[MeanPair], alpha: float = 0.05) -> MeanChange:
    """The candidate's mean over the baseline's, for values that can't be negative.

    Each bound is wrong with probability about `alpha / 2`.
    """
    before, after = _means(pairs)
    estimate = after / before if before else math.inf if after else 1.0
    if _too_few(pairs):
        return MeanChange(before, after, estimate, 0.0, math.inf)
    if not (before or after):
        return MeanChange(0.0, 0.0, 1.0, 1.0, 1.0)
    # In units of the larger mean, so that no square overflows or vanishes.
    unit = max(before, after)
    scaled = [(_over(old, unit), _over(new, unit)) for old, new in pairs]
    old, new = before / unit * len(pairs), after / unit * len(pairs)
    lower = upper = estimate
    for parts in _variances(scaled):
        t2 = _quantile(parts, estimate if before else 1.0, alpha) ** 2
        a = old * old - t2 * sum(part.old for part in parts)
        b = old * new - t2 * sum(part.both for part in parts)
        c = new * new - t2 * sum(part.new for part in parts)
        far = b + math.sqrt(max(0.0, b * b - a * c))
        lower = min(lower, 0.0 if c <= 0 else c / far if far > 0 else math.inf)
        upper = max(upper, far / a if a > 0 else math.inf)
    return MeanChange(before, after, estimate, lower, upper)


def difference_of_means(pairs: Sequence[MeanPair], alpha: float = 0.05) -> MeanChange:
    """The candidate's mean less the baseline's. Each bound is wrong about `alpha / 2` of times."""
    before, after = _means(pairs)
    half = math.inf
    if not _too_few(pairs):
        half = max(
            _quantile(parts, 1.0, alpha) * math.sqrt(sum(part.at(1.0) for part in parts))
            for parts in _variances(pairs)
        ) / len(pairs)
    change = after - before
    return MeanChange(before, after, change, change - half, change + half)


def _means(pairs: Sequence[MeanPair]) -> tuple[float, float]:
    return fmean(old.mean for old, _ in pairs), fmean(new.mean for _, new in pairs)


def _over(values: Moments, unit: float) -> Moments:
    return Moments(values.trials, values.mean / unit, values.sd / unit)


def _too_few(pairs: Sequence[MeanPair]) -> bool:
    return sum(old.trials + new.trials for old, new in pairs) < _FEWEST_TRIALS


def _variances(pairs: Sequence[MeanPair]) -> Iterator[list[_Part]]:
    """The parts of the variance of the sum over cases: from each run's own repeats, then pooled."""
    own: list[_Part] = []
    pooled: list[_Part] = []
    for (n0, _, sd0), (n1, _, sd1) in pairs:
        if n0 > 1 and n1 > 1:
            own += _Part(sd1**2 / n1, 0, 0, n1 - 1), _Part(0, 0, sd0**2 / n0, n0 - 1)
        if freedom := n0 + n1 - 2:
            share = (1 / n0 + 1 / n1) / freedom
            pooled.append(_Part((n1 - 1) * sd1**2 * share, 0, (n0 - 1) * sd0**2 * share, freedom))
    yield own + _between([pair for pair in pairs if min(pair[0].trials, pair[1].trials) == 1])
    yield pooled + _between([pair for pair in pairs if pair[0].trials == pair[1].trials == 1])


def _between(pairs: Sequence[MeanPair]) -> list[_Part]:
    """The variance of these cases' sum, from how their changes differ. One case is all noise."""
    if not pairs:
        return []
    before, after = _means(pairs) if len(pairs) > 1 else (0.0, 0.0)
    freedom = max(1, len(pairs) - 1)
    gaps = [(old.mean - before, new.mean - after) for old, new in pairs]
    sums = (sum(gap[i] * gap[j] for gap in gaps) for i, j in ((1, 1), (0, 1), (0, 0)))
    new, both, old = (total * len(pairs) / freedom for total in sums)
    return [_Part(new, both, old, freedom)]


def _quantile(parts: Sequence[_Part], ratio: float, alpha: float) -> float:
    """Student's t, with Satterthwaite's degrees of freedom."""
    sizes = [part.at(ratio) for part in parts]
    freedom: float = sum(part.freedom for part in parts)
    if total := sum(sizes):
        shares = zip(sizes, parts, strict=True)
        freedom = 1 / sum((size / total) ** 2 / part.freedom for size, part in shares)
    return float(special().stdtrit(freedom, 1 - alpha / 2))
