"""The release table in a terminal, alone or beside a baseline's."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import zip_longest

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.release import ReleaseTable, Safety
from failrate.analysis.shapes.summary import SummaryJson
from failrate.report.terminal.layout import brief, print_hanging, safe
from failrate.report.words.release import (
    note_rows,
    pair_rows,
    predictability_words,
    release_rows,
    says_something,
    scope_words,
    usage_words,
)

_MOST_TRIALS_SHOWN = 10
_NARROWEST_CELL = 14


def print_release(console: Console, summary: SummaryJson) -> None:
    """Print the release table. A run with only a success rate gets a line or two instead."""
    release = summary["release"]
    if not _has_more_than_success(release):
        notes = [("Per trial", usage_words(summary["cost"]))]
        notes += predictability_words(summary["predictability"])
        if line := " ".join(f"{label}: {words}." for label, words in notes if words):
            console.print()
            print_hanging(console, "", line)
        return
    console.print()
    console.print(Text("Release table", "bold"))
    rows = [row for row in (*release_rows(release), *note_rows(summary)) if says_something(row)]
    width = max(cell_len(safe(label)) for label, _ in rows)
    for label, words in rows:
        print_hanging(console, f"  {safe(label)}", words, width + 4)
    print_hanging(console, "  ", scope_words(release))
    if (safety := summary["safety"]) and safety["by_severity"]["high"]:
        console.print()
        _print_high_severity(console, safety)


def print_release_pair(console: Console, baseline: ReleaseTable, candidate: ReleaseTable) -> None:
    console.print()
    pairs = filter(says_something, pair_rows(baseline, candidate))
    rows = [(f"  {label}", *cells) for label, *cells in pairs]
    _print_columns(console, [("Release table", "Baseline", "Candidate"), *rows])
    scopes = scope_words(baseline), scope_words(candidate)
    if scopes[0] == scopes[1]:
        print_hanging(console, "  ", scopes[0])
    else:
        print_hanging(console, "  Baseline   ", scopes[0])
        print_hanging(console, "  Candidate  ", scopes[1])


def _has_more_than_success(release: ReleaseTable) -> bool:
    money = release["cost_per_accepted"], release["cost_per_accepted_at_least"]
    return bool(release["perturbations"] or release["constraint_violations"] or any(money))


def _print_columns(console: Console, rows: Sequence[Sequence[str]]) -> None:
    """A label and two cells to a row. The cells share the room that is left, and wrap in it."""
    rows = [[safe(cell) for cell in row] for row in rows]
    labels, left, _ = (max(map(cell_len, column)) for column in zip(*rows, strict=True))
    room = max(console.width - labels - 4, 2 * _NARROWEST_CELL)
    left = min(left, room // 2)
    for index, (label, first, second) in enumerate(rows):
        columns = [[label], _wrap(console, first, left), _wrap(console, second, room - left)]
        for name, before, after in zip_longest(*columns, fillvalue=""):
            line = f"{set_cell_size(name, labels)}  {set_cell_size(before, left)}  {after}"
            console.print(line.rstrip(), style="" if index else "bold", soft_wrap=True)


def _wrap(console: Console, text: str, width: int) -> list[str]:
    return [line.plain for line in Text(text).wrap(console, width, overflow="fold")]


def _print_high_severity(console: Console, safety: Safety) -> None:
    trials, count = safety["high_severity_trials"], safety["by_severity"]["high"]
    console.print(Text(f"High-severity violations, which fail any gate: {count:,}", "bold red"))
    for trial in trials[:_MOST_TRIALS_SHOWN]:
        number = "" if trial["trial_id"] is None else f"trial {trial['trial_id']}, "
        what = ": ".join(str(part) for part in (trial["constraint"], trial["reason"]) if part)
        print_hanging(console, "  ", f"{number}{brief(trial['condition_id'], 40)}: {brief(what)}")
    numbers = [str(trial["trial_id"]) for trial in trials if trial["trial_id"] is not None]
    others = numbers[_MOST_TRIALS_SHOWN:]
    if others:
        print_hanging(console, "  ", f"also trial{'s' * (len(others) > 1)} {', '.join(others)}")
    if (unshown := count - _MOST_TRIALS_SHOWN - len(others)) > 0:
        console.print(f"  and {unshown:,} more")
