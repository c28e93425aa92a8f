"""The page of a history: the rate by date, its changes, and a grid of cases by runs."""

from __future__ import annotations

import math

from failrate.analysis.shapes.history import CaseHistory, HistoryJson
from failrate.report.html.charts import Point, chart, curve, legend
from failrate.report.html.document import document
from failrate.report.html.markup import Html, prose, short, tag
from failrate.report.html.parts import MOST_FOLDED, fold, note, section, table, warnings
from failrate.report.html.strips import Scale, place
from failrate.report.words.history import (
    RUN_HEADS,
    change_lines,
    date_of,
    is_worse,
    run_name,
    run_rows,
)
from failrate.report.words.summary import warnings_of
from failrate.text import listing, percent, plural

_MOST_RUNS_IN_GRID = 90
_MOST_CASES = 300
_SHADES = 4


def render_history(history: HistoryJson) -> str:
    runs = history["runs"]
    changes = [
        tag(
            f"li.{'worse' if is_worse(change) else 'better'}",
            [tag("p.note" if at else "p", prose(line)) for at, line in enumerate(lines)],
        )
        for change in history["changes"]
        if (lines := change_lines(history, change))
    ]
    body = [
        tag(
            "section.card",
            tag("p.sentence", history["sentence"]),
            changes and tag("ul.changes", changes),
        ),
        warnings(_warnings(history)),
        section(
            "Failure rate by run",
            "The band is the 95% range for these cases."
            + " A dashed line marks where the overall rate changed." * bool(_steps(history)),
            _plot(history),
            fold(
                "The figures", table(RUN_HEADS, run_rows(history, MOST_FOLDED), shown=MOST_FOLDED)
            ),
        ),
        _grid(history),
    ]
    names = list(dict.fromkeys(run["experiment_id"] for run in reversed(runs)))
    dates = f"{date_of(runs[0])} to {date_of(runs[-1])}" if runs[0]["started_at"] else None
    return document(
        "history",
        names[0] if len(names) <= 2 else "Runs by date",
        [plural(len(runs), "run"), dates],
        body,
        [],
    )


def _warnings(history: HistoryJson) -> list[str]:
    """A warning that several runs share is given once, with their names."""
    paths = {run["path"] for run in history["runs"]}
    runs_of: dict[str, list[str]] = {}
    for message in warnings_of(history):
        path, _, words = message.partition(": ")
        if path in paths:
            runs_of.setdefault(words, []).append(path)
        else:
            runs_of[message] = []
    return [f"{listing(runs, 3)}: {words}" if runs else words for words, runs in runs_of.items()]


def _steps(history: HistoryJson) -> list[int]:
    """The runs at which the overall rate changed."""
    changes = history["changes"]
    return [each["run"] for each in changes if each["kind"] == "step" and each["case"] is None]


def _plot(history: HistoryJson) -> Html:
    runs = history["runs"]
    last, top = max(1, len(runs) - 1), Scale.fitting(run["interval"] for run in runs).high
    points = [
        Point(index / last, run["failure_rate"] / top, [end / top for end in run["interval"]])
        for index, run in enumerate(runs)
        if run["failure_rate"] is not None and run["interval"]
    ]
    steps = [
        tag("line.guide", x1=x, x2=x, y1=0, y2="100%")
        for x in (place((run - 0.5) / last) for run in _steps(history))
    ]
    marked = sorted({round(share / 4 * (len(runs) - 1)) for share in range(5)})
    days = [(runs[index]["started_at"] or "")[5:10] for index in marked]
    if len(set(filter(None, days))) < len(days):
        days = [f"run {index + 1}" for index in marked]
    ticks = [(index / last, day) for index, day in zip(marked, days, strict=True)]
    heights = [percent(top * share) for share in (0, 0.5, 1)]
    return chart(history["sentence"], [steps, curve("all", points)], heights, ticks)


def _grid(history: HistoryJson) -> Html:
    cases, count = history["cases"], len(history["runs"])
    shown = range(max(0, count - _MOST_RUNS_IN_GRID), count)
    names = {index: run_name(history, index) for index in shown}
    rows = [
        tag(
            "li",
            tag("span", short(case["id"], 80)),
            tag("div", [_cell(case, *each) for each in names.items()]),
        )
        for case in cases[:_MOST_CASES]
    ]
    ends = [tag("span", f"run {index + 1}") for index in dict.fromkeys([shown[0], shown[-1]])]
    head = tag("li.note", tag("span"), tag("div.ends", ends), aria_hidden="true")
    limits = [
        len(shown) < count and f"the latest {len(shown)} runs",
        len(cases) > _MOST_CASES and f"the first {_MOST_CASES} of {len(cases):,} cases",
    ]
    left = [limit for limit in limits if limit]
    return section(
        "Cases, run by run",
        "Each column is a run, the oldest first. The cases that changed come first.",
        legend(("shade-0", "no trial failed"), ("shade-1", "a few"), ("shade-4", "most or all")),
        tag("ul.heat", head, rows),
        note(f"This shows {listing(left)}.") if left else None,
    )


def _cell(case: CaseHistory, index: int, run: str) -> Html:
    valid, failed = case["valid"][index], case["failed"][index]
    if not valid:
        return tag("i", title=f"{run}: not run")
    shade = math.ceil(_SHADES * failed / valid)
    return tag(f"i.shade-{shade}", title=f"{run}: {failed:,} of {valid:,} failed")
