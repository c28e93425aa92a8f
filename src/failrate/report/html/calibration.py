"""The page of `calibrate`: how well the checks agree with labels."""

from __future__ import annotations

from failrate.analysis.shapes.judges import CalibrationJson
from failrate.report.html.headline import headline
from failrate.report.html.markup import Content, Html, short, tag
from failrate.report.html.parts import (
    MOST_FOLDED,
    MOST_LISTED,
    PageData,
    section,
    side_by_side,
    table,
)
from failrate.report.html.run import render_finding
from failrate.report.html.strips import Scale
from failrate.report.words.judge import CALIBRATION_RANGES, confusion_table, figures_table
from failrate.report.words.summary import span
from failrate.text import plural


def cited_trials(calibration: CalibrationJson) -> list[int]:
    return [item["trial_id"] for item in calibration["disagreements"][:MOST_LISTED]]


def render_calibration(page: PageData, calibration: CalibrationJson) -> str:
    body = [
        side_by_side(
            section(
                "Verdicts against labels",
                "The labels are taken to be right.",
                table(*confusion_table(calibration)),
            ),
            section(
                "How good the judge is", CALIBRATION_RANGES, table(*figures_table(calibration))
            ),
        ),
        _disagreements(page, calibration),
        headline(page, "The run as it was judged"),
    ]
    sentence = calibration["sentence"]
    return render_finding("calibration", page, sentence, calibration, _rates(calibration), body)


def _rates(calibration: CalibrationJson) -> Html:
    rates = {
        "As judged": calibration["observed_failure_rate"],
        "Corrected": calibration["corrected_failure_rate"],
    }
    known = {name: rate for name, rate in rates.items() if rate}
    scale = Scale.fitting(rate["interval"] for rate in known.values())
    rows: list[list[Content]] = [
        [
            name,
            scale.words(rate["estimate"]),
            scale.range(rate["estimate"], rate["interval"]),
            span(rate["interval"]),
        ]
        for name, rate in known.items()
    ]
    return table(["Failure rate", "Estimate", scale.axis(), "Likely (95%)"], rows)


def _disagreements(page: PageData, calibration: CalibrationJson) -> Html | None:
    if not (found := calibration["disagreements"]):
        return None
    rows: list[list[Content]] = [
        [
            [short(item["case_id"]), " ", page.link(item["trial_id"])],
            item["output"],
            [tag("strong", item["label"]), item["note"] and f": {short(item['note'], 500)}"],
            [tag("strong", item["verdict"]), item["reason"] and f": {item['reason']}"],
        ]
        for item in found[:MOST_FOLDED]
    ]
    listed = table(["Trial", "Output", "Labelled", "Judged"], rows, "words", total=len(found))
    return section(plural(len(found), "disagreement"), "", listed)
