"""A plain table of trials, in any format that `tables` reads."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from shlex import quote
from typing import NamedTuple

from failrate.errors import BadInput
from failrate.files.cases import is_export
from failrate.files.tables.cells import column_key, read_number, read_tags, trim
from failrate.files.tables.datafile import DataFile
from failrate.files.tables.numbers import NumberColumn
from failrate.files.tables.table import OtherContent, Table
from failrate.importers import exported
from failrate.importers.fields import amount, present
from failrate.importers.options import ImportOptions
from failrate.importers.table import reshaping
from failrate.importers.table.columns import (
    GRADE_NAMES,
    ID_NAMES,
    USUAL_NAMES,
    Columns,
    Sample,
    choose_columns,
    spellings,
)
from failrate.importers.table.row_records import RowRecords
from failrate.importers.table.survey import Survey, SystemRows
from failrate.jsondata import Json, JsonObject, as_text, digest, objects
from failrate.manifest import Manifest
from failrate.records import Record, Source
from failrate.text import clip, plural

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
        "Cached replies aren't fresh trials, but are counted: {rows}, first at {place}.",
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
    table = replace(file.table(known, options.sheet), decimal=options.decimal_mark)
    if exported.recognises(table) and not options.columns:
        return exported.read(table)
    if is_export(table.columns):
        table = table.as_exported()
    layout = _lay_out(table, options)
    if table.structured:
        _refuse_summary(file, layout, options)
        if any(type(row[i]) is float for row in layout.sample for i in layout.columns.case):
            layout = _lay_out(replace(file.table(as_typed=True), decimal=table.decimal), options)
    while True:
        table, sample, columns, _ = layout
        width = len(table.columns)
        records = RowRecords(table, columns, sample)
        survey = Survey(table, columns, records, batch=min(len(sample), _BATCH))
        if len(table.columns) == width:
            break
        # A key such as `error` first came up late in the file.
        layout = _lay_out(table, options)
    _warn_of_shared_ids(survey)
    _warn_of_inner_rows(layout)
    weights, said = _weights(survey, sample), _read_as(layout, records)
    return [
        _source(survey, records, name, parts, weights, said)
        for name, parts in _named(survey).items()
    ]


class _Layout(NamedTuple):
    table: Table
    sample: Sample
    columns: Columns
    reshaped: str | None
    """Where the outcomes came from, if the file doesn't have a row for each trial."""


def _refuse_summary(file: DataFile, layout: _Layout, options: ImportOptions) -> None:
    """A lone JSON object with no case id is a tool's summary or settings, and not a trial."""
    if file.kind != "json" or options.columns or layout.reshaped or len(layout.sample) > 1:
        return
    names = [layout.table.columns[index] for index in layout.columns.case]
    ids = {column_key(name) for name in ID_NAMES}
    if next(file.objects())[1] is file.document and not any(
        name.count(".") < 2 and column_key(name.rpartition(".")[2]) in ids for name in names
    ):
        raise OtherContent(
            "it holds one object with no case id, which looks like a summary and not a trial.",
            "Give the file that has a row for each trial. If this is one trial, name its keys "
            "with --case-column and --outcome-column.",
            file=file.path,
        )


def _read_as(layout: _Layout, records: RowRecords) -> str:
    """One line that says which column was taken for what."""
    table, _, columns, reshaped = layout
    outcome = columns.outcomes[0]
    parts = [f"the case is {table.names(columns.case)}" if columns.case else "there is one case"]
    if reshaped:
        parts.append(reshaped)
    else:
        how = " (true is a failure)" if outcome.inverted else ""
        if outcome.threshold is not None and outcome.is_numeric:
            how = f" ({outcome.threshold:g} or more {'fails' if outcome.inverted else 'passes'})"
        repeat = table.names(columns.repeats[:1]) if columns.repeats else "the order of the rows"
        names = table.names([column.index for column in columns.outcomes])
        parts += [f"the outcome is {names}{how}", f"the repeat is {repeat}"]
    if columns.systems:
        parts.append(f"the system is {table.names(columns.systems)}")
    if any(column.mark == "," for column in records.numbers):
        parts.append("the decimal mark is a comma")
    return "; ".join(parts)


def _warn_of_inner_rows(layout: _Layout) -> None:
    """A row may sum up trials that it lists, each with a verdict of its own."""
    table, sample, columns, _ = layout
    grades = {column_key(name) for name in GRADE_NAMES}
    for index in columns.others if table.structured else ():
        keys = {key for row in sample for inner in objects(row[index]) for key in inner}
        if grades & set(map(column_key, keys)):
            table.notify(
                "rows_left_out",
                f"The rows within {table.names([index])} in {table.path.name} have verdicts of "
                "their own, but weren't counted. If they are the trials, save one to a row.",
            )


