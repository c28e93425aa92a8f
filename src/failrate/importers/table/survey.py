"""The one pass over a table's rows that checks each, and sorts them by system."""

from __future__ import annotations

import unicodedata
from collections import Counter
from collections.abc import Callable
from operator import itemgetter

from failrate.errors import BadInput
from failrate.files.tables.cells import is_blank, read_truth, read_whole, trim
from failrate.files.tables.table import Table
from failrate.importers.fields import moment
from failrate.importers.spool import Batches, Spool
from failrate.importers.table.columns import Columns
from failrate.importers.table.outcomes import Outcome
from failrate.importers.table.row_records import RowRecords
from failrate.jsondata import Json, as_text
from failrate.text import clip

MAX_SYSTEMS = 1_000
ROWS_CHECKED_FOR_DOUBLES = 200_000
_ONLY_CASE = "case"

_CASE_FIELDS = ("input", "expected", "tags")


class SystemRows:
    """What the pass learnt of one system."""

    def __init__(self, spool: Spool) -> None:
        self.rows = Batches(spool)
        self.cases: dict[str, dict[int, Json]] = {}
        """The cells that describe each case, from its first row."""
        self.unusual: Counter[str] = Counter()
        self.first_line: dict[str, str] = {}

    def note(self, what: str, line: int | None, row: int) -> None:
        self.unusual[what] += 1
        self.first_line.setdefault(what, f"line {line}" if line else f"row {row}")


