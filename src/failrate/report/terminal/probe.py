"""A probe's result, on one screen."""

from __future__ import annotations

from pathlib import Path

from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.probe import ProbeJson, ProbeRow
from failrate.report.terminal.layout import (
    brief,
    print_command,
    print_hanging,
    print_table,
    print_warning,
    safe,
)
from failrate.report.words.probe import finding_rows, score_note, score_table
from failrate.text import plural

_INDENT = 14
_FAILURES_SHOWN = 2


def print_probe(console: Console, probe: ProbeJson) -> None:
    print_hanging(console, "", Text(safe(probe["claim"]), "bold"))
    console.print()
    print_table(console, *score_table(probe))
    print_hanging(console, "  ", Text(score_note(probe), "dim"))
    console.print()
    for label, text in finding_rows(probe):
        print_hanging(console, Text(label, "bold"), text, _INDENT)
    failing = [item for item in probe["probes"] if item["passed"] < item["attempted"]]
    if failing:
        _print_failures(console, failing)
    console.print()
    for warning in probe["warnings"]:
        print_warning(console, warning["message"])
    if failing:
        print_command(console, "Read the failures:", "show", probe["run"], "--failed")
    console.print(f"The profile is in {Path(probe['run'], 'probe.json')}", soft_wrap=True)


def _print_failures(console: Console, failing: list[ProbeRow]) -> None:
    """The easiest of each dimension, which say the most about a model."""
    console.print()
    console.print(f"{plural(len(failing), 'probe')} failed. The easiest:", style="bold")
    for dimension in dict.fromkeys(item["dimension"] for item in failing):
        for item in [item for item in failing if item["dimension"] == dimension][:_FAILURES_SHOWN]:
            count = f"{item['passed']}/{item['attempted']}"
            print_hanging(console, "  ", f"{item['id']} ({count}): {brief(item['reason'] or '')}")
