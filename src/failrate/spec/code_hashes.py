"""Hash the code and files that each section of a spec rests on."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import inspect
import os
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.experiment.usercode import UserCode, innermost
from failrate.spec.watch import hash_whole

_MOST_FILES = 2000
_MOST_BYTES = 4_000_000


def hash_sources(sources: Iterable[tuple[str, Any]], base: Path) -> dict[str, dict[str, str]]:
    hashes: dict[str, dict[str, str]] = {}
    seen = set()
    for section, source in sources:
        key = (
            section,
            (source.reference or id(source.target)) if isinstance(source, UserCode) else source,
        )
        # Cases are compared by content, so that saving their file again changes nothing.
        if key in seen or section == "cases":
            continue
        seen.add(key)
        found = hashes.setdefault(section, {})
        if isinstance(source, UserCode) and source.reference is None:
            found[source.name] = _hash(
                (found.get(source.name, "") + _text_of(source.target)).encode()
            )
            continue
        for path in _files_of(source, base, section):
            found[Path(os.path.relpath(path, base)).as_posix()] = _hash_file(path)
        if section == "checks" and isinstance(source, Path) and source.is_dir():
            # So that a hidden test that was added or removed is a change too.
            names = [os.path.relpath(path, source) for path in _inside(source)]
            listed = ascii([Path(name).as_posix() for name in names]).encode()
            found[Path(os.path.relpath(source, base)).as_posix() + "/"] = _hash(listed)
    return hashes


def edited_files(design: Design) -> list[str]:
    """The files of the system, its user and the checks that changed since the design was built."""
    if design.recipe is None:
        return []
    base = design.recipe[1].base
    own = design.system_base or base
    changed = (
        name
        for section, folder in (("user", base), ("checks", base), ("system", own))
        for name, was in design.code.get(section, {}).items()
        if (folder / name).is_file() and _hash_file(folder / name) != was
    )
    edited = list(dict.fromkeys(changed))
    for name, was in design.code.get("watch", {}).items():
        with contextlib.suppress(BadInput):
            if name not in edited and hash_whole(own / name) != was:
                edited.append(name)
    return edited


def _hash(data: bytes) -> str:
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()[:16]


def _hash_file(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES)
        return _hash(data if len(data) < _MOST_BYTES else b"%d" % path.stat().st_size + data)
    except OSError:
        return "unreadable"


def _text_of(target: Any) -> str:
    """Only the object's own source: its file may also hold the call that resumes the run."""
    target = innermost(target)
    try:
        return inspect.getsource(target if hasattr(target, "__qualname__") else type(target))
    except (OSError, TypeError, SyntaxError):
        code = getattr(target, "__code__", None)
        constants = (
            [item for item in code.co_consts if isinstance(item, (str, int, float))] if code else []
        )
        return ascii((code and code.co_code, constants))


def _files_of(source: UserCode | Path, base: Path, section: str) -> list[Path]:
    if isinstance(source, UserCode):
        return _with_local_imports(source.file, base) if source.file else []
    if source.is_dir():
        # A folder among a command's arguments is more likely its output than its code.
        return [] if section == "system" else list(_inside(source))
    return _with_local_imports(source, base) if source.suffix == ".py" else [source]


def _inside(folder: Path) -> Iterator[Path]:
    count = 0
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(set(folders) - {".git", "__pycache__"})
        for name in sorted(names):
            if (path := Path(parent, name)).is_file():
                yield path
            if (count := count + 1) >= _MOST_FILES:
                return


def _with_local_imports(first: Path, base: Path) -> list[Path]:
    """The file and the modules of the same project that it imports, found without running it."""
    files = [first]
    if first.is_relative_to(sys.prefix) and "site-packages" in first.parts:
        return files
    roots = [first.parent, base, base / "src"]
    while (roots[0] / "__init__.py").exists() and roots[0].parent != roots[0]:
        roots.insert(0, roots[0].parent)
    for path in files:
        for module in _imported(path, roots):
            for candidate in (Path(f"{module}.py"), module / "__init__.py"):
                if candidate not in files and len(files) < _MOST_FILES and candidate.is_file():
                    files.append(candidate)
    return files


def _imported(path: Path, roots: list[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError):
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names, places = [alias.name for alias in node.names], roots
        elif isinstance(node, ast.ImportFrom):
            module = node.module or ""
            names = [module, *(f"{module}.{alias.name}" for alias in node.names)]
            places = list(path.parents)[node.level - 1 : node.level] if node.level else roots
        else:
            continue
        for name in names:
            yield from (place.joinpath(*name.split(".")) for place in places)
