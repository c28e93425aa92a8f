"""A plain table of trials, in any format that `tables` reads."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from shlex import quote

from failrate.errors import BadInput
from failrate.files.cases import is_export
from failrate.files.tables.cells import read_tags
from failrate.files.tables.datafile import DataFile
from failrate.files.tables.table import Table
from failrate.importers import exported
from failrate.importers.fields import amount
from failrate.importers.options import ImportOptions
from failrate.importers.table import reshaping
from failrate.importers.table.columns import USUAL_NAMES, Columns, Sample, choose_columns, spellings
from failrate.importers.table.row_records import RowRecords
from failrate.importers.table.survey import Survey, SystemRows
from failrate.jsondata import Json, JsonObject
from failrate.records import Record, Source
from failrate.text import plural

# Small enough that reading a batch back never sets off the garbage collector.
_BATCH = 250
_WARNINGS = {
    "BLANK": (
        "blank_outcomes",
        "No outcome is given in {rows}, first at {place}. Each counts as an invalid trial, "
        "neither a pass nor a failure.",
    ),
    "SKIPPED": ("skipped", "Left out as skipped: {rows}, first at {place}."),
    "cached": (
        "cached",
        "Cached replies are no fresh trials, but are counted: {rows}, first at {place}.",
    ),
    "doubled": (
        "duplicate_trials",
        "A case and repeat that came before come again in {rows}, first at {place}. All are "
        "counted. Delete any that were pasted twice; if another column tells them apart, add it "
        "to --case-column or --system-column.",
    ),
}


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    known = [*USUAL_NAMES, *(part for name in options.columns for part in (name, *name.split(",")))]
    table = file.table(known, options.sheet)
    if exported.recognises(table) and not options.columns:
        return exported.read(table)
    if is_export(table.columns):
        table = table.as_exported()
    table, sample, columns = _lay_out(table, options)
    if table.structured and any(type(row[i]) is float for row in sample for i in columns.case):
        table, sample, columns = _lay_out(file.table(as_typed=True), options)
    while True:
        width = len(table.columns)
        records = RowRecords(table, columns, sample)
        survey = Survey(table, columns, records, batch=min(len(sample), _BATCH))
        if len(table.columns) == width:
            break
        # A key such as `error` first came up late in the file.
        table, sample, columns = _lay_out(table, options)
    _warn_of_shared_ids(survey)
    return [_source(survey, records, name, parts) for name, parts in _named(survey).items()]


def _lay_out(table: Table, options: ImportOptions) -> tuple[Table, Sample, Columns]:
    try:
        return _as_trials(table, options)
    except BadInput:
        rows = table.sample() if table.structured else []
        if not any(isinstance(cell, dict) for cells in rows for cell in cells):
            raise
    return _as_trials(reshaping.with_nested_keys(table), options)


def _as_trials(table: Table, options: ImportOptions) -> tuple[Table, Sample, Columns]:
    table = reshaping.without_totals(table)
    sample = table.sample()
    if not sample:
        cause = f"it has no rows below {table.names()}." if table.columns else "it has no rows."
        raise table.error(cause, "Give a table with a header, and one row for each trial.")
    reshaped = reshaping.from_counts(table, sample, options)
    if not reshaped and not options.outcome_column:
        reshaped = reshaping.from_one_column_a_trial(table)
    if reshaped:
        table, sample = reshaped, reshaped.sample()
        options = replace(options, outcome_column="passed")
        if not sample:
            raise table.error("it holds no trials.", "Check the step that wrote it.")
    sample = [cells + [None] * (len(table.columns) - len(cells)) for cells in sample]
    columns = choose_columns(table, sample, options)
    if any(isinstance(row[column.index], dict) for row in sample for column in columns.outcomes):
        cause = f"{table.names([column.index for column in columns.outcomes])} holds objects."
        raise table.error(cause, "Name the key within, such as `--outcome-column score.value`.")
    return table, sample, columns


def _warn_of_shared_ids(survey: Survey) -> None:
    """Each task of a benchmark may number its questions from the start."""
    table, columns = survey.table, survey.columns
    groups = spellings("task task_name subject dataset suite benchmark domain perturbation")
    for index in table.find(*groups):
        if index in columns.others and index not in survey.constant and columns.case:
            both = ",".join(table.columns[each] for each in (index, *columns.case))
            table.notify(
                "case_column",
                f"Rows with one {table.names(columns.case)} differ in {table.names([index])}, and "
                f"were read as repeats. If they are different cases: --case-column {quote(both)}",
            )


def _named(survey: Survey) -> dict[str | None, list[SystemRows]]:
    """A system is named by the first of its columns, and by any others that vary."""
    keys = [key for key in survey.systems if any(key)]
    if len(keys) < 2:
        # Rows that name no system, as failed requests may not, belong to the only one.
        return {_name(survey, keys[0], []) if keys else None: list(survey.systems.values())}
    varying = [place for place in range(len(keys[0])) if len({key[place] for key in keys}) > 1]
    systems = defaultdict[str | None, list[SystemRows]](list)
    for key, rows in survey.systems.items():
        systems[_name(survey, key, varying) or "unnamed"].append(rows)
    return systems


def _name(survey: Survey, key: tuple[str, ...], varying: list[int]) -> str:
    first = next((place for place, value in enumerate(key) if value), 0)
    titles = [survey.table.columns[index] for index in survey.columns.systems]
    return ", ".join(
        f"{titles[place]} {key[place]}" if re.fullmatch(r"[\d.,]+", key[place]) else key[place]
        for place in sorted({first, *varying})
        if key[place]
    )


def _source(
    survey: Survey, records: RowRecords, name: str | None, parts: list[SystemRows]
) -> Source:
    table = survey.table
    # Seeds and dates tell trials apart, but are no repeat numbers.
    numbered = survey.numbered and survey.highest_repeat <= survey.rows + 1000
    lowest, weights = survey.lowest_repeat, table.find("weight")

    def read() -> Iterator[Record]:
        seen: dict[str, int] = {}
        for part in parts:
            for row, case, repeat, outcome, cells in part.rows:
                if numbered:
                    repeat -= lowest
                else:
                    repeat = seen[case] = seen.get(case, -1) + 1
                yield records.record(row, case, repeat, outcome, cells)

    source = Source(
        path=str(table.path),
        format=table.format,
        experiment_id=table.path.stem,
        read=read,
        system=name,
        cases={
            case: _case(survey, case, cells, weights)
            for part in parts
            for case, cells in part.cases.items()
        },
        ordered=survey.ordered and len(parts) == 1,
        notices=list(table.notices),
    )
    for part in parts:
        for what, count in part.unusual.items():
            code, message = _WARNINGS[what]
            place = f"{part.first_line[what]} of {table.path.name}"
            source.notify(code, message.format(rows=plural(count, "row"), place=place))
    return source


def _case(survey: Survey, case_id: str, cells: dict[int, Json], weights: list[int]) -> JsonObject:
    details, names = survey.columns.details, survey.table.columns
    case: JsonObject = {"id": case_id}
    for key in ("input", "expected", "tags"):
        if (value := cells.get(details.get(key, -1))) is not None:
            case[key] = read_tags(value) if key == "tags" else value
    if metadata := {names[index]: cells[index] for index in survey.constant if index in cells}:
        case["metadata"] = metadata
    for index in weights:
        if index in survey.constant and (weight := amount(cells.get(index))) is not None:
            case["weight"] = weight
    return case
