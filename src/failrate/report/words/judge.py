"""The sentences and tables about a judge, as plain text for the terminal and for pages."""

from __future__ import annotations

from collections.abc import Callable

from failrate.analysis.shapes.judges import (
    CalibrationJson,
    FigureJson,
    Hint,
    ScoreSpread,
    StudyJson,
    ThresholdJson,
    UnstableCase,
    VarianceJson,
    VotesRow,
)
from failrate.experiment.defaults import DEFAULT_CURRENCY
from failrate.report.words.release import money
from failrate.text import listing, percent, plural
from failrate.usage import total_tokens

Table = tuple[list[str], list[list[str]]]
"""Heads, and rows."""

_HINTS: dict[Hint, str] = {
    "ambiguous_rubric": "near an even split, so the rubric may be ambiguous; reword it",
    "rare_flip": "a rare flip, which votes would remove",
    "too_few_repeats": "too few repeats to say why",
}
VERDICTS = {True: "fail", False: "pass", None: "invalid"}


CALIBRATION_RANGES = (
    "These intervals treat every trial as an independent draw, so the one as judged differs from "
    "a report's, which counts by case. The corrected one adds the doubt about the judge's errors."
)


def unstable_words(case: UnstableCase) -> str:
    """The counts that the hint rests on. Passes pooled over several outputs would hide them."""
    counts = f"passed {case['passed']:,} of {case['judgings']:,}"
    if (outputs := len(case["trials"])) > 1:
        flips = round(case["dissent"] * case["judgings"])
        counts = (
            f"had {flips:,} of {case['judgings']:,} verdicts, on {outputs:,} outputs, go against "
            "that output's usual one"
        )
    return f"{counts}: {_HINTS[case['hint']]}"


def spent_words(study: StudyJson) -> str:
    """What the judges used, or empty if the checks reported no usage."""
    usage = study["usage"]
    parts = [plural(round(usage["requests"]), "request")] if usage.get("requests") else []
    if tokens := round(total_tokens(usage)):
        parts.append(plural(tokens, "token"))
    if usage.get("cost") is not None:
        parts.append(money(usage["cost"], study["currency"] or DEFAULT_CURRENCY))
    return ", ".join(parts)


def spread_words(study: StudyJson, score: ScoreSpread) -> str:
    """The sentence on how far the score moved, for a study with at least two repeats."""
    if not study["unstable_cases"]:
        return (
            f"No verdict moved: the success rate was {percent(score['mean'])} every time. "
            "A steady judge can still be wrong, which `failrate calibrate` tests."
        )
    return (
        f"The success rate ran from {percent(score['min'])} to {percent(score['max'])}: "
        f"mean {percent(score['mean'])}, standard deviation {_points(score['sd'] or 0)} points."
    )


def threshold_words(threshold: ThresholdJson) -> str:
    why = ": it is above their mean" if threshold["above_mean"] else " on the judge's noise alone"
    return (
        f"A threshold of {percent(threshold['value'])} would reject these outputs "
        f"{percent(threshold['false_rejection_rate'])} of the time{why}. "
        f"One of {percent(threshold['highest_safe'])} would do so at most 5% of the time."
    )


def votes_table(study: StudyJson) -> Table:
    votes = study["votes"] or []
    columns: dict[str, Callable[[VotesRow], object]] = {
        "success": lambda row: percent(row["score"]),
        "sd, points": lambda row: _points(row["sd"]),
        "flips": lambda row: f"{row['expected_flips']:.2f}",
        "rejected": lambda row: study["threshold"] and percent(row["false_rejection_rate"]),
        "calls": lambda row: row["calls"] and f"{row['calls']:,}",
        "tokens": lambda row: (used := round(total_tokens(row))) and f"{used:,}",
        "cost": lambda row: (
            row["cost"] and money(row["cost"], study["currency"] or DEFAULT_CURRENCY)
        ),
    }
    shown = {head: cell for head, cell in columns.items() if any(map(cell, votes))}
    rows = [
        [plural(row["votes"], "vote"), *(str(cell(row)) for cell in shown.values())]
        for row in votes
    ]
    return ["A run judged by", *shown], rows


def variance_table(variance: VarianceJson) -> Table:
    parts = [variance["judge"], variance["system"], variance["unseparated"], variance["cases"]]
    rows = [
        [listing(part["sources"]), percent(part["share"]), _points(part["sd"]), part["remedy"]]
        for part in filter(None, parts)
    ]
    return ["The score's noise comes from", "share", "sd, points", "remedy"], rows


def confusion_table(calibration: CalibrationJson) -> Table:
    cells = calibration["confusion"]
    return [plural(calibration["labelled"], "labelled trial"), "judged fail", "judged pass"], [
        ["labelled fail", f"{cells['true_positive']:,}", f"{cells['false_negative']:,}"],
        ["labelled pass", f"{cells['false_positive']:,}", f"{cells['true_negative']:,}"],
    ]


def figures_table(calibration: CalibrationJson) -> Table:
    rows = [
        ["failures caught (sensitivity)", *_cells(calibration["sensitivity"])],
        ["passes cleared (specificity)", *_cells(calibration["specificity"])],
        ["agreement beyond chance (kappa)", *_cells(calibration["kappa"], "{:.2f}".format)],
        ["failure rate as judged", *_cells(calibration["observed_failure_rate"])],
        ["failure rate, corrected", *_cells(calibration["corrected_failure_rate"])],
    ]
    return ["Figure", "estimate", "95% interval"], rows


def _cells(figure: FigureJson | None, show: Callable[[float], str] = percent) -> list[str]:
    if figure is None:
        return ["unknown", ""]
    return [show(figure["estimate"]), " to ".join(map(show, figure["interval"]))]


def _points(share: float) -> str:
    return f"{share * 100:.2f}"
