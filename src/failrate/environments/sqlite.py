"""The `sqlite` environment: each trial gets a fresh SQLite database in its working folder."""

from __future__ import annotations

import collections
import contextlib
import re
import sqlite3
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from failrate.environments.sqlite_rows import (
    Table,
    as_row,
    quoted,
    read_tables,
    row_changes,
    shown_rows,
    table_names,
)
from failrate.errors import BadInput, InvalidTrial
from failrate.experiment.case import Case
from failrate.experiment.changes import bounded
from failrate.experiment.gaps import MORE_ROWS
from failrate.experiment.parts import Environment, EnvironmentKind, FolderEnvironment
from failrate.experiment.trial import Trial
from failrate.files.text import read_text, unreadable
from failrate.jsondata import Json, JsonObject
from failrate.kinds import Block, FileName, Key

if TYPE_CHECKING:
    from failrate.blocks import Where

MAX_SCRIPT = 200_000_000
MAX_DATABASE = 500_000_000
MAX_STATEMENT_SECONDS = 3.0
MAX_FIXTURE_ROWS = 1_000_000
MAX_TEXT = 2_000_000
"""Characters in a snapshot, shared equally among the tables."""
MAX_QUERY_ROWS = 200

_HEADER = b"SQLite format 3\0"
_LIMITS = {
    sqlite3.SQLITE_INTERRUPT: f"{MAX_STATEMENT_SECONDS:g} s",
    sqlite3.SQLITE_FULL: f"{MAX_DATABASE // 10**6} MB of data",
}
_TO_A_SEMICOLON = re.compile(
    r"""(?:[^;'"`\[/-]++|'[^']*+'?|"[^"]*+"?|`[^`]*+`?|\[[^\]]*+\]?"""
    r"|--[^\n]*+|/\*.*?(?:\*/|\Z)|[/-])*+;?",
    re.DOTALL,
)
"""Up to the next semicolon that isn't in quotes or in a comment."""


class Database(sqlite3.Connection):
    """An open connection to the trial's database, which is also a path to its file."""

    path: Path

    def __fspath__(self) -> str:
        return str(self.path)

    def query(self, sql: str) -> object:
        """Run one SQL statement on the SQLite database, and return its rows.

        Args:
            sql: A statement such as SELECT, INSERT, UPDATE or DELETE.
        """
        # A model writes this SQL, and ATTACH would let it reach any file.
        allowed = self.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        try:
            with self:
                cursor = self.execute(sql)
                if cursor.description is None:
                    return {"rows_changed": max(cursor.rowcount, 0)}
                names = [column[0] for column in cursor.description]
                rows = cursor.fetchmany(MAX_QUERY_ROWS + 1)
                cursor.close()
        finally:
            self.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, allowed)
        more = [MORE_ROWS] * (len(rows) > MAX_QUERY_ROWS)
        return [*(as_row(names, row) for row in rows[:MAX_QUERY_ROWS]), *more]


@dataclass(frozen=True)
class SqliteEnvironment(EnvironmentKind):
    kind = "sqlite"
    may_share_state = False
    handle_type = Database

    class Keys(Block):
        sqlite: FileName | None = Key(None, description="A .sql script or a database file.")

    fixture: Path
    """A database file, or a script that makes one."""

    @classmethod
    def build(cls, value: Any, where: Where, **options: Any) -> Self:
        return cls(where.path(value))

    def __post_init__(self) -> None:
        try:
            with contextlib.closing(_load(self.fixture)) as original:
                counts = [
                    original.execute(f"select count(*) from {quoted(name)}").fetchone()[0]
                    for name in table_names(original)
                ]
        except sqlite3.Error as error:
            cause = f"SQLite can't read it: {error}."
            raise BadInput(
                cause, "Give a sound database or a .sql script.", file=self.fixture
            ) from None
        if sum(counts) > MAX_FIXTURE_ROWS:
            remedy = "Every trial reads them all, so keep only those that the task needs."
            raise BadInput(f"it has over {MAX_FIXTURE_ROWS:,} rows.", remedy, file=self.fixture)

    def open(self) -> Environment:
        return _Fresh(self.fixture)