class Survey:
    def __init__(self, table: Table, columns: Columns, records: RowRecords, batch: int) -> None:
        self.table, self.columns, self._records = table, columns, records
        self.systems: dict[tuple[str, ...], SystemRows] = {}
        self.constant = list(columns.others)
        """The unknown columns that never vary within a case, and so are its metadata."""
        self.rows = 0
        self.repeats: dict[Json, int | None] = {}
        self.lowest_repeat, self.highest_repeat = 1, 0
        self.numbered = bool(columns.repeats)
        """Whether every repeat is a whole number."""
        self.ordered = "started_at" in columns.details
        self._described = [columns.details[key] for key in _CASE_FIELDS if key in columns.details]
        self._spellings: dict[str, str] = {}
        self._by_cells: dict[Json, SystemRows] = {}
        self._spool = Spool()
        self._last_start, self._ties = 0.0, 0
        self._run(batch)
        self.ordered = self.ordered and self._ties < self.rows / 10

    def _run(self, batch: int) -> None:
        """Written for speed: what is rare happens in methods, after a failed look-up."""
        columns, records = self.columns, self._records
        first, *rivals = columns.outcomes
        known, outcome_at = first.known, first.index
        case_of = _getter(columns.case)
        case_ids: dict[Json, str] = {}
        system_of, slot_of = _getter(columns.systems), _getter(columns.repeats)
        repeat_at = columns.repeats[0] if columns.repeats else None
        cached_at = columns.details.get("cached")
        by_cells, repeats = self._by_cells, self.repeats
        override, keep, width = records.can_override, records.needs_cells, len(self.table.columns)
        slots: set[int] = set()
        repeat = None
        for row, (line, cells) in enumerate(self.table.rows(), 1):
            if len(cells) < width:
                cells += [None] * (width - len(cells))
            try:
                system = by_cells[system_of(cells)]
            except (KeyError, TypeError):
                system = self._system(cells, system_of(cells))
            try:
                case = case_ids[case_of(cells)]
            except (KeyError, TypeError):
                case = self._case(cells, line, row)
                # As keys, 1, 1.0 and true are equal.
                if all(type(cells[index]) is str for index in columns.case):
                    case_ids[case_of(cells)] = case
            try:
                outcome = known[cells[outcome_at]]
            except (KeyError, TypeError):
                outcome = first.read(cells[outcome_at], line, row)
            if rivals:
                outcome = self._agreed(outcome, cells, line, row)
            if override:
                outcome = records.settle(outcome, cells)
            if outcome > 3:
                system.note(outcome.name, line, row)
                if outcome is Outcome.SKIPPED:
                    continue
            if repeat_at is not None:
                try:
                    repeat = repeats[cells[repeat_at]]
                except (KeyError, TypeError):
                    repeat = self._repeat(cells[repeat_at])
                if outcome < 3 and (repeat is not None or type(cells[repeat_at]) is str):
                    slot = _hash(id(system), case, slot_of(cells))
                    if slot in slots and cells[repeat_at] != "":
                        system.note("doubled", line, row)
                    elif row <= ROWS_CHECKED_FOR_DOUBLES:
                        slots.add(slot)
            if keep:
                self._describe(system, case, cells)
                if cached_at is not None and read_truth(cells[cached_at]):
                    system.note("cached", line, row)
            system.rows.waiting.append((row, case, repeat, outcome, cells if keep else None))
            if not row % batch:
                self._flush()
            self.rows = row
        self._flush()

    def _flush(self) -> None:
        for system in self.systems.values():
            system.rows.flush()

    def _system(self, cells: list[Json], given: Json) -> SystemRows:
        values = (cells[index] for index in self.columns.systems)
        key = tuple("" if cell is None else trim(as_text(cell)) for cell in values)
        if key not in self.systems:
            if len(self.systems) >= MAX_SYSTEMS:
                raise self.table.error(
                    f"{self.table.names(self.columns.systems)} would make over "
                    f"{MAX_SYSTEMS:,} systems of it.",
                    "Name the right column with --system-column, or give `--system-column none`.",
                )
            self.systems[key] = SystemRows(self._spool)
        if not any(isinstance(cells[index], (dict, list)) for index in self.columns.systems):
            self._by_cells[given] = self.systems[key]
        return self.systems[key]

    def _case(self, cells: list[Json], line: int | None, row: int) -> str:
        """Ids stay as typed, but two ways of storing one accent don't make two cases."""
        parts = ["" if cells[i] is None else trim(as_text(cells[i])) for i in self.columns.case]
        if parts and not any(parts):
            raise self.table.error(
                f"{'this row' if line else f'row {row}'} has no case id in "
                f"{self.table.names(self.columns.case)}.",
                "Fill it in on every row, or choose another column with --case-column.",
                line,
            )
        case = "/".join(parts) or _ONLY_CASE
        first = self._spellings.setdefault(_loosely(case), case)
        if first == case or unicodedata.normalize("NFC", first) == unicodedata.normalize(
            "NFC", case
        ):
            return first
        if not any(notice.code == "similar_ids" for notice in self.table.notices):
            self.table.notify(
                "similar_ids",
                f"Ids such as `{clip(first, 40)}` and `{clip(case, 40)}` in {self.table.path.name} "
                "were read as different cases. If they are one case, spell them alike.",
            )
        return unicodedata.normalize("NFC", case)

    def _repeat(self, cell: Json) -> int | None:
        repeat = read_whole(cell)
        if repeat is None:
            self.numbered = False
        else:
            self.lowest_repeat = min(self.lowest_repeat, repeat)
            self.highest_repeat = max(self.highest_repeat, repeat)
        if len(self.repeats) < 10_000 and not isinstance(cell, (dict, list)):
            self.repeats[cell] = repeat
        return repeat

    def _agreed(self, outcome: Outcome, cells: list[Json], line: int | None, row: int) -> Outcome:
        for rival in self.columns.outcomes[1:]:
            cell = cells[rival.index]
            other = rival.known.get(cell) if isinstance(cell, (str, int)) else None
            other = rival.read(cell, line, row) if other is None else other
            if outcome is Outcome.BLANK or (outcome is Outcome.FAIL and other is Outcome.CRASH):
                outcome = other
            elif other is not Outcome.BLANK and (other is Outcome.PASS) != (
                outcome is Outcome.PASS
            ):
                raise self._disagreement(cells, line, row)
        return outcome

    def _disagreement(self, cells: list[Json], line: int | None, row: int) -> BadInput:
        indexes = [column.index for column in self.columns.outcomes]
        values = ", ".join(clip(as_text(cells[index]), 20) for index in indexes)
        return self.table.error(
            f"{self.table.names(indexes)} could each be the outcome, and they disagree "
            f"{'here' if line else f'in row {row}'} ({values}).",
            "Choose with --outcome-column.",
            line,
        )

    def _describe(self, system: SystemRows, case: str, cells: list[Json]) -> None:
        if self.ordered:
            start = moment(cells[self.columns.details["started_at"]])
            seconds = start.timestamp() if start else -1
            self.ordered = seconds >= self._last_start
            self._ties += seconds == self._last_start
            self._last_start = seconds
        if not self.constant and not self._described:
            return
        if (first := system.cases.get(case)) is None:
            wanted = (*self._described, *self.constant)
            system.cases[case] = {i: cells[i] for i in wanted if not is_blank(cells[i])}
            return
        for index in self.constant:
            if cells[index] != first.get(index) and not is_blank(cells[index]):
                self.constant = [other for other in self.constant if other != index]


def _loosely(case: str) -> str:
    """One spelling for ids that differ only as a slip of the hand would make them."""
    plain = case if case.isascii() else unicodedata.normalize("NFKC", case)
    return plain.casefold().removesuffix(".")


def _getter(indexes: list[int]) -> Callable[[list[Json]], Json]:
    return itemgetter(*indexes) if indexes else lambda cells: None


def _hash(system: int, case: str, slot: Json) -> int:
    try:
        return hash((system, case, slot))
    except TypeError:
        return hash((system, case, as_text(slot)))
