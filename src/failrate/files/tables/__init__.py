"""The one reader of CSV, TSV, xlsx, JSON and JSON Lines, as people and programs save them."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

from failrate.files.tables.datafile import DataFile
from failrate.files.tables.table import Table
from failrate.files.text import log_encoding

__all__ = ["Table", "read_table"]


def read_table(path: Path, known: Iterable[str] = (), sheet: str | None = None) -> Table:
    """`known` are the column names to expect, which tell the header from a title above it."""
    file = DataFile(path)
    table = file.table(known, sheet)
    log_encoding(path, file.encoding)
    return table
