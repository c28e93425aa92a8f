"""The release table, and what each perturbation cost."""

from __future__ import annotations

from collections.abc import Sequence

from failrate.analysis.shapes.summary import SummaryJson
from failrate.report.html.data.histograms import round_up
from failrate.report.html.markup import Content, Html, prose, short, tag
from failrate.report.html.parts import facts, note, section, table
from failrate.report.html.strips import Scale
from failrate.report.words.release import UNKNOWN, note_rows, pair_rows, release_rows, scope_words
from failrate.text import listing, percent

_LEAD = "What else a release decision needs. Brackets hold the 95% range."
_MEANINGS = {
    "First-run success": "How often a single try passes",
    "Repeated success": "How often a case passes that many times in a row",
    "Recovery": "What the system did after we made a tool or the model fail",
    "Cost per accepted task": "The cost of all trials, divided by the number that passed",
    "Best of k": "What you would get by trying up to k times until one passes",
    "Stated confidence": (
        "Whether the system knows when it is right. Error and Brier are best at 0, AUROC at 1"
    ),
    "Consistency": "How alike the trials of one case are",
}


def release_table(summary: SummaryJson) -> Html:
    rows, unsaid = _split([*release_rows(summary["release"]), *note_rows(summary)])
    listed = facts((label, value) for label, value in rows)
    return section("Release table", _LEAD, listed, unsaid, note(scope_words(summary["release"])))


def release_pair(baseline: SummaryJson, candidate: SummaryJson) -> Html:
    releases = baseline["release"], candidate["release"]
    before, now = map(scope_words, releases)
    scopes = [now] if before == now else [f"Before. {before}", f"Now. {now}"]
    rows, unsaid = _split(pair_rows(*releases))
    listed = table(["", "Before", "Now"], rows, "words")
    return section("Release table", _LEAD, listed, unsaid, map(note, scopes))


def _split(rows: Sequence[Sequence[str]]) -> tuple[list[list[Content]], Html | None]:
    """The rows that have a figure, each with its meaning, and a note that names the others."""
    kept: list[list[Content]] = []
    unsaid = []
    for label, *values in rows:
        name = label.partition(" (")[0]
        if all(value in UNKNOWN for value in values):
            unsaid.append(name.lower())
        elif any(values):
            meaning = tag("span.note", _MEANINGS[name]) if name in _MEANINGS else None
            kept.append([[label, meaning], *map(prose, values)])
    return kept, note(f"Not measured: {listing(unsaid)}.") if unsaid else None


def perturbations(summary: SummaryJson) -> Html | None:
    """A table of each perturbation's drop. Those that never applied have none, and no row."""
    drops = [
        (name, block, drop, interval)
        for name, block in summary["perturbations"].items()
        if "drop" in block
        and (drop := block["drop"]) is not None
        and (interval := block["drop_interval"])
    ]
    if not drops:
        return None
    reach = min(1, round_up(max(0.01, *(abs(end) for *_, ends in drops for end in ends))))
    scale = Scale(-reach, reach, _points)
    rows = []
    for name, block, drop, (least, most) in sorted(drops, key=lambda each: -each[2]):
        rows.append(
            [
                short(name),
                percent(_failure(block["plain_success"])),
                percent(_failure(block["perturbed_success"])),
                scale.range(drop, (least, most)),
                f"{_points(drop)} ({_points(least)} to {_points(most)})",
            ]
        )
    heads = [
        "Perturbation",
        "Failed without it",
        "Failed with it",
        scale.axis(),
        "Change, in points",
    ]
    lead = (
        "A perturbation changes the input or injects a fault. Both rates are of the cases where "
        "it applied. If the 95% range in brackets includes 0, the change may be chance."
    )
    return section("Under perturbation", lead, table(heads, rows))


def _failure(success: float | None) -> float | None:
    return None if success is None else 1 - success


def _points(share: float) -> str:
    return f"{round(share * 100, 1):+g}" if round(share * 100, 1) else "0"
