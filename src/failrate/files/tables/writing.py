"""The table writer: CSV, TSV, JSON Lines, JSON or xlsx. Text never becomes a formula."""

from __future__ import annotations

import codecs
import contextlib
import csv
import io
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import orjson

from failrate.errors import BadInput
from failrate.files.tables.cells import defuse
from failrate.jsondata import TRUNCATED, Json, JsonObject, as_text, dump_json

MAX_SHEET_ROWS = 1_048_575
MAX_SHEET_CELL = 32_767

_FORMATS = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json",
    ".xlsx": "xlsx",
}


def format_for(path: Path) -> str:
    if (format := _FORMATS.get(path.suffix.lower())) is None:
        remedy = "End its name with .csv, .tsv, .xlsx, .jsonl or .json."
        raise BadInput("its extension doesn't name a format that we write.", remedy, file=path)
    return format


def write_table(path: Path, columns: Sequence[str], rows: Iterable[JsonObject]) -> int:
    """Stream `rows` to a file that appears whole or not at all, and say how many there were."""
    format = format_for(path)
    count = 0

    def counted() -> Iterator[JsonObject]:
        nonlocal count
        for row in rows:
            count += 1
            yield row

    with replacing(path) as draft:
        if format == "xlsx":
            _write_workbook(draft, columns, counted(), path)
        elif format in ("csv", "tsv"):
            _write_delimited(draft, columns, counted(), "," if format == "csv" else "\t")
        else:
            _write_json(draft, counted(), as_list=format == "json")
    return count


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path`, which takes its place if all goes well."""
    target = path.resolve()
    draft = target.with_name(f".{target.name[:100]}.{os.getpid()}.part")
    try:
        if target.exists() and not target.is_file():
            raise BadInput("it isn't an ordinary file.", "Choose another name.", file=path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
    except OSError as error:
        cause = f"it can't be written: {error.strerror}."
        raise BadInput(cause, "Choose another place.", file=path) from None
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write_json(path: Path, rows: Iterable[JsonObject], as_list: bool) -> None:
    with path.open("wb") as file:
        if not as_list:
            file.writelines(dump_json(row, orjson.OPT_APPEND_NEWLINE) for row in rows)
            return
        file.write(b"[")
        for index, row in enumerate(rows):
            file.write((b",\n" if index else b"\n") + dump_json(row))
        file.write(b"\n]\n")


def _write_delimited(
    path: Path, columns: Sequence[str], rows: Iterable[JsonObject], separator: str
) -> None:
    with (
        tempfile.TemporaryFile(dir=path.parent) as body,
        io.TextIOWrapper(body, encoding="utf-8", newline="") as text,
    ):
        writer = csv.writer(text, delimiter=separator)
        writer.writerow(map(defuse, columns))
        writer.writerows([_delimited_cell(row.get(name)) for name in columns] for row in rows)
        text.seek(0)
        plain = all(chunk.isascii() for chunk in iter(lambda: body.read(1 << 20), b""))
        body.seek(0)
        with path.open("wb") as file:
            # Excel needs the mark to see UTF-8, and other programs are better off without it.
            file.write(b"" if plain else codecs.BOM_UTF8)
            shutil.copyfileobj(body, file)


def _delimited_cell(value: Json) -> Json:
    if value is None or type(value) in (int, float):
        return value
    return defuse(as_text(value))


def _write_workbook(
    draft: Path, columns: Sequence[str], rows: Iterable[JsonObject], path: Path
) -> None:
    import xlsxwriter

    with (
        tempfile.TemporaryDirectory() as scratch,
        xlsxwriter.Workbook(
            draft, {"constant_memory": True, "use_zip64": True, "tmpdir": scratch}
        ) as book,
    ):
        sheet = book.add_worksheet()
        bold = book.add_format({"bold": True})
        # The text format keeps `007` and `=1+1` as they are even after a cell is edited.
        as_typed = book.add_format({"num_format": "@"})
        sheet.freeze_panes(1, 0)
        for place, name in enumerate(columns):
            sheet.set_column(place, place, max(len(name) + 2, 12))
            sheet.write_string(0, place, name, bold)
        for number, row in enumerate(rows, 1):
            if number > MAX_SHEET_ROWS:
                cause = f"a sheet holds at most {MAX_SHEET_ROWS:,} rows."
                raise BadInput(cause, "Export to .csv or .jsonl.", file=path)
            for place, value in enumerate(map(row.get, columns)):
                if isinstance(value, bool):
                    sheet.write_boolean(number, place, value)
                elif isinstance(value, (int, float)) and abs(value) < 1e15:
                    sheet.write_number(number, place, value)
                elif value is not None:
                    sheet.write_string(number, place, _sheet_text(value), as_typed)


def _sheet_text(value: Json) -> str:
    text = as_text(value)
    if text.startswith("<r>") and text.endswith("</r>"):
        # The writer would take this for its own rich-text markup, and leave it unescaped.
        text += " "
    # Excel counts a character outside the basic plane as two.
    if len(text) * 2 <= MAX_SHEET_CELL or len(text.encode("utf-16-le")) <= 2 * MAX_SHEET_CELL:
        return text
    mark = f"{TRUNCATED}: a cell holds {MAX_SHEET_CELL:,} characters]"
    kept = text.encode("utf-16-le")[: 2 * (MAX_SHEET_CELL - len(mark))]
    return kept.decode("utf-16-le", "ignore") + mark
