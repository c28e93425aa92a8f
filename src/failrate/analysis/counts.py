"""The pass over a source that counts each condition's trials and feeds collectors."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

from failrate.analysis.copies import CopyCollector
from failrate.experiment.silence import SilenceCollector
from failrate.records import Record, Source


class Collector(Protocol):
    """Gathers something more during the same pass, in memory that doesn't grow with evidence."""

    def add(self, record: Record) -> None: ...


@dataclass(slots=True)
class Counts:
    """The trials of one condition."""

    id: str
    case_id: str
    perturbation: str | None = None
    planned: int | None = None
    valid: int = 0
    failed: int = 0
    invalid: int = 0
    invalid_by_stage: dict[str, int] = field(default_factory=dict)

    @property
    def passed(self) -> int:
        return self.valid - self.failed

    @property
    def slots(self) -> int:
        """The number of slots. Where no plan is known, each attempt is a slot of its own."""
        return self.valid + self.invalid if self.planned is None else max(self.planned, self.valid)

    @property
    def unfilled(self) -> int:
        """Slots that hold no valid trial."""
        return self.slots - self.valid


def trial_number(record: Record, position: int) -> int:
    """The number by which a summary cites a trial, and `show --trial` finds it.

    It is the `trial_id` if that is a whole number, and otherwise the place in the source, from 1.
    """
    number = record.get("trial_id")
    return number if type(number) is int and 0 <= number < 2**63 else position


def count_trials(source: Source, collectors: Iterable[Collector] = ()) -> dict[str, Counts]:
    """Counts by condition id: the planned conditions in their order, then any others."""
    counts = {
        plan.id: Counts(plan.id, plan.case_id, plan.perturbation, plan.trials)
        for plan in source.planned
    }
    silence, copies = SilenceCollector(source), CopyCollector(source)
    adders = [collector.add for collector in (*collectors, silence, copies)]
    for record in source.read():
        tally = counts.get(record["condition_id"])
        if tally is None:
            tally = Counts(record.condition_id, record.case_id, record.perturbation_id)
            counts[tally.id] = tally
        if record["status"] == "valid":
            tally.valid += 1
            tally.failed += record["measurement"]["failure"]
        else:
            tally.invalid += 1
            stage = record.stage
            tally.invalid_by_stage[stage] = tally.invalid_by_stage.get(stage, 0) + 1
        for add in adders:
            add(record)
    silence.warn()
    copies.warn([item.id for item in counts.values() if item.valid > (item.planned or item.valid)])
    return counts
