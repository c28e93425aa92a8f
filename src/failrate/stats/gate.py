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

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal

from failrate.stats.discrete import TIE
from failrate.stats.estimates import Estimate, FailureRate
from failrate.stats.intervals import Interval
from failrate.stats.paired import PairedTest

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
class Shares:
    """How much of its look's levels a judgement may use. A run that can stop early uses less."""

    fail: float = 1.0
    clear: float = 1.0

    def of(self, levels: Levels) -> Levels:
        return Levels(self.fail * levels.fail, self.clear * levels.clear)


WHOLE = Shares()


@dataclass(frozen=True)
class Look:
    """What a gate made of the trials so far."""

    outcome: Outcome
    levels: Levels
    _: KW_ONLY
    next_levels: Levels | None = None
    """What the next look may use, where more repeats could decide."""
    failed_look: int | None = None
    """The earlier look, counted from 1, whose failure stands."""
    held_back: bool = False
    """The valid trials pass, but not with the unmeasured ones counted as failures."""
    could_hide_failure: bool = False
    """It is inconclusive, and would fail with the unmeasured ones counted as failures."""


@dataclass(frozen=True)
class BaselineLook(Look):
    test: PairedTest
    drop_upper: float


@dataclass(frozen=True)
class LimitLook(Look):
    interval: Interval


def against_baseline(
    test: PairedTest,
    margin: float = DEFAULT_MARGIN,
    *,
    worst_case: PairedTest | None = None,
    earlier: Sequence[PairedTest] = (),
    alpha: float = ALPHA,
    shares: Shares = WHOLE,
) -> BaselineLook:
    """Fail if the candidate is worse; pass if a drop as large as `margin` is ruled out.

    `worst_case` is the test with whatever went unmeasured counted as failures; a pass must hold
    there too. `earlier` holds the test as it stood at each earlier look. `alpha` is the
    false-alarm budget, for a caller that splits 5% between several gates.
    """
    first, look = (*earlier, test)[0], len(earlier) + 1

    def levels_at(number: int) -> Levels:
        if number == 1:
            return Levels(alpha)
        spare = max(alpha - first.false_alarm_rate(alpha), _LEAST_SPARE)
        return Levels(_share(number) * spare, _share(number) * ALPHA)

    levels = shares.of(levels_at(look))
    upper = test.drop.upper(levels.clear)
    if test.p_value <= levels.fail * TIE:
        return BaselineLook("fail", levels, test, upper)
    for number, past in enumerate(earlier, start=1):
        if past.p_value <= levels_at(number).fail * TIE:
            return BaselineLook("fail", levels, test, upper, failed_look=number)
    worst = worst_case or test
    worst_fails = worst.p_value <= levels.fail * TIE
    if upper < margin and not worst_fails and worst.drop.upper(levels.clear) < margin:
        return BaselineLook("pass", levels, test, upper)
    return BaselineLook(
        "inconclusive",
        levels,
        test,
        upper,
        next_levels=levels_at(look + 1),
        held_back=upper < margin,
        could_hide_failure=worst_fails,
    )


def against_limit(
    now: Estimate,
    limit: float,
    *,
    worst_case: Estimate | None = None,
    earlier: Sequence[Estimate] = (),
    alpha: float = ALPHA,
    shares: Shares = WHOLE,
) -> LimitLook:
    """Pass if the figure is shown to be at most `limit`; fail if it is shown to be above it.

    No number of trials can show a failure rate of 0, so that limit means "fail on any failure".
    `alpha` is the false-alarm budget, for a caller that splits 5% between several limits.
    `worst_case` and `earlier` are as in `against_baseline`.
    """
    worst = worst_case or now
    if limit == 0 and isinstance(now, FailureRate):
        return _against_zero(now, worst)
    looks = [*earlier, now]

    def levels_at(number: int) -> Levels:
        if number == 1:
            return Levels(alpha)
        spare = max(alpha - looks[0].false_alarm_rate(limit, alpha), _LEAST_SPARE)
        # A look too small for even a flawless run to pass took no risk of a wrong pass.
        risks = sum(past.could_clear(limit, ALPHA) for past in looks[: number - 1])
        return Levels(_share(number) * spare, _share(risks + 1) * ALPHA)

    levels = shares.of(levels_at(len(looks)))
    lower, upper = interval = now.lower(levels.fail), now.upper(levels.clear)
    if lower > limit:
        return LimitLook("fail", levels, interval)
    for number, past in enumerate(earlier, start=1):
        if past.lower(levels_at(number).fail) > limit:
            return LimitLook("fail", levels, interval, failed_look=number)
    if upper <= limit and worst.upper(levels.clear) <= limit:
        return LimitLook("pass", levels, interval)
    return LimitLook(
        "inconclusive",
        levels,
        interval,
        next_levels=levels_at(len(looks) + 1),
        held_back=upper <= limit,
        could_hide_failure=worst.lower(levels.fail) > limit,
    )


def _against_zero(now: Estimate, worst: Estimate) -> LimitLook:
    interval = now.lower(ALPHA), now.upper(ALPHA)
    if now.value > 0:
        return LimitLook("fail", Levels(), interval)
    if worst.value > 0:
        return LimitLook(
            "inconclusive", Levels(), interval, held_back=True, could_hide_failure=True
        )
    return LimitLook("pass", Levels(), interval)


def _share(look: int) -> float:
    return 1.0 if look == 1 else 1 / (look * (look - 1))
