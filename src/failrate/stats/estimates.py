"""The figures that can be held to a limit: a failure rate, and a drop between two of them."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

from failrate.stats.discrete import binomial_at_least
from failrate.stats.intervals import Interval, normal_quantile
from failrate.stats.scores import (
    Count,
    complement,
    group_counts,
    half_width,
    mean_and_variance,
    these_cases_interval,
)


class Estimate(ABC):
    """A mean over cases, where less is better. `repeats` is the fewest that any case has."""

    value: float
    variance: float
    cases: int
    repeats: int

    @property
    def size(self) -> int:
        return self.cases * self.repeats

    def lower(self, level: float) -> float:
        """The true figure is at least this, unless a chance of `level` came up."""
        return self._interval(level)[0]

    def upper(self, level: float) -> float:
        """The true figure is at most this, unless a chance of `level` came up."""
        return self._interval(level)[1]

    def false_alarm_rate(self, limit: float, level: float) -> float:
        """About the chance of `lower(level) > limit` when the true figure is exactly the limit."""
        if self.variance == 0:
            return 0.0
        return NormalDist().cdf(-self.reach(level) / math.sqrt(self.variance))

    def could_clear(self, limit: float, level: float) -> bool:
        """Whether any run of this size could have `upper(level) <= limit`."""
        return True

    @abstractmethod
    def at(self, repeats: int) -> Estimate:
        """The same figure, as sure as it would be once every case has this many repeats."""

    def reach(self, level: float) -> float:
        """How far chance may move the figure, by the spread within its cases alone."""
        return half_width(self.variance, self.size, normal_quantile(1 - level))

    def _interval(self, level: float) -> Interval:
        reach = self.reach(level)
        return self.value - reach, self.value + reach


@dataclass(unsafe_hash=True)
class FailureRate(Estimate):
    """The mean of the cases' failure rates, bounded by the these-cases interval."""

    value: float
    variance: float
    cases: int
    repeats: int
    _variance_by_repeats: tuple[tuple[int, float], ...]

    @classmethod
    def of(cls, counts: Sequence[Count]) -> FailureRate:
        """From each case's passes and valid trials."""
        by_repeats: dict[int, dict[Count, int]] = {}
        for (s, n), cases in group_counts(counts).items():
            by_repeats.setdefault(n, {})[n - s, n] = cases
        rate, parts = 0.0, []
        for n, groups in by_repeats.items():
            share = sum(groups.values()) / len(counts)
            mean, variance = mean_and_variance(groups)
            rate += share * mean
            parts.append((n, share**2 * variance))
        variance = sum(part for _, part in parts)
        return cls(min(1.0, rate), variance, len(counts), min(by_repeats), tuple(parts))

    def at(self, repeats: int) -> FailureRate:
        parts = tuple(
            (max(n, repeats), part * min(1, n / repeats)) for n, part in self._variance_by_repeats
        )
        variance = sum(part for _, part in parts)
        return FailureRate(self.value, variance, self.cases, max(self.repeats, repeats), parts)

    def with_unseen_spread(self) -> FailureRate:
        """As if one more trial had gone the other way, since a small run hides its flakiness."""
        unseen = min(0.25, 1 / self.size) / self.size
        parts = (*self._variance_by_repeats, (self.repeats, unseen))
        return FailureRate(self.value, self.variance + unseen, self.cases, self.repeats, parts)

    def false_alarm_rate(self, limit: float, level: float) -> float:
        """Exact for one case. For several, the larger of that and the normal approximation."""
        pooled = _binomial_test_size(self.size, limit, level)
        return pooled if self.cases == 1 else max(pooled, super().false_alarm_rate(limit, level))

    def could_clear(self, limit: float, level: float) -> bool:
        return FailureRate(0.0, 0.0, self.cases, self.repeats, ()).upper(level) <= limit

    def _interval(self, level: float) -> Interval:
        variance = math.inf if self.cases == 1 else self.variance
        return complement(these_cases_interval(1 - self.value, variance, self.size, 2 * level))


class Drop(Estimate):
    """How far success fell between two independent runs of the same cases."""

    def __init__(self, before: FailureRate, after: FailureRate) -> None:
        self._before, self._after = before, after
        self.value = after.value - before.value
        self.variance = before.variance + after.variance
        self.cases = after.cases
        self.repeats = min(before.repeats, after.repeats)

    def at(self, repeats: int) -> Drop:
        return Drop(self._before.at(repeats), self._after.at(repeats))


@lru_cache(maxsize=1024)
def _binomial_test_size(trials: int, rate: float, level: float) -> float:
    """The largest upper tail of a binomial distribution that is below `level`."""
    critical = bisect_left(
        range(trials + 2), True, key=lambda count: binomial_at_least(count, trials, rate) < level
    )
    return binomial_at_least(critical, trials, rate)
