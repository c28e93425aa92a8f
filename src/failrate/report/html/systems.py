"""The page of several systems, which are listed side by side and never pooled."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from failrate.analysis.shapes.summary import SummaryJson, SystemsJson
from failrate.report.html.document import document
from failrate.report.html.markup import Content, Html, prose, short, tag
from failrate.report.html.parts import MOST_FOLDED, PageData, note, section, warnings
from failrate.report.html.rates import RANGES, rates_table
from failrate.report.html.run import run_sections
from failrate.report.html.variants import variant_sections
from failrate.report.words.summary import ranked_systems, rate_heading, shared_warnings
from failrate.text import listing, plural


def render_systems(report: SystemsJson, pages: Sequence[PageData]) -> str:
    """The page of several systems. `pages` are those that get a section of their own."""
    parts = [
        tag(
            "details.system",
            tag("summary", short(each.label), " ", tag("span.note", rate_heading(each.summary))),
            tag("div.stack", run_sections(each, None)),
            id=f"{each.prefix}report",
        )
        for each in pages
    ]
    systems = report["systems"]
    top: Content
    if "ranking" in report:
        top = variant_sections(report, pages, _links(pages))
    else:
        top = [warnings(shared_warnings(systems)), _ranking(systems, pages)]
    body = [top, tag("div.systems", parts)]
    experiments = dict.fromkeys(summary["experiment_id"] for summary in systems.values())
    about = [plural(len(systems), "variant" if "ranking" in report else "system")]
    return document("report", listing(list(experiments), 3), about, body, pages)


def _links(pages: Sequence[PageData]) -> dict[str, Content]:
    return {each.label: tag("a", short(each.label), href=f"#{each.prefix}report") for each in pages}


def _ranking(systems: Mapping[str, SummaryJson], pages: Sequence[PageData]) -> Html:
    links = _links(pages)
    names = ranked_systems(systems)[:MOST_FOLDED]
    rows = [(links.get(name) or short(name), systems[name]) for name in names]
    left_out = (
        f"The first {len(pages)} are shown in full. For another, report with `--system NAME`."
    )
    return section(
        "Most reliable first",
        f"Each system is measured alone. {RANGES} Where ranges overlap, the order may be chance.",
        rates_table("System", rows, len(systems)),
        note(prose(left_out)) if len(pages) < len(systems) else None,
    )
