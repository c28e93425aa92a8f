"""The `environment` of a spec."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from failrate.blocks import Code, Model, Where, describe
from failrate.errors import BadInput
from failrate.experiment.parts import EnvironmentKind
from failrate.files.text import unreadable
from failrate.spec.command import CommandSpec, build_program

_KINDS = ("python", "directory", "sqlite", "commands")
_METHODS = ("reset", "verify", "snapshot", "close")

_Path = Annotated[
    str,
    Field(min_length=1),
    BeforeValidator(lambda path: os.fspath(path) if isinstance(path, os.PathLike) else path),
]


class CommandsSpec(Model):
    """Each runs in the trial's folder, and gets the case as JSON on its standard input."""

    reset: CommandSpec = Field(None, description="Puts the state back to the start.")
    verify: CommandSpec = Field(None, description="Exits non-zero if the start is wrong.")
    snapshot: CommandSpec = Field(None, description="Prints the state, best as JSON.")


class EnvironmentSpec(Model):
    """The state that the system acts on. Give exactly one kind."""

    python: Code = Field(None, description="A class with reset, verify, snapshot or close.")
    directory: _Path | None = Field(None, description="A folder that each trial gets a copy of.")
    sqlite: _Path | None = Field(None, description="A .sql script or a database file.")
    commands: CommandsSpec | None = None
    ignore: list[str] | str = Field(
        [], description="For directory: names or paths, with *, that aren't part of the state."
    )


def build_environment(raw: Any, where: Where) -> EnvironmentKind:
    if isinstance(raw, EnvironmentKind):
        return raw
    is_data = isinstance(raw, (Mapping, str, list, int, float, Path))
    if not is_data or (isinstance(raw, str) and ":" in str(raw)):
        return _python(raw, where)
    kind = where.one_of(raw, _KINDS, others=["ignore"])
    spec = where.parse(EnvironmentSpec, dict(raw))
    if "ignore" in raw and kind != "directory":
        raise where.at("ignore").error("`ignore` applies only to a `directory`.", "Remove it.")
    with where.at(kind) as inside:
        if raw[kind] is None:
            raise BadInput(f"`{inside.name}` is empty.", "Fill it in, or remove it.")
        if kind == "python":
            return _python(raw[kind], inside)
        if kind == "directory":
            ignore = [spec.ignore] if isinstance(spec.ignore, str) else spec.ignore
            return _directory(inside.path(raw[kind]), ignore, inside)
        if kind == "sqlite":
            from failrate.environments.sqlite import SqliteEnvironment

            return SqliteEnvironment(inside.path(raw[kind]))
        return _commands(raw[kind], inside)


def _python(target: object, where: Where) -> EnvironmentKind:
    from failrate.environments.python import PythonEnvironment

    has_methods = any(hasattr(target, name) for name in _METHODS)
    with where:
        if isinstance(target, (str, type)) or (callable(target) and not has_methods):
            return PythonEnvironment(where.load(target))
        if isinstance(target, (list, dict, int, float)) and not has_methods:
            raise BadInput(f"`{where.name}` can't be {describe(target)}.", "Write file.py:Class.")
        return PythonEnvironment.of_instance(target)


def _directory(fixture: Path, ignore: list[str], where: Where) -> EnvironmentKind:
    from failrate.environments.directory import DirectoryEnvironment

    if not fixture.is_dir():
        raise BadInput(f"{fixture.name} isn't a folder.", "Name the folder that holds it.")
    if where.document.path and where.base.resolve().is_relative_to(fixture.resolve()):
        raise BadInput(
            "that folder holds the spec, so trials would see the expected answers and past runs.",
            "Move the files that the system works on into a folder of their own.",
        )
    try:
        return DirectoryEnvironment(fixture, ignore)
    except OSError as error:
        raise unreadable(Path(error.filename or fixture), error) from None


def _commands(steps: Mapping[str, object], where: Where) -> EnvironmentKind:
    from failrate.environments.commands import CommandsEnvironment

    if not steps:
        raise BadInput("`commands` is empty.", "Give any of `reset`, `verify` and `snapshot`.")
    return CommandsEnvironment(
        {
            step: build_program(words, where.at(step), pin_data=False)
            for step, words in steps.items()
        }
    )
