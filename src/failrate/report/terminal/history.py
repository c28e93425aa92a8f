"""Print a history in the terminal."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.history import HistoryJson
from failrate.report.terminal.layout import (
    print_command,
    print_hanging,
    print_table,
    print_warning,
    safe,
)
from failrate.report.words.history import RUN_HEADS, change_lines, is_worse, run_rows
from failrate.text import plural

_MOST_RUNS = 12
_MOST_CHANGES = 10
_MOST_WARNINGS = 8


def print_history(
    console: Console, history: HistoryJson, written: Sequence[Path], file: Path | None, added: int
) -> None:
    """`added` runs went into the history file `file`, and the reports are in `written`."""
    print_hanging(console, "", Text(safe(history["sentence"]), "bold"))
    changes = history["changes"]
    for change in changes[-_MOST_CHANGES:]:
        mark = Text("  Worse   ", "red") if is_worse(change) else Text("  Better  ", "green")
        print_hanging(console, mark, "\n".join(change_lines(history, change)))
    if earlier := len(changes[:-_MOST_CHANGES]):
        print_hanging(console, "  ", f"--html F also shows {plural(earlier, 'earlier change')}.")
    console.print()
    title = "Run" if len(history["runs"]) <= _MOST_RUNS else f"The latest {_MOST_RUNS} runs"
    print_table(console, [title, *RUN_HEADS[1:]], run_rows(history, _MOST_RUNS))
    for warning in history["warnings"][-_MOST_WARNINGS:]:
        print_warning(console, warning["message"])
    if file is not None:
        lead = f"Added {plural(added, 'run')}. For the whole history:"
        print_command(console, lead, "history", str(file))
    for path in written:
        print_hanging(console, "Wrote ", str(path))
