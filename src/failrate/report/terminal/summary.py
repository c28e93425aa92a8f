"""A summary on one screen, for a reader who is no statistician."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence

from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.summary import (
    CauseGroup,
    Rates,
    ReportJson,
    SliceRow,
    SummaryJson,
    blocks_of,
    is_advisory,
)
from failrate.report.terminal.layout import (
    brief,
    print_command,
    print_hanging,
    print_table,
    print_warning,
    safe,
)
from failrate.report.terminal.release import print_release
from failrate.report.words.figures import figure_rows
from failrate.report.words.summary import (
    as_argument,
    behaviour,
    cause_name,
    failed_of,
    failure_range,
    ranked_systems,
    shared_warnings,
)
from failrate.text import percent, plural

_LABEL_WIDTH = 15
_WORST_CASES = 5
_GROUPS = 4
_SLICES = 12
_RANGE = "likely range"


def print_summary(
    console: Console,
    summary: ReportJson,
    source_path: str,
    arguments: Sequence[str] = (),
    k: Sequence[int] = (),
) -> None:
    """Print a summary, of one system or of several.

    `arguments` are the flags that open the same source, and `k` the values that were asked for.
    """
    source = [as_argument(source_path), *arguments]
    if "systems" in summary:
        if "ranking" in summary:
            from failrate.report.terminal.variants import print_variants

            print_variants(console, summary, source)
        else:
            _print_systems(console, summary["systems"], source)
        return
    print_hanging(console, "", Text(safe(summary["claim"]), "bold"))
    console.print()
    _print_rates(console, summary, k)
    _print_worst_cases(console, summary)
    for key, rows in summary["slices"].items():
        _print_slices(console, key, rows)
    _print_groups(console, "Why trials failed", summary["failure_groups"])
    _print_groups(console, "Why trials were invalid", summary["invalid_reasons"])
    print_release(console, summary, source[0])
    console.print()
    _print_read_as(console, summary)
    for warning in summary["warnings"]:
        print_warning(console, warning["message"])
    _print_next(console, summary, source)


def _print_rates(console: Console, summary: SummaryJson, k: Sequence[int]) -> None:
    for label, figure, words in figure_rows(summary, k):
        print_hanging(console, label, Text.assemble((figure, "bold"), safe(words)), _LABEL_WIDTH)


def _one_case(summary: SummaryJson) -> bool:
    return len(summary["cases"]) == 1


def _print_worst_cases(console: Console, summary: SummaryJson) -> None:
    failed = [case for case in summary["cases"] if case["failed"]]
    if not failed or _one_case(summary):
        return
    worst = heapq.nlargest(_WORST_CASES, failed, key=lambda c: (c["failure_rate"], c["failed"]))
    rows = [
        (
            case["id"] + (" (advisory)" if is_advisory(case) else ""),
            failed_of(case),
            percent(case["failure_rate"]),
            failure_range(case["interval"]),
        )
        for case in worst
    ]
    title = "Worst cases" + (f" (of {len(failed):,})" if len(failed) > len(worst) else "")
    console.print()
    print_table(console, (title, "failed", "rate", _RANGE), rows)


def _rate_cells(block: Rates) -> tuple[str, str, str]:
    """The rate is the mean over cases, since that is what the interval bounds."""
    trials, success = block["trials"], block["success"]
    rate = "-" if success["estimate"] is None else percent(1 - success["estimate"])
    return failed_of(trials), rate, failure_range(success["these_cases"])


def _print_slices(console: Console, key: str, slices: Sequence[SliceRow]) -> None:
    worst = sorted(slices, key=lambda row: _success(row))[:_SLICES]
    rows = [(row["value"] or "(none)", f"{row['cases']:,}", *_rate_cells(row)) for row in worst]
    title = f"By {brief(key, 30)}"
    if len(slices) > len(worst):
        title += f" (worst of {len(slices):,})"
    console.print()
    print_table(console, (title, "cases", "failed", "mean rate", _RANGE), rows)


def _success(block: Rates) -> float:
    """For sorting: one that wasn't measured comes after the best."""
    estimate = block["success"]["estimate"]
    return 2 if estimate is None else estimate


def _print_groups(console: Console, title: str, groups: Sequence[CauseGroup]) -> None:
    if not groups:
        return
    shown = groups[:_GROUPS]
    console.print()
    console.print(title, style="bold")
    width = len(f"{shown[0]['count']:,}")
    for group in shown:
        if "id" in group and (did := behaviour(group, groups)):
            line = Text(brief(f"{cause_name(group) or 'failed'}: {did}", 200))
            line.append(f" (group {group['id']}, trial {group['trials'][0]})", "dim")
            print_hanging(console, f"  {group['count']:>{width},}  ", line)
            if reason := group["reasons"][0]["reason"]:
                print_hanging(console, " " * (width + 4), Text(brief(reason, 100), "dim"))
            continue
        for count, words, trials in _group_lines(group, _GROUPS // len(shown)):
            label, example = f"  {count:>{width},}  ", f" (trial {trials[0]})"
            room = 2 * (min(console.width, 120) - len(label)) - len(example) - 20
            text = Text.assemble(brief(words, max(room, 40)), (example, "dim"))
            print_hanging(console, label, text)
    if len(groups) > len(shown):
        console.print("  and rarer causes, which --json lists")


def _group_lines(group: CauseGroup, most: int) -> list[tuple[int, str, list[int]]]:
    """A line for each reason if there is room, and otherwise the commonest stands for the rest."""
    name = cause_name(group)
    reasons, count = group["reasons"], group["count"]
    if sum(reason["count"] for reason in reasons[:most]) == count:
        return [(r["count"], _named(name, r["reason"]), r["trials"]) for r in reasons]
    if name:
        return [(count, f"{name}, such as: {reasons[0]['reason'] or '?'}", reasons[0]["trials"])]
    lines = [(r["count"], _named(None, r["reason"]), r["trials"]) for r in reasons[: most - 1]]
    other = reasons[len(lines)]
    words = f"various, such as: {_named(None, other['reason'])}"
    return [*lines, (count - sum(line[0] for line in lines), words, other["trials"])]


def _named(name: str | None, reason: str | None) -> str:
    if name and reason and not reason.startswith(name):
        return f"{name}: {reason}"
    return reason or name or "no reason was recorded"


def _print_next(console: Console, summary: SummaryJson, source: Sequence[str]) -> None:
    blocks = blocks_of(summary).values()
    if any(block["trials"]["failed"] for block in blocks):
        print_command(console, "Read the failures:", "show", *source, "--failed")
    if any(block["trials"]["invalid"] for block in blocks):
        print_command(console, "Read the invalid trials:", "show", *source, "--invalid")
    elif summary["trials"]["valid"] and not any(block["trials"]["failed"] for block in blocks):
        print_command(console, "See that the passes are real:", "show", *source)


def _print_read_as(console: Console, *summaries: SummaryJson) -> None:
    for line in dict.fromkeys(line for each in summaries for line in each.get("read_as", ())):
        console.print(Text(safe(line)), soft_wrap=True)


def _print_systems(console: Console, systems: Mapping[str, SummaryJson], source: list[str]) -> None:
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
    _print_read_as(console, *systems.values())
    for message in shared_warnings(systems):
        print_warning(console, message)
    print_command(console, "See one in full:", "report", *source, f"--system={ranked[0]}")
