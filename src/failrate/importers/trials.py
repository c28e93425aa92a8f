"""Gather one system's trials from another tool's file into a source."""

from __future__ import annotations

import hashlib
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from failrate.files.tables.table import OtherContent
from failrate.importers.fields import moment, present
from failrate.importers.spool import Spool
from failrate.jsondata import Json, JsonObject, digest
from failrate.manifest import Imported, Manifest
from failrate.records import Notice, Planned, Record, Source
from failrate.redaction import is_secret
from failrate.text import clip, listing, percent, plural


def _without_keys(settings: JsonObject) -> JsonObject:
    """A key for a provider is no part of a system, and must not reach a report."""
    kept = {
        name: _without_keys(value) if isinstance(value, dict) else value
        for name, value in settings.items()
        if not (isinstance(value, str) and is_secret(name, value))
    }
    return {name: value for name, value in kept.items() if value != {}}


@dataclass
class Trials:
    path: Path
    format: str
    experiment_id: str
    system: str | None = None
    settings: JsonObject = field(default_factory=dict)
    """What else makes this system what it is. Files that differ here aren't pooled."""
    suite: str | None = None
    """The task or domain within which the case ids mean something."""
    run_id: str | None = None
    commit: str | None = None
    spool: Spool = field(default_factory=Spool)

    def __post_init__(self) -> None:
        self.notices: list[Notice] = []
        self.incomplete: str | None = None
        self.facts: Imported = {}
        self.cases: dict[str, JsonObject] = {}
        self.attempts: Counter[str] = Counter()
        self.valid = self.passed = self.crashed = 0
        self.planned: dict[str, int] = {}
        """How many trials of each case the tool set out to run."""
        self._stored = array("q")
        self._started = array("d")
        self._outcomes = 0

    def add(self, record: Record, **case: Json) -> None:
        """`case` holds what the row says of its case, such as `input` and `expected`."""
        case_id = record.case_id
        if record.repeat is None:
            record["repeat"] = self.attempts[case_id]
        self.attempts[case_id] += 1
        if case_id not in self.cases:
            self.cases[case_id] = {"id": case_id, **present(**case)}
        record["experiment_id"] = self.experiment_id
        record["execution_metadata"] = present(**record.execution)
        if self.system:
            record["system_metadata"] = {"name": self.system}
        self.valid += record.valid
        self.passed += record.failed is False
        self.crashed += record.crashed
        if started := moment(record.execution.get("started_at")):
            self._started.append(started.timestamp())
        outcome = repr((case_id, record.repeat, record.failed)).encode()
        self._outcomes += int.from_bytes(hashlib.sha256(outcome).digest()[:8])
        self._stored.append(self.spool.put(record))

    def notify(self, code: str, message: str) -> None:
        self.notices.append(Notice(code, message))

    def compare_with(self, tool: str, figure: float | None, why: str) -> None:
        """Say so if the tool's own success rate isn't ours."""
        if figure is None or not 0 <= figure <= 1 or not self.valid:
            return
        if abs(figure - self.passed / self.valid) > 1e-4:
            self.notify(
                "differs_from_source",
                f"{tool} reports {percent(figure)} success, and we count {self.passed:,} passes "
                f"in {plural(self.valid, 'valid trial')} ({percent(self.passed / self.valid)}): "
                f"{why}.",
            )

    def source(self) -> Source:
        order = self._order_of_execution()
        spool, stored = self.spool, order or self._stored

        def read() -> Iterator[Record]:
            for trial_id, number in enumerate(stored, 1):
                yield Record(spool.get(number), trial_id=trial_id)

        planned, never_ran = self._slots()
        if not self.attempts and not self.incomplete:
            why = " ".join(notice.message for notice in self.notices)
            remedy = why or "Check the step that wrote it."
            raise OtherContent("it holds no trials.", remedy, file=self.path)
        # The outcomes are part of the identity, since one run can be scored more than once.
        identity = self.run_id and digest([self.run_id, self.system, str(self._outcomes)])
        imported: Imported = {**self.facts}
        if never_ran:
            imported["never_ran"] = never_ran
        if self.suite:
            imported["suite"] = self.suite
        manifest: Manifest = {"experiment_id": self.experiment_id, "imported": imported}
        if identity:
            manifest["run_id"] = identity
        if self.commit:
            manifest["git"] = {"commit": self.commit}
        if self.settings:
            manifest["hashes"] = {"system": digest(_without_keys(self.settings))}
        if system := {**present(name=self.system), **_without_keys(self.settings)}:
            manifest["spec"] = {"system": system}
        return Source(
            path=str(self.path),
            format=self.format,
            experiment_id=self.experiment_id,
            read=read,
            system=self.system,
            planned=planned,
            cases=self.cases,
            manifest=manifest,
            ordered=order is not None,
            incomplete=self.incomplete,
            notices=self.notices,
        )

    def _order_of_execution(self) -> array[int] | None:
        """Start times that are missing or mostly equal don't give an order."""
        times = self._started
        if len(times) != len(self._stored) or len(set(times)) < max(2, 0.9 * len(times)):
            return None
        places = sorted(range(len(times)), key=times.__getitem__)
        return array("q", (self._stored[place] for place in places))

    def _slots(self) -> tuple[list[Planned], int | None]:
        """The plan of the cases that ran, and how many trials the other cases were to have."""
        if not any(self.planned.values()):
            return [], None
        slots = Counter(self.planned) | self.attempts
        absent = [case for case in slots if not self.attempts[case]]
        if absent:
            missing = slots.total() - self.attempts.total()
            names = listing([clip(case, 40) for case in absent])
            shortfall = (
                f"{missing:,} of {slots.total():,} planned trials never ran, among them all "
                f"those of {plural(len(absent), 'case')} ({names})"
            )
            self.incomplete = ", and ".join(filter(None, [self.incomplete, shortfall]))
        planned = [Planned(case, case, slots[case]) for case in slots if self.attempts[case]]
        return planned, sum(slots[case] for case in absent) or None
