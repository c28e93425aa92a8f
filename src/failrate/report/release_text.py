"""The release table in a terminal, alone or beside a baseline's."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from failrate.jsondata import JsonObject
from failrate.report.release_words import (
    best_of_k_words,
    consistency_words,
    pair_rows,
    predictability_words,
    release_rows,
    scope_words,
    usage_words,
)
from failrate.text import clip

_MOST_TRIALS_SHOWN = 3
_MOST_IDS_SHOWN = 30


def print_release(console: Console, summary: JsonObject, source_path: str | None = None) -> None:
    """A run with only a success rate gets a line or two, since its table would repeat that."""
    release = summary["release"]
    notes = [("Per trial", usage_words(summary["cost"]))]
    notes += predictability_words(summary["predictability"])
    if not _has_more_than_success(release):
        for label, words in notes:
            if words:
                console.print(f"{label}: {words}.")
        return
    notes.insert(1, ("Best of k", best_of_k_words(summary["cost"])))
    notes.append(("Consistency", consistency_words(summary["consistency"])))
    console.print()
    console.print(Text("Release table", "bold"))
    _print_rows(console, [*release_rows(release), *(note for note in notes if note[1])])
    console.print(scope_words(release))
    if (safety := summary["safety"]) and safety["by_severity"]["high"]:
        console.print()
        for line in _high_severity(safety, source_path):
            console.print(line)


def print_release_pair(console: Console, baseline: JsonObject, candidate: JsonObject) -> None:
    """Both are `release` blocks."""
    console.print()
    heading = [Text(word, "bold") for word in ("Release table", "Baseline", "Candidate")]
    _print_rows(console, [heading, *pair_rows(baseline, candidate)], indent=0)
    scopes = scope_words(baseline), scope_words(candidate)
    if scopes[0] == scopes[1]:
        console.print(scopes[0])
    else:
        console.print(f"Baseline: {scopes[0]}\nCandidate: {scopes[1]}")


def _has_more_than_success(release: JsonObject) -> bool:
    money = release["cost_per_accepted"], release["cost_per_accepted_at_least"]
    return bool(release["perturbations"] or release["constraint_violations"] or any(money))


def _print_rows(console: Console, rows: Iterable[Iterable[str | Text]], indent: int = 2) -> None:
    table = Table.grid(padding=(0, 2))
    for row in rows:
        table.add_row(*row)
    table.columns[0].no_wrap = True
    for column in table.columns[1:]:
        column.overflow = "fold"
    console.print(Padding(table, (0, 0, 0, indent), expand=False))


def _high_severity(safety: JsonObject, source_path: str | None) -> Iterator[str | Text]:
    trials, count = safety["high_severity_trials"], safety["by_severity"]["high"]
    yield Text(f"High-severity violations, which fail any gate: {count:,}", "bold red")
    for trial in trials[:_MOST_TRIALS_SHOWN]:
        number = "" if trial["trial_id"] is None else f"trial {trial['trial_id']}, "
        what = ": ".join(str(part) for part in (trial["constraint"], trial["reason"]) if part)
        yield f"  {number}{clip(trial['condition_id'], 40)}: {clip(what, 90)}"
    numbers = [str(trial["trial_id"]) for trial in trials if trial["trial_id"] is not None]
    others = numbers[_MOST_TRIALS_SHOWN : _MOST_TRIALS_SHOWN + _MOST_IDS_SHOWN]
    if others:
        yield f"  also trial{'s' * (len(others) > 1)} {', '.join(others)}"
    if (unshown := count - _MOST_TRIALS_SHOWN - len(others)) > 0:
        yield f"  and {unshown:,} more, under safety.high_severity_trials in --json"
    if numbers and source_path:
        command = shlex.join(["failrate", "show", source_path, "--trial", numbers[0]])
        yield f"  Read one: {command}"
