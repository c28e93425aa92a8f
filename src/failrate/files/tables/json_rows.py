"""The reader of JSON and JSON Lines tables: each object is a row, and each key a column."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.json_text import NestedTooDeep, parse_json
from failrate.files.tables.cells import column_key, trim
from failrate.files.tables.table import MAX_COLUMNS, OtherContent, Row, Table
from failrate.files.text import open_text
from failrate.jsondata import Json, JsonObject, as_text, mapping
from failrate.records import Notice
from failrate.text import clip, listing, plural

_LISTS = ("cases", "trials", "results", "records", "rows", "data", "samples", "tests", "labels")
_ROWS_TO_FIND_COLUMNS = 200

Objects = Callable[[], Iterable[tuple[int | None, Json]]]


def object_table(path: Path, format: str, objects: Objects, notices: list[Notice]) -> Table:
    columns: list[str] = []
    places: dict[str, int] = {}

    def rows() -> Iterator[Row]:
        for count, (line, item) in enumerate(objects(), 1):
            if type(item) is not dict:
                cause = f"row {count} is `{clip(as_text(item), 40)}`, not an object."
                kind = OtherContent if count == 1 else BadInput
                raise kind(cause, 'Write each row as {"id": …}.', file=path, line=line)
            if list(item) == columns:
                yield line, list(item.values())
            elif item:
                for key in () if item.keys() <= places.keys() else item:
                    if key not in places:
                        places[key] = len(columns)
                        columns.append(key)
                if len(columns) > MAX_COLUMNS:
                    cause = f"its rows have over the limit of {MAX_COLUMNS:,} different keys."
                    raise BadInput(cause, "Give each row the same keys.", file=path, line=line)
                yield line, list(map(item.get, columns))

    for _ in itertools.islice(rows(), _ROWS_TO_FIND_COLUMNS if format == "jsonl" else None):
        pass
    return Table(path, format, columns, rows, notices)


def _locate_rows(document: Json, path: Path) -> str | None:
    """The key under which a document keeps its list of rows, if it has one."""
    if not isinstance(document, dict):
        return None
    lists: list[str] = [key for key, value in document.items() if _is_rows(value)]
    usual = [key for key in lists if column_key(key) in _LISTS]
    if len(usual) == 1:
        return usual[0]
    if any(column_key(key) in ("id", "caseid", "taskid") for key in document) and not usual:
        return None
    if len(lists) > 1:
        cause = f"it has rows under {listing([f'`{clip(key, 40)}`' for key in lists])}."
        raise OtherContent(cause, "Keep one list of rows to a file.", file=path)
    return lists[0] if lists else None


def rows_in(document: Json, path: Path, notices: list[Notice]) -> list[Json]:
    """The rows of a list, of an object round a list, or of a data frame saved by columns."""
    if isinstance(document, list):
        return document
    if not isinstance(document, dict):
        raise OtherContent(
            "it holds a single value, not rows.", "Give a list of objects.", file=path
        )
    if (key := _locate_rows(document, path)) is not None:
        if others := [
            f"{plural(len(rows), 'row')} under `{clip(name, 40)}`"
            for name, rows in _lists_in(document)
            if name != key
        ]:
            said = f"Only the rows under `{clip(key, 40)}` in {path.name} were read"
            notice = Notice("rows_left_out", f"{said}, and not the {listing(others)}.")
            if notice not in notices:
                notices.append(notice)
        return list(document[key])
    names, data = document.get("columns"), document.get("data")
    if isinstance(names, list) and isinstance(data, list):
        names = [as_text(name) for name in names]
        return [dict(zip(names, row, strict=False)) if type(row) is list else row for row in data]
    columns = [_as_column(value) for value in document.values()]
    if len(columns) > 1 and all(column and len(column) == len(columns[0]) for column in columns):
        return [dict(zip(document, cells, strict=True)) for cells in zip(*columns, strict=True)]
    empty = any(value == [] and column_key(key) in _LISTS for key, value in document.items())
    return [] if empty else [document]


def _lists_in(document: JsonObject) -> Iterator[tuple[str, list[Json]]]:
    """The lists of rows in a document, and in the objects directly within it."""
    for key, value in document.items():
        if _is_rows(value):
            yield key, value
        yield from ((f"{key}.{name}", v) for name, v in mapping(value).items() if _is_rows(v))


def _is_rows(value: Json) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _as_column(value: Json) -> list[Json]:
    if isinstance(value, dict) and list(value) == [str(index) for index in range(len(value))]:
        return list(value.values())
    return value if isinstance(value, list) else []


def json_lines(
    path: Path, encoding: str, notices: list[Notice], *, as_typed: bool = False
) -> Iterator[tuple[int, Json]]:
    """Each line's value. A last line that a crash cut short is left out, with a notice."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(_lines(file), 1):
            if line[0] != "{":
                # Files that were joined have a byte-order mark where each began.
                line = line.lstrip("\ufeff\x1e")
                if not trim(line) or line.lstrip().startswith(("```", "#", "//")):
                    continue
            try:
                value = parse_json(line, path, number, as_typed=as_typed)
            except NestedTooDeep:
                raise
            except BadInput:
                if line.endswith(("\n", "\r")) or number == 1:
                    raise
                torn = Notice("torn_line", f"Line {number} of {path} is cut short, and left out.")
                if torn not in notices:
                    notices.append(torn)
            else:
                yield number, value


def _lines(file: Iterator[str]) -> Iterator[str]:
    """The lines of a file. A last one that ends in half a character is given as an open `{`."""
    try:
        yield from file
    except UnicodeDecodeError as error:
        if error.reason != "unexpected end of data":
            raise
        yield "{"
