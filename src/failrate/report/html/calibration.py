"""The page of `calibrate`: how well the checks agree with labels."""

from __future__ import annotations

from failrate.jsondata import JsonObject
from failrate.report.html.headline import headline
from failrate.report.html.markup import Html, short, tag
from failrate.report.html.parts import MOST_LISTED, PageData, section, side_by_side, table, the_rest
from failrate.report.html.run import render_finding
from failrate.report.html.strips import Scale
from failrate.report.words.judge import confusion_table, figures_table
from failrate.report.words.summary import span
from failrate.text import plural

_RATES = {"As judged": "observed_failure_rate", "Corrected": "corrected_failure_rate"}


def cited_trials(calibration: JsonObject) -> list[int]:
    return [item["trial_id"] for item in calibration["disagreements"][:MOST_LISTED]]


def render_calibration(shown: PageData, calibration: JsonObject) -> str:
    body = [
        side_by_side(
            section(
                "Verdicts against labels",
                "The labels are taken to be right.",
                table(*confusion_table(calibration)),
            ),
            section("How good the judge is", "", table(*figures_table(calibration))),
        ),
        _disagreements(shown, calibration),
        headline(shown),
    ]
    sentence = calibration["sentence"]
    return render_finding("calibration", shown, sentence, calibration, _rates(calibration), body)


def _rates(calibration: JsonObject) -> Html:
    known = {name: calibration[key] for name, key in _RATES.items() if calibration[key]}
    scale = Scale.fitting(rate["interval"] for rate in known.values())
    rows = [
        [
            name,
            scale.words(rate["estimate"]),
            scale.range(rate["estimate"], rate["interval"]),
            span(rate["interval"]),
        ]
        for name, rate in known.items()
    ]
    return table(["Failure rate", "Estimate", scale.axis(), "Likely (95%)"], rows)


def _disagreements(shown: PageData, calibration: JsonObject) -> Html | None:
    if not (found := calibration["disagreements"]):
        return None
    rows = [
        [
            [short(item["case_id"]), " ", shown.link(item["trial_id"])],
            item["output"],
            [tag("strong", item["label"]), item["note"] and f": {short(item['note'], 500)}"],
            [tag("strong", item["verdict"]), item["reason"] and f": {item['reason']}"],
        ]
        for item in found[:MOST_LISTED]
    ]
    listed = table(["Trial", "Output", "Labelled", "Judged"], rows, "words")
    return section(plural(len(found), "disagreement"), "", listed, the_rest(len(found)))
