"""Find records that are copies of others, as when a record file was joined to itself."""

from __future__ import annotations

from failrate.records import Record, Source
from failrate.text import clip, listing

COPIES = "duplicate_records"
"""The code of the warning. No gate passes on a source that has it."""


class CopyCollector:
    """A slot holds one valid trial. Where no plan is known, a trial's id, seed and start do."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._own_run = source.format == "failrate"
        has_plan = all(leaf.planned for leaf in source.leaves)
        self._slots = {plan.id: bytearray(plan.trials) for plan in source.planned if has_plan}
        self._seen: set[int] = set()
        self._copied: dict[str, None] = {}

    def add(self, record: Record) -> None:
        if record["status"] != "valid" or not (self._own_run or "seed" in record):
            return
        condition, repeat = record["condition_id"], record.get("repeat")
        slots = self._slots.get(condition)
        if slots is not None and type(repeat) is int and 0 <= repeat < len(slots):
            is_copy, slots[repeat] = bool(slots[repeat]), 1
        elif started := record.execution.get("started_at"):
            mark = hash(repr((condition, record.trial_id, record.get("seed"), started)))
            is_copy = mark in self._seen
            self._seen.add(mark)
        else:
            return
        if is_copy:
            self._copied[condition] = None

    def warn(self, overfull: list[str]) -> None:
        """`overfull` are the conditions with more valid trials than slots."""
        if copied := dict.fromkeys([*(overfull if self._own_run else ()), *self._copied]):
            self._source.notify(
                COPIES,
                f"Some records of {listing([clip(name, 60) for name in copied])} are copies, or "
                "hold the same repeat twice, so the intervals are too narrow and no gate can "
                "pass. Was the record file joined to another?",
            )
