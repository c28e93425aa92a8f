"""The reader of a table's numbers, in which `1,200` and `1.200` each have two meanings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from failrate.files.tables.cells import column_key, is_blank, read_number, trim
from failrate.files.tables.table import Table
from failrate.jsondata import Json

_TWO_MEANINGS = re.compile(r"\D{0,3}?[1-9]\d{0,2}([,.])(\d{3})\D*")
_DIGITS = re.compile(r"\D{0,3}?(\d[\d.,' \xa0\u202f]*)(?:[eE][-+]?\d+)?\D{0,8}")
# These columns may look like numbers, as the version `3.1` and the list `1,2` do.
_TEXT_COLUMN = re.compile(
    r"(id|ids|case|name|task|test|version|model|tags?|input|prompt|question|output|response|"
    r"answer|expected|target|date|timestamp)$"
)

Sample = Sequence[Sequence[Json]]


class NumberColumn:
    """One column's numbers, or those of several columns that are written alike.

    The decimal mark is the one that the user named, or else the one that the column's own cells
    show, or else the one that the table's other numbers show.
    """

    def __init__(self, table: Table, sample: Sample, *indexes: int, whole: bool = False) -> None:
        """With `whole`, the numbers are counts or milliseconds, which seldom have decimals."""
        cells = [cell for index in indexes for cell in _cells(sample, index)]
        self.mark = table.decimal or _only(map(_decimal_mark, cells)) or _table_mark(table, sample)
        unsure = [found for cell in cells if (found := _TWO_MEANINGS.fullmatch(cell))]
        bare = any(cell.isdecimal() for cell in cells)
        self._unsure = ""
        """The marks that can't be read, where they stand alone before three digits."""
        if self.mark is None:
            # Programs write `1.200` for 1.2 only in a column where every number has decimals.
            padded = bare and any(found[2].endswith("0") for found in unsure)
            semicolons = table.separator == ";"
            self._unsure = "," * (semicolons or not whole) + "." * (semicolons or padded)

    @property
    def is_plain(self) -> bool:
        """Whether a cell that Python reads as a number has that value."""
        return self.mark != "," and "." not in self._unsure

    def is_ambiguous(self, cell: Json) -> bool:
        found = _TWO_MEANINGS.fullmatch(cell) if self._unsure and type(cell) is str else None
        return found is not None and found[1] in self._unsure

    def read(self, cell: Json) -> float | None:
        """None for a cell that is blank, ambiguous or no number."""
        if self.is_ambiguous(cell):
            return None
        return read_number(cell, decimal_comma=self.mark == ",")

    def count(self, cell: Json) -> int | None:
        if type(cell) is str and cell.isdecimal() and len(cell) < 16:
            return int(cell)
        number = self.read(cell)
        if self.mark is None and type(cell) is str and (found := _TWO_MEANINGS.fullmatch(cell)):
            # A count has no fraction, so `1.250` has only one meaning here.
            if found[2] != "000":
                number = read_number(cell, decimal_comma=found[1] == ".")
            elif found[1] == ".":
                return None
        whole = number is not None and 0 <= number < 2**53 and number % 1 == 0
        return int(number or 0) if whole else None

    def problem(self, cell: Json, otherwise: str, remedy: str) -> tuple[str, str]:
        """Why a cell couldn't be read, as words to follow the cell, and what to do."""
        found = _TWO_MEANINGS.fullmatch(cell) if self.mark is None and type(cell) is str else None
        if found is None:
            return otherwise, remedy
        name = "comma" if found[1] == "," else "point"
        return (
            f"where the {name} may mark either decimals or thousands",
            "Name the file's decimal mark: --decimal point, or --decimal comma.",
        )


def _cells(sample: Sample, index: int) -> list[str]:
    """The column's distinct cells of text."""
    cells = (row[index] for row in sample if index < len(row))
    return list({trim(cell) for cell in cells if type(cell) is str and 0 < len(cell) < 40})


def _decimal_mark(cell: str) -> str | None:
    """The decimal mark of the notation that a number is in, if it can be in only one."""
    found = _DIGITS.fullmatch(cell)
    marks = re.findall("[.,]", found[1].rstrip("., ")) if found else []
    if not found or not marks or _TWO_MEANINGS.fullmatch(cell) or read_number(found[1]) is None:
        return None
    if marks.count(marks[-1]) > 1:
        return "," if marks[-1] == "." else "."
    return str(marks[-1])


def _only(marks: Iterable[str | None]) -> str | None:
    found = set(marks) - {None}
    return found.pop() if len(found) == 1 else None


def _table_mark(table: Table, sample: Sample) -> str | None:
    """Only CSV has one notation throughout: the other formats store most numbers as numbers."""
    if table.separator is None:
        return None
    marks = set()
    for index, name in enumerate(table.columns):
        if _TEXT_COLUMN.search(column_key(name)):
            continue
        cells = _cells(sample[:200], index)
        if all(_DIGITS.fullmatch(cell) or is_blank(cell) for cell in cells):
            marks |= set(map(_decimal_mark, cells))
    return _only(marks)
