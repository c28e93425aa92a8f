"""The page of `probe`: what a model can do, and the help that it needs."""

from __future__ import annotations

from failrate.analysis.shapes.probe import ProbeJson
from failrate.report.html.markup import Content, Html, short
from failrate.report.html.parts import PageData, facts, note, section, table
from failrate.report.html.run import render_finding
from failrate.report.html.strips import Scale
from failrate.report.words.probe import finding_rows, score_note, score_table


def render_probe(page: PageData, probe: ProbeJson) -> str:
    body = [section("What else was found", "", facts(finding_rows(probe))), _ladder(probe)]
    top = [_scores(probe), note(score_note(probe))]
    return render_finding("probe", page, probe["claim"], probe, top, body)


def _scores(probe: ProbeJson) -> Html:
    scale = Scale()
    heads, rows = score_table(probe)
    plotted: list[list[Content]] = [
        [*row[:3], scale.range(score["score"], score["interval"]), *row[3:]]
        for row, score in zip(rows, probe["dimensions"].values(), strict=True)
    ]
    return table([*heads[:3], scale.axis(), *heads[3:]], plotted)


def _ladder(probe: ProbeJson) -> Html | None:
    if not (attempts := probe["context"]["attempts"]):
        return None
    rows = [
        [
            f"{attempt['length']:,} tokens",
            attempt["position"],
            attempt["outcome"].replace("_", " "),
            short(attempt["detail"] or ""),
        ]
        for attempt in attempts
    ]
    lead = "A fact was put in a prompt of each length, and the model was asked for it."
    return section(
        "Context", lead, table(["Length", "Fact at", "Outcome", "Detail"], rows, "words.fitted")
    )
