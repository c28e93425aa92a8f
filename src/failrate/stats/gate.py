"""The two gates: is the candidate worse than a baseline, and is it within a limit?

Each answers pass, fail or inconclusive. An inconclusive run may be extended and judged again.
Every such judgement is a *look*, and all the looks at one run share one false-alarm budget:

- The first look is the plain fixed-size test at 5%. Counts are discrete, so it never uses
  all of that, and how much it does use can be computed.
- Look j > 1 judges all the trials so far, with 1 / (j (j - 1)) of what the first look left.
  Those shares sum to 1, however many looks there are.
- A look that failed stands. More trials can't turn it green.

Passing has a budget too: look j > 1 needs its bound to hold at 5% / (j (j - 1)).
"""

from __future__ import annotations

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from failrate.stats.discrete import TIE, binomial_at_least
from failrate.stats.intervals import Interval, normal_quantile
from failrate.stats.paired import Pair, PairedTest
from failrate.stats.scores import (
    Count,
    complement,
    group_counts,
    half_width,
    mean_and_variance,
    these_cases_interval,
)

Outcome = Literal["pass", "fail", "inconclusive"]

ALPHA = 0.05
DEFAULT_MARGIN = 0.10

# What later looks share if the first used its whole budget, so that they can still fail.
_LEAST_SPARE = 1e-5


@dataclass(frozen=True)
class Levels:
    """The one-sided error rates that one look may use."""

    fail: float = ALPHA
    clear: float = ALPHA


@dataclass(frozen=True)
class BaselineDecision:
    """The gate against a baseline, at one look."""

    outcome: Outcome
    test: PairedTest
    drop_upper: float
    levels: Levels
    next_levels: Levels | None = None
    """What the next look may use. Known only when the outcome is inconclusive."""
    failed_look: int | None = None
    """The earlier look, counted from 1, whose failure stands."""
    held_back: bool = False
    """The valid trials pass, but not with the unmeasured ones counted as failures."""


@dataclass(frozen=True)
class LimitDecision:
    """The gate against a limit, at one look. `rate` is the mean of the cases' failure rates."""

    outcome: Outcome
    rate: float
    interval: Interval
    levels: Levels
    next_levels: Levels | None = None
    failed_look: int | None = None
    held_back: bool = False


def against_baseline(
    pairs: Sequence[Pair],
    margin: float = DEFAULT_MARGIN,
    *,
    worst_case: Sequence[Pair] | None = None,
    earlier: Sequence[Sequence[Pair]] = (),
) -> BaselineDecision:
    """Fail if the candidate is worse; pass if a drop as large as `margin` is ruled out.

    `worst_case` is `pairs` with whatever went unmeasured counted as failures; a pass must hold
    there too. `earlier` holds the pairs as they stood at each earlier look.
    """
    tests = [PairedTest(look) for look in (*earlier, pairs)]
    test, look = tests[-1], len(tests)
    spare = ALPHA - tests[0].false_alarm_rate(ALPHA) if earlier else None

    def levels_at(number: int) -> Levels:
        if number == 1:
            return Levels()
        left = ALPHA - test.false_alarm_rate(ALPHA) if spare is None else spare
        return Levels(_share(number) * max(left, _LEAST_SPARE), _share(number) * ALPHA)

    levels = levels_at(look)
    z = normal_quantile(1 - levels.clear)
    upper = test.drop + test.reach(z)
    if test.p_value <= levels.fail * TIE:
        return BaselineDecision("fail", test, upper, levels)
    for number, past in enumerate(tests[:-1], start=1):
        if past.p_value <= levels_at(number).fail * TIE:
            return BaselineDecision("fail", test, upper, levels, failed_look=number)

    def holds(worst: PairedTest) -> bool:
        return worst.p_value > levels.fail * TIE and worst.drop + worst.reach(z) < margin

    if upper < margin and (worst_case is None or holds(PairedTest(worst_case))):
        return BaselineDecision("pass", test, upper, levels)
    return BaselineDecision(
        "inconclusive", test, upper, levels, levels_at(look + 1), held_back=upper < margin
    )


