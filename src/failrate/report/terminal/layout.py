"""Lines and tables that fit the terminal, and leave no trailing spaces in a log."""

from __future__ import annotations

import re
from collections.abc import Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from failrate.redaction import redact
from failrate.text import clip, command_line, inert

_WIDEST_PROSE = 120
_NARROWEST_TEXT = 16
_GAP = "  "
_PROGRAM = re.compile(r"""(?P<quoted>'[^']*'|"'")|(?:^|(?<=; ))failrate""")


def safe(text: str) -> str:
    """Mask and spell out before wrapping, which could split a key or miscount a width."""
    return inert(redact(text)).expandtabs(4)


def brief(text: str, limit: int = 120) -> str:
    """One line of a user's or a model's text."""
    return clip(safe(text), limit)


def print_hanging(console: Console, label: str | Text, text: str | Text, indent: int = 0) -> int:
    """Print `text` after `label`, with all its lines starting in the same column. Counts them."""
    margin = Text(label) if isinstance(label, str) else label.copy()
    margin.pad_right(indent - margin.cell_len)
    body = Text(safe(text)) if isinstance(text, str) else text
    width = max(min(console.width, _WIDEST_PROSE) - margin.cell_len, _NARROWEST_TEXT)
    lines = []
    for part in body.wrap(console, width, overflow="fold"):
        lines.append(Text.assemble(margin, part))
        lines[-1].rstrip()
        margin = Text(" " * margin.cell_len)
    console.print(Text("\n").join(lines), soft_wrap=True)
    return len(lines)


def print_table(console: Console, heads: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column holds names, and gives way when room is short. The rest are figures."""
    table = [list(heads), *([f"  {brief(name, 1000)}", *figures] for name, *figures in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    room = console.width - sum(width + len(_GAP) for width in widths[1:])
    widths[0] = min(widths[0], max(room, _NARROWEST_TEXT))
    for index, (name, *figures) in enumerate(table):
        line = Text(_fit(name, widths[0]))
        for figure, width in zip(figures, widths[1:], strict=True):
            line.append(_GAP + figure.rjust(width))
        line.rstrip()
        console.print(line, style="" if index else "bold", soft_wrap=True)


def _fit(name: str, width: int) -> str:
    """Cut from the middle, since the names of tests and models tend to differ at their ends."""
    fitted, kept = name, width
    while cell_len(fitted) > width:
        kept -= 1
        fitted = f"{name[: kept // 3]}…{name[kept // 3 - kept :]}"
    return fitted + " " * (width - cell_len(fitted))


def print_command(console: Console, lead: str, *arguments: str) -> None:
    """A command on one unbroken line, so that it can be copied."""
    _print_line(console, lead, command_line(*arguments))


def print_stored_command(console: Console, lead: str, commands: str) -> None:
    """Commands as a result's JSON gives them, each of which starts with `failrate`."""
    _print_line(console, lead, _PROGRAM.sub(lambda m: m["quoted"] or command_line(), commands))


def _print_line(console: Console, lead: str, command: str) -> None:
    console.print(Text.assemble(f"{lead} ", (inert(redact(command)), "cyan")), soft_wrap=True)


def print_warning(console: Console, message: str) -> None:
    print_hanging(console, Text("Warning: ", "yellow"), message)
