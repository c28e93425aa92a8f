"""The table of the kinds of system under test. docs/architecture.md says how to add one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from failrate.kinds import Kinds

if TYPE_CHECKING:
    from failrate.experiment.parts import System

SYSTEMS: Kinds[System] = Kinds(
    __name__,
    {
        "python": "python:PythonSystem",
        "command": "command:CommandSystem",
        "http": "http:HttpSystem",
        "chat": "chat:ChatSystem",
    },
)
