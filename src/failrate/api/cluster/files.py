"""Choose the files that a cluster's workers need, and keep back those that may hold keys."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.usercode import UserCode
from failrate.files.text import unreadable
from failrate.records import Notice
from failrate.redaction import redact
from failrate.spec.code_hashes import hash_sources
from failrate.store.folder import RUNS, is_run_folder
from failrate.text import listing

MAX_BUNDLE = 50_000_000
MAX_DATA_FILE = 1_000_000
MAX_DATA = 10_000_000
MAX_DATA_FILES = 1000
MAX_DATA_DEPTH = 3

_KEY_FILE = re.compile(
    r"\.env(rc|\..*)?|.*\.(env|key|p12|pfx|jks|keystore|kdbx|tfvars|tfstate)|id_(rsa|ecdsa|ed25519)"
    r"|[._](netrc|npmrc|pypirc|pgpass|git-credentials|ssh|aws)",
    re.IGNORECASE,
)
_NAMED_FOR_KEYS = re.compile(
    r"(.*[._-])?(secrets?|credentials?|passwords?|api[_-]?keys?|service[_-]account)([._-].*)?"
    r"|(keys?|(.*[._-])?token)(\.\w+)?|.*[._-]keys?(\.txt)?",
    re.IGNORECASE,
)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----[\s\\n]+[\w+/:, -]{20}")
_OURS_AND_PYTHONS = (str(Path(__file__).parents[2]), os.path.dirname(os.__file__))
_INSTALLED = re.compile(
    "|".join(["/(site|dist)-packages/", *(f"^{re.escape(home)}/" for home in _OURS_AND_PYTHONS)])
)


class File(NamedTuple):
    mode: int
    content: bytes | str | None
    """A file's bytes, a link's target, or None for a folder."""


def holds_key(data: bytes) -> bool:
    text = data.decode(errors="replace")
    return redact(text) != text or _PRIVATE_KEY.search(text) is not None


class Files:
    """What the spec names must all go. Data beside it goes as far as the limits allow."""

    def __init__(self, where: Where, modules: Iterable[str]) -> None:
        """`modules` are those of the functions and classes that were given as objects."""
        self.base = where.base
        self.chosen: dict[Path, File] = {}
        self._size = 0
        self._left_out: dict[Path, str] = {}
        for path in dict.fromkeys(map(_normal, _needed(where))):
            if path.is_dir():
                self._add_fixture(path)
            elif path not in self.chosen and not self._add(path):
                raise BadInput(
                    f"{self._name(path)} seems to hold a key, and keys never travel to a cluster.",
                    "Have it read from an environment variable that is set on the workers.",
                )
        for path in _project_modules(where.base, modules):
            if path not in self.chosen and not self._add(path):
                self._left_out[path] = "may hold a key"
        self._add_data()

    def notices(self) -> list[Notice]:
        if not self._left_out:
            return []
        names = [f"{self._name(path)} ({why})" for path, why in self._left_out.items()]
        message = f"Not sent to the workers, so a trial that reads it breaks: {listing(names)}."
        return [Notice("not_sent", message)]

    def _name(self, path: Path) -> str:
        return os.path.relpath(path, self.base)

    def _add(self, path: Path) -> bool:
        """False if it is kept back."""
        if _KEY_FILE.fullmatch(path.name) or _KEY_FILE.fullmatch(path.resolve().name):
            return False
        try:
            status = path.stat()
            if self._size + status.st_size > MAX_BUNDLE:
                raise BadInput(
                    f"with {self._name(path)}, the experiment's files are over the limit of "
                    f"{MAX_BUNDLE // 10**6} MB that is sent to a cluster.",
                    "Put large files on every worker, and name them by an absolute path outside "
                    "the spec's folder.",
                )
            content = path.read_bytes()
        except OSError as error:
            raise unreadable(path, error) from None
        if holds_key(content):
            return False
        self.chosen[path] = File(status.st_mode, content)
        self._size += len(content)
        return True

    def _add_fixture(self, folder: Path) -> None:
        self.chosen[folder] = File(0, None)
        for path in sorted(folder.iterdir()):
            if path.is_symlink():
                self.chosen[path] = File(0, os.readlink(path))
            elif path.name == ".git" or _is_environment(path):
                self._left_out[path] = "never sent"
            elif path.is_dir() and not _KEY_FILE.fullmatch(path.name):
                self._add_fixture(path)
            elif (path.is_file() or path.is_dir()) and not self._add(path):
                self._left_out[path] = "may hold a key"

    def _add_data(self) -> None:
        """The user's code may open any of it, and only that code knows which."""
        room = min(self._size + MAX_DATA, MAX_BUNDLE)
        for count, path in enumerate(self._data_files()):
            if count >= MAX_DATA_FILES:
                self._left_out[path] = f"and all later files, after the first {count:,}"
                return
            size = path.stat().st_size
            if size > MAX_DATA_FILE or self._size + size > room:
                self._left_out[path] = "too large"
            elif _NAMED_FOR_KEYS.fullmatch(path.name) or not self._add(path):
                self._left_out[path] = "may hold a key"

    def _data_files(self) -> Iterator[Path]:
        """The nearest first."""
        folders = [(_normal(self.base), 0)]
        for folder, depth in folders:
            for path in sorted(folder.iterdir()):
                if path.name[0] == "." or path in self.chosen or not os.access(path, os.R_OK):
                    continue
                if path.is_file():
                    yield path
                elif depth < MAX_DATA_DEPTH and _holds_data(path):
                    folders.append((path, depth + 1))


def _normal(path: Path) -> Path:
    return Path(os.path.normpath(path))


def _is_environment(folder: Path) -> bool:
    return any(os.path.exists(folder / mark) for mark in ("pyvenv.cfg", "conda-meta"))


def _holds_data(folder: Path) -> bool:
    return (
        folder.is_dir()
        and os.access(folder, os.X_OK)
        and folder.name not in (str(RUNS), "__pycache__", "node_modules", "site-packages")
        and not _NAMED_FOR_KEYS.fullmatch(folder.name)
        and not _is_environment(folder)
        and not is_run_folder(folder)
    )


def _needed(where: Where) -> Iterator[Path]:
    """What is named by an absolute path outside the spec's folder must be on the workers."""
    base = where.base
    named = [
        base / source.reference.rpartition(":")[0].strip(": ").replace("\\", "/")
        if isinstance(source, UserCode) and source.reference
        else source
        for _, source in where.sources
    ]
    for path in dict.fromkeys(item for item in named if isinstance(item, Path)):
        if path.is_relative_to(base) and path.exists():
            yield path
            if path.suffix == ".py":
                yield from (base / name for name in hash_sources([("", path)], base)[""])


def _project_modules(base: Path, modules: Iterable[str]) -> Iterator[Path]:
    """Those imported by now from the spec's folder, or from where any of `modules` lives."""
    files = {name: path for name, module in list(sys.modules.items()) if (path := _source(module))}
    homes = {base.resolve(): base}
    for name in files.keys() & modules:
        depth = name.count(".") + (files[name].name == "__init__.py")
        for home in files[name].parents[depth : depth + 1]:
            homes.setdefault(home, home)
    for path in files.values():
        for real, home in homes.items():
            if path.is_relative_to(real) and path.is_file():
                yield _normal(home / path.relative_to(real))


def _source(module: object) -> Path | None:
    """None for an installed module, which the workers must have installed too."""
    file = getattr(module, "__dict__", {}).get("__file__")
    if not isinstance(file, str) or not file.endswith(".py") or _INSTALLED.search(file):
        return None
    return Path(file).absolute()
