"""The table of the kinds of environment. docs/architecture.md says how to add one."""

from __future__ import annotations

from typing import TYPE_CHECKING

from failrate.kinds import Kinds

if TYPE_CHECKING:
    from failrate.experiment.parts import EnvironmentKind

ENVIRONMENTS: Kinds[EnvironmentKind] = Kinds(
    __name__,
    {
        "python": "python:PythonEnvironment",
        "directory": "directory:DirectoryEnvironment",
        "sqlite": "sqlite:SqliteEnvironment",
        "commands": "commands:CommandsEnvironment",
    },
)
