"""Decide whether suspect failures are the system's, or come from its set-up or an outage.

A suspect's record is held back. If another trial is then served, the set-up works, and the record
is stored as the failure that it is. If none is, it is stored as invalid and the run stops. The
rule reads only records, so it is the same for every system and wherever the trials run.
"""

from __future__ import annotations

import math
from collections import Counter

from failrate.errors import RunAborted
from failrate.records import Record, Stage
from failrate.runner.suspects import (
    Suspect,
    complaint_of,
    has_acted,
    is_about_a_key,
    suspect_of,
    was_served,
)
from failrate.text import plural

IN_A_ROW = 10
"""Suspects in a row, after which no trial starts until those under way have ended."""
_PATIENT = 30
"""The same at the start of a long run, where a system may just turn most requests down."""
_MOST_HELD = 200
_FEW_CASES = 2
_UNLIKELY = 1e-6
_UNLIKELY_AT_THE_END = 1e-3
_CODE = "not_served"


class Blame:
    """The held records of one launch, and what the run has shown so far."""

    def __init__(self, planned: int = 0) -> None:
        """`planned` is the number of trials that the launch is to run."""
        self._patience = max(IN_A_ROW, min(_PATIENT, planned // 4))
        self._held: list[tuple[Record, Suspect]] = []
        self._served: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        """By condition, the suspects that proved to be failures."""
        self._complaints: set[str] = set()
        """The errors of those failures."""
        self._held_before = 0
        """How many were still held when a trial was last served."""
        self._set_aside: dict[str, str] = {}
        """By condition, the last error with which an earlier launch stopped."""
        self._newest_served = 0
        """The id of the last trial to start that was served in this launch, or 0."""
        self._in_flight: int | None = None
        """The id of the last trial to start before the present trouble was first seen."""

    def recall(self, record: Record) -> None:
        """Take account of a record from an earlier launch."""
        if was_served(record):
            self._served[record.condition_id] += 1
        elif suspect_of(record):
            self._note_failure(record)
        elif (error := record.execution.get("error") or {}).get("kind") == _CODE:
            self._set_aside[record.condition_id] = str(error.get("message"))

    def admit(self, record: Record, last_started: int) -> list[Record]:
        """The records to store, now that this trial has ended."""
        if was_served(record):
            self._served[record["condition_id"]] += 1
            self._newest_served = max(self._newest_served, record["trial_id"])
            self._in_flight = None
            if not self._held:
                self._held_before = 0
                return [record]
            failures = self._release([each for each in self._held if self._cleared(each[0])])
            self._held_before = len(self._held)
            return [*failures, record]
        if (suspect := suspect_of(record)) is None:
            return [record]
        if self._in_flight is None:
            self._in_flight = last_started if self._newest_served else 0
        broke_in_flight = suspect is Suspect.HANG_UP and record["trial_id"] <= self._in_flight
        violated = any(check["passed"] is False for check in record.checks) and has_acted(record)
        if broke_in_flight or violated or (not record.crashed and record.high_violations):
            return [record]
        self._held.append((record, suspect))
        if self._cleared(record):
            return self._release(self._held[-1:])
        return self._release(self._held) if len(self._held) > self._most_held else []

    @property
    def is_due(self) -> bool:
        """Whether the held records would stop the run, unless a trial under way is served."""
        # Each resume tries further cases, so that those that come first can't block the rest.
        extra = self._held_before if self._served else len(self._set_aside)
        if (count := len(self._held) - extra) < IN_A_ROW:
            return False
        if not self._served and count < self._patience and all(map(_may_be_its_own, self._held)):
            return False
        return self._excused(_UNLIKELY)

    def settle(self, *, cut_short: bool = False) -> tuple[list[Record], RunAborted | None]:
        """The held records as they are to be stored, and the error if they stop the run.

        `cut_short` is for a launch that something else stopped before it could show more.
        """
        few = len(self._held) < IN_A_ROW
        its_own = {Suspect.HANG_UP} if few else set()
        if self._newest_served and (few or not self._excused(_UNLIKELY)):
            its_own.add(Suspect.SET_UP)
        failures = self._release([each for each in self._held if each[1] in its_own])
        untested = cut_short and not self._newest_served
        if not self._held or not (untested or self._excused(_UNLIKELY_AT_THE_END)):
            return [*failures, *self._release(self._held)], None
        records, self._held = [record for record, _ in self._held], []
        error = self._error(records)
        return [*failures, *map(_as_invalid, records)], error

    @property
    def _most_held(self) -> float:
        return _MOST_HELD if self._served and not self.is_due else math.inf

    def _cleared(self, record: Record) -> bool:
        """Whether a served trial shows that this one failed for reasons of its own."""
        return bool(self._newest_served > record["trial_id"])

    def _release(self, entries: list[tuple[Record, Suspect]]) -> list[Record]:
        records = [record for record, _ in entries]
        gone = set(map(id, records))
        self._held = [each for each in self._held if id(each[0]) not in gone]
        for record in records:
            self._note_failure(record)
        return records

    def _note_failure(self, record: Record) -> None:
        self._failed[record.condition_id] += 1
        if len(self._complaints) < _MOST_HELD:
            self._complaints.add(complaint_of(record))

    def _excused(self, unlikely: float) -> bool:
        """Whether neither chance nor a few bad cases can explain the held records."""
        held = Counter(record.condition_id for record, _ in self._held)
        if not self._served:
            return True
        if not self._newest_served:
            unknown = [r for r, _ in self._held if complaint_of(r) not in self._complaints]
            if not unknown and not any(self._served[id] for id in held):
                return False
            if any(map(is_about_a_key, unknown)):
                return True
            new = [id for id in held if not self._failed[id]]
            if len(new) > _FEW_CASES or any(self._served[id] for id in new):
                return True
            # A bad case and a wrong set-up look alike here, so it takes the same error twice.
            if any(
                each.condition_id in new
                and self._set_aside.get(each.condition_id) != complaint_of(each)
                for each in unknown
            ):
                return True
        failed = self._failed.total()
        usual = (failed + 1) / (failed + self._served.total() + 2)
        chance = 1.0
        for id, count in held.items():
            own = (self._failed[id] + usual) / (self._failed[id] + self._served[id] + 1)
            # A case that has never been served may fail every time, so it counts only once.
            chance *= own ** (count if self._served[id] else 1)
        return chance < unlikely

    def _error(self, records: list[Record]) -> RunAborted:
        [(said, _)] = Counter(map(complaint_of, records)).most_common(1)
        trials = plural(len(records), "trial")
        what = f"the last {trials} failed" if self._newest_served else f"{trials} failed"
        cause = f"{what}, and none was served{' since' if self._newest_served else ''}: {said}"
        remedy = (
            "That points to the set-up or an outage, so it isn't counted against the system. "
            "Check the address, the key and the settings. If these cases are meant to fail so, "
            "run them beside one that works"
            + (", as a resume with a higher --trials does." if self._served else ".")
        )
        return RunAborted(_CODE, cause, remedy)


def _may_be_its_own(held: tuple[Record, Suspect]) -> bool:
    """Whether a server turned the request down for what may be something in it."""
    record, suspect = held
    turned_down = suspect is Suspect.SET_UP or "HTTP 403" in complaint_of(record)
    return turned_down and not is_about_a_key(record)


def _as_invalid(record: Record) -> Record:
    """A held record as a trial that never tested the system, so that a resume runs it again."""
    execution, measurement = record.execution, record.measurement
    record["status"] = "invalid"
    error = {"message": complaint_of(record), **(execution["error"] or {}), "kind": _CODE}
    execution.update(stage=Stage.ABORTED.value, executed=False, error=error)
    measurement.update(failure=None, reason=execution["error"]["message"])
    if not has_acted(record):
        measurement["checks"] = []
    return record
