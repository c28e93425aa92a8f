"""A gate's decision, and a comparison of two runs, for the terminal."""

from __future__ import annotations

from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.common import HasWarnings
from failrate.analysis.shapes.gate import ComparisonJson, DecisionJson, is_comparison
from failrate.report.terminal.layout import (
    brief,
    print_command,
    print_hanging,
    print_table,
    print_warning,
    safe,
)
from failrate.report.terminal.release import print_release_pair
from failrate.report.words.gate import case_table, differing_parts, other_rules, range_note
from failrate.report.words.means import MEAN_HEADS, mean_rows
from failrate.report.words.summary import failed_of, warnings_of

_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
_MOST_CASES = 10
_MOST_RULES = 6
_MOST_DIFFERENCES = 15


def print_decision(
    console: Console, decision: DecisionJson, summary: HasWarnings | None = None
) -> None:
    """The outcome alone, as it ends a run: the sentence, warnings, and what to type next.

    The warnings of a `summary` that was printed above it aren't given again.
    """
    said = warnings_of(summary)
    for warning in decision["warnings"]:
        if not (summary and warning["code"] == "stopped_early") and warning["message"] not in said:
            print_warning(console, warning["message"])
    if note := range_note(decision):
        print_hanging(console, "", Text(note, "dim"))
    for rule in other_rules(decision, _MOST_RULES):
        print_hanging(console, f"Also ({rule['outcome']}): ", f"{rule['reason']}.")
    print_outcome(console, decision["outcome"], decision["sentence"])
    if step := decision["next"]:
        commands = {"For the baseline: ": step["baseline_command"], "Next: ": step["command"]}
        for lead, command in commands.items():
            if command:
                console.print(Text.assemble(lead, (safe(command), "cyan")), soft_wrap=True)


def print_outcome(console: Console, outcome: str, sentence: str) -> None:
    word, _, rest = sentence.partition(":")
    print_hanging(console, "", Text.assemble((f"{word}:", _STYLES[outcome]), safe(rest)))


def print_gate(console: Console, decision: DecisionJson) -> None:
    """A decision or a comparison in full."""
    for name, run in (("Baseline", decision["baseline"]), ("Candidate", decision["candidate"])):
        if run:
            counts = f"{failed_of(run)} valid trials failed"
            counts += f", {run['unmeasured']:,} unmeasured" if run["unmeasured"] else ""
            print_hanging(console, name, f"{brief(run['path'])}: {counts}", 11)
            for line in run.get("read_as", ()):
                console.print(Text(f"{'':11}{safe(line)}", "dim"), soft_wrap=True)
    if is_comparison(decision):
        _print_differences(console, decision)
        print_release_pair(
            console, decision["release"]["baseline"], decision["release"]["candidate"]
        )
    _print_means(console, decision)
    heads, rows = case_table(decision, _MOST_CASES)
    if rows and len(decision["cases"]) > 1:
        console.print()
        print_table(console, heads, rows)
    console.print()
    print_decision(console, decision)
    violation = decision["rules"][0].get("violation") if decision["rules"] else None
    if violation and violation["trial_id"] is not None:
        arguments = *decision["candidate"]["arguments"], "--trial", str(violation["trial_id"])
        print_command(console, "Read the violation:", "show", *arguments)
    elif decision["outcome"] == "fail" and decision["candidate"]["failed"]:
        blamed = [
            *decision["regressed_cases"],
            *(rule["case"] for rule in decision["rules"][:1] if "case" in rule),
        ]
        case = next((row["case_id"] for row in decision["cases"] if row["id"] in blamed[:1]), None)
        only = [f"--case={case}"] if case else []
        print_command(
            console,
            "Read the failures:",
            "show",
            *decision["candidate"]["arguments"],
            "--failed",
            *only,
        )


def _print_means(console: Console, decision: DecisionJson) -> None:
    if rows := mean_rows(decision):
        console.print()
        console.print(f"{MEAN_HEADS[0]}, before and now", style="bold")
    indent = max((len(brief(row[0])) for row in rows), default=0) + 4
    for name, old, new, change, note in rows:
        words = f"{old} -> {new}" + f", {change}" * (change != "-") + f" ({note})" if old else ""
        print_hanging(console, f"  {brief(name)}", words, indent)


def _print_differences(console: Console, comparison: ComparisonJson) -> None:
    found = comparison["differences"]
    console.print()
    if not found:
        console.print("No recorded setting differs between the two runs.")
        return
    console.print("What differs", style="bold")
    for item in found[:_MOST_DIFFERENCES]:
        before, after = differing_parts(item["baseline"], item["candidate"])
        print_hanging(console, f"  {brief(item['key'], 50)}: ", f"{before} -> {after}")
    if len(found) > _MOST_DIFFERENCES:
        console.print(f"  and {len(found) - _MOST_DIFFERENCES:,} more, which --json lists")
