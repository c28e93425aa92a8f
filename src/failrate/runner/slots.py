"""Which trials to run, in what order, and with which seeds."""

from __future__ import annotations

import random
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import NamedTuple

from failrate.experiment.parts import Condition
from failrate.records import Planned, Record
from failrate.runner.seeds import trial_seed


class Slot(NamedTuple):
    """One planned trial: a condition, the number of the repeat, and its seed."""

    condition: Condition
    repeat: int
    seed: int


class Fill(IntEnum):
    """What a slot holds."""

    ELSEWHERE = 0
    """It belongs to another shard."""
    EMPTY = 1
    INVALID = 2
    """Only trials that ended before the system gave a result, so it may be run again."""
    UNMEASURED = 3
    """A result that couldn't be measured. Running it again would be a second roll."""
    VALID = 4


_OPEN = bytes([Fill.EMPTY, Fill.INVALID])


class Schedule:
    """The slots of a run, or of one shard of it, and what each holds so far."""

    def __init__(
        self,
        conditions: Sequence[Condition],
        planned: Sequence[Planned],
        seed: int,
        shard: tuple[int, int] | None = None,
    ) -> None:
        self.conditions = sorted(conditions, key=lambda condition: condition.id)
        self.seed = seed
        self.last_trial_id = 0
        trials = {plan.id: plan.trials for plan in planned}
        index, count = shard or (1, 1)
        self._slots: dict[str, bytearray] = {}
        for position, condition in enumerate(self.conditions):
            # Dealt diagonally, so each shard has a share of every condition and of every round.
            slots = self._slots[condition.id] = bytearray(trials[condition.id])
            first = (index - 1 - position) % count
            slots[first::count] = bytes([Fill.EMPTY]) * len(range(first, len(slots), count))
        self.total = self.remaining

    def count(self, *fills: int) -> int:
        return sum(slots.count(fill) for slots in self._slots.values() for fill in fills)

    @property
    def remaining(self) -> int:
        return self.count(*_OPEN)

    def add(self, record: Record) -> None:
        self.last_trial_id = max(self.last_trial_id, record.get("trial_id") or 0)
        slots, repeat = self._slots.get(record["condition_id"]), record.get("repeat")
        if slots is None or repeat is None or repeat >= len(slots):
            return
        if record["status"] == "valid":
            slots[repeat] = Fill.VALID
        elif slots[repeat] in _OPEN:
            slots[repeat] = Fill.UNMEASURED if record.execution.get("executed") else Fill.INVALID

    def __iter__(self) -> Iterator[Slot]:
        """Every condition once, shuffled, then again: a bad minute doesn't fall on one case."""
        return self.among({key: range(len(slots)) for key, slots in self._slots.items()})

    def among(self, batch: Mapping[str, range]) -> Iterator[Slot]:
        """The open slots among these repeats of these conditions, in shuffled rounds."""
        waiting = [item for item in self.conditions if batch.get(item.id)]
        repeat = min((batch[item.id].start for item in waiting), default=0)
        shuffle = random.Random(self.seed + (repeat << 32)).shuffle
        while waiting := [item for item in waiting if repeat < batch[item.id].stop]:
            shuffle(waiting)
            for condition in waiting:
                if repeat in batch[condition.id] and self._slots[condition.id][repeat] in _OPEN:
                    yield Slot(condition, repeat, trial_seed(self.seed, condition.id, repeat))
            repeat += 1
