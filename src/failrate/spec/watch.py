"""The `watch` key: files that are part of the system, though the spec names them nowhere else."""

from __future__ import annotations

import glob
import hashlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from failrate.blocks import Where
from failrate.files.text import unreadable
from failrate.store.folder import is_whole_run

MAX_FILES = 10_000


def hash_watched(patterns: Sequence[str], where: Where) -> dict[str, str]:
    """The hash of each file that a pattern matches, by its path from the spec's folder."""
    hashes: dict[str, str] = {}
    for index, pattern in enumerate(patterns):
        matched = False
        for path in _files(pattern, where.base):
            matched = True
            hashes[Path(os.path.relpath(path, where.base)).as_posix()] = hash_whole(path)
            if len(hashes) > MAX_FILES:
                cause = f"`watch` matches over {MAX_FILES:,} files, which is the limit."
                raise where.at(index).error(cause, "Narrow the pattern.")
        if not matched:
            cause = f"`{pattern}` in `watch` matches no file."
            raise where.at(index).error(cause, f"Paths are relative to {where.base}.")
    return dict(sorted(hashes.items()))


def hash_whole(path: Path) -> str:
    """Line endings don't count, so that checkouts on different systems agree."""
    digest = hashlib.sha256()
    try:
        with path.open(encoding="latin-1") as file:
            while piece := file.read(1 << 20):
                digest.update(piece.encode("latin-1"))
    except OSError as error:
        raise unreadable(path, error) from None
    return digest.hexdigest()[:16]


def _files(pattern: str, base: Path) -> Iterator[Path]:
    """A folder stands for all that is in it. Bytecode and run folders are never included."""
    pattern = os.path.expanduser(pattern.replace("\\", "/"))
    if pattern and (base / pattern).exists():
        pattern = glob.escape(pattern) + ("/**" if (base / pattern).is_dir() else "")
    for name in glob.iglob(pattern, root_dir=base, recursive=True):
        path = base / name
        in_a_run = any(is_whole_run(base / folder) for folder in Path(name).parents[:-1])
        if path.is_file() and "__pycache__" not in path.parts and not in_a_run:
            yield path
