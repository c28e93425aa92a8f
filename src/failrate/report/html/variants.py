"""The ranking of a run's variants, and their gates, at the top of the page of several systems."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from failrate.analysis.shapes.summary import SystemsJson
from failrate.report.html.comparison import before_and_now, changes, means
from failrate.report.html.decision import verdict
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import PageData, note, table, warnings
from failrate.report.html.strips import Scale
from failrate.report.words.summary import shared_warnings, warnings_of
from failrate.report.words.variants import LEAD, findings, ranking_table

_PLOT = 3
"""The column before which each rate is drawn."""


def variant_sections(
    report: SystemsJson, pages: Sequence[PageData], links: Mapping[str, Content]
) -> Iterator[Content]:
    """What was found, the ranking, and then each gate with what got worse."""
    first, *others = findings(report)
    found = tag("p.sentence", first), [tag("p", line) for line in others]
    yield tag("section.card", found, _ranking(report, links), note(LEAD), aria_label="Summary")
    yield warnings(shared_warnings(report["systems"]))
    shown = {page.label: page for page in pages}
    for name, decision in report.get("gates", {}).items():
        yield verdict(decision, name, before_and_now(decision))
        known = warnings_of(*report["systems"].values())
        yield warnings([words for words in warnings_of(decision) if words not in known])
        if decision["baseline"] and decision["outcome"] != "pass" and name in shown:
            yield changes(decision, shown[name], name)
        yield means(decision, name)


def _ranking(report: SystemsJson, links: Mapping[str, Content]) -> Html:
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
    return table(titles, body)
