"""Tables of failure rates: by case, by slice and by system."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rich.console import Console

from failrate.analysis.shapes.summary import CaseRow, Rates, SliceRow, SummaryJson, is_advisory
from failrate.report.terminal.layout import brief, print_hanging, print_table
from failrate.report.words.summary import failed_of, failure_range, ranked_systems
from failrate.text import percent, plural

_RANGE = "likely range"


def failing_cases(summary: SummaryJson) -> list[CaseRow]:
    """The cases that had a failure, the worst first. Empty if the run has only one case."""
    failed = [case for case in summary["cases"] if case["failed"] and len(summary["cases"]) > 1]
    return sorted(failed, key=lambda case: (-(case["failure_rate"] or 0), -case["failed"]))


def print_cases(console: Console, summary: SummaryJson) -> None:
    rows = [
        (
            case["id"] + " (advisory)" * is_advisory(case),
            failed_of(case),
            percent(case["failure_rate"]),
            failure_range(case["interval"]),
        )
        for case in failing_cases(summary)
    ]
    if rows:
        console.print()
        print_table(console, ("Worst cases", "failed", "rate", _RANGE), rows)


def print_slices(console: Console, key: str, slices: Sequence[SliceRow]) -> None:
    worst = sorted(slices, key=_success)
    rows = [(row["value"] or "(none)", f"{row['cases']:,}", *_rate_cells(row)) for row in worst]
    console.print()
    print_table(console, (f"By {brief(key, 30)}", "cases", "failed", "mean rate", _RANGE), rows)


def print_systems(console: Console, systems: Mapping[str, SummaryJson]) -> None:
    ranked = ranked_systems(systems)
    words = (
        f"{plural(len(systems), 'system')}, each measured alone, most reliable first. The rate is "
        "the mean over cases, and its range (95%) is for many more runs of those cases. "
        "Where two ranges overlap, the order may be chance."
    )
    print_hanging(console, "", words)
    console.print()
    invalid = any(summary["trials"]["invalid"] for summary in systems.values())
    rows = [
        (name, f"{len(systems[name]['cases']):,}", *_rate_cells(systems[name]))
        + (f"{systems[name]['trials']['invalid']:,}",) * invalid
        for name in ranked
    ]
    print_table(
        console, ("System", "cases", "failed", "mean rate", _RANGE) + ("invalid",) * invalid, rows
    )
    console.print()


def _rate_cells(block: Rates) -> tuple[str, str, str]:
    """The rate is the mean over cases, since that is what the interval bounds."""
    trials, success = block["trials"], block["success"]
    rate = "-" if success["estimate"] is None else percent(1 - success["estimate"])
    return failed_of(trials), rate, failure_range(success["these_cases"])


def _success(block: Rates) -> float:
    """For sorting: one that wasn't measured comes after the best."""
    estimate = block["success"]["estimate"]
    return 2 if estimate is None else estimate
