"""What `calibrate` found, for the terminal."""

from __future__ import annotations

from collections.abc import Callable

from rich.console import Console
from rich.text import Text

from failrate.jsondata import JsonObject
from failrate.report.layout import brief, print_hanging, print_table, print_warning
from failrate.text import percent, plural

_LISTED = 8
_FIGURES: dict[str, tuple[str, Callable[[float], str]]] = {
    "sensitivity": ("failures caught (sensitivity)", percent),
    "specificity": ("passes cleared (specificity)", percent),
    "kappa": ("agreement beyond chance (kappa)", "{:.2f}".format),
    "observed_failure_rate": ("failure rate as judged", percent),
    "corrected_failure_rate": ("failure rate, corrected", percent),
}


def print_calibration(console: Console, calibration: JsonObject) -> None:
    print_hanging(console, "", Text(calibration["sentence"], "bold"))
    cells = {name: f"{count:,}" for name, count in calibration["confusion"].items()}
    console.print()
    print_table(
        console,
        [plural(calibration["labelled"], "labelled trial"), "judged fail", "judged pass"],
        [
            ["labelled fail", cells["true_positive"], cells["false_negative"]],
            ["labelled pass", cells["false_positive"], cells["true_negative"]],
        ],
    )
    console.print()
    rows = [[name, *_cells(calibration[key], show)] for key, (name, show) in _FIGURES.items()]
    print_table(console, ["Figure", "estimate", "95% interval"], rows)
    _print_disagreements(console, calibration["disagreements"])
    if calibration["warnings"]:
        console.print()
    for warning in calibration["warnings"]:
        print_warning(console, warning["message"])


def _cells(figure: JsonObject | None, show: Callable[[float], str]) -> list[str]:
    if figure is None:
        return ["unknown", ""]
    return [show(figure["estimate"]), " to ".join(map(show, figure["interval"]))]


def _print_disagreements(console: Console, disagreements: list[JsonObject]) -> None:
    if disagreements:
        console.print()
        console.print(plural(len(disagreements), "disagreement"), style="bold")
    for item in disagreements[:_LISTED]:
        trial = f"trial {item['trial_id']}, {brief(item['case_id'], 60)}"
        print_hanging(console, "  ", f"{trial}: labelled {item['label']}, judged {item['verdict']}")
        for key in ("output", "reason", "note"):
            if item[key]:
                print_hanging(console, f"    {key}: ", brief(item[key], 100), indent=12)
    if len(disagreements) > _LISTED:
        console.print(f"  and {len(disagreements) - _LISTED:,} more; --json lists them")
