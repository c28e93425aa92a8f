"""The page of `explain`: the deciding call, and the failure rate by step."""

from __future__ import annotations

import shlex

from failrate.analysis.shapes.replay import DifferenceJson, ExplanationJson
from failrate.report.html.charts import Point, chart, curve
from failrate.report.html.document import document
from failrate.report.html.markup import Html, prose, short, tag
from failrate.report.html.parts import (
    command,
    facts,
    fold,
    note,
    section,
    side_by_side,
    table,
    warnings,
)
from failrate.report.html.strips import place
from failrate.report.words import replay as words
from failrate.text import as_argument

_MOST_TICKS = 12


def render_explanation(found: ExplanationJson) -> str:
    about = [
        ("Why it failed", short(found["recorded"]["reason"] or "", 1000)),
        ("Spent on this", words.amount_words(found["spent"], found["currency"])),
    ]
    replay = ["failrate", "replay", as_argument(found["run"]), "--trial", str(found["trial"])]
    body = [
        tag(
            "section.card",
            tag("p.sentence", found["sentence"]),
            tag("p.lead", prose(words.advice(found))),
            facts(about),
        ),
        warnings([warning["message"] for warning in found["warnings"]]),
        _contrast(found),
        found["difference"] and _difference(found["difference"]),
        _rates(found) if len(found["rates"]) > 1 else None,
        section(
            "The trial, call by call",
            "",
            _calls(found),
            note("Run it again on today's code, from the recorded replies:"),
            command(shlex.join(replay)),
        ),
    ]
    title = f"Trial {found['trial']} of {found['experiment_id']}"
    return document("explain", title, [f"case {found['case']}", found["run"]], body, [])


def _contrast(found: ExplanationJson) -> Html | None:
    if not (step := found["step"]):
        return None
    passing = [
        tag("li.better", tag("p", tag("strong", f"{each['count']} × "), each["did"]))
        for each in found["passing"]
    ]
    return side_by_side(
        section(
            f"Model call {step} in this trial",
            "What the model did, before the trial failed.",
            tag("ul.changes", tag("li.worse", tag("p", found["actions"][step - 1]))),
        ),
        section(
            f"Model call {step} in those that passed",
            "What it did from the same point, and how often.",
            tag("ul.changes", passing),
        ),
    )


def _difference(difference: DifferenceJson) -> Html:
    setting = words.ignore_setting(difference)
    return section(
        "Where it leaves the recording",
        "",
        tag("p.lead", words.difference_heading(difference)),
        facts((name, tag("code", text)) for name, text in words.difference_sides(difference)),
        setting and [note(prose(words.IGNORE_LEAD)), command(setting)],
    )


def _rates(found: ExplanationJson) -> Html:
    steps = found["steps"]
    points = [
        Point(rate["held"] / steps, rate["failed"] / rate["trials"], rate["interval"])
        for rate in found["rates"]
    ]
    x = place(((found["step"] or 0) - 0.5) / steps)
    guide = tag("line.guide", x1=x, x2=x, y1=0, y2="100%") if found["step"] else None
    ticks = [(held / steps, str(held)) for held in range(0, steps + 1, steps // _MOST_TICKS + 1)]
    return section(
        "Failure rate by step",
        "How often the trial fails when this many of its replies are replayed, and the model "
        "goes on from there. The band is the 95% range."
        + " The dashed line marks the deciding call."
        * bool(guide),
        chart(found["sentence"], [guide, curve("all", points)], ["0%", "50%", "100%"], ticks),
        note("The number of replies that were replayed is along the bottom."),
        fold("The figures", table(words.RATE_HEADS, words.rate_rows(found))),
    )


def _calls(found: ExplanationJson) -> Html:
    items = [
        tag(
            "li.step.deciding" if decides else "li.step",
            tag(
                "p.who",
                f"Model call {number} ",
                tag("span.badge", "decided it") if decides else None,
            ),
            tag("p", did),
        )
        for number, did in enumerate(found["actions"], 1)
        for decides in [number == found["step"]]
    ]
    return tag("ol.calls", items)
