"""The gate for a run that reused a baseline's replies, which pairs the two runs slot by slot.

If nothing changed, a pair that disagrees is as likely to go one way as the other, so those pairs
get the exact sign test. Trials in slots that the baseline lacks are independent of it, and get the
ordinary test. Where both tests apply, each has half of the error rate.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

from failrate.stats.discrete import TIE, binomial
from failrate.stats.gate import ALPHA, Levels, Look, Shares
from failrate.stats.intervals import clopper_pearson
from failrate.stats.paired import PairedTest, fisher_p
from failrate.stats.scores import Count
from failrate.stats.stopping import FAILED, NEARLY_PERFECT, PASSED, Checkpoint, counted

_VALID = (PASSED, FAILED)
_AS_FAILURES = bytes(PASSED if byte == PASSED else FAILED for byte in range(256))

# A case is suspect if all its disagreements are for the worse, and they are many, or several and a
# large share of its pairs, or it never passed. Unpaired trials like the baseline's then clear it.
_MANY, _SEVERAL, _LARGE_SHARE = 5, 3, 0.2
_ENOUGH_UNPAIRED, _LOOKS_ALIKE = 5, 0.3

_SHARE_FOR_LATER_LOOKS = 0.1
_EARLY_PASS = 0.4
"""Pairs use none of a large baseline's other trials, so more checkpoints risk a wrong pass."""


class Flips(NamedTuple):
    """One case's trials, set against the baseline's."""

    pairs: int
    worse: int
    """Pairs that passed in the baseline and failed now."""
    better: int
    before: Count
    unpaired: Count
    ever_passed: bool

    @classmethod
    def of(cls, before: bytes, after: bytes) -> Flips:
        """Each has a byte for every repeat, as in `stopping`."""
        seen = Counter(zip(before.ljust(len(after), b"\0"), after, strict=False))
        pairs = sum(seen[old, new] for old in _VALID for new in _VALID)
        passes, valid = counted(after)
        alone = passes - seen[PASSED, PASSED] - seen[FAILED, PASSED], valid - pairs
        worse, better = seen[PASSED, FAILED], seen[FAILED, PASSED]
        return cls(pairs, worse, better, counted(before), alone, passes > 0)

    @property
    def p_value(self) -> float:
        return _sign_p(self.better, self.worse + self.better)

    @property
    def is_suspect(self) -> bool:
        """Whether it may be broken, though it has too few disagreements to show that."""
        several = self.worse >= min(_MANY, max(_SEVERAL, _LARGE_SHARE * self.pairs))
        usually_passed = self.before[0] >= NEARLY_PERFECT * self.before[1]
        only_failed = not self.ever_passed and self.worse >= (1 if usually_passed else 2)
        if self.better or not (several or only_failed):
            return False
        enough = self.unpaired[1] >= _ENOUGH_UNPAIRED
        return not (enough and fisher_p(self.before, self.unpaired) > _LOOKS_ALIKE)


@lru_cache(maxsize=4096)
def _sign_p(better: int, flips: int) -> float:
    return binomial(flips, 0.5).at_most(better)