def _lay_out(table: Table, options: ImportOptions) -> _Layout:
    try:
        return _as_trials(table, options)
    except BadInput:
        rows = table.sample() if table.structured else []
        if not any(isinstance(cell, dict) for cells in rows for cell in cells):
            raise
    return _as_trials(reshaping.with_nested_keys(table), options)


def _as_trials(table: Table, options: ImportOptions) -> _Layout:
    table = reshaping.without_totals(table)
    sample = table.sample()
    if not sample:
        cause = f"it has no rows below {table.names()}." if table.columns else "it has no rows."
        raise table.error(cause, "Give a table with a header, and one row for each trial.")
    reshaped = reshaping.from_counts(table, sample, options)
    if not reshaped and not options.outcome_column:
        reshaped = reshaping.from_one_column_a_trial(table)
    if reshaped:
        table, sample = reshaped.table, reshaped.table.sample()
        options = replace(options, outcome_column="passed")
        if not sample:
            raise table.error("it holds no trials.", "Check the step that wrote it.")
    sample = [cells + [None] * (len(table.columns) - len(cells)) for cells in sample]
    columns = choose_columns(table, sample, options)
    if any(isinstance(row[column.index], dict) for row in sample for column in columns.outcomes):
        cause = f"{table.names([column.index for column in columns.outcomes])} holds objects."
        raise table.error(cause, "Name the key within, such as `--outcome-column score.value`.")
    return _Layout(table, sample, columns, reshaped.outcomes if reshaped else None)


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


def _weights(survey: Survey, sample: Sample) -> dict[str, float]:
    """The number in each cell of a `weight` column. One that holds no numbers weighs nothing."""
    table = survey.table
    index = next((i for i in table.find("weight") if i in survey.columns.others), None)
    if index is None:
        return {}
    column = NumberColumn(table, sample, index)
    if all(read_number(row[index], decimal_comma=False) is None for row in sample):
        return {}
    weights: dict[str, float] = {}
    for line, cells in table.rows():
        cell = cells[index] if index < len(cells) else None
        if cell is None or not trim(text := as_text(cell)) or text in weights:
            continue
        if (weight := amount(column.read(cell))) is None:
            cause, remedy = column.problem(cell, "not a weight", "Write a number, or nothing.")
            raise table.error(
                f"{table.names([index])} is `{clip(text, 40)}`, {cause}.", remedy, line
            )
        if index in survey.constant:
            weights[text] = weight
    if index not in survey.constant:
        unused = f"{table.names([index])} varies within a case, so the cases aren't weighted by it."
        table.notify("weights_ignored", unused)
    return weights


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
    survey: Survey,
    records: RowRecords,
    name: str | None,
    parts: list[SystemRows],
    weights: dict[str, float],
    read_as: str,
) -> Source:
    table = survey.table
    # Seeds and dates tell trials apart, but are no repeat numbers.
    numbered = survey.numbered and survey.highest_repeat <= survey.rows + 1000
    lowest = survey.lowest_repeat
    manifest: Manifest = {"imported": {"read_as": read_as}}
    key = next((key for key, rows in survey.systems.items() if rows in parts and any(key)), ())
    titles = [column_key(table.columns[index]) for index in survey.columns.systems]
    if len(settings := present(**dict(zip(titles, key, strict=False)))) > 1:
        # Another file may hold the same model at another version or temperature.
        manifest["hashes"] = {"system": digest(settings)}
        manifest["spec"] = {"system": settings}

    def read() -> Iterator[Record]:
        seen: dict[str, int] = {}
        for part in parts:
            for row, case, repeat, outcome, cells in part.rows:
                if numbered:
                    repeat -= lowest
                else:
                    repeat = seen[case] = seen.get(case, -1) + 1
                yield records.record(row, case, repeat, outcome, cells)
        for notice in records.unread.values():
            source.notify(notice.code, notice.message)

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
        manifest=manifest,
        ordered=survey.ordered and len(parts) == 1,
        notices=list(table.notices),
    )
    for part in parts:
        for what, count in part.unusual.items():
            code, message = _WARNINGS[what]
            place = f"{part.first_line[what]} of {table.path.name}"
            source.notify(code, message.format(rows=plural(count, "row"), place=place))
    return source


def _case(
    survey: Survey, case_id: str, cells: dict[int, Json], weights: dict[str, float]
) -> JsonObject:
    details, names = survey.columns.details, survey.table.columns
    case: JsonObject = {"id": case_id}
    for key in ("input", "expected", "tags"):
        if (value := cells.get(details.get(key, -1))) is not None:
            case[key] = read_tags(value) if key == "tags" else value
    if metadata := {names[index]: cells[index] for index in survey.constant if index in cells}:
        case["metadata"] = metadata
    for index in survey.table.find("weight")[:1]:
        if (weight := weights.get(as_text(cells.get(index)))) is not None:
            case["weight"] = weight
    return case
