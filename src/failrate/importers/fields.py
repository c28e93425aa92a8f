"""Field readers for another tool's results, where any key may be absent or of another type."""

from __future__ import annotations

import datetime
from collections.abc import Iterable, Iterator
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.tables.cells import read_number, read_whole
from failrate.jsondata import Json, JsonObject, as_text
from failrate.text import clip


def text(value: Json) -> str | None:
    return None if value is None or value == "" else as_text(value)


def present(**values: Json) -> JsonObject:
    return {key: value for key, value in values.items() if value not in (None, "", {}, [])}


def amount(value: Json) -> float | None:
    """A duration or a cost."""
    number = read_number(value)
    return number if number is not None and 0 <= number < 1e15 else None


def total(counts: Iterable[Json]) -> int | None:
    """The sum of the counts that are known, or None if none is."""
    known = [count for count in map(read_whole, counts) if count is not None]
    return min(sum(known), 2**62) if known else None


def error(kind: str, message: Json, detail: Json = None) -> JsonObject:
    return {"kind": kind, "message": text(message) or kind, **present(detail=text(detail))}


def moment(value: Json) -> datetime.datetime | None:
    """An ISO time. One without a zone is taken as UTC, which is enough to compare two."""
    try:
        time = datetime.datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None
    return time if time.tzinfo else time.replace(tzinfo=datetime.UTC)


def seconds_between(start: Json, end: Json) -> float | None:
    first, last = moment(start), moment(end)
    return amount((last - first).total_seconds()) if first and last else None


def rows_of(rows: Json, path: Path, *needed: str) -> Iterator[JsonObject]:
    """Each row of a list. One that lacks a needed key is an error, as it can't be counted."""
    if not isinstance(rows, list):
        raise BadInput("its results aren't a list.", "Export it again.", file=path)
    for number, row in enumerate(rows, 1):
        yield checked(row, path, f"result {number}", *needed)


def checked(row: Json, path: Path, name: str, *needed: str, line: int | None = None) -> JsonObject:
    remedy = "Export the file again, or delete that result."
    if not isinstance(row, dict):
        cause = f"{name} is `{clip(as_text(row), 40)}`, not an object."
        raise BadInput(cause, remedy, file=path, line=line)
    for key in needed:
        if text(row.get(key)) is None:
            raise BadInput(f"{name} has no `{key}`.", remedy, file=path, line=line)
    return row
