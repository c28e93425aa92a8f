"""A probe's scores and findings as plain text, for any renderer."""

from __future__ import annotations

from failrate.analysis.shapes.probe import ContextJson, Determinism, ProbeJson, Profile
from failrate.jsondata import as_text
from failrate.report.words.summary import span
from failrate.text import percent, plural


def score_table(probe: ProbeJson) -> tuple[list[str], list[list[str]]]:
    """The heads, and a row for each dimension."""
    rows = [
        [
            name,
            f"{score['passed']}/{score['attempted']}",
            percent(score["score"]),
            span(score["interval"]),
            probe["profile"]["ratings"][name],
        ]
        for name, score in probe["dimensions"].items()
    ]
    return ["Dimension", "Passed", "Score", "95% interval", "Rating"], rows


def score_note(probe: ProbeJson) -> str:
    return (
        f"{len(probe['probes'])} probes, {plural(probe['repeats'], 'repeat')} of each. "
        "Intervals are over probes, so repeats don't narrow them."
    )


def finding_rows(probe: ProbeJson) -> list[tuple[str, str]]:
    """A label and a text for each finding but the scores."""
    level = probe["profile"]["scaffolding"]["level"]
    return [
        ("Decoding", probe["decoding"]["description"]),
        ("Context", _context(probe["context"])),
        ("Quantisation", probe["quantization"]["reason"]),
        ("Determinism", _determinism(probe["determinism"])),
        ("Scaffolding", f"{level}: {'; '.join(_advice(probe['profile']))}"),
    ]


def _advice(profile: Profile) -> list[str]:
    scaffolding = profile["scaffolding"]
    most, budget = scaffolding["max_tools"], scaffolding["context_budget"]
    advice = {
        "ask again when a call is missing": scaffolding["retry_missing_calls"],
        "confirm actions before they run": scaffolding["confirm_actions"],
        "send invalid arguments back for repair": scaffolding["repair_arguments"],
        "constrain decoding to the schema": scaffolding["constrain_decoding"],
        "repeat the instructions each turn": scaffolding["repeat_instructions"],
        "enforce rules in code": scaffolding["enforce_rules_in_code"],
        "compact the history": scaffolding["compact_history"],
    }
    return [
        *([f"offer at most {plural(most, 'tool')} at a time"] if most else []),
        *(words for words, needed in advice.items() if needed),
        f"stay within {budget:,} tokens" if budget else "rely on no recall from the prompt",
    ]


def _context(context: ContextJson) -> str:
    text = context["description"]
    if context["token_counts"] == "estimated":
        return f"{text}; lengths are estimates, as the server gave no token counts"
    return text if context["advertised"] else f"{text}: no window is reported, so give --context N"


def _determinism(determinism: Determinism) -> str:
    text = determinism["description"]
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
