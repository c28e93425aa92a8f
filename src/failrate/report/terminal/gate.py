"""A gate's decision, and a comparison of two runs, for the terminal."""

from __future__ import annotations

import sys

from rich.console import Console
from rich.text import Text

from failrate.analysis.gate.finding import tally
from failrate.analysis.gate.means import MEAN_LIMITS
from failrate.analysis.shapes.common import HasWarnings
from failrate.analysis.shapes.gate import ComparisonJson, DecisionJson, is_comparison
from failrate.report.terminal.layout import (
    brief,
    print_command,
    print_hanging,
    print_stored_command,
    print_table,
    print_warning,
    safe,
)
from failrate.report.terminal.release import print_release_pair
from failrate.report.words.gate import (
    case_table,
    differing_parts,
    other_rules,
    range_note,
    sentence_without_rate,
)
from failrate.report.words.means import MEAN_HEADS, mean_rows
from failrate.report.words.summary import warnings_of

_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
_ALSO = {"pass": "passed", "fail": "failed", "inconclusive": "undecided"}
_MOST_CASES = 5
_MOST_RULES = 3
_MOST_DIFFERENCES = 5


def print_decision(
    console: Console,
    decision: DecisionJson,
    summary: HasWarnings | None = None,
    *,
    full: bool = False,
    rate_given: bool = False,
) -> None:
    """The gate's warnings and its outcome.

    The warnings of a `summary` that was printed above it aren't given again.
    """
    said = warnings_of(summary)
    for warning in decision["warnings"]:
        if not (summary and warning["code"] == "stopped_early") and warning["message"] not in said:
            print_warning(console, warning["message"])
    if full and (note := range_note(decision)):
        print_hanging(console, "", Text(note, "dim"))
    others = other_rules(decision, sys.maxsize)
    unmet = [rule for rule in others if rule["outcome"] != "pass"][:_MOST_RULES]
    for rule in others if full else unmet:
        print_hanging(console, "", f"Also {_ALSO[rule['outcome']]}: {rule['reason']}.")
    sentence = sentence_without_rate(decision) if rate_given else decision["sentence"]
    print_outcome(console, decision["outcome"], sentence)


def print_next_step(console: Console, decision: DecisionJson) -> None:
    """The commands that would decide an inconclusive gate."""
    if step := decision["next"]:
        commands = {"On the baseline's code:": step["baseline_command"], "Next:": step["command"]}
        for lead, command in commands.items():
            if command:
                print_stored_command(console, lead, command)


def print_outcome(console: Console, outcome: str, sentence: str) -> None:
    word, _, rest = sentence.partition(":")
    print_hanging(console, "", Text.assemble((f"{word}:", _STYLES[outcome]), safe(rest)))


def print_gate(console: Console, decision: DecisionJson, full: bool = False) -> None:
    """A decision or a comparison, with the runs and the cases that it rests on."""
    for name, run in (("Baseline", decision["baseline"]), ("Candidate", decision["candidate"])):
        if run:
            counts = tally(run["failed"], run["valid"])
            counts += f", {run['unmeasured']:,} unmeasured" if run["unmeasured"] else ""
            print_hanging(console, name, f"{brief(run['path'])}: {counts}", 11)
            for line in run.get("read_as", ()):
                console.print(Text(f"{'':11}{safe(line)}", "dim"), soft_wrap=True)
    if is_comparison(decision):
        _print_differences(console, decision, sys.maxsize if full else _MOST_DIFFERENCES)
        if full:
            release = decision["release"]
            print_release_pair(console, release["baseline"], release["candidate"])
    if full or is_comparison(decision) or any(mean["outcome"] for mean in decision["means"]):
        _print_means(console, decision, full)
    heads, rows = case_table(decision, sys.maxsize if full else _MOST_CASES)
    if rows and len(decision["cases"]) > 1:
        console.print()
        print_table(console, heads, rows)
        if heads[0] != "Case":
            console.print("  Add --full for the rest.", style="dim")
    console.print()
    print_decision(console, decision, full=full)
    _print_reading(console, decision)
    print_next_step(console, decision)


def _print_reading(console: Console, decision: DecisionJson) -> None:
    """Suggest the trials that failed the gate."""
    show = "show", *decision["candidate"]["arguments"]
    if decision["outcome"] != "fail":
        return
    worst = decision["rules"][0]
    if "violation" in worst and (trial := worst["violation"]["trial_id"]) is not None:
        print_command(console, "Read the violation:", *show, "--trial", str(trial))
    elif decision["candidate"]["failed"] and worst["kind"] not in MEAN_LIMITS:
        blamed = [*decision["regressed_cases"], *([worst["case"]] if "case" in worst else [])]
        only = [f"--case={name}" for name in blamed[:1]]
        print_command(console, "Read the failures:", *show, "--failed", *only)


def _print_means(console: Console, decision: DecisionJson, full: bool) -> None:
    if rows := mean_rows(decision, sys.maxsize) if full else mean_rows(decision):
        console.print()
        console.print(f"{MEAN_HEADS[0]}, before and now", style="bold")
    indent = max((len(brief(row[0])) for row in rows), default=0) + 4
    for name, old, new, change, note in rows:
        words = f"{old} -> {new}" + f", {change}" * (change != "-") + f" ({note})" if old else ""
        print_hanging(console, f"  {brief(name)}", words, indent)


def _print_differences(console: Console, comparison: ComparisonJson, most: int) -> None:
    found = comparison["differences"]
    console.print()
    if not found:
        console.print("No recorded setting differs between the two runs.")
        return
    console.print("What differs", style="bold")
    for item in found[:most]:
        before, after = differing_parts(item["baseline"], item["candidate"])
        print_hanging(console, f"  {brief(item['key'], 50)}: ", f"{before} -> {after}")
    if len(found) > most:
        console.print(f"  Add --full for {len(found) - most:,} more.", style="dim")
