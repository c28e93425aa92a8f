"""The `Table` type that every format is read into, and header row detection."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Callable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from failrate.errors import BadInput
from failrate.files.tables.cells import column_key, trim, undo_defuse
from failrate.jsondata import Json, JsonObject, as_text
from failrate.records import Notice
from failrate.text import clip, listing

Row: TypeAlias = tuple[int | None, list[Json]]
"""The line on which a row starts, where the format has lines, and its cells."""

ROWS_TO_FIND_A_HEADER = 60
MAX_COLUMNS = 2_000

_SAMPLE_ROWS = 2_000
_SAMPLE_SIZE = 4_000_000


class OtherContent(BadInput):
    """A sound file that holds something else than was wanted. In a folder it is passed over."""


class OwnOutput(OtherContent):
    """A file of ours that holds no trials. In a folder it is passed over without a warning."""


@dataclass(frozen=True)
class Table:
    """Cells are text, except in JSON, where they keep their types and an absent one is None."""

    path: Path
    format: str
    columns: list[str]
    """In JSON Lines this grows as rows with new keys are read."""
    rows: Callable[[], Iterator[Row]]
    """Streams the rows that aren't blank, from the start on each call."""
    notices: list[Notice] = field(default_factory=list)
    separator: str | None = None
    """What parts the cells, in CSV and TSV."""
    decimal: str | None = None
    """The decimal mark, `.` or `,`, if the user named it."""

    @property
    def structured(self) -> bool:
        return self.format in ("json", "jsonl")

    def __iter__(self) -> Iterator[tuple[int | None, JsonObject]]:
        """Each row's line, and its cells by column name."""
        for line, cells in self.rows():
            yield line, dict(zip(self.columns, cells, strict=False))

    def find(self, *names: str) -> list[int]:
        """The columns that have one of `names` in any spelling, in the order of `names`."""
        keys = [column_key(column) for column in self.columns]
        wanted = dict.fromkeys(filter(None, map(column_key, names)))
        return [index for name in wanted for index, key in enumerate(keys) if key == name]

    def names(self, columns: Sequence[int] | None = None) -> str:
        """Column names, for a message."""
        names = self.columns if columns is None else [self.columns[index] for index in columns]
        return listing([f"`{clip(name, 40)}`" for name in names], 15) or "none"

    def notify(self, code: str, message: str) -> None:
        if (notice := Notice(code, message)) not in self.notices:
            self.notices.append(notice)

    def sample(self) -> list[list[Json]]:
        """The first rows: enough to tell what each column holds, and few enough to keep."""
        rows, size = [], 0
        for _, cells in itertools.islice(self.rows(), _SAMPLE_ROWS):
            rows.append(cells)
            if (size := size + len(as_text(cells))) > _SAMPLE_SIZE:
                break
        return rows

    def as_exported(self) -> Table:
        """For a table that we wrote: without the apostrophes that keep formulas from running."""

        def rows() -> Iterator[Row]:
            for line, cells in self.rows():
                yield line, [undo_defuse(cell) if cell[:1] == "'" else cell for cell in cells]

        return replace(self, rows=rows) if self.format in ("csv", "tsv") else self

    def error(self, cause: str, remedy: str = "", line: int | None = None) -> BadInput:
        return BadInput(cause, remedy, file=self.path, line=line)


def known_names(cells: Sequence[str], known: Set[str]) -> int:
    return len(known & {column_key(cell) for cell in cells if len(cell) < 100})


def find_header(rows: Sequence[Sequence[str]], known: Set[str]) -> int | None:
    """The index of the header among a file's first rows, below any title or export details."""
    filled = [sum(1 for cell in row if trim(cell)) for row in rows]
    widths = Counter(count for count in filled if count)
    if not widths:
        return None
    usual = max(widths, key=lambda width: (widths[width], width))
    first_full = next(index for index, count in enumerate(filled) if count >= usual)
    best, most = first_full, 0
    for index, row in enumerate(rows):
        names = known_names(row, known)
        full = filled[index] >= usual
        # One familiar word in a row of data, or in a title, doesn't make that row a header.
        plausible = names > 1 or (full and (index == first_full or not filled[index - 1]))
        if plausible and (names > most or (names == most > 0 and full and filled[best] < usual)):
            best, most = index, names
        if full and best == index and names and (names > 1 or filled[index] > 2):
            break
    return best


def header_names(cells: Sequence[str], path: Path, line: int | None) -> list[str]:
    """Distinct names: an unnamed column is called by its place, and a repeated name is numbered."""
    typed = [trim(cell) for cell in cells]
    while typed and not typed[-1]:
        typed.pop()
    if len(typed) > MAX_COLUMNS:
        cause = f"it has over the limit of {MAX_COLUMNS:,} columns."
        raise BadInput(cause, "Keep one row to a line.", file=path, line=line)
    names: list[str] = []
    for place, name in enumerate(typed, 1):
        name = name or f"column {place}"
        # The marks are punctuation, so `find` still gives both columns and callers can compare.
        while name in names:
            name += "'"
        names.append(name)
    return names


def fit(cells: list[str], width: int, path: Path, line: int) -> list[str] | None:
    """A row of the header's width, or None for a comment or the end of a code fence."""
    if len(cells) == 1 and cells[0].startswith(("# ", "```")):
        return None
    if extra := next((cell for cell in cells[width:] if trim(cell)), None):
        raise BadInput(
            f"this row has more cells than the header has names, such as `{clip(extra, 40)}`.",
            "Name every column, and put quotes round any cell that holds the separator.",
            file=path,
            line=line,
        )
    return cells[:width] + [""] * (width - len(cells))
