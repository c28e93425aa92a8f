"""The ranking of a run's variants, and their gates, at the top of the page of several systems."""

from __future__ import annotations

from collections.abc import Mapping

from failrate.analysis.shapes.summary import SystemsJson
from failrate.report.html.comparison import before_and_now
from failrate.report.html.decision import verdict
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import section, table
from failrate.report.html.strips import Scale
from failrate.report.words.variants import LEAD, findings, ranking_table

_PLOT = 3
"""The column before which each rate is drawn."""


def variant_sections(report: SystemsJson, links: Mapping[str, Content]) -> list[Html]:
    ranked = report["ranking"]
    bounds = [row["interval"] and (row["interval"][0], row["interval"][1]) for row in ranked]
    ranges = [each or None for each in bounds]
    scale = Scale.fitting(ranges)
    heads, rows = ranking_table(report)
    titles: list[Content] = [head.capitalize() for head in heads]
    titles.insert(_PLOT, scale.axis())
    body = []
    for row, figures, interval in zip(rows, ranked, ranges, strict=True):
        cells: list[Content] = [links.get(row[0]) or short(row[0]), *row[1:]]
        cells.insert(_PLOT, scale.range(figures["failure_rate"], interval))
        body.append(cells)
    return [
        section(
            "Variants", LEAD, table(titles, body), [tag("p", line) for line in findings(report)]
        ),
        *(
            verdict(decision, name, before_and_now(decision))
            for name, decision in report.get("gates", {}).items()
        ),
    ]
