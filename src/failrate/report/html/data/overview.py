"""The data that a page needs beyond the summary, gathered in one pass and in bounded memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence

from failrate.analysis.counts import trial_number
from failrate.analysis.shapes.summary import SummaryJson, blocks_of
from failrate.jsondata import objects
from failrate.records import Record, Source
from failrate.report.html.data.excerpt import excerpt
from failrate.report.html.data.grid import (
    FAILED,
    HIGH_VIOLATION,
    INVALID,
    PASSED,
    VIOLATION,
    Cell,
    Row,
)
from failrate.report.html.data.histograms import UsageHistograms, timeline
from failrate.report.html.data.sample import Interest, Sample, TrialKey
from failrate.report.html.markup import script_json

MOST_ROWS = 3000
_MOST_CELLS = 50_000
_NARROWEST_ROW, _WIDEST_ROW = 10, 200
_MOST_BYTES = 5_000_000
_SMALLEST_EXCERPT, _LARGEST_EXCERPT = 40_000, 250_000


class Overview:
    """One source's grid cells, histograms and sample of trials. It fills `rows` as it reads.

    `cited` are the numbers of trials that the page names. `share` is this source's part of a
    page that holds several. The passes that are worth reading are those of the cases that went
    wrong in `troubled`, which are its own rows unless it is a baseline.
    """

    def __init__(
        self,
        source: Source,
        summary: SummaryJson,
        rows: Sequence[Row],
        *,
        cited: Iterable[int] = (),
        troubled: Sequence[Row] | None = None,
        share: float = 1.0,
    ) -> None:
        self.source, self.summary, self.rows = source, summary, rows
        tabled = any(warning["code"] == "counts" for warning in summary["warnings"])
        self.counts_only = source.counts_only or tabled
        """Whether its records were rebuilt from counts, and so aren't trials to show."""
        blocks = blocks_of(summary).values()
        self.attempted = sum(block["trials"]["attempted"] for block in blocks)
        self.conditions = sum(len(block["cases"]) for block in blocks)
        self.timeline = (
            timeline(self.attempted) if source.ordered and not self.counts_only else None
        )
        self.usage = UsageHistograms(summary)
        room = int(_MOST_BYTES * share)
        self._sample = Sample(room)
        self._excerpt_room = _within(
            room // (self.attempted or 1), _SMALLEST_EXCERPT, _LARGEST_EXCERPT
        )
        self._width = _within(
            int(_MOST_CELLS * share) // (len(rows) or 1), _NARROWEST_ROW, _WIDEST_ROW
        )
        self._cited = set(cited)
        self._troubled = {
            row.case_id: row.rank
            for row in reversed(rows if troubled is None else troubled)
            if row.figures["failed"] or row.figures["invalid"]
        }
        self.plain_passes: dict[str, TrialKey] = {}
        """For each troubled case, its first pass with no perturbation, which may be in no row."""
        self._numbers: set[int] = set()
        if not self.counts_only:
            self._read()
        self.trials = self._sample.trials()
        """The sample: each trial's excerpt."""

    def first(self, row: Row, *kinds: str) -> TrialKey | None:
        """A trial of the first of these kinds that the row has. One in the sample is best."""
        for kind in kinds:
            if keys := [cell.key for cell in (*row.cells, *row.later) if cell.kind == kind]:
                return next((key for key in keys if key in self.trials), keys[0])
        return None

    def _read(self) -> None:
        finder, order, usage = _RowFinder(self.rows), self.timeline, self.usage
        for position, record in enumerate(self.source.read(), 1):
            if record["status"] != "valid":
                outcome = INVALID
            else:
                outcome = FAILED if record["measurement"]["failure"] else PASSED
                if not record.get("perturbation"):
                    usage.add(record, outcome)
            if order:
                order.add(position - 1, outcome)
            self._place(record, position, outcome, finder.find(record))
        for row in self.rows:
            row.cells.sort()
            row.later.sort()

    def _place(self, record: Record, position: int, outcome: str, row: Row | None) -> None:
        number = trial_number(record, position)
        if cited := number in self._cited:
            self._cited.remove(number)
        is_plain_pass = (
            outcome == PASSED
            and (case_id := record.case_id) in self._troubled
            and case_id not in self.plain_passes
            and not record.get("perturbation")
        )
        if row is None:
            if not (cited or is_plain_pass):
                return
            key, rank, earlier, interest = self._key(number, position), MOST_ROWS, 0, Interest.PASS
        else:
            kind = outcome if outcome == PASSED else _violation(record) or outcome
            earlier, rank = row.seen.get(kind, 0), row.rank
            row.seen[kind] = earlier + 1
            if (cells := self._room_in(row, kind, cited or not earlier)) is None:
                return
            key, repeat = self._key(number, position), record.get("repeat")
            order = repeat if type(repeat) is int else position
            cells.append(Cell(order, position, key, outcome, kind))
            interest = self._interest(row, kind, earlier)
        if is_plain_pass:
            self.plain_passes[case_id] = key
            interest, rank = Interest.FIRST_OF_ITS_KIND, min(rank, self._troubled[case_id])
        self._offer(
            record, key, (Interest.CITED if cited else interest, -earlier, -rank, -position)
        )

    def _room_in(self, row: Row, kind: str, is_needed: bool) -> list[Cell] | None:
        if len(row.cells) < self._width:
            return row.cells
        room = 2 * self._width if kind == HIGH_VIOLATION else self._width
        fits = kind != PASSED and len(row.later) < room
        return row.later if is_needed or fits else None

    def _interest(self, row: Row, kind: str, earlier: int) -> Interest:
        if kind == PASSED and (earlier or row.case_id not in self._troubled):
            return Interest.PASS
        if not earlier:
            return Interest.FIRST_OF_ITS_KIND
        return Interest.VIOLATION if kind == HIGH_VIOLATION else Interest.TROUBLE

    def _key(self, number: int, position: int) -> TrialKey:
        if number in self._numbers:
            return f"{number}-{position}"
        self._numbers.add(number)
        return number

    def _offer(self, record: Record, key: TrialKey, worth: tuple[int, ...]) -> None:
        if self._sample.wants(worth):
            case = self.source.cases.get(record.case_id) or {}
            self._sample.add(worth, key, excerpt(record, case, self._excerpt_room, script_json))


class _RowFinder:
    """Finds a record's row. Another tool's conditions may share a case, and so a row's name."""

    def __init__(self, rows: Sequence[Row]) -> None:
        self._found: dict[str, Row] = {}
        self._waiting: defaultdict[tuple[str, str | None], list[Row]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: -row.place):
            self._waiting[row.case_id, row.perturbation].append(row)

    def find(self, record: Record) -> Row | None:
        row = self._found.get(record["condition_id"])
        if row is None and (rows := self._waiting.get((record.case_id, record.perturbation_id))):
            row = self._found[record["condition_id"]] = rows.pop()
        return row


def _violation(record: Record) -> str | None:
    severities = [
        str(check.get("severity")).lower()
        for check in objects(record.checks)
        if check.get("constraint") and check.get("passed") is False
    ]
    return HIGH_VIOLATION if "high" in severities else VIOLATION if severities else None


def _within(value: int, least: int, most: int) -> int:
    return max(least, min(value, most))