def _load(fixture: Path) -> sqlite3.Connection:
    """The starting database, in memory. The fixture's file is never written."""
    try:
        with fixture.open("rb") as file:
            is_database = file.read(len(_HEADER)) == _HEADER
    except OSError as error:
        raise unreadable(fixture, error) from None
    memory = sqlite3.connect(":memory:", isolation_level=None, check_same_thread=False)
    try:
        if is_database:
            # Without `immutable`, even reading a database in WAL mode leaves files beside it.
            mode = "mode=ro" if Path(f"{fixture.resolve()}-wal").exists() else "immutable=1"
            address = f"{fixture.resolve().as_uri()}?{mode}"
            with contextlib.closing(sqlite3.connect(address, uri=True)) as source:
                source.backup(memory)
        else:
            _run_script(memory, fixture)
    except BaseException:
        memory.close()
        raise
    return memory


def _run_script(database: sqlite3.Connection, script: Path) -> None:
    deadline = 0.0
    database.set_progress_handler(lambda: time.thread_time() > deadline, 1000)
    page_size = database.execute("pragma page_size").fetchone()[0]
    database.execute(f"pragma max_page_count = {MAX_DATABASE // page_size}")
    for line, statement in _statements(read_text(script, MAX_SCRIPT)):
        deadline = time.thread_time() + MAX_STATEMENT_SECONDS
        try:
            collections.deque(database.execute(statement), maxlen=0)
        except (sqlite3.Error, ValueError) as error:
            cause = f"SQLite says: {error}."
            remedy = "Give a script in SQLite's dialect, or a database file."
            if limit := _LIMITS.get(getattr(error, "sqlite_errorcode", 0)):
                cause = f"this statement went past the limit of {limit}."
                remedy = "If it is recursive, give it an end. Else give a database file."
            raise BadInput(cause, remedy, file=script, line=line) from None
    database.set_progress_handler(None, 0)
    database.commit()


def _statements(script: str) -> Iterator[tuple[int, str]]:
    """A script's statements, each with the line that it starts on, for errors to name."""
    line, start = 1, 0
    for piece in _TO_A_SEMICOLON.finditer(script):
        statement = script[start : piece.end()]
        if piece.end() == len(script) or "\0" in piece[0] or sqlite3.complete_statement(statement):
            lines = (text.strip() for text in statement.split("\n"))
            first = next((at for at, text in enumerate(lines) if text and text[:2] != "--"), 0)
            yield line + first, statement
            line, start = line + statement.count("\n"), piece.end()


class _Fresh(FolderEnvironment):
    handle: Database | None

    def __init__(self, fixture: Path) -> None:
        self.fixture = fixture
        self.original: sqlite3.Connection | None = None
        self.ended = threading.Event()
        self.states: list[dict[str, Table]] = []

    async def reset(self, case: Case, trial: Trial) -> None:
        await trial.call(self._create, trial.workdir)

    def _create(self, workdir: Path) -> None:
        self._hang_up()
        self.states = []
        self.original = self.original or _load(self.fixture)
        is_script = self.fixture.suffix.lower() == ".sql"
        path = workdir / (f"{self.fixture.stem}.db" if is_script else self.fixture.name)
        self.handle = sqlite3.connect(path, check_same_thread=False, factory=Database)
        self.handle.path = path
        # A query that outlasts its trial stops. `interrupt` would also stop our last commit.
        self.ended = threading.Event()
        self.handle.set_progress_handler(self.ended.is_set, 100_000)
        self.handle.execute("pragma synchronous = off")
        self.original.backup(self.handle)

    async def verify(self, case: Case, trial: Trial) -> None:
        """Do nothing, since a copy from memory can't differ from its original."""

    def _snapshot(self, workdir: Path) -> JsonObject:
        assert self.handle is not None
        if self.states:
            self._hang_up()
        try:
            tables = read_tables(workdir / self.handle.path.name)
        except sqlite3.Error as error:
            raise InvalidTrial(f"the database can't be read: {error}") from None
        self.states.append(tables)
        room = MAX_TEXT // max(len(self.states[0]), 1)
        return {name: shown_rows(table, room) for name, table in tables.items() if table.columns}

    def changes(self, before: Json, after: Json) -> Json:
        return bounded(row_changes(self.states[0], self.states[-1]))

    def _hang_up(self) -> None:
        """Commit and close the trial's connection, so that what went through `env` counts."""
        self.ended.set()
        if self.handle is not None:
            with contextlib.suppress(sqlite3.Error):
                self.handle.commit()
            self.handle.close()

    async def close(self, trial: Trial) -> None:
        self._hang_up()
        if self.original is not None:
            self.original.close()
