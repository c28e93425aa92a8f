"""The sequential procedure behind `--early-stop` and `--until-decided`.

Trials run in rounds, and the gate judges them at *checkpoints*. A checkpoint is the ordinary gate
on the first so many repeats of every case, at stricter levels. At the run's full size it fails
just as the ordinary gate does. Everything here is a function of the outcomes so far, so a stored
run gets the decision that ended it.

The levels were set by simulation (benchmarks/gate_simulation.py). Stored runs name this rule, so
a change to any of them needs a new name.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache

from failrate.stats.discrete import TIE
from failrate.stats.gate import ALPHA, BaselineLook, Levels, Shares, against_baseline
from failrate.stats.paired import Pair, PairedTest, fisher_p
from failrate.stats.regressions import Regressions
from failrate.stats.scores import Count

RULE = "checkpoints-2"

PASSED, FAILED = 1, 2
"""In a case's outcomes, which have a byte for each repeat. Any other byte is no valid trial."""

_FEWEST_BETWEEN_CHECKPOINTS = 8

# A checkpoint fails at p <= 0.001, so that all of them together add few false alarms.
_EARLY_FAIL = 1 / 50
_EARLY_PASS = 1 / 4
_LAST_PASS = 1 / 2

# Fewer trials than this, divided by the limit or margin, can't show it even if all of them pass.
_TRIALS_TO_PASS = 4

# A case is repeated ahead of the others if it has only failed after passing this often in the
# baseline, if its own p is this small, or if it is this many times likelier to be much worse.
_USUALLY_PASSED = 0.5
_SUSPECT_P = 0.02
_SUSPECT_RATIO = 5.0

NEARLY_PERFECT = 0.75
"""No run passes while a case that passed this often in the baseline has only failed."""

# With `keeps_power`, a pass needs no change to be four times as likely as a regression.
_LOG_UNLIKELY = -math.log(4)


def counted(outcomes: bytes, repeats: int | None = None) -> Count:
    """The passes and the valid trials among a case's first repeats, or all of them."""
    passes = outcomes.count(PASSED, 0, repeats)
    return passes, passes + outcomes.count(FAILED, 0, repeats)


@dataclass(frozen=True)
class Checkpoint:
    """A point at which a rule is judged: after this many repeats of each of its cases."""

    rounds: int
    shares: Shares
    may_pass: bool
    is_full: bool
    """Whether the run has, or once had, this size."""
    following: int | None


