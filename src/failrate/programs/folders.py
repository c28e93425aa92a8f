"""The folders that a spec names for a case, and copying them into a trial's folder."""

from __future__ import annotations

import os
import re
import shutil
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from failrate.errors import BadInput
from failrate.experiment.case import Case
from failrate.experiment.templates import Template, is_template
from failrate.jsondata import as_text
from failrate.programs.scratch import remove_tree
from failrate.text import clip

if TYPE_CHECKING:
    from failrate.blocks import Where


def path_for(written: str, case: Case, where: Where) -> Path:
    """The file or folder that a path, which may be a template, names for this case.

    A case's text can choose only among what lies below the part of the path that is written out.
    """
    if not is_template(written):
        return where.path(written)
    written = written.replace("\\", "/").rstrip("/")
    fixed = re.split(r"\{[{%]", written)[0]
    root = fixed[: fixed.rfind("/") + 1]
    try:
        with where:
            names = {"case": case.to_dict(), "input": case.input, "metadata": case.metadata}
            rest = as_text(Template(written[len(root) :]).render(**names)).replace("\\", "/")
            if {"", ".", ".."} & set(rest.split("/")) or re.search(r"^~|^\w:|\0|[^/]{256}", rest):
                raise BadInput(
                    f"`{clip(root + rest, 80)}` isn't a name within {root or 'the spec’s folder'}.",
                    "A case fills in only the names of files and folders: not `..`, nor a blank.",
                )
            return where.path(root + rest)
    except BadInput as error:
        error.cause = f"for the case `{case.id}`, {error.cause}"
        raise


def entries_of(source: Path) -> Iterator[tuple[Path, Path, str | None]]:
    """Each entry to make: its path in the copy, its source, and its target if it stays a link.

    A link within the folder points into the copy. What any other link names is copied, so that
    writing through a link can't change an original. A single file is copied under its own name.
    """
    if source.is_file():
        yield Path(source.name), source, None
        return
    root = source.resolve()
    waiting: list[tuple[Path, tuple[Path, ...]]] = [(Path(), (root,))]
    while waiting:
        place, holders = waiting.pop()
        for entry in holders[-1].iterdir():
            name, source = place / entry.name, entry
            if entry.is_symlink():
                source = Path(os.path.realpath(entry))
                if source.is_relative_to(root):
                    yield name, source, os.path.relpath(source, root / place)
                    continue
                if any(holder.is_relative_to(source) for holder in holders):
                    raise BadInput(
                        f"the link {name} leads to a folder that holds it.", "Remove it."
                    )
            if source.is_dir():
                waiting.append((name, (*holders, source)))
            if source.is_dir() or source.is_file():
                yield name, source, None


def copy_into(source: Path, workdir: Path, *, replacing: bool = False) -> None:
    """Copy a folder's content, or one file.

    With `replacing`, folders are merged and anything else in the way is removed first, so that
    nothing is written through a link that the system made.
    """
    for name, original, link in entries_of(source):
        target = workdir / name
        if link is None and original.is_dir():
            make_folder(target) if replacing else target.mkdir(exist_ok=True)
            continue
        if replacing:
            remove(target)
        if link is None:
            shutil.copy2(original, target)
        else:
            target.symlink_to(link)


def make_folder(path: Path) -> None:
    """Make `path` a real folder that can be written to, and keep its content if it is one."""
    if path.is_symlink() or not path.is_dir():
        remove(path)
        path.mkdir()
    path.chmod(path.stat().st_mode | stat.S_IRWXU)


def remove(path: Path) -> None:
    """Remove whatever is there. A link isn't followed."""
    if path.is_dir() and not path.is_symlink():
        remove_tree(str(path))
    else:
        path.unlink(missing_ok=True)
