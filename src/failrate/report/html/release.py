"""The release table, and what each perturbation cost."""

from __future__ import annotations

from failrate.report.html.data.histograms import round_up
from failrate.report.html.markup import Html, short
from failrate.report.html.parts import facts, note, section, table
from failrate.report.html.strips import Scale
from failrate.report.words.release import (
    note_rows,
    pair_rows,
    release_rows,
    scope_words,
)
from failrate.report.words.summary import Summary
from failrate.text import percent

_LEAD = "What a release decision needs beyond one success rate. Ranges in brackets are 95%."


def release_table(summary: Summary) -> Html:
    rows = [*release_rows(summary["release"]), *note_rows(summary)]
    return section("Release table", _LEAD, facts(rows), note(scope_words(summary["release"])))


def release_pair(baseline: Summary, candidate: Summary) -> Html:
    releases = baseline["release"], candidate["release"]
    before, now = map(scope_words, releases)
    scopes = [now] if before == now else [f"Baseline. {before}", f"Candidate. {now}"]
    rows = table(["", "Baseline", "Candidate"], pair_rows(*releases), "words")
    return section("Release table", _LEAD, rows, map(note, scopes))


def perturbations(summary: Summary) -> Html | None:
    """Those that never applied have no drop. The release table and the warnings name them."""
    blocks = {n: b for n, b in summary["perturbations"].items() if b.get("drop") is not None}
    if not blocks:
        return None
    reach = min(
        1, round_up(max(0.01, *(abs(x) for b in blocks.values() for x in b["drop_interval"])))
    )
    scale = Scale(-reach, reach, _points)
    rows = []
    for name, block in sorted(blocks.items(), key=lambda item: -item[1]["drop"]):
        change, (least, most) = -block["drop"], block["drop_interval"]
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
