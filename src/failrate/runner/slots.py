"""Which trials to run, in what order, and with which seeds."""

from __future__ import annotations

import hashlib
import random
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from failrate.experiment.parts import Condition
from failrate.records import Planned, Record


class Slot(NamedTuple):
    condition: Condition
    repeat: int
    seed: int


def trial_seed(run_seed: int, condition_id: str, repeat: int) -> int:
    """31 bits, which every model API and random generator accepts.

    Stored runs are resumed with it, so it must never change.
    """
    key = f"{run_seed}\0{condition_id}\0{repeat}".encode()
    return int.from_bytes(hashlib.blake2b(key, digest_size=4).digest()) >> 1


class Schedule:
    """The slots of a run, or of one shard of it, that still have to be run."""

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
        self.open: dict[str, bytearray] = {}
        for position, condition in enumerate(self.conditions):
            # Dealt diagonally, so each shard has a share of every condition and of every round.
            slots = self.open[condition.id] = bytearray(trials[condition.id])
            first = (index - 1 - position) % count
            slots[first::count] = b"\1" * len(range(first, len(slots), count))
        self.total = self.remaining

    @property
    def remaining(self) -> int:
        return sum(slots.count(1) for slots in self.open.values())

    def add(self, record: Record) -> None:
        """Take account of a record. Once the system has given a result, its slot is closed."""
        self.last_trial_id = max(self.last_trial_id, record.get("trial_id") or 0)
        if record["status"] == "valid" or record.execution.get("executed"):
            slots, repeat = self.open.get(record["condition_id"], b""), record.get("repeat")
            if isinstance(slots, bytearray) and repeat is not None and repeat < len(slots):
                slots[repeat] = 0

    def __iter__(self) -> Iterator[Slot]:
        """Every condition once, shuffled, then again: a bad minute doesn't fall on one case."""
        shuffle = random.Random(self.seed).shuffle
        waiting = list(self.conditions)
        repeat = 0
        while waiting := [item for item in waiting if repeat < len(self.open[item.id])]:
            shuffle(waiting)
            for condition in waiting:
                if self.open[condition.id][repeat]:
                    yield Slot(condition, repeat, trial_seed(self.seed, condition.id, repeat))
            repeat += 1
