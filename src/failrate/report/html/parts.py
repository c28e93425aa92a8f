"""The pieces that every page is made of."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from failrate.analysis.shapes.summary import SummaryJson
from failrate.report.html.data.overview import Overview
from failrate.report.html.data.sample import TrialKey
from failrate.report.html.markup import Content, Html, prose, short, tag

BASELINE, CANDIDATE = "Baseline", "Candidate"
MOST_LISTED = 20
MOST_FOLDED = 500
"""The longest that a list or a table gets, with its fold open."""
_WARNINGS_IN_VIEW = 4
_NOTHING = (None, "", "-")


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
        if key is None or self.overview.counts_only:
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


def long_list(kind: str, items: Sequence[Content], shown: int, total: int = 0) -> Html:
    """A list whose items after the first `shown` are folded away. `total` counts any left out."""
    listed = [tag(_folded("li", at, shown), item) for at, item in enumerate(items[:MOST_FOLDED])]
    return _long(tag(kind, listed), len(listed), shown, max(total, len(items)))


def table(
    heads: Sequence[Content],
    rows: Sequence[Sequence[Content]],
    kind: str = "figures",
    shown: int = MOST_LISTED,
    total: int = 0,
) -> Html:
    """A table that is folded like `long_list`, without the columns that have nothing in them.

    Each row is headed by its first cell. On a phone, the others carry their column's name.
    """
    total, rows = max(total, len(rows)), rows[:MOST_FOLDED]
    kept = [at for at in range(1, len(heads)) if any(row[at] not in _NOTHING for row in rows)]
    labels = [None if isinstance(head, Html) else head or None for head in heads]
    body = [
        tag(
            _folded("tr", number, shown),
            tag("th", row[0], scope="row"),
            [tag("td", row[at], data_label=labels[at]) for at in kept],
        )
        for number, row in enumerate(rows)
    ]
    head = tag("tr", [tag("th", heads[at], scope="col") for at in (0, *kept)])
    whole = tag(f"table.{kind}", tag("thead", head), tag("tbody", body))
    return _long(whole, len(rows), shown, total)


def _folded(name: str, at: int, shown: int) -> str:
    return name if at < shown else f"{name}.extra"


def _long(content: Html, listed: int, shown: int, total: int) -> Html:
    """The style sheet shows the extra items while the fold is open, so no script is needed."""
    return tag(
        "div.long",
        content,
        fold(f"Show all {listed:,}") if listed > shown else None,
        note(f"This lists the first {listed:,} of {total:,}.") if total > listed else None,
    )


def facts(rows: Iterable[tuple[Content, Content]]) -> Html:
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
    items = [[tag("strong", "Warning. "), prose(short(message, 2000))] for message in messages]
    return tag("div.callout.warning", long_list("ul", items, _WARNINGS_IN_VIEW))
