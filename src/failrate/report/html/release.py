"""The release table, and what each perturbation cost."""

from __future__ import annotations

from failrate.analysis.shapes.summary import SummaryJson
from failrate.report.html.data.histograms import round_up
from failrate.report.html.markup import Html, short
from failrate.report.html.parts import facts, note, section, table
from failrate.report.html.strips import Scale
from failrate.report.words.release import note_rows, pair_rows, release_rows, scope_words
from failrate.text import percent

_LEAD = "What a release decision needs beyond one success rate. Ranges in brackets are 95%."


def release_table(summary: SummaryJson) -> Html:
    rows = [*release_rows(summary["release"]), *note_rows(summary)]
    return section("Release table", _LEAD, facts(rows), note(scope_words(summary["release"])))


def release_pair(baseline: SummaryJson, candidate: SummaryJson) -> Html:
    releases = baseline["release"], candidate["release"]
    before, now = map(scope_words, releases)
    scopes = [now] if before == now else [f"Baseline. {before}", f"Candidate. {now}"]
    rows = table(["", "Baseline", "Candidate"], pair_rows(*releases), "words")
    return section("Release table", _LEAD, rows, map(note, scopes))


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
        change = -drop
        rows.append(
            [
                short(name),
                percent(block["plain_success"]),
                percent(block["perturbed_success"]),
                scale.range(change, (-most, -least)),
                f"{_points(change)} ({_points(-most)} to {_points(-least)})",
            ]
        )
    heads = ["Perturbation", "Plain", "Perturbed", scale.axis(), "Change, in points"]
    lead = (
        "Success on the same cases, plain and where the perturbation applied. "
        "A range (95%) that includes 0 shows no clear effect."
    )
    return section("Under perturbation", lead, table(heads, rows))


def _points(share: float) -> str:
    return f"{round(share * 100, 1):+g}" if round(share * 100, 1) else "0"
