"""A probe's result, on one screen."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.text import Text

from failrate.jsondata import JsonObject, as_text
from failrate.report.layout import (
    brief,
    print_command,
    print_hanging,
    print_table,
    print_warning,
    safe,
)
from failrate.text import percent, plural

_INDENT = 14
_FAILURES_SHOWN = 2
_ADVICE = {
    "retry_missing_calls": "ask again when a call is missing",
    "confirm_actions": "confirm actions before they run",
    "repair_arguments": "send invalid arguments back for repair",
    "constrain_decoding": "constrain decoding to the schema",
    "repeat_instructions": "repeat the instructions each turn",
    "enforce_rules_in_code": "enforce rules in code",
    "compact_history": "compact the history",
}


def print_probe(console: Console, probe: Mapping[str, Any]) -> None:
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


def _advice(profile: JsonObject) -> list[str]:
    scaffolding = profile["scaffolding"]
    most, budget = scaffolding["max_tools"], scaffolding["context_budget"]
    return [
        *([f"offer at most {plural(most, 'tool')} at a time"] if most else []),
        *(words for key, words in _ADVICE.items() if scaffolding[key]),
        f"stay within {budget:,} tokens" if budget else "rely on no recall from the prompt",
    ]


def score_table(probe: Mapping[str, Any]) -> tuple[list[str], list[list[str]]]:
    """The heads, and a row for each dimension."""
    rows = [
        [
            name,
            f"{score['passed']}/{score['attempted']}",
            percent(score["score"]),
            " to ".join(map(percent, score["interval"])),
            probe["profile"]["ratings"][name],
        ]
        for name, score in probe["dimensions"].items()
    ]
    return ["Dimension", "Passed", "Score", "95% interval", "Rating"], rows


def score_note(probe: Mapping[str, Any]) -> str:
    return (
        f"{len(probe['probes'])} probes, {plural(probe['repeats'], 'repeat')} of each. "
        "Intervals are over probes, so repeats don't narrow them."
    )


def finding_rows(probe: Mapping[str, Any]) -> list[tuple[str, str]]:
    """A label and a text for each finding but the scores."""
    level = probe["profile"]["scaffolding"]["level"]
    return [
        ("Decoding", probe["decoding"]["description"]),
        ("Context", _context(probe["context"])),
        ("Quantisation", probe["quantization"]["reason"]),
        ("Determinism", _determinism(probe["determinism"])),
        ("Scaffolding", f"{level}: {'; '.join(_advice(probe['profile']))}"),
    ]


def _context(context: JsonObject) -> str:
    text: str = context["description"]
    if context["token_counts"] == "estimated":
        return f"{text}; lengths are estimates, as the server gave no token counts"
    return text if context["advertised"] else f"{text}: no window is reported, so give --context N"


def _determinism(determinism: JsonObject) -> str:
    text: str = determinism["description"]
    parts = {"alone": determinism["alone"], "under load": determinism["under_load"]}
    divergence = determinism["first_divergence"]
    if not divergence:
        counts = " and ".join(f"{part['replies']} {name}" for name, part in parts.items())
        return f"{text}: {counts}" if determinism["replies"] else text
    branches = " or ".join(map(_quoted, divergence["continuations"][:2]))
    counts = ", ".join(
        f"{part['distinct_outputs']} in {part['replies']} {name}"
        for name, part in parts.items()
        if part["distinct_outputs"]
    )
    return f"{text}: after {_quoted(divergence['after'])} came {branches}\n{counts}".strip()


def _quoted(text: str) -> str:
    return as_text([text])[1:-1]


def _print_failures(console: Console, failing: list[JsonObject]) -> None:
    """The easiest of each dimension, which say the most about a model."""
    console.print()
    console.print(f"{plural(len(failing), 'probe')} failed. The easiest:", style="bold")
    for dimension in dict.fromkeys(item["dimension"] for item in failing):
        for item in [item for item in failing if item["dimension"] == dimension][:_FAILURES_SHOWN]:
            count = f"{item['passed']}/{item['attempted']}"
            print_hanging(console, "  ", f"{item['id']} ({count}): {brief(item['reason'] or '')}")
