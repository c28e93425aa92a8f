"""The `directory` environment: each trial gets a fresh copy of a folder as its working folder."""

from __future__ import annotations

import hashlib
import os
import stat
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from failrate.errors import BadInput, InvalidTrial
from failrate.experiment.case import Case
from failrate.experiment.changes import bounded, change, omitted
from failrate.experiment.parts import Environment, EnvironmentKind, FolderEnvironment
from failrate.experiment.templates import is_template
from failrate.experiment.trial import Trial
from failrate.files.text import unreadable
from failrate.jsondata import TRUNCATED, Json, JsonObject, to_json
from failrate.kinds import Block, FileName, Key, listed
from failrate.programs.folders import copy_into, entries_of, path_for
from failrate.redaction import redact

if TYPE_CHECKING:
    from failrate.blocks import Where

MAX_FILES = 5_000
"""Entries in a snapshot. After the trial, as many more may be listed for files that changed."""
MAX_FILE_TEXT = 200_000
MAX_TEXT = 1_000_000
"""Bytes of text in a snapshot, and as many again for files that changed."""
MAX_FIXTURE_FILES = 200_000


@dataclass(frozen=True)
class DirectoryEnvironment(EnvironmentKind):
    kind = "directory"
    may_share_state = False

    class Keys(Block):
        directory: FileName | None = Key(
            None,
            description="A folder that each trial gets a copy of. In a template such as `repos/{{ "
            "case.id }}`, a case can only choose among what is below `repos/`.",
        )
        ignore: list[str] | str = Key(
            [],
            description="For `directory`: names or paths, with `*`, that are copied but aren't "
            "part of the state. `__pycache__` never is.",
        )

    written: str
    """The folder's path as the spec gives it, which may be a template."""
    ignore: Sequence[str] = ()
    """Names or paths, with `*`, that are copied but aren't part of the state."""
    fixtures: dict[str, Path] = field(default_factory=dict, compare=False)
    """Each case's folder, by its id."""

    @classmethod
    def build(cls, value: Any, where: Where, **options: Any) -> Self:
        return cls(value, listed(options.get("ignore", [])))

    def prepare(self, cases: Sequence[Case], where: Where) -> None:
        with where.at(self.kind) as place:
            shared = None if is_template(self.written) else place.path(self.written)
            for case in cases:
                self.fixtures[case.id] = shared or path_for(self.written, case, place)
            for fixture in dict.fromkeys(self.fixtures.values()):
                _refuse_unusable(fixture, place)

    def open(self) -> Environment:
        return _Copy(self)


def _refuse_unusable(fixture: Path, where: Where) -> None:
    if not fixture.is_dir():
        raise BadInput(f"{fixture.name} isn't a folder.", "Name the folder that holds it.")
    if where.document.path and where.base.resolve().is_relative_to(fixture.resolve()):
        raise BadInput(
            "that folder holds the spec, so trials would see the expected answers and past runs.",
            "Move the files that the system works on into a folder of their own.",
        )
    try:
        too_many = any(islice(entries_of(fixture), MAX_FIXTURE_FILES, None))
    except OSError as error:
        raise unreadable(Path(error.filename or fixture), error) from None
    if too_many:
        raise BadInput(
            f"{fixture.name} holds over {MAX_FIXTURE_FILES:,} files.",
            "It is copied for every trial, so keep in it only what the task needs.",
        )


class _Entry(NamedTuple):
    kind: str
    """`file`, `folder`, `link` or `special`."""
    content: str = ""
    """A file's hash, or a link's target."""
    size: int = 0
    executable: bool = False


def _scan(workdir: Path, ignore: Sequence[str]) -> dict[str, _Entry]:
    """Every entry by its path, a folder's with a `/` at the end. Links aren't followed."""
    found: dict[str, _Entry] = {}
    waiting = [""] if workdir.is_dir() else []
    while waiting:
        folder = waiting.pop()
        for name in os.listdir(workdir / folder):
            path = folder + name
            if any(fnmatchcase(text, rule) for rule in ignore for text in (name, path)):
                continue
            entry = _inspect(workdir / path)
            if entry.kind == "folder":
                waiting.append(path := path + "/")
            found[path] = entry
    # Shallow files first, so that they are the ones that fit within the limits.
    return dict(sorted(found.items(), key=lambda item: (item[0].count("/"), item[0])))


