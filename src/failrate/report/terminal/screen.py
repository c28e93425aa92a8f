"""Fit a result on one screen, by giving less detail until it does."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable
from typing import NamedTuple

from rich.cells import cell_len
from rich.console import Console

from failrate.report.terminal.console import make_console

_LINES = 24


class Detail(NamedTuple):
    """How much of a result to print. No level leaves out a warning."""

    causes: int
    """The most causes of failure that are listed."""
    behaviour: bool = False
    """Whether each cause says what the agent did, which takes a second line."""
    extras: bool = False
    """Whether there are blank lines, usage, scores, and the less needed suggestions."""


FULL = Detail(1000, behaviour=True, extras=True)
_MOST_FIRST = (
    Detail(4, behaviour=True, extras=True),
    Detail(3, behaviour=True, extras=True),
    Detail(3, behaviour=True),
    Detail(4),
    Detail(3),
    Detail(2),
    Detail(1),
)


def print_fitted(
    console: Console, render: Callable[[Console, Detail], None], above: Iterable[str] = ()
) -> None:
    """Render in the most detail that fits. `above` is what the command has printed already."""
    room = _LINES - _height(above, console.width)

    def fits(detail: Detail) -> bool:
        draft = make_console(text := io.StringIO())
        draft.width = console.width
        render(draft, detail)
        return _height(text.getvalue().splitlines(), console.width) <= room

    render(console, next(filter(fits, _MOST_FIRST), _MOST_FIRST[-1]))


def _height(lines: Iterable[str], width: int) -> int:
    """A command is printed unbroken, and the terminal folds it."""
    return sum(max(1, -(-cell_len(line) // width)) for line in lines)
