"""A run as a notebook shows it: a fragment with no style sheet and no script to leak."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import ReportJson, SummaryJson
from failrate.report.html.data.grid import worst_rows
from failrate.report.html.decision import GATE_TITLES, gate_words
from failrate.report.html.markup import Content, Html, prose, short, tag
from failrate.report.words.figures import caveat_lines
from failrate.report.words.summary import (
    answers,
    failed_of,
    failure_range,
    high_severity_words,
    mean_failure,
    ranked_systems,
    rate_heading,
    shared_warnings,
    warnings_of,
)
from failrate.text import percent, plural

_MOST_ROWS = 8
_MOST_SYSTEMS = 50
_BAR = 10

# Colours are the notebook's own, so that any theme suits. The classes keep MathJax off "$5 or $6".
_FRAME = "div.tex2jax_ignore.mathjax_ignore"
_FRAME_STYLE = "max-width:52em;padding:.4em 1em;border-left:3px solid #8888;overflow-wrap:anywhere"
_LINE = "margin:.5em 0"
_CELL = "padding:.2em 1.4em .2em 0;text-align:left"


def render_notebook(summary: ReportJson, decision: DecisionJson | None, report: str | None) -> str:
    """`report` is where the whole page is, if there is one."""
    gate = (
        _line(f"{GATE_TITLES[decision['outcome']]}. ", gate_words(decision)) if decision else None
    )
    if "systems" in summary:
        body, messages = _systems(summary["systems"]), shared_warnings(summary["systems"])
    else:
        body, messages = _run(summary), warnings_of(decision, summary)
    warnings = [_line("Warning. ", prose(short(message, 600))) for message in messages[:_MOST_ROWS]]
    more = report and _line("", "To read the trials, open ", tag("code", report))
    return str(tag(_FRAME, gate, body, warnings, more, style=_FRAME_STYLE))


def _run(summary: SummaryJson) -> Content:
    questions = answers(summary) if summary["trials"]["valid"] else []
    violations = high_severity_words(summary)
    return [
        _line(f"{''.join(rate_heading(summary))}. ", summary["claim"]),
        [_line("", f"{each.question} ", tag("strong", each.words)) for each in questions],
        [_line("", line) for line in caveat_lines(summary)],
        violations and _line(violations),
        _cases(summary),
    ]


def _cases(summary: SummaryJson) -> Html | None:
    rows = worst_rows(summary, _MOST_ROWS)
    if len(rows) < 2:
        return None
    body = [
        [
            short(row.id, 80),
            row.figures["state"],
            failed_of(row.figures),
            _bar(row.figures["failure_rate"]),
            failure_range(row.figures["interval"]),
        ]
        for row in rows
    ]
    return _table(["Worst cases", "State", "Failed", "", "Failure rate (95%)"], body)


def _systems(systems: Mapping[str, SummaryJson]) -> Content:
    body = [
        [
            short(name, 80),
            failed_of(systems[name]["trials"]),
            f"{systems[name]['trials']['invalid']:,}",
            percent(mean_failure(systems[name])),
            failure_range(systems[name]["success"]["these_cases"]),
            failure_range(systems[name]["success"]["similar_cases"]),
        ]
        for name in ranked_systems(systems)[:_MOST_SYSTEMS]
    ]
    heads = ["System", "Failed", "Invalid", "Rate", "These cases (95%)", "Cases like them (95%)"]
    lead = _line(
        f"{plural(len(systems), 'system')}, most reliable first. ", "Each is measured alone."
    )
    return [lead, _table(heads, body)]


def _bar(rate: float | None) -> str:
    """In characters, which survive a viewer that strips styles and pictures."""
    if rate is None:
        return ""
    filled = max(round(rate * _BAR), rate > 0)
    return "■" * filled + "□" * (_BAR - filled)


def _line(strong: str, *rest: Content) -> Html:
    return tag("p", strong and tag("strong", strong), rest, style=_LINE)


def _table(heads: Sequence[str], rows: Sequence[Sequence[str]]) -> Html:
    head = tag("tr", [tag("th", words, style=_CELL) for words in heads])
    body = [tag("tr", [tag("td", words, style=_CELL) for words in row]) for row in rows]
    return tag("table", tag("thead", head), tag("tbody", body), style="margin:.6em 0")