def _inspect(path: Path) -> _Entry:
    status = path.lstat()
    if stat.S_ISLNK(status.st_mode):
        return _Entry("link", os.readlink(path))
    if not stat.S_ISREG(status.st_mode):
        return _Entry("folder" if stat.S_ISDIR(status.st_mode) else "special")
    if not os.access(path, os.R_OK):
        return _Entry("special", str(status.st_mtime_ns), status.st_size)
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return _Entry("file", content, status.st_size, bool(status.st_mode & stat.S_IXUSR))


class _Reader:
    """Shows entries as a snapshot holds them, until its share of text is spent."""

    def __init__(self, workdir: Path) -> None:
        self.workdir = workdir
        self.room = MAX_TEXT

    def show(self, path: str, entry: _Entry) -> str:
        if entry.kind != "file":
            return f"[link to {entry.content}]" if entry.kind == "link" else f"[{entry.kind}]"
        facts = f"{entry.size:,} bytes, sha256 {entry.content}]"
        if self.room <= 0 or path.startswith(".git/"):
            return f"{TRUNCATED}: {facts}"
        with (self.workdir / path).open("rb") as file:
            data = file.read(MAX_FILE_TEXT)
        if b"\0" in data:
            return f"[binary: {facts}"
        self.room -= len(data)
        text = data.decode(errors="backslashreplace")
        if len(data) == entry.size:
            return text
        return f"{redact(text)[:-200]}{TRUNCATED}: {facts}"  # The end may be half of a key.


class _Copy(FolderEnvironment):
    def __init__(self, kind: DirectoryEnvironment) -> None:
        self.fixtures = kind.fixtures
        self.starts: dict[Path, dict[str, _Entry]] = {}
        self.ignore = ("__pycache__", *(rule.strip("/") for rule in kind.ignore))
        self.start: dict[str, _Entry] | None = None
        self.before: JsonObject | None = None
        self.changed: list[JsonObject] = []

    async def reset(self, case: Case, trial: Trial) -> None:
        self.handle, self.before = trial.workdir, None
        self.fixture = self.fixtures[case.id]
        self.start = self.starts.get(self.fixture)
        await trial.call(copy_into, self.fixture, trial.workdir)

    async def verify(self, case: Case, trial: Trial) -> None:
        found = await trial.call(_scan, trial.workdir, self.ignore)
        if self.start is None:
            self.start = self.starts[self.fixture] = found
        if different := _different(self.start, found):
            raise InvalidTrial(f"{different[0]} has changed in {self.fixture} during the run")

    def _snapshot(self, workdir: Path) -> JsonObject:
        reader = _Reader(workdir)
        if self.before is None:
            if self.start is None:
                self.start = _scan(workdir, self.ignore)
            paths = _listed(self.start)[:MAX_FILES]
            self.before = {path: reader.show(path, self.start[path]) for path in paths}
            return _marked(self.before, self.start)
        assert self.start is not None
        start, end = self.start, _scan(workdir, self.ignore)
        paths = _different(start, end)
        fresh = {path: reader.show(path, end[path]) for path in paths[:MAX_FILES] if path in end}
        self.changed = bounded(self._change(path, end, fresh) for path in paths)
        # An untouched file is shown as it was, so that a limit never looks like a change.
        kept = {path: text for path, text in self.before.items() if end.get(path) == start[path]}
        shown = kept | fresh
        return _marked({path: shown[path] for path in _listed(end) if path in shown}, end)

    def _change(self, path: str, end: dict[str, _Entry], fresh: JsonObject) -> JsonObject:
        assert self.start is not None and self.before is not None
        sides = {}
        for side, entries, texts in (("before", self.start, self.before), ("after", end, fresh)):
            if path in entries:
                sides[side] = texts.get(path, f"{TRUNCATED}: sha256 {entries[path].content}]")
        return change([to_json(path)], **sides)

    def changes(self, before: Json, after: Json) -> Json:
        return self.changed


def _listed(entries: dict[str, _Entry]) -> list[str]:
    """The paths in a snapshot: every file, and the folders that are empty."""
    holders = {path.rstrip("/").rpartition("/")[0] + "/" for path in entries}
    return [path for path in entries if path not in holders]


def _different(start: dict[str, _Entry], end: dict[str, _Entry]) -> list[str]:
    paths = dict.fromkeys([*_listed(start), *_listed(end)])
    return [path for path in paths if start.get(path) != end.get(path)]


def _marked(shown: JsonObject, entries: dict[str, _Entry]) -> JsonObject:
    rest = [(path, entries[path]) for path in _listed(entries) if path not in shown]
    if not rest:
        return shown
    return {**shown, f"{TRUNCATED}]": omitted(f"{len(rest):,} more files", ascii(rest).encode())}
