"""The flags of every command that takes a source."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import click

from failrate.errors import BadInput
from failrate.files.tables.cells import read_number
from failrate.importers.options import ImportOptions


def _score(context: click.Context, option: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if (score := read_number(text)) is None:
        raise click.BadParameter(f"`{text}` is not a number.")
    return score


def _errors(context: click.Context, option: click.Parameter, text: str | None) -> str | None:
    try:
        return ImportOptions(errors=text and text.lower()).errors
    except BadInput as error:
        raise click.BadParameter(error.remedy) from None


_FLAGS: dict[str, dict[str, Any]] = {
    "system": {"metavar": "NAME", "help": "Read only this system, of several."},
    "errors": {
        "metavar": "failure|invalid",
        "callback": _errors,
        "help": "How to count a trial in which the system crashed. By default it is a failure, but "
        "a JUnit <error> is invalid.",
    },
    "threshold": {"metavar": "SCORE", "callback": _score, "help": "The lowest passing score."},
    "scorer": {"metavar": "NAME", "help": "The scorer that decides, of several."},
    "case_column": {"metavar": "C", "help": "A table's column of case ids (or several: A,B)."},
    "outcome_column": {"metavar": "C", "help": "A table's column of outcomes or scores."},
    "repeat_column": {"metavar": "C", "help": "A table's column of repeat numbers, or `none`."},
    "system_column": {"metavar": "C", "help": "A table's column of system names, or `none`."},
    "sheet": {"metavar": "NAME", "help": "The sheet of a workbook."},
    "decimal": {
        "metavar": "point|comma",
        "help": "A table's decimal mark, where 1,200 is unclear.",
    },
    "measurement": {"metavar": "NAME", "help": "Use verdicts that `remeasure` stored."},
}


def source_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add the flags, and pass them on as `options`. It goes directly above `@command`."""

    @functools.wraps(function)
    def gather(**given: Any) -> None:
        options = ImportOptions(**{name: given.pop(name) for name in _FLAGS})
        function(options=options, **given)

    decorated: Callable[..., None] = gather
    for name, settings in reversed(_FLAGS.items()):
        decorated = click.option(f"--{name.replace('_', '-')}", name, **settings)(decorated)
    return decorated
