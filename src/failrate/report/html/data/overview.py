"""The data that a page needs beyond the summary, gathered in one pass and in bounded memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from failrate.analysis.counts import trial_number
from failrate.analysis.shapes.summary import SummaryJson, blocks_of
from failrate.records import Record, Source
from failrate.report.html.data.excerpt import excerpt
from failrate.report.html.data.grid import FAILED, INVALID, PASSED, Cell, Row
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
    page that holds several. `troubled` are the cases whose passes are worth reading.
    """

    def __init__(
        self,
        source: Source,
        summary: SummaryJson,
        rows: Sequence[Row],
        *,
        cited: Iterable[int] = (),
        troubled: Collection[str] = (),
        share: float = 1.0,
    ) -> None:
        self.source, self.summary, self.rows = source, summary, rows
        blocks = blocks_of(summary).values()
        self.attempted = sum(block["trials"]["attempted"] for block in blocks)
        self.conditions = sum(len(block["cases"]) for block in blocks)
        self.timeline = timeline(self.attempted) if source.ordered else None
        self.usage = UsageHistograms(summary)
        room = int(_MOST_BYTES * share)
        self._sample = Sample(room)
        self._excerpt_room = _within(
            room // (self.attempted or 1), _SMALLEST_EXCERPT, _LARGEST_EXCERPT
        )
        self._width = _within(
            int(_MOST_CELLS * share) // (len(rows) or 1), _NARROWEST_ROW, _WIDEST_ROW
        )
        self._cited, self._troubled = set(cited), troubled
        self._numbers: set[int] = set()
        self._read()
        self.trials = self._sample.trials()
        """The sample: each trial's excerpt."""

    def first(self, row: Row, outcome: str) -> TrialKey | None:
        """A trial of the row with this outcome: one that the sample holds, if there is any."""
        keys = [cell.key for cell in (*row.cells, *row.later) if cell.outcome == outcome]
        return next((key for key in keys if key in self.trials), next(iter(keys), None))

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
        if row is None:
            if cited:
                self._offer(record, self._key(number, position), (Interest.CITED, -position))
            return
        earlier = row.seen[outcome]
        row.seen[outcome] += 1
        if len(row.cells) < self._width:
            cells = row.cells
        elif cited or not earlier or (outcome != PASSED and len(row.later) < self._width):
            cells = row.later
        else:
            return
        key, repeat = self._key(number, position), record.get("repeat")
        cells.append(Cell(repeat if type(repeat) is int else position, position, key, outcome))
        interest = Interest.CITED if cited else self._interest(row, outcome, earlier)
        self._offer(record, key, (interest, -earlier, -row.rank, -position))

    def _interest(self, row: Row, outcome: str, earlier: int) -> Interest:
        if outcome == PASSED and (earlier or row.case_id not in self._troubled):
            return Interest.PASS
        return Interest.TROUBLE if earlier else Interest.FIRST_OF_ITS_KIND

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


def _within(value: int, least: int, most: int) -> int:
    return max(least, min(value, most))