@dataclass(frozen=True)
class Pace:
    """Where a run's checkpoints fall: after `first` rounds, and then after each 25% more."""

    conditions: int
    first: int = 1

    def after(self, rounds: int) -> int:
        least = math.ceil(_FEWEST_BETWEEN_CHECKPOINTS / max(1, self.conditions))
        return self.first if rounds < self.first else rounds + max(least, rounds // 4)

    def checkpoint(
        self, reached: int, sizes: tuple[int, ...], cases: int, limit: float, *, paired: bool
    ) -> Checkpoint:
        """The last checkpoint within `reached` rounds, of a rule over so many cases.

        `sizes` are the most repeats that the run has allowed: at first, and after each extension.
        `limit` is the rule's limit, or its margin if it is `paired` with a baseline.
        """
        return _checkpoint(self, reached, sizes, cases * limit, paired)


@lru_cache(maxsize=4096)
def _checkpoint(
    pace: Pace, reached: int, sizes: tuple[int, ...], per_round: float, paired: bool
) -> Checkpoint:
    early, rounds = [], 0
    while (rounds := pace.after(rounds)) < sizes[-1]:
        early.append(rounds)
    # One trial of a case shows nothing of its spread.
    passing = [n for n in early if n > 1 and n * per_round >= _TRIALS_TO_PASS]
    points = sorted({0, *early, *sizes})
    index = bisect_right(points, reached)
    rounds, following = points[index - 1], points[index] if index < len(points) else None
    if rounds in sizes:
        shares = Shares(1.0, _LAST_PASS if passing and passing[0] < rounds else 1.0)
        return Checkpoint(rounds, shares, True, True, following)
    # Against a baseline only the first few checkpoints risk a wrong pass: at later ones, a drop
    # as large as the margin shows in p. Against a limit, every one does.
    clear = _EARLY_PASS if paired else min(_EARLY_PASS, 1 / (2 + len(passing) / 2))
    return Checkpoint(rounds, Shares(_EARLY_FAIL, clear), rounds in passing, False, following)


def rounds_reached(lengths: Sequence[int], most: Sequence[int]) -> int:
    """How many rounds are complete. A case that has all its trials holds up no round."""
    short = (length for length, size in zip(lengths, most, strict=True) if length < size)
    return min(short, default=max(most, default=0))


@dataclass(frozen=True)
class Step:
    """What the trials so far show against the baseline, and which to run next."""

    look: BaselineLook | None
    """None until some case has a valid trial."""
    pairs: dict[int, Pair]
    """The counts that `look` rests on, by the position of their case."""
    wanted: dict[int, int] = field(default_factory=dict)
    """The repeats that cases should have in all before the next step. Empty at the end."""
    ahead: bool = False
    """Whether those are suspect cases, which go ahead of the rest."""
    only_failed: Sequence[int] = ()
    """The nearly perfect cases that keep the run from passing."""
    broken: int | None = None
    """The case that fails the run by itself, ahead of the checkpoint."""


@dataclass(frozen=True)
class AgainstBaseline:
    """The procedure against a baseline.

    `sizes` has, for each case, the most repeats that it was allowed at first and after each
    extension. With `keeps_power`, as for `--early-stop`, a pass must also wait until a regression
    that the full run would catch is unlikely.
    """

    before: Sequence[Count]
    sizes: Sequence[tuple[int, ...]]
    margin: float
    pace: Pace
    keeps_power: bool

    def checkpoint(self, outcomes: Sequence[bytes]) -> Checkpoint:
        active = self._active(outcomes)
        reached = rounds_reached(
            [len(outcomes[i]) for i in active], [self._most[i] for i in active]
        )
        return self._at(reached)

    def step(
        self,
        outcomes: Sequence[bytes],
        *,
        earlier: Sequence[PairedTest] = (),
        missing: Sequence[Count] = (),
    ) -> Step:
        """`earlier` is as in `against_baseline`. `missing` has the baseline's other cases."""
        totals = [counted(seen) for seen in outcomes]
        own_p = [fisher_p(*pair) for pair in zip(self.before, totals, strict=True)]
        if broken := self._certainly_broken(outcomes, totals, own_p):
            return broken
        point = self.checkpoint(outcomes)
        pairs, worst, waiting = self._pairs(outcomes, point.rounds)
        onward = {
            i: repeats
            for i in self._active(outcomes)
            if (repeats := min(point.following or 0, self._most[i])) > len(outcomes[i])
        }
        if not pairs:
            return Step(None, pairs, onward)
        worst += [(count, (0, count[1])) for count in missing]
        measured = list(pairs.values())
        filled = None if worst == measured else PairedTest(worst)
        look = against_baseline(
            PairedTest(measured),
            self.margin,
            worst_case=filled,
            earlier=earlier,
            shares=point.shares,
        )
        held = replace(look, outcome="inconclusive")
        # Cases that waited are counted as failing, which is safe for a pass but not for a fail.
        if waiting and (look.outcome == "fail" or point.is_full or not onward):
            return Step(held, pairs, waiting)
        if look.outcome == "fail":
            return Step(look, pairs)
        rates = {i: s / n for i, (s, n) in enumerate(self.before) if not totals[i][0]}
        suspects = {i for i, rate in rates.items() if rate >= _USUALLY_PASSED and totals[i][1]}
        suspects |= {i for i, p in enumerate(own_p) if p <= _SUSPECT_P}
        if ahead := self._ahead(suspects, outcomes):
            return Step(held, pairs, ahead, ahead=True)
        if look.outcome != "pass" or not point.may_pass:
            return Step(held, pairs, onward)
        if only_failed := [i for i, rate in rates.items() if rate >= NEARLY_PERFECT]:
            return Step(held, pairs, onward, only_failed=only_failed)
        if point.is_full:
            return Step(look, pairs)
        if min(look.test.p_value, (filled or look.test).p_value) <= ALPHA:
            return Step(held, pairs, onward)
        if self.keeps_power and self._regressions.log_ratio(totals) > _LOG_UNLIKELY:
            ratio = self._regressions.case_ratio
            suspects = {i for i, count in enumerate(totals) if ratio(i, count) > _SUSPECT_RATIO}
            ahead = self._ahead(suspects, outcomes)
            return Step(held, pairs, ahead or onward, ahead=bool(ahead))
        return Step(look, pairs)

    def _certainly_broken(
        self, outcomes: Sequence[bytes], totals: Sequence[Count], own_p: Sequence[float]
    ) -> Step | None:
        """A fail, if one case is so bad that its checkpoint will fail whatever the others do."""
        for case, (seen, sizes, p) in enumerate(zip(outcomes, self.sizes, own_p, strict=True)):
            level = ALPHA if len(seen) == sizes[0] else ALPHA * _EARLY_FAIL
            if 2 * len(outcomes) * p <= level * TIE:
                pairs = {i: (self.before[i], count) for i, count in enumerate(totals) if count[1]}
                test = PairedTest(list(pairs.values()))
                look = BaselineLook("fail", Levels(level), test, test.drop.upper(ALPHA))
                return Step(look, pairs, broken=case)
        return None

    def _pairs(
        self, outcomes: Sequence[bytes], rounds: int
    ) -> tuple[dict[int, Pair], list[Pair], dict[int, int]]:
        """The counts at a checkpoint, those with gaps as failures, and what waiting cases lack."""
        pairs, worst, waiting = {}, [], {}
        for i, (before, seen) in enumerate(zip(self.before, outcomes, strict=True)):
            slots = min(rounds, self._most[i])
            passes, valid = counted(seen, slots)
            if len(seen) < slots:
                waiting[i] = slots
                valid += slots - len(seen)
            if valid:
                pairs[i] = before, (passes, valid)
            worst.append((before, (passes, slots)))
        return pairs, worst, waiting

    def _ahead(self, cases: set[int], outcomes: Sequence[bytes]) -> dict[int, int]:
        return {
            i: min(self._at(len(outcomes[i])).following or self._most[i], self._most[i])
            for i in cases
            if len(outcomes[i]) < self._most[i]
        }

    def _active(self, outcomes: Sequence[bytes]) -> Sequence[int]:
        """A case that has never passed, here or in the baseline, can't get worse, so it waits."""
        cases = range(len(outcomes))
        return [i for i in cases if self.before[i][0] or PASSED in outcomes[i]] or cases

    def _at(self, reached: int) -> Checkpoint:
        cases = len(self.before)
        return self.pace.checkpoint(reached, self._run_sizes, cases, self.margin, paired=True)

    @cached_property
    def _most(self) -> list[int]:
        return [sizes[-1] for sizes in self.sizes]

    @cached_property
    def _run_sizes(self) -> tuple[int, ...]:
        return largest_sizes(self.sizes)

    @cached_property
    def _regressions(self) -> Regressions:
        return Regressions(self.before, self._most)


def largest_sizes(sizes: Sequence[tuple[int, ...]]) -> tuple[int, ...]:
    """The most repeats that any of these cases had, at first and after each extension."""
    return tuple(map(max, zip(*sizes, strict=True))) or (0,)
