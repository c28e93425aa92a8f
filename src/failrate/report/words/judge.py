"""The sentences and tables about a judge, as plain text for the terminal and for pages."""

from __future__ import annotations

from collections.abc import Callable

from failrate.jsondata import JsonObject
from failrate.report.words.release import money
from failrate.text import listing, percent, plural

Table = tuple[list[str], list[list[str]]]
"""Heads, and rows."""

HINTS = {
    "ambiguous_rubric": "near an even split, so the rubric may be ambiguous; reword it",
    "rare_flip": "a rare flip, which votes would remove",
    "too_few_repeats": "too few repeats to say why",
}
VERDICTS = {True: "fail", False: "pass", None: "invalid"}

_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "sensitivity": ("failures caught (sensitivity)", percent),
    "specificity": ("passes cleared (specificity)", percent),
    "kappa": ("agreement beyond chance (kappa)", "{:.2f}".format),
    "observed_failure_rate": ("failure rate as judged", percent),
    "corrected_failure_rate": ("failure rate, corrected", percent),
}


def spent_words(study: JsonObject) -> str:
    """Empty if the checks reported no usage."""
    usage = study["usage"]
    parts = [plural(round(usage["requests"]), "request")] if usage.get("requests") else []
    if tokens := _tokens(usage):
        parts.append(plural(tokens, "token"))
    if usage.get("cost") is not None:
        parts.append(money(usage["cost"], study["currency"]))
    return ", ".join(parts)


def spread_words(study: JsonObject) -> str:
    """For a study with a score and at least two repeats."""
    score = study["score"]
    if not study["unstable_cases"]:
        return (
            f"No verdict moved: the success rate was {percent(score['mean'])} every time. "
            "A steady judge can still be wrong, which `failrate calibrate` tests."
        )
    return (
        f"The success rate ran from {percent(score['min'])} to {percent(score['max'])}: "
        f"mean {percent(score['mean'])}, standard deviation {_points(score['sd'])} points."
    )


def threshold_words(threshold: JsonObject) -> str:
    why = ": it is above their mean" if threshold["above_mean"] else " on the judge's noise alone"
    return (
        f"A threshold of {percent(threshold['value'])} would reject these outputs "
        f"{percent(threshold['false_rejection_rate'])} of the time{why}. "
        f"One of {percent(threshold['highest_safe'])} would do so at most 5% of the time."
    )


def votes_table(study: JsonObject) -> Table:
    columns: dict[str, Callable[[JsonObject], object]] = {
        "success": lambda row: percent(row["score"]),
        "sd, points": lambda row: _points(row["sd"]),
        "flips": lambda row: f"{row['expected_flips']:.2f}",
        "rejected": lambda row: study["threshold"] and percent(row["false_rejection_rate"]),
        "calls": lambda row: row["calls"] and f"{row['calls']:,}",
        "tokens": lambda row: _tokens(row) and f"{_tokens(row):,}",
        "cost": lambda row: row["cost"] and money(row["cost"], study["currency"]),
    }
    shown = {head: cell for head, cell in columns.items() if any(map(cell, study["votes"]))}
    rows = [
        [plural(row["votes"], "vote"), *(str(cell(row)) for cell in shown.values())]
        for row in study["votes"]
    ]
    return ["A run judged by", *shown], rows


def variance_table(variance: JsonObject) -> Table:
    parts = [variance[name] for name in ("judge", "system", "unseparated", "cases")]
    rows = [
        [listing(part["sources"]), percent(part["share"]), _points(part["sd"]), part["remedy"]]
        for part in filter(None, parts)
    ]
    return ["The score's noise comes from", "share", "sd, points", "remedy"], rows


def confusion_table(calibration: JsonObject) -> Table:
    cells = {name: f"{count:,}" for name, count in calibration["confusion"].items()}
    return [plural(calibration["labelled"], "labelled trial"), "judged fail", "judged pass"], [
        ["labelled fail", cells["true_positive"], cells["false_negative"]],
        ["labelled pass", cells["false_positive"], cells["true_negative"]],
    ]


def figures_table(calibration: JsonObject) -> Table:
    rows = [[name, *_cells(calibration[key], show)] for key, (name, show) in _FIGURES.items()]
    return ["Figure", "estimate", "95% interval"], rows


def _cells(figure: JsonObject | None, show: Callable[[float], str]) -> list[str]:
    if figure is None:
        return ["unknown", ""]
    return [show(figure["estimate"]), " to ".join(map(show, figure["interval"]))]


def _tokens(usage: JsonObject) -> int:
    return round(sum(float(usage.get(key) or 0) for key in ("input_tokens", "output_tokens")))


def _points(share: float) -> str:
    return f"{share * 100:.2f}"
