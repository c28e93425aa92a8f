"""A gate's decision, and a comparison of two runs, for the terminal."""

from __future__ import annotations

from collections.abc import Container

from rich.console import Console
from rich.text import Text

from failrate.report.terminal.layout import (
    brief,
    print_command,
    print_hanging,
    print_table,
    print_warning,
    safe,
)
from failrate.report.terminal.release import print_release_pair
from failrate.report.words.gate import Decision, case_table, differing_parts, other_rules
from failrate.report.words.summary import failed_of

_STYLES = {"pass": "bold green", "fail": "bold red", "inconclusive": "bold yellow"}
_MOST_CASES = 10
_MOST_RULES = 6
_MOST_DIFFERENCES = 15


def print_decision(
    console: Console, decision: Decision, already_said: Container[str] = ("stopped_early",)
) -> None:
    """The outcome alone, as it ends a run: the sentence, warnings, and what to type next.

    `already_said` holds the codes of warnings that the summary above it has given.
    """
    for warning in decision["warnings"]:
        if warning["code"] not in already_said:
            print_warning(console, warning["message"])
    for rule in other_rules(decision, _MOST_RULES):
        print_hanging(console, f"Also ({rule['outcome']}): ", f"{rule['reason']}.")
    word, _, rest = decision["sentence"].partition(":")
    print_hanging(
        console, "", Text.assemble((f"{word}:", _STYLES[decision["outcome"]]), safe(rest))
    )
    for lead, key in (("For the baseline: ", "baseline_command"), ("Next: ", "command")):
        if decision["next"] and (command := decision["next"][key]):
            console.print(Text.assemble(lead, (safe(command), "cyan")), soft_wrap=True)


def print_gate(console: Console, decision: Decision) -> None:
    """A decision or a comparison in full."""
    for name in ("baseline", "candidate"):
        if side := decision[name]:
            counts = f"{failed_of(side)} valid trials failed"
            counts += f", {side['unmeasured']:,} unmeasured" if side["unmeasured"] else ""
            print_hanging(console, name.title(), f"{brief(side['path'])}: {counts}", 11)
    if "differences" in decision:
        _print_differences(console, decision)
        print_release_pair(
            console, decision["release"]["baseline"], decision["release"]["candidate"]
        )
    heads, rows = case_table(decision, _MOST_CASES)
    if rows and len(decision["cases"]) > 1:
        console.print()
        print_table(console, heads, rows)
    console.print()
    print_decision(console, decision, already_said=())
    if decision["outcome"] == "fail" and decision["candidate"]["failed"]:
        blamed = [
            *decision["regressed_cases"],
            *(rule.get("case") for rule in decision["rules"][:1]),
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


def _print_differences(console: Console, comparison: Decision) -> None:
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
