"""The project's text files that a Python system reads, kept so that a resume notices an edit."""

from __future__ import annotations

import contextlib
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.manifest import Manifest
from failrate.records import Notice
from failrate.runner.opened_files import TEMPLATE_SUFFIXES
from failrate.spec.watch import hash_whole
from failrate.text import listing

_MOST_FILES = 200
_MOST_BYTES = 1_000_000
_NAMED_AS_PROMPT = re.compile(r"prompt|instruction", re.IGNORECASE)
_NAMED_AS_OUTPUT = re.compile(r"(?<![a-z])(logs?|cache|history|state)(?![a-z])", re.IGNORECASE)


class FilesRead:
    """Keeps a manifest's `files_read`. A file that the system writes is state, and is left out."""

    def __init__(self, design: Design, manifest: Manifest) -> None:
        self._design = design
        self._manifest = manifest
        base = design.recipe[1].base if design.recipe else Path.cwd()
        self._base: Path = design.system_base or base
        self._named = {name for files in design.code.values() for name in files}
        self._seen: dict[str, bool] = {}
        self._began = time.time()

    def check_resume(self, has_results: bool) -> list[Notice]:
        """Refuse a changed prompt, and warn of any other file, which may not be the system's."""
        hashes = self._manifest.get("files_read", {})
        written = {self._name(path) for path, writing in self._design.opened.items() if writing}
        changed = [name for name in self._changed() if name not in written]
        prompts = list(filter(_is_a_prompt, changed))
        if prompts and has_results and "watch" not in self._design.spec:
            raise BadInput(
                f"this run can't be resumed, because {listing(prompts)} changed, which the system "
                "reads.",
                "Undo the change, or start a new run. If that is no part of the system, list the "
                "files that are under `watch`, or write `watch: []`.",
            )
        for name in changed:
            del hashes[name]
        if not (changed and has_results):
            return []
        message = (
            f"{listing(changed)} changed before a resume, and the system reads it. If it is part "
            "of the system, later trials aren't repeats of the earlier ones: list it under `watch`."
        )
        return [Notice("file_changed", message)]

    def update(self, opened: Mapping[str, bool]) -> bool:
        """Take in the files opened so far, and say whether the manifest changed."""
        hashes = self._manifest.get("files_read", {})
        before = dict(hashes)
        for path, writing in [*self._design.opened.items(), *list(opened.items())]:
            if self._seen.get(path) in (writing, True) or (name := self._name(path)) is None:
                continue
            self._seen[path] = writing
            if writing or self._is_new(path):
                hashes.pop(name, None)
            elif len(hashes) < _MOST_FILES and (hashed := self._hash(name)):
                hashes.setdefault(name, hashed)
        if hashes:
            self._manifest["files_read"] = hashes
        return hashes != before

    def finish(self, opened: Mapping[str, bool]) -> list[str]:
        """The prompts that changed during the run. Any such file may be state, so is dropped."""
        self.update(opened)
        changed = self._changed()
        for name in changed:
            del self._manifest["files_read"][name]
        return list(filter(_is_a_prompt, changed))

    def _changed(self) -> list[str]:
        hashes = self._manifest.get("files_read", {})
        return [name for name, was in hashes.items() if self._hash(name) not in (None, was)]

    def _name(self, path: str) -> str | None:
        """The path from the spec's folder. None outside it, or for a file that the spec names."""
        for base in (self._base, self._base.resolve()):
            if Path(path).is_relative_to(base):
                name = Path(path).relative_to(base).as_posix()
                return None if name in self._named or _NAMED_AS_OUTPUT.search(name) else name
        return None

    def _is_new(self, path: str) -> bool:
        """Whether it was written since the launch began, perhaps by a program of the system's."""
        with contextlib.suppress(OSError):
            return os.path.getmtime(path) > self._began
        return True

    def _hash(self, name: str) -> str | None:
        path = self._base / name
        with contextlib.suppress(OSError, BadInput):
            if path.is_file() and path.stat().st_size <= _MOST_BYTES:
                return hash_whole(path)
        return None


def _is_a_prompt(name: str) -> bool:
    return name.endswith(TEMPLATE_SUFFIXES) or bool(_NAMED_AS_PROMPT.search(name))
