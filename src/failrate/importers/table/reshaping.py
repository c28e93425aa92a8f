"""Turn the other shapes that a table of results may have into one row for each trial."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from failrate.files.cases import is_export
from failrate.files.tables.cells import (
    column_key,
    is_blank,
    names_a_total,
    read_number,
    read_truth,
)
from failrate.files.tables.json_rows import object_table
from failrate.files.tables.numbers import NumberColumn
from failrate.files.tables.table import Row, Table
from failrate.importers.options import ImportOptions
from failrate.importers.table.columns import REPEATS, VERDICTS, Sample, named, spellings
from failrate.importers.table.outcomes import OutcomeColumn
from failrate.jsondata import Json, as_text
from failrate.text import clip

MAX_COUNTED_TRIALS = 20_000_000

_NUMBERED = re.compile(r"(?:run|trial|attempt|repeat|epoch|try|rep|round)(\d{1,6})")
_TOTALS = spellings("valid trials n_trials num_trials total_trials runs n_runs repeats")
# These name a count of trials only beside a count of passes that is over 1.
_MAYBE_TOTALS = spellings("attempts total n count")
_COUNTS = [*VERDICTS, "passes", "successes", "failures", "fails", "n_passed", "n_correct"]
_DEEPEST_KEY = 3


class Reshaped(NamedTuple):
    table: Table
    outcomes: str
    """Where the outcomes and repeats came from, in words."""


def with_nested_keys(table: Table) -> Table:
    """A JSON table in which `{"grade": {"passed": true}}` also gives a column `grade.passed`."""

    def leaves(prefix: str, value: Json, depth: int) -> Iterator[tuple[str, Json]]:
        if not isinstance(value, dict) or depth == _DEEPEST_KEY:
            yield prefix, value
            return
        for key, item in value.items():
            yield from leaves(f"{prefix}.{key}" if prefix else key, item, depth + 1)

    def objects() -> Iterator[tuple[int | None, Json]]:
        return ((line, dict(leaves("", row, 0))) for line, row in table)

    nested = object_table(table.path, table.format, objects, table.notices)
    return replace(nested, decimal=table.decimal)


def without_totals(table: Table) -> Table:
    """Leave out a spreadsheet's last row where it sums up the others."""

    def rows() -> Iterator[Row]:
        remaining = table.rows()
        last = next(remaining, None)
        if last is None:
            return
        before = last
        for row in remaining:
            yield last
            before, last = last, row
        if _sums_up(table, last[1], before[1]):
            table.notify(
                "totals_row", f"Line {last[0]} looks like a row of totals, and is left out."
            )
        else:
            yield last

    return table if table.structured else replace(table, rows=rows)


def _sums_up(table: Table, cells: list[Json], above: list[Json]) -> bool:
    """A case may be called `sum`, but then its row looks like any other."""
    place, label = next(((i, cell) for i, cell in enumerate(cells) if cell.strip()), (0, ""))
    if not names_a_total(label) or sum(row[place] == label for _, row in table.rows()) > 1:
        return False
    if any(read_number(cell) is None and read_truth(cell) is not None for cell in cells):
        return False
    return label.strip()[0].isupper() != above[place].strip()[:1].isupper() or any(
        read_truth(before) is not None and read_number(cell) not in (None, 0, 1)
        for before, cell in zip(above, cells, strict=True)
    )


def from_one_column_a_trial(table: Table) -> Reshaped | None:
    """`case, run 1, run 2, …`, as people lay it out by hand."""
    numbered = [i for i, name in enumerate(table.columns) if _NUMBERED.fullmatch(column_key(name))]
    if len(numbered) < 2:
        return None
    kept = [index for index in range(len(table.columns)) if index not in numbered]
    kept = [index for index in kept if index not in table.find(*VERDICTS, *REPEATS)]

    def rows() -> Iterator[Row]:
        for line, cells in table.rows():
            shared = [cells[index] for index in kept]
            for repeat, index in enumerate(numbered):
                if cells[index] not in ("", None):
                    yield line, [*shared, repeat, cells[index]]

    names = [table.columns[index] for index in kept]
    first, last = table.names(numbered[:1]), table.names(numbered[-1:])
    return Reshaped(
        replace(table, columns=[*names, "repeat", "passed"], rows=rows),
        f"the outcomes are {first} to {last}, a column for each repeat",
    )


def from_counts(table: Table, sample: Sample, options: ImportOptions) -> Reshaped | None:
    """`case, trials, passed`: counts, which must never be read as one trial each."""
    counted = named(table, options.outcome_column, "--outcome-column") or table.find(*_COUNTS)
    if not counted or options.threshold is not None or table.find(*REPEATS):
        return None

    reader = NumberColumn(table, sample, *counted, *table.find(*_TOTALS), whole=True)

    def numbers(index: int) -> list[float]:
        """Cells that can't be read don't hide a column of counts: they are refused later."""
        cells = [row[index] for row in sample if index < len(row)]
        found = (
            reader.count(cell) or read_number(cell, decimal_comma=reader.mark != ".")
            for cell in cells
        )
        return [number for number in found if number is not None and number % 1 == 0]

    def count(cells: list[Json], index: int, line: int | None) -> int:
        if (found := reader.count(cells[index])) is None:
            cause, remedy = reader.problem(cells[index], "not a count", "Write a whole number.")
            said = f"{table.names([index])} is `{clip(as_text(cells[index]), 40)}`"
            raise table.error(f"{said}, {cause}.", remedy, line)
        return found

    part = counted[0]
    parts = numbers(part)
    inverted = OutcomeColumn(table, part, [], None).inverted
    opposite = [i for i in counted if OutcomeColumn(table, i, [], None).inverted != inverted]
    many = max((number for index in counted for number in numbers(index)), default=0) > 1
    totals = table.find(*_TOTALS, *(_MAYBE_TOTALS if many else ()))
    totals = [i for i in totals if max(numbers(i), default=0) > 1 or is_export(table.columns)]
    if len(parts) <= len(sample) / 2 or not (totals or (many and opposite)):
        return None
    invalid = table.find("invalid")
    used = {*counted, *totals, *invalid, *table.find("status", "state")}
    kept = [index for index in range(len(table.columns)) if index not in used]

    def rows() -> Iterator[Row]:
        so_far = 0
        for line, cells in table.rows():
            some = count(cells, part, line)
            rest = count(cells, (totals or opposite)[0], line) - (some if totals else 0)
            lost = sum(count(cells, i, line) for i in invalid if not is_blank(cells[i]))
            if rest < 0:
                cause = f"{table.names([part])} is more than {table.names(totals[:1])}."
                raise table.error(cause, "Correct the counts.", line)
            if (so_far := so_far + some + rest + lost) > MAX_COUNTED_TRIALS:
                cause = f"its counts come to over the limit of {MAX_COUNTED_TRIALS:,} trials."
                raise table.error(cause, "Check the counts.", line)
            shared = [cells[index] for index in kept]
            failed, passed = (some, rest) if inverted else (rest, some)
            for outcome, times in (("pass", passed), ("fail", failed), ("invalid", lost)):
                row = line, [*shared, outcome]
                yield from (row for _ in range(times))

    columns = table.names([part, (totals or opposite)[0]])
    table.notify("counts", f"Each row was read as a case's counts of trials, from {columns}.")
    return Reshaped(
        replace(table, columns=[*(table.columns[i] for i in kept), "passed"], rows=rows),
        f"the outcomes and repeats are the counts in {columns}",
    )
