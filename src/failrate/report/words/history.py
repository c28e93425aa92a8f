"""A history in words and rows, for the terminal, Markdown and the page alike."""

from __future__ import annotations

from failrate.analysis.shapes.history import ChangeJson, HistoryJson, HistoryRun, Level
from failrate.report.words.gate import differing_parts
from failrate.report.words.summary import failed_of, span
from failrate.text import clip, listing, percent

RUN_HEADS = ("Run", "started (UTC)", "failed", "failure rate", "95% range", "")
_MOST_DIFFERENCES = 6


def date_of(run: HistoryRun) -> str:
    return (run["started_at"] or "no date")[:16].replace("T", " ")


def run_name(history: HistoryJson, index: int) -> str:
    """People count runs from 1."""
    run = history["runs"][index]
    return f"run {index + 1} ({date_of(run) if run['started_at'] else clip(run['path'], 60)})"


def run_rows(history: HistoryJson, most: int) -> list[list[str]]:
    """A row under `RUN_HEADS` for each of the latest runs."""
    marks = {
        change["run"]: "worse" if is_worse(change) else "better"
        for change in history["changes"]
        if change["kind"] == "step" and change["case"] is None
    }
    rows = []
    for index, run in list(enumerate(history["runs"]))[-most:]:
        notes = [marks.get(index), run["incomplete"] and "incomplete"]
        figures = [failed_of(run), percent(run["failure_rate"]), span(run["interval"])]
        name = f"{index + 1}  {run['path']}"
        rows.append([name, date_of(run), *figures, ", ".join(filter(None, notes))])
    return rows


def is_worse(change: ChangeJson) -> bool:
    return change["after"]["failure_rate"] > change["before"]["failure_rate"]


def change_lines(history: HistoryJson, change: ChangeJson) -> list[str]:
    """What changed and when, then the cases that it is in, then what differed between the runs."""
    before, after = change["before"], change["after"]
    whose = "the failure rate" + (
        f" of the case `{clip(change['case'], 80)}`" if change["case"] else ""
    )
    way = "rose" if is_worse(change) else "fell"
    old, new = percent(before["failure_rate"]), percent(after["failure_rate"])
    if change["kind"] == "slide":
        lines = [
            f"Little by little, {whose} {way} from {old} in {_runs(before)} to {new} in "
            f"{_runs(after)}. A gate against each previous run can miss this."
        ]
    else:
        lines = [f"At {run_name(history, change['run'])}, {whose} {way} from {old} to {new}."]
    if change["cases"]:
        lines.append(f"It is clearest in {listing([f'`{clip(c, 60)}`' for c in change['cases']])}.")
    found = [
        "{} from {} to {}".format(
            item["key"], *differing_parts(item["baseline"], item["candidate"])
        )
        for item in change["differences"]
    ]
    if more := len(found[_MOST_DIFFERENCES:]):
        found[_MOST_DIFFERENCES:] = [f"{more:,} more"]
    nothing = "No recorded setting changed. The cause may be the model, a service or data."
    return [*lines, f"What changed: {'; '.join(found)}." if found else nothing]


def _runs(level: Level) -> str:
    first, last = level["first_run"] + 1, level["last_run"] + 1
    return f"run {first}" if first == last else f"runs {first} to {last}"
