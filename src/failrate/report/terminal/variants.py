"""The variants of one run, ranked, and their gates."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.summary import SystemsJson
from failrate.report.terminal.gate import print_decision, print_next_step, print_outcome
from failrate.report.terminal.layout import (
    brief,
    print_command,
    print_hanging,
    print_table,
    print_warning,
)
from failrate.report.words.summary import shared_warnings
from failrate.report.words.variants import LEAD, findings, ranking_table
from failrate.text import plural


def print_variants(
    console: Console, report: SystemsJson, source: Sequence[str], full: bool
) -> None:
    """`source` is the arguments that open the run again."""
    systems, gates = report["systems"], report.get("gates", {})
    print_hanging(console, "", LEAD)
    console.print()
    print_table(console, *ranking_table(report))
    console.print()
    for line in findings(report):
        print_hanging(console, "", line)
    for name, summary in systems.items():
        if invalid := summary["trials"]["invalid"]:
            print_hanging(console, "", f"{name} had {plural(invalid, 'invalid trial')}, left out.")
    for message in shared_warnings(systems):
        print_warning(console, message)
    failed = [name for name in gates if gates[name]["outcome"] == "fail"]
    name = failed[0] if failed else report["ranking"][0]["name"]
    print_command(console, "See one in full:", "report", *source, f"--system={name}", "--full")
    for name, decision in gates.items():
        console.print()
        console.print(Text(brief(name), "bold"))
        print_decision(console, decision, systems[name], full=full)
        print_next_step(console, decision)
    if len(gates) > 1:
        console.print()
        print_outcome(console, report["outcome"], report["sentence"])
