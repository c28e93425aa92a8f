"""The record of one row of a table. This runs a million times, so absent columns cost nothing."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable

from failrate.errors import BadInput
from failrate.events import Event, log
from failrate.files.json_text import parse_json
from failrate.files.tables.cells import column_key, is_blank, is_formula_error, read_truth
from failrate.files.tables.numbers import NumberColumn
from failrate.files.tables.table import Table
from failrate.importers.fields import error, moment
from failrate.importers.scores import scored
from failrate.importers.table.columns import Columns, Sample
from failrate.importers.table.outcomes import STATES, Outcome
from failrate.importers.transcript import events_of
from failrate.jsondata import Json, JsonObject, as_text
from failrate.records import FORMAT, Notice, Record, Stage
from failrate.text import clip

_THROTTLED = re.compile(r"\b429\b|rate.?limit|throttl|too many requests", re.IGNORECASE)
_NOT_THE_SYSTEMS = re.compile(r"infra|set.?up|grader|judge|scorer", re.IGNORECASE)

_WITH_UNIT = re.compile(r"\s*([\d.,]+)\s*(ms|s|sec|seconds|USD)\s*")

# Copying this and filling it in is quicker than passing keywords.
_VALID = {
    "format": FORMAT,
    "trial_id": 0,
    "condition_id": "",
    "case_id": "",
    "repeat": 0,
    "status": "valid",
}

_Reader = Callable[[Json], Json]


class RowRecords:
    def __init__(self, table: Table, columns: Columns, sample: Sample) -> None:
        self._table, self._sample, self._details = table, sample, columns.details
        self.unread: dict[str, Notice] = {}
        """A warning for each column in which a number couldn't be read, once records are made."""
        self.numbers: list[NumberColumn] = []
        self._scores = [column for column in columns.outcomes if column.threshold is not None]
        self._execution = self._readers(
            duration_s=("duration_s", self._number("duration_s")),
            duration_ms=("duration_s", self._number("duration_ms", 1000)),
            started_at=("started_at", lambda cell: cell if moment(cell) else None),
        )
        self._usage = self._readers(
            input_tokens=("input_tokens", self._count("input_tokens")),
            output_tokens=("output_tokens", self._count("output_tokens")),
            cost=("cost", self._number("cost")),
        )
        self._observed = self._readers(
            confidence=("confidence", self._number("confidence")), cached=("cached", read_truth)
        )
        self._texts: list[tuple[str, int]] = [
            (key, self._details[key]) for key in ("input", "output") if key in self._details
        ]
        self._messages = self._details.get("messages")
        self._others = [(table.columns[index], index) for index in columns.others]
        self._others += [(table.columns[column.index], column.index) for column in self._scores]
        self._status, self._error = self._details.get("status"), self._details.get("error")
        self._reason = self._details.get("reason")
        self._states: dict[str, Outcome | None] = {}

    def _readers(self, **fields: tuple[str, _Reader]) -> list[tuple[str, int, _Reader]]:
        return [
            (key, self._details[field], reader)
            for field, (key, reader) in fields.items()
            if field in self._details
        ]

    def _column(self, field: str, whole: bool) -> NumberColumn:
        self.numbers.append(
            NumberColumn(self._table, self._sample, self._details[field], whole=whole)
        )
        return self.numbers[-1]

    def _number(self, field: str, scale: int = 1) -> _Reader:
        if field not in self._details:
            return as_text
        column = self._column(field, whole=scale > 1)
        is_plain = column.is_plain

        def read(cell: Json) -> float | None:
            if is_plain and type(cell) is str and cell.replace(".", "", 1).isdecimal():
                return plain / scale if (plain := float(cell)) < 1e15 else None
            number, divisor = column.read(cell), scale
            if number is None and cell and (found := _WITH_UNIT.fullmatch(as_text(cell))):
                number = column.read(found[1])
                divisor = 1000 if found[2] == "ms" else 1
            if number is not None and 0 <= number < 1e15:
                return number / divisor
            self._warn_of(field, column, cell)
            return None

        return read

    def _count(self, field: str) -> _Reader:
        if field not in self._details:
            return as_text
        column = self._column(field, whole=True)

        def read(cell: Json) -> int | None:
            if (count := column.count(cell)) is None:
                self._warn_of(field, column, cell)
            return count

        return read

    def _warn_of(self, field: str, column: NumberColumn, cell: Json) -> None:
        if field in self.unread or (is_blank(cell) and not is_formula_error(cell or "")):
            return
        cause, remedy = column.problem(cell, "which can't be such a number", "Correct them.")
        self.unread[field] = Notice(
            "unread_numbers",
            f"{self._table.names([self._details[field]])} in {self._table.path.name} has cells "
            f"such as `{clip(as_text(cell), 40)}`, {cause}. They are left out of its figures. "
            f"{remedy}",
        )

    @property
    def can_override(self) -> bool:
        return self._status is not None or self._error is not None

    def settle(self, outcome: Outcome, cells: list[Json]) -> Outcome:
        """The outcome, once the row's status and its error have had their say."""
        state = None if self._status is None else self._state(cells[self._status])
        if state in (Outcome.INVALID, Outcome.SKIPPED):
            return state
        if outcome not in (Outcome.FAIL, Outcome.BLANK):
            return outcome
        problem = self._problem(cells) or ""
        ungraded = outcome is Outcome.BLANK
        if ungraded and (_THROTTLED.search(problem) or _NOT_THE_SYSTEMS.search(problem[:40])):
            return Outcome.INVALID
        crashed = problem or state is Outcome.CRASH or (ungraded and state is Outcome.FAIL)
        return Outcome.CRASH if crashed else outcome

    def _state(self, cell: Json) -> Outcome | None:
        text = as_text(cell)
        if text not in self._states:
            key = column_key(text)
            state = Outcome.FAIL if key in ("fail", "failed", "failure") else STATES.get(key)
            if len(self._states) > 1000:
                return state
            self._states[text] = state
        return self._states[text]

    def _problem(self, cells: list[Json]) -> str | None:
        cell = None if self._error is None else cells[self._error]
        if not cell or is_blank(cell) or read_truth(cell) is False or cell == "ok":
            return None
        if isinstance(cell, dict) and cell.get("message"):
            return as_text(cell["message"])
        return "error" if read_truth(cell) else as_text(cell)

    def record(
        self, trial_id: int, case: str, repeat: int, outcome: int, cells: list[Json]
    ) -> Record:
        execution: JsonObject = {"stage": "complete"}
        evidence: JsonObject = {}
        measurement: JsonObject = {"failure": outcome != 0}
        record = Record(_VALID)
        record["trial_id"] = trial_id
        record["condition_id"] = record["case_id"] = case
        record["repeat"] = repeat
        record["execution_metadata"] = execution
        record["evidence"] = evidence
        record["measurement"] = measurement
        if not cells:
            if outcome > 1:
                self._mark(record, Outcome(outcome), None)
            return record
        for key, index in self._texts:
            evidence[key] = cells[index]
        if self._others:
            others = evidence["columns"] = {}
            for name, index in self._others:
                others[name] = cells[index]
        if self._messages is not None:
            evidence["events"] = _events(cells[self._messages])
        for key, index, read in self._execution:
            execution[key] = read(cells[index])
        if self._usage:
            execution["usage"] = _known(self._usage, cells)
        if self._observed:
            execution["observed"] = _known(self._observed, cells)
        if outcome and self._reason is not None and cells[self._reason]:
            measurement["reason"] = as_text(cells[self._reason])
        if self._scores and outcome < 2:
            measurement["checks"] = [
                scored(self._table.columns[column.index], score, outcome == 1, record.reason)
                for column in self._scores
                if (score := column.numbers.read(cells[column.index])) is not None
            ]
        if outcome > 1:
            self._mark(record, Outcome(outcome), self._problem(cells))
        return record

    @property
    def needs_cells(self) -> bool:
        return bool(self._details or self._others)

    def _mark(self, record: Record, outcome: Outcome, problem: str | None) -> None:
        if outcome is Outcome.CRASH:
            record.execution["error"] = error("error", problem)
            return
        unsaid = "its outcome is blank" if outcome is Outcome.BLANK else "it is marked invalid"
        record["status"] = "invalid"
        record.measurement.update(failure=None, reason=problem or record.reason or unsaid)
        throttled = _THROTTLED.search(problem or "")
        record.execution["stage"] = str(Stage.RATE_LIMIT if throttled else Stage.MEASURE)


def _known(readers: list[tuple[str, int, _Reader]], cells: list[Json]) -> JsonObject:
    values = {}
    for key, index, read in readers:
        if (value := read(cells[index])) is not None:
            values[key] = value
    return values


def _events(cell: Json) -> list[Event]:
    if isinstance(cell, str) and cell.startswith("["):
        with contextlib.suppress(BadInput):
            cell = parse_json(cell)
    if isinstance(cell, str) and cell:
        return [log(cell)]
    return events_of(cell)