class ReusedTest:
    """The evidence that the candidate is worse. Every case needs a valid trial in the baseline."""

    def __init__(self, cases: Sequence[Flips]) -> None:
        self.cases = cases

        alone = [(case.before, case.unpaired) for case in cases if case.unpaired[1]]
        enough = sum(valid for _, (_, valid) in alone) >= _ENOUGH_UNPAIRED
        self._unpaired = PairedTest(alone) if enough else None
        # The unpaired trials bound the drop only if every case has some.
        self._unpaired_bounds = len(alone) == len(cases) and enough

    @cached_property
    def p_suite(self) -> float:
        better = sum(case.better for case in self.cases)
        return _sign_p(better, better + sum(case.worse for case in self.cases))

    @cached_property
    def p_case(self) -> float:
        """The chance that any case looks as bad as the worst one does."""
        worst = min(case.p_value for case in set(self.cases))
        sizes = Counter(case.worse + case.better for case in self.cases)
        none = ((1 - binomial(n, 0.5).attainable(worst)) ** cases for n, cases in sizes.items())
        return max(worst, 1 - math.prod(none))

    @cached_property
    def p_value(self) -> float:
        """Where only one case has disagreements, the suite's test is the case's own."""
        disagreeing = sum(case.worse + case.better > 0 for case in self.cases)
        paired = min(2, max(1, disagreeing)) * min(self.p_suite, self.p_case)
        return min(1.0, 2 * min(paired, self._unpaired.p_value) if self._unpaired else paired)

    @cached_property
    def _shares(self) -> tuple[float, float, float]:
        """The mean shares of pairs that got worse and better, and their effective number.

        A case with no pair counts as if the baseline had passed each time.
        """
        rows = [
            (c.pairs, c.worse, c.better) if c.pairs else (n, n - c.unpaired[0], 0)
            for c in self.cases
            for n in [max(1, c.unpaired[1])]
        ]
        worse = sum(count / pairs for pairs, count, _ in rows) / len(rows)
        better = sum(count / pairs for pairs, _, count in rows) / len(rows)
        return worse, better, len(rows) ** 2 / sum(1 / pairs for pairs, _, _ in rows)

    @property
    def drop(self) -> float:
        return self._shares[0] - self._shares[1]

    def drop_upper(self, alpha: float) -> float:
        """The two shares' Clopper-Pearson bounds, combined by MOVER.

        With no disagreement in n pairs it is 1 - alpha^(1/n).
        """
        if self._unpaired and self._unpaired_bounds:
            alpha /= 2
        worse, better, size = self._shares
        above = clopper_pearson(min(size, worse * size), size, 2 * alpha)[1] - worse
        below = better - clopper_pearson(min(size, better * size), size, 2 * alpha)[0]
        tied = math.sqrt(worse * better / max(1e-12, (1 - worse) * (1 - better)))
        upper = self.drop + math.sqrt(above**2 + below**2 + 2 * min(1, tied) * above * below)
        if self._unpaired and self._unpaired_bounds:
            return min(upper, self._unpaired.drop.upper(alpha))
        return upper


@dataclass(frozen=True)
class ReusedLook(Look):
    test: ReusedTest
    drop_upper: float
    suspects: Sequence[int]
    """The positions of the cases that keep the run from passing."""


def judge_reused(
    before: Sequence[bytes],
    after: Sequence[bytes],
    margin: float,
    sizes: Sequence[int] = (),
    point: Checkpoint | None = None,
) -> ReusedLook | None:
    """The gate on these outcomes, or None if the candidate has no valid trial.

    `after` has a byte for each of a case's slots, and none for a case that the candidate lacks.
    `sizes` are the repeats that the run had before each extension, and `point` its checkpoint.
    """
    rounds = point.rounds if point else None
    earlier = [size for size in sizes if rounds is None or size < rounds]
    now = _look(before, [each[:rounds] for each in after], margin, len(earlier) + 1, point)
    for number, size in enumerate(earlier, start=1):
        past = _look(before, [each[:size] for each in after], margin, number, None)
        if now and now.outcome != "fail" and past and past.outcome == "fail":
            return replace(now, outcome="fail", failed_look=number)
    return now


def _look(
    before: Sequence[bytes],
    after: Sequence[bytes],
    margin: float,
    number: int,
    point: Checkpoint | None,
) -> ReusedLook | None:
    share = 1 / max(1, number * (number - 1))
    levels = Levels(ALPHA * share * (_SHARE_FOR_LATER_LOOKS if number > 1 else 1), ALPHA * share)
    is_early = point is not None and not point.is_full
    levels = point.shares.of(levels) if point else levels
    levels = Shares(clear=_EARLY_PASS).of(levels) if is_early else levels
    cases = [Flips.of(*pair) for pair in zip(before, after, strict=True)]
    if not (measured := [case for case in cases if case.pairs or case.unpaired[1]]):
        return None
    filled = [
        Flips.of(old, (new or bytes(len(old))).translate(_AS_FAILURES))
        for old, new in zip(before, after, strict=True)
    ]
    test = ReusedTest(measured)
    worst = test if filled == measured else ReusedTest(filled)
    upper = test.drop_upper(levels.clear)
    suspects = [place for place, case in enumerate(cases) if case.is_suspect]
    look = ReusedLook("inconclusive", levels, test, upper, suspects)
    if test.p_value <= levels.fail * TIE:
        return replace(look, outcome="fail")
    worst_fails = worst.p_value <= levels.fail * TIE or any(case.is_suspect for case in filled)
    if upper >= margin or suspects:
        return replace(look, could_hide_failure=worst_fails)
    if worst_fails or worst.drop_upper(levels.clear) >= margin:
        return replace(look, held_back=True, could_hide_failure=worst_fails)
    if point and is_early and not (point.may_pass and worst.p_value > ALPHA):
        return look
    return replace(look, outcome="pass")
