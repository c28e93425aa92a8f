"""The commands that a run's or a report's output suggests."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console

from failrate.analysis.shapes.summary import SummaryJson, blocks_of
from failrate.report.terminal.layout import print_command
from failrate.text import as_argument


def print_reading(console: Console, summary: SummaryJson, source: Sequence[str]) -> None:
    """Suggest the trials that are worth reading. `source` is the arguments that open them."""
    counts = [block["trials"] for block in blocks_of(summary).values()]
    failed, invalid = (any(each[key] for each in counts) for key in ("failed", "invalid"))
    violations = summary["safety"]["high_severity_trials"] if summary["safety"] else []
    if violations and (trial := violations[0]["trial_id"]) is not None:
        print_command(console, "Read a violation:", "show", *source, "--trial", str(trial))
    if failed:
        print_command(console, "Read the failures:", "show", *source, "--failed")
    if invalid:
        print_command(console, "Read the invalid:", "show", *source, "--invalid")
    elif summary["trials"]["valid"] and not failed:
        print_command(console, "Check the passes:", "show", *source)


def print_debugging(console: Console, run: str, trial: int, replay: bool = True) -> None:
    """Suggest `replay` and `explain`, for a failed trial that has a recording."""
    chosen = as_argument(run), "--trial", str(trial)
    if replay:
        print_command(console, "Replay a failure:", "replay", *chosen)
    print_command(console, "Find its cause:", "explain", *chosen)
