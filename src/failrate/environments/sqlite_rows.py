"""Read a SQLite database's rows, show them within limits, and find those that changed."""

from __future__ import annotations

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from failrate.experiment.changes import MAX_VALUE, change, differences, omitted
from failrate.jsondata import TRUNCATED, Json, JsonObject, as_text, to_json
from failrate.redaction import redact

MAX_ROWS = 5_000
"""Rows of one table in a snapshot."""
MAX_CELL = 10_000


class Table(NamedTuple):
    definition: str
    columns: list[str]
    rows: dict[str, tuple[Any, ...]]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def table_names(database: sqlite3.Connection) -> list[str]:
    listed = "select name from sqlite_master where type = 'table' and name not glob 'sqlite_*'"
    return sorted(name for (name,) in database.execute(listed))


def read_tables(path: Path) -> dict[str, Table]:
    """Every table and view. A database that is gone, or is no longer one, has none."""
    if not path.is_file():
        return {}
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.text_factory = lambda data: data.decode(errors="backslashreplace")
        try:
            schema = database.execute("select tbl_name, sql from sqlite_master order by name")
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                return {}
            raise
        definitions: dict[str, str] = {}
        for name, sql in schema.fetchall():
            if sql and not name.startswith("sqlite_"):
                definitions[name] = f"{definitions.get(name, '')}{sql};"
        tables = table_names(database)
        return {
            name: Table(sql, *(_read_rows(database, name) if name in tables else ([], {})))
            for name, sql in sorted(definitions.items())
        }


def _read_rows(
    database: sqlite3.Connection, name: str
) -> tuple[list[str], dict[str, tuple[Any, ...]]]:
    """Rows go by their primary key, its columns joined by commas, or else by their rowid."""
    primary = "select name from pragma_table_info(?) where pk order by pk"
    keys = [quoted(column) for (column,) in database.execute(primary, [name])] or ["_rowid_"]
    order = ", ".join(keys)
    cursor = database.execute(f"select {order}, * from {quoted(name)} order by {order}")
    rows: dict[str, tuple[Any, ...]] = {}
    for row in cursor:
        key = ",".join(as_text(_cell(part)) for part in row[: len(keys)])
        rows[f"{key}#{len(rows)}" if key in rows else key] = row[len(keys) :]
    return [column[0] for column in cursor.description[len(keys) :]], rows


def _cell(value: Any) -> Json:
    if isinstance(value, bytes):
        return value.hex() if len(value) <= 64 else omitted(f"{len(value):,} bytes", value)
    if isinstance(value, str) and len(value) > MAX_CELL:
        return redact(value)[:MAX_CELL] + omitted(f"{len(value):,} characters", value.encode())
    return to_json(value) if isinstance(value, float) else value


def as_row(columns: list[str], values: tuple[Any, ...]) -> JsonObject:
    return dict(zip(columns, map(_cell, values), strict=True))


def shown_rows(table: Table, room: int) -> JsonObject:
    shown: JsonObject = {}
    for key, values in table.rows.items():
        if len(shown) >= MAX_ROWS or room <= 0:
            rest = list(table.rows.items())[len(shown) :]
            shown[f"{TRUNCATED}]"] = omitted(f"{len(rest):,} more rows", ascii(rest).encode())
            break
        shown[key] = as_row(table.columns, values)
        room -= len(as_text(shown[key]))
    return shown


def row_changes(start: dict[str, Table], end: dict[str, Table]) -> Iterator[JsonObject]:
    for name in sorted({*start, *end}):
        if name not in end:
            yield change([name], before=shown_rows(start[name], MAX_VALUE))
        elif name not in start:
            yield change([name], after=shown_rows(end[name], MAX_VALUE))
        else:
            yield from _table_changes(name, start[name], end[name])


def _table_changes(name: str, old: Table, new: Table) -> Iterator[JsonObject]:
    if old.definition != new.definition:
        yield change([name, "(schema)"], before=old.definition, after=new.definition)
    for key in {**old.rows, **new.rows}:
        if old.columns != new.columns or old.rows.get(key) != new.rows.get(key):
            yield from differences(_only(old, key), _only(new, key), (name,))


def _only(table: Table, key: str) -> JsonObject:
    return {key: as_row(table.columns, table.rows[key])} if key in table.rows else {}
