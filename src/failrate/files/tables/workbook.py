"""The xlsx reader. It gives a sheet's cells as the text that they would have in CSV."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import re
from collections.abc import Iterator, Set
from typing import Any

from failrate.errors import BadInput
from failrate.files.tables.archive import Archive
from failrate.files.tables.cells import column_key, trim
from failrate.files.tables.table import (
    ROWS_TO_FIND_A_HEADER,
    Row,
    Table,
    find_header,
    header_names,
    known_names,
)
from failrate.text import listing

MAX_CELLS = 40_000_000

_REFERENCE = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]*)(\d+)""")
_USUAL_SHEETS = ("cases", "trials", "results", "labels")


def is_workbook(archive: Archive) -> bool:
    return "xl/workbook.xml" in archive.members


def read_workbook(archive: Archive, known: Set[str], wanted: str | None) -> Table:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    for name in archive.members:
        _check_member(archive, name)
    with _guard(archive), archive.path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
        sheets = {
            about.name: book.get_sheet_by_name(about.name, load_merged_cells=False)
            for about in book.sheets_metadata
            if about.typ == SheetTypeEnum.WorkSheet
            and (wanted or about.visible == SheetVisibleEnum.Visible)
        }
        tops = {
            name: list(itertools.islice(_text_rows(sheet), ROWS_TO_FIND_A_HEADER))
            for name, sheet in sheets.items()
        }
    name = _choose(archive, tops, known, wanted)
    start = find_header([cells for _, cells in tops[name]], known)
    if start is None:
        raise BadInput(f"the sheet `{name}` is empty.", "Choose another.", file=archive.path)
    line, header = tops[name][start]
    # A note typed beside the table is a column without a name, and no reason to refuse.
    columns = header_names([*header, "."], archive.path, line)[:-1]

    def rows() -> Iterator[Row]:
        for number, cells in itertools.islice(_text_rows(sheets[name]), start + 1, None):
            if trim("".join(cells)) and cells != header:
                yield number, cells

    table = Table(archive.path, "xlsx", columns, rows)
    others = [f"`{each}`" for each, top in tops.items() if each != name and _likeness(top, known)]
    if others and not wanted:
        table.notify(
            "rows_left_out",
            f"Only the sheet `{name}` of {archive.path.name} was read, and not {listing(others)}.",
        )
    return table


def _likeness(top: list[tuple[int, list[str]]], known: Set[str]) -> int:
    """How many familiar column names a sheet has, up to two."""
    return min(max((known_names(cells, known) for _, cells in top), default=0), 2)


def _choose(
    archive: Archive,
    tops: dict[str, list[tuple[int, list[str]]]],
    known: Set[str],
    wanted: str | None,
) -> str:
    names = listing([f"`{name}`" for name in tops], 10)
    if wanted:
        for name in sorted(tops, key=lambda name: name != wanted):
            if column_key(name) == column_key(wanted):
                return name
        raise BadInput(f"it has no sheet `{wanted}`.", f"It has {names}.", file=archive.path)
    scores = {name: _likeness(top, known) for name, top in tops.items() if top}
    if not scores:
        raise BadInput("it is empty.", "Check the step that wrote it.", file=archive.path)
    best = [name for name in scores if scores[name] == max(scores.values())]
    usual = [name for name in best if column_key(name) in _USUAL_SHEETS]
    if len(best) > 1 and len(usual) != 1 and scores[best[0]] > 1:
        raise BadInput(
            f"the sheets {listing([f'`{name}`' for name in best], 10)} each hold such a table.",
            "Choose one with --sheet or, for cases or labels, name it `cases` or `labels`.",
            file=archive.path,
        )
    return (usual or best)[0]


def _text_rows(sheet: Any) -> Iterator[tuple[int, list[str]]]:
    if sheet.start is None:
        return
    for number, cells in enumerate(sheet.iter_rows(), 1):
        yield number, [cell if type(cell) is str else _text(cell) for cell in cells]


def _text(cell: object) -> str:
    if isinstance(cell, bool):
        return "TRUE" if cell else "FALSE"
    if isinstance(cell, float):
        return str(int(cell)) if cell.is_integer() and abs(cell) < 1e18 else f"{cell:.15g}"
    if isinstance(cell, (datetime.date, datetime.time)):
        return cell.isoformat()
    return str(cell)


def _check_member(archive: Archive, name: str) -> None:
    """A sheet is held as a full grid, so one far-off cell would take gigabytes."""
    rows, letters, tail = 0, b"", b""
    for chunk in archive.chunks(name):
        if not name.lower().endswith((".xml", ".rels")):
            continue
        text, tail = tail + chunk, chunk[-40:]
        if b"<!ENTITY" in text:
            cause = "it declares XML entities, which we don't expand."
            raise BadInput(cause, "Save it again from a spreadsheet program.", file=archive.path)
        if "sheet" in name and (found := _REFERENCE.findall(text)):
            rows = max(rows, *(int(row[:12]) for row in {row for _, row in found}))
            letters = max(letters, *{column[:6].upper() for column, _ in found}, key=_column_number)
    # Rows that are only formatted have references too, so this errs on the large side.
    if rows * _column_number(letters) > MAX_CELLS:
        raise BadInput(
            f"a sheet reaches {letters.decode()}{rows}, over the limit of {MAX_CELLS:,} cells.",
            "Delete the empty rows and columns, or save the sheet as CSV.",
            file=archive.path,
        )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters:
        number = number * 26 + letter - ord("A") + 1
    return number


@contextlib.contextmanager
def _guard(archive: Archive) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, SystemExit):
        raise
    except BaseException:
        # The reader is written in Rust, and its panics aren't `Exception`s.
        raise archive.damaged() from None
