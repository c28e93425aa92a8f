"""A terminal on which users' and models' text stays text."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import IO

from rich.console import Console, ConsoleOptions, RenderableType
from rich.segment import Segment

from failrate.redaction import redact
from failrate.text import inert

_PIPE_WIDTH = 120


class _InertConsole(Console):
    """Spells out control characters at the last moment, so that no renderer can forget to."""

    def render(
        self, renderable: RenderableType, options: ConsoleOptions | None = None
    ) -> Iterable[Segment]:
        for part in super().render(renderable, options):
            yield part if part.control else Segment(inert(redact(part.text)), part.style)

    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which reads as a failed gate."""
        raise BrokenPipeError


def make_console(file: IO[str]) -> Console:
    """Markup is off: style with `rich.text.Text`. NO_COLOR and pipes get no escapes at all."""
    plain = bool(os.environ.get("NO_COLOR"))
    piped = not file.isatty() and "COLUMNS" not in os.environ
    return _InertConsole(
        file=file,
        markup=False,
        emoji=False,
        highlight=False,
        color_system=None if plain else "auto",
        width=_PIPE_WIDTH if piped else None,
    )