def against_limit(
    counts: Sequence[Count],
    limit: float,
    *,
    worst_case: Sequence[Count] | None = None,
    earlier: Sequence[Sequence[Count]] = (),
    alpha: float = ALPHA,
) -> LimitDecision:
    """Pass if the failure rate is shown to be at most `limit`; fail if shown to be above it.

    No number of trials can show a rate of 0, so that limit means "fail on any failure".
    `alpha` is the false-alarm budget, for a caller that splits 5% between several limits.
    `worst_case` and `earlier` are as in `against_baseline`.
    """
    if not 0 <= limit <= 1:
        raise ValueError(f"a limit must lie between 0 and 1, not {limit}")
    now = FailureRate.of(counts)
    worst = now if worst_case is None else FailureRate.of(worst_case)
    if limit == 0:
        return _against_zero(now, worst)
    looks = [*map(FailureRate.of, earlier), now]

    def levels_at(number: int) -> Levels:
        if number == 1:
            return Levels(alpha)
        spare = max(alpha - looks[0].false_alarm_rate(limit, alpha), _LEAST_SPARE)
        # A look too small for even a flawless run to pass took no risk of a wrong pass.
        chances = sum((1 - limit) ** past.size <= ALPHA for past in looks[: number - 1])
        return Levels(_share(number) * spare, _share(chances + 1) * ALPHA)

    levels = levels_at(len(looks))
    lower, upper = interval = now.lower(levels.fail), now.upper(levels.clear)
    if lower > limit:
        return LimitDecision("fail", now.rate, interval, levels)
    for number, past in enumerate(looks[:-1], start=1):
        if past.lower(levels_at(number).fail) > limit:
            return LimitDecision("fail", now.rate, interval, levels, failed_look=number)
    if upper <= limit and worst.upper(levels.clear) <= limit:
        return LimitDecision("pass", now.rate, interval, levels)
    following = levels_at(len(looks) + 1)
    return LimitDecision(
        "inconclusive", now.rate, interval, levels, following, held_back=upper <= limit
    )


@dataclass(frozen=True)
class FailureRate:
    """A suite's mean failure rate, with what its these-cases interval is computed from."""

    rate: float
    variance: float
    size: int
    single_case: bool

    @classmethod
    def of(cls, counts: Sequence[Count]) -> FailureRate:
        """Summarise each case's passes and valid trials."""
        groups = group_counts(counts)
        rate, variance = mean_and_variance({(n - s, n): m for (s, n), m in groups.items()})
        return cls(rate, variance, len(counts) * min(n for _, n in groups), len(counts) == 1)

    def lower(self, level: float) -> float:
        """The rate is at least this, unless a chance of `level` came up."""
        return self._interval(level)[0]

    def upper(self, level: float) -> float:
        """The rate is at most this, unless a chance of `level` came up."""
        return self._interval(level)[1]

    def false_alarm_rate(self, limit: float, level: float) -> float:
        """The chance of `lower(level) > limit` when the true rate is exactly the limit.

        Exact for one case. For several it is the larger of that figure for pooled trials and
        the normal approximation at the spread that was seen.
        """
        critical = bisect_left(
            range(self.size + 2),
            True,
            key=lambda failures: binomial_at_least(failures, self.size, limit) < level,
        )
        pooled = binomial_at_least(critical, self.size, limit)
        if self.single_case or self.variance == 0:
            return pooled
        reach = half_width(self.variance, self.size, normal_quantile(1 - level))
        return max(pooled, NormalDist().cdf(-reach / math.sqrt(self.variance)))

    def _interval(self, level: float) -> Interval:
        variance = math.inf if self.single_case else self.variance
        return complement(these_cases_interval(1 - self.rate, variance, self.size, 2 * level))


def _against_zero(now: FailureRate, worst: FailureRate) -> LimitDecision:
    interval = now.lower(ALPHA), now.upper(ALPHA)
    if now.rate > 0:
        return LimitDecision("fail", now.rate, interval, Levels())
    if worst.rate > 0:
        return LimitDecision("inconclusive", 0.0, interval, Levels(), Levels(), held_back=True)
    return LimitDecision("pass", 0.0, interval, Levels())


def _share(look: int) -> float:
    return 1.0 if look == 1 else 1 / (look * (look - 1))
