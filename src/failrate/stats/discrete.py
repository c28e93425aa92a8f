"""Exact distributions of counts, and of sums of independent counts."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache

from failrate.stats._numeric import Floats, numpy, special

# Tails below this are dropped. That keeps a sum over 100,000 cases to a few thousand terms,
# and keeps products clear of the subnormal range, where arithmetic is many times slower.
_NEGLIGIBLE = 1e-150

# Equal probabilities that were computed by different routes must compare as equal.
TIE = 1 + 1e-9


@dataclass(frozen=True, eq=False)
class Distribution:
    """The chances of the counts `first`, `first + 1`, and so on. They may sum to less than 1."""

    first: int
    chances: Floats

    @cached_property
    def _cumulative(self) -> Floats:
        cumulative: Floats = self.chances.cumsum()
        return cumulative

    def at_most(self, count: int) -> float:
        """The chance of this count or a lower one."""
        index = min(count - self.first, len(self.chances) - 1)
        return min(1.0, float(self._cumulative[index])) if index >= 0 else 0.0

    def above(self, count: int) -> float:
        """The chance of a higher count."""
        return float(self.chances[max(0, count + 1 - self.first) :].sum())

    def critical(self, level: float) -> int:
        """The highest count whose lower tail is at most `level`."""
        return self.first - 1 + int(self._cumulative.searchsorted(level * TIE, side="right"))

    def attainable(self, level: float) -> float:
        """The largest lower tail that is at most `level`, or 0 if there is none."""
        return self.at_most(self.critical(level))

    def only_above(self, count: int) -> Distribution:
        """The part of the distribution that lies above a count, not rescaled."""
        cut = max(0, count + 1 - self.first)
        return Distribution(self.first + cut, self.chances[cut:]) if cut else self

    def plus(self, other: Distribution) -> Distribution:
        """The distribution of the sum of two independent counts."""
        return _trimmed(self.first + other.first, numpy().convolve(self.chances, other.chances))


def total(parts: Iterable[tuple[Distribution, int]]) -> Distribution:
    """The sum of independent counts, given each distribution and how many counts have it."""
    result = _certain(0)
    for part, copies in parts:
        if len(part.chances) == 1:
            result = Distribution(
                result.first + part.first * copies, result.chances * part.chances[0] ** copies
            )
        else:
            result = result.plus(_repeated(part, copies))
    return result


@lru_cache(maxsize=4096)
def hypergeometric(passes: int, trials: int, drawn: int) -> Distribution:
    """The passes among `drawn` trials taken at random from `trials` that hold `passes`."""
    low, high = max(0, drawn - (trials - passes)), min(drawn, passes)
    x = numpy().arange(low, high, dtype=float)
    return _from_ratios(
        low, (passes - x) * (drawn - x) / ((x + 1) * (trials - passes - drawn + x + 1))
    )


def binomial(trials: int, rate: float) -> Distribution:
    """The successes among independent trials."""
    if rate in (0, 1):
        return _certain(round(trials * rate))
    x = numpy().arange(trials, dtype=float)
    return _from_ratios(0, (trials - x) / (x + 1) * (rate / (1 - rate)))


def binomial_at_least(count: int, trials: int, rate: float) -> float:
    """The chance of `count` or more successes among independent trials."""
    if count <= 0 or count > trials:
        return float(count <= 0)
    return float(special().betainc(count, trials - count + 1, rate))


@lru_cache(maxsize=256)
def _repeated(part: Distribution, copies: int) -> Distribution:
    if copies == 1:
        return part
    half = _repeated(part, copies // 2)
    twice = half.plus(half)
    return twice.plus(part) if copies % 2 else twice


def _certain(count: int) -> Distribution:
    return Distribution(count, numpy().ones(1))


def _from_ratios(first: int, ratios: Floats) -> Distribution:
    """Build from each chance's ratio to the one before, in logarithms so that none overflows."""
    np = numpy()
    logs = np.concatenate(([0.0], np.log(ratios).cumsum()))
    with np.errstate(under="ignore"):
        weights = np.exp(logs - logs.max())
        return _trimmed(first, weights / weights.sum())


def _trimmed(first: int, chances: Floats) -> Distribution:
    if chances[0] > _NEGLIGIBLE and chances[-1] > _NEGLIGIBLE:
        return Distribution(first, chances)
    kept = (chances >= min(_NEGLIGIBLE, chances.max())).nonzero()[0]
    return Distribution(first + int(kept[0]), chances[kept[0] : kept[-1] + 1].copy())
