"""What `replay` changes about a trial, so that someone can debug it."""

from __future__ import annotations

import contextlib
import functools
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TextIO

_CHILD_HOOK = Path(__file__).parents[1] / "bundled" / "debugger"
_debuggers_started = 0


@functools.cache
def _notice_debuggers() -> None:
    """An audit hook sees `breakpoint()` without putting a frame of ours under the debugger."""

    def hook(event: str, arguments: object) -> None:
        global _debuggers_started
        if event in ("builtins.breakpoint", "pdb.Pdb"):
            _debuggers_started += 1

    sys.addaudithook(hook)


class Debugging:
    """Prints reach the terminal, a debugger ends the timeouts, and the folder may be kept."""

    def __init__(self, terminal: TextIO, scratch: str, keep: bool) -> None:
        _notice_debuggers()
        self.kept: str | None = None
        self._keep = keep
        self._terminal = terminal
        self._debuggers = _debuggers_started
        self._mark = os.path.join(scratch, "debugging")

    def echo(self, text: str) -> None:
        with contextlib.suppress(OSError, ValueError):
            self._terminal.write(text)
            self._terminal.flush()

    @property
    def has_paused(self) -> bool:
        """Whether a debugger has been started, here or in a program that the trial runs."""
        return _debuggers_started > self._debuggers or os.path.exists(self._mark)

    def take_folder(self, folder: Path) -> None:
        """Move the trial's folder to where it outlasts the run, if it is to be kept."""
        if self._keep:
            self.kept = tempfile.mkdtemp(prefix="failrate-kept-")
            os.rmdir(self.kept)
            folder.rename(self.kept)

    def variables(self) -> Mapping[str, str]:
        """Those that give `breakpoint()` our terminal, in a program that the trial runs."""
        if "PYTHONBREAKPOINT" in os.environ or os.name != "posix":
            return {}
        ours = [
            os.ttyname(fd) if os.isatty(fd) else f"/proc/{os.getpid()}/fd/{fd}" for fd in (0, 2)
        ]
        paths = [os.environ.get("PYTHONPATH"), str(_CHILD_HOOK)]
        return {
            "PYTHONBREAKPOINT": "failrate_breakpoint.set_trace",
            "PYTHONPATH": os.pathsep.join(filter(None, paths)),
            "FAILRATE_DEBUGGER": "\n".join([*ours, self._mark]),
        }
