"""Why trials failed or were invalid, the commonest cause first."""

from __future__ import annotations

from collections.abc import Sequence

from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.summary import (
    BehaviourGroup,
    FailureGroup,
    InvalidGroup,
    SummaryJson,
    blocks_of,
)
from failrate.report.terminal.layout import brief, print_hanging
from failrate.report.terminal.screen import FULL, Detail
from failrate.report.words.summary import behaviour, cause_name

_Group = BehaviourGroup | FailureGroup | InvalidGroup
_Cause = tuple[str | None, _Group]
"""A group of trials, after the perturbation that they ran under."""


def print_causes(console: Console, summary: SummaryJson, detail: Detail) -> None:
    blocks = blocks_of(summary).items()
    failed: list[_Cause] = [
        (under, group)
        for under, block in blocks
        for group in (block["failure_groups"] if detail.behaviour else block["failures"])
    ]
    invalid: list[_Cause] = [(u, g) for u, block in blocks for g in block["invalid_reasons"]]
    trials = sum(block["trials"]["failed"] for _, block in blocks)
    overlap = sum(group["count"] for _, group in failed) > trials
    _print_list(console, "Why trials failed" + ", some in several ways" * overlap, failed, detail)
    if detail.extras or not failed:
        few = detail._replace(causes=1) if failed and detail is not FULL else detail
        _print_list(console, "Why trials were invalid", invalid, few)


def _print_list(console: Console, title: str, causes: Sequence[_Cause], detail: Detail) -> None:
    if not causes:
        return
    shown = sorted(causes, key=lambda cause: -cause[1]["count"])[: detail.causes]
    if detail.extras:
        console.print()
    if len(causes) > len(shown):
        title += f" (the commonest {len(shown)} of {len(causes):,} causes)"
    console.print(title, style="bold")
    width = len(f"{shown[0][1]['count']:,}")
    room = min(console.width, 120) - width - 4
    groups = [group for _, group in causes if "id" in group]
    for under, group in shown:
        where = f"under {brief(under, 30)}, " if under else ""
        if "id" in group and (did := behaviour(group, groups)):
            line = Text(brief(f"{cause_name(group) or 'failed'}: {did}", 200))
            line.append(f" (group {brief(group['id'], 40)}, trial {group['trials'][0]})", "dim")
            print_hanging(console, f"  {group['count']:>{width},}  ", line)
            if reason := group["reasons"][0]["reason"]:
                words = brief(reason, 300 if detail is FULL else room)
                print_hanging(console, " " * (width + 4), Text(words, "dim"))
            continue
        most = 4 if detail is FULL else detail.causes // len(shown)
        for count, words, trials in _group_lines(group, most):
            example = f" ({where}trial {trials[0]})"
            lines = 3 if detail is FULL else 2 if detail.extras else 1
            length = max(lines * room - len(example) - 20 * (lines > 1), 30)
            text = Text.assemble(brief(words, length), (example, "dim"))
            print_hanging(console, f"  {count:>{width},}  ", text)


def _group_lines(group: _Group, most: int) -> list[tuple[int, str, list[int]]]:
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
