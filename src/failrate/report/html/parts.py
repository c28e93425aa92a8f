"""The pieces that every page is made of."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from failrate.analysis.shapes.summary import SummaryJson
from failrate.report.html.data.overview import Overview
from failrate.report.html.data.sample import TrialKey
from failrate.report.html.markup import Content, Html, join, prose, short, tag

BASELINE, CANDIDATE = "Baseline", "Candidate"
MOST_LISTED = 20
_MOST_WARNINGS = 30
_WARNINGS_IN_VIEW = 4


@dataclass(frozen=True)
class PageData:
    """What a page shows of one source. Among several, `prefix` keeps their anchors apart."""

    overview: Overview
    prefix: str = ""
    label: str = ""
    system_flag: bool = False
    """Whether a command needs --system to find it."""

    @property
    def summary(self) -> SummaryJson:
        return self.overview.summary

    def anchor(self, key: TrialKey) -> str:
        return f"{self.prefix}trial-{key}"

    def link(self, key: TrialKey | None, words: str = "", kind: str = "trial-link") -> Html | None:
        if key is None:
            return None
        return tag(f"a.{kind}", words or f"trial {key}", href=f"#{self.anchor(key)}")


def section(title: str, lead: str, *content: Content, id: str | None = None) -> Html:
    return tag(
        "section.card", tag("h2", title), lead and tag("p.lead", prose(lead)), content, id=id
    )


def side_by_side(*sections: Html | None) -> Html | None:
    return tag("div.columns", sections) if any(sections) else None


def note(*content: Content) -> Html:
    return tag("p.note", content)


def the_rest(total: int, shown: int = MOST_LISTED) -> Html | None:
    return (
        note(prose(f"And {total - shown:,} more, which `--json` lists.")) if total > shown else None
    )


def table(
    heads: Sequence[Content], rows: Iterable[Sequence[Content]], kind: str = "figures"
) -> Html:
    """Each row is headed by its first cell. On a phone, the others carry their column's name."""
    labels = [None if isinstance(head, Html) else head or None for head in heads[1:]]
    body = [
        tag(
            "tr",
            tag("th", name, scope="row"),
            [tag("td", cell, data_label=label) for cell, label in zip(cells, labels, strict=True)],
        )
        for name, *cells in rows
    ]
    head = tag("tr", [tag("th", head, scope="col") for head in heads])
    return tag(f"table.{kind}", tag("thead", head), tag("tbody", body))


def facts(rows: Iterable[tuple[str, Content]]) -> Html:
    """Labelled values. One that is unknown is left out."""
    items = [tag("div", tag("dt", label), tag("dd", value)) for label, value in rows if value]
    return tag("dl.facts", items)


def command(line: str) -> Html:
    return tag("pre.command", tag("code", line))


def fold(title: str, *content: Content) -> Html:
    return tag("details", tag("summary", title), content)


def warnings(messages: Sequence[str]) -> Html | None:
    if not messages:
        return None
    items = [
        tag("li", tag("strong", "Warning. "), prose(short(message, 2000)))
        for message in messages[:_MOST_WARNINGS]
    ]
    folded = None
    if len(items) > _WARNINGS_IN_VIEW + 1:
        rest = join(tag("ul", items[_WARNINGS_IN_VIEW:]), the_rest(len(messages), _MOST_WARNINGS))
        folded = fold(f"{len(messages) - _WARNINGS_IN_VIEW:,} more warnings", rest)
        del items[_WARNINGS_IN_VIEW:]
    return tag("div.callout.warning", tag("ul", items), folded)
