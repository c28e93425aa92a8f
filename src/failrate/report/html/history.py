"""The page of a history: the rate by date, its changes, and a grid of cases by runs."""

from __future__ import annotations

import math

from failrate.analysis.shapes.history import CaseHistory, HistoryJson
from failrate.report.html.charts import Point, chart, curve
from failrate.report.html.document import document
from failrate.report.html.markup import Html, prose, short, tag
from failrate.report.html.parts import fold, note, section, table, warnings
from failrate.report.html.strips import Scale, place
from failrate.report.words.history import (
    RUN_HEADS,
    change_lines,
    date_of,
    is_worse,
    run_name,
    run_rows,
)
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
        warnings([warning["message"] for warning in history["warnings"]]),
        section(
            "Failure rate by run",
            "The band is the 95% range for these cases. A dashed line marks a change in the suite.",
            _plot(history),
            fold("The figures", table(RUN_HEADS, run_rows(history, len(runs)))),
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
        for change in history["changes"]
        if change["kind"] == "step" and change["case"] is None
        for x in [place((change["run"] - 0.5) / last)]
    ]
    ticks = [
        (index / last, (runs[index]["started_at"] or "")[5:10] or f"run {index + 1}")
        for index in sorted({round(share / 4 * (len(runs) - 1)) for share in range(5)})
    ]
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
    limits = [
        len(shown) < count and f"the latest {len(shown)} runs",
        len(cases) > _MOST_CASES and f"the first {_MOST_CASES} of {len(cases):,} cases",
    ]
    left = [limit for limit in limits if limit]
    return section(
        "Cases by runs",
        "One column for each run, oldest first. Pale green is no failure, and the stronger the "
        "red, the more trials failed. The cases that changed come first.",
        tag("ul.heat", rows),
        note(f"This shows {listing(left)}.") if left else None,
    )


def _cell(case: CaseHistory, index: int, run: str) -> Html:
    valid, failed = case["valid"][index], case["failed"][index]
    if not valid:
        return tag("i", title=f"{run}: not run")
    shade = math.ceil(_SHADES * failed / valid)
    return tag(f"i.shade-{shade}", title=f"{run}: {failed:,} of {valid:,} failed")
