"""The CSV and TSV reader, which detects the separator and the header row."""

from __future__ import annotations

import csv
import io
import itertools
import re
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any

from failrate.errors import BadInput
from failrate.files.tables.cells import trim
from failrate.files.tables.table import (
    ROWS_TO_FIND_A_HEADER,
    Row,
    Table,
    find_header,
    fit,
    header_names,
    known_names,
)
from failrate.files.text import open_text

MAX_CELL = 64_000_000

_SEPARATORS = ",;\t|"
_SAMPLE = 500_000


def read_delimited(path: Path, encoding: str, known: Set[str]) -> Table:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL))
    with open_text(path, encoding) as file:
        sample = file.read(_SAMPLE)
    declared = re.match(r'"?sep=(.)"?\s*[\r\n]', sample, re.IGNORECASE)
    separators = declared[1] if declared and declared[1] in _SEPARATORS + ": " else _SEPARATORS
    separator = max(separators, key=lambda mark: _likelihood(sample, mark, known))
    dialect = _dialect(sample, separator, known)
    first = _first_rows(sample, dialect)
    start = find_header(first, known)
    if start is None:
        raise BadInput("it is empty.", "Check the step that wrote it.", file=path)
    header = first[start]
    columns = header_names(header, path, start + 1)

    def rows() -> Iterator[Row]:
        with open_text(path, encoding) as file:
            yield from _rows(file, dialect, start, header, len(columns), path)

    return Table(path, "tsv" if separator == "\t" else "csv", columns, rows, separator=separator)


def _first_rows(sample: str, dialect: dict[str, Any]) -> list[list[str]]:
    reader = csv.reader(io.StringIO(sample, newline=""), **dialect)
    return list(itertools.islice(reader, ROWS_TO_FIND_A_HEADER))


def _likelihood(sample: str, separator: str, known: Set[str]) -> tuple[int, bool, float]:
    """Familiar column names count most, then rows that are as wide as their header."""
    rows = _first_rows(sample, {"delimiter": separator})
    start = find_header(rows, known)
    if start is None:
        return 0, False, 0
    header, body = rows[start], [row for row in rows[start:] if row]
    even = sum(len(row) == len(header) for row in body) / len(body)
    return known_names(header, known), len(header) > 1, even


def _dialect(sample: str, separator: str, known: Set[str]) -> dict[str, Any]:
    dialect: dict[str, Any] = {"delimiter": separator}
    rows = _first_rows(sample, dialect)
    header = rows[find_header(rows, known) or 0] if rows else []
    dialect["skipinitialspace"] = any(name.startswith(" ") for name in header[1:])
    if separator == "\t":
        try:
            for _ in csv.reader(io.StringIO(sample, newline=""), strict=True, **dialect):
                pass
        except csv.Error as error:
            # Many programs write tabs between cells and leave quotes as they are.
            if "expected after" in str(error):
                dialect["quoting"] = csv.QUOTE_NONE
    return dialect


def _rows(
    file: Iterator[str],
    dialect: dict[str, Any],
    start: int,
    header: list[str],
    width: int,
    path: Path,
) -> Iterator[Row]:
    # A title may have loose quotes. In the data they could swallow rows, so there they are errors.
    above = csv.reader(file, **dialect)
    reader = csv.reader(file, strict=True, **dialect)
    line = 1
    try:
        for _ in itertools.islice(above, start + 1):
            pass
        line = offset = above.line_num + 1
        header_again = ["\ufeff" + header[0], *header[1:]]
        for cells in reader:
            wanted = cells and (cells[0].strip() or trim("".join(cells)))
            if wanted and cells != header and cells != header_again:
                fitted = cells if len(cells) == width else fit(cells, width, path, line)
                if fitted:
                    yield line, fitted
            line = offset + reader.line_num
    except csv.Error as error:
        cause, remedy = _explain(str(error))
        raise BadInput(cause, remedy, file=path, line=line) from None


def _explain(error: str) -> tuple[str, str]:
    if "field limit" in error:
        return f"a cell is over the limit of {MAX_CELL:,} characters.", "Shorten it."
    remedy = 'Put quotes round the whole cell, and double each quote inside it ("").'
    if "end of data" in error:
        return "a quote in this row is never closed, or the file is cut short.", remedy
    return "a cell in this row goes on after its closing quote.", remedy
