"""Terminal-Bench 1: a run's results.json, or one trial's."""

from __future__ import annotations

import re
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.tables.cells import read_number, read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers.fields import error, present, rows_of, seconds_between, text
from failrate.importers.options import ImportOptions
from failrate.importers.scores import fails, read_score
from failrate.importers.trials import Trials
from failrate.jsondata import JsonObject, as_text, dig, mapping
from failrate.records import Record, Source, outcome_record

_ATTEMPT = re.compile(r"\.(\d{1,6})-of-(\d{1,6})(?:\.|$)")
_NO_ERROR = (None, "unset", "none")


def recognises(file: DataFile) -> bool:
    document = file.document if file.kind == "json" else None
    row = mapping(dig(document, "results", 0) or document)
    marks = {"trial_name", "is_resolved", "failure_mode"} & row.keys()
    return (
        ("is_resolved" in marks or len(marks) > 1) and "task_id" in row and "agent_info" not in row
    )


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    whole_run = "results" in file.document
    about = _run_metadata(file.path.parent) if whole_run else {}
    system = " with ".join(filter(None, map(text, map(about.get, ("agent_name", "model_name")))))
    settings = present(agent=about.get("agent_name"), agent_kwargs=about.get("agent_kwargs"))
    trials = Trials(file.path, "terminal-bench", "terminal-bench", system or None, settings)
    trials.facts = {"whole_folder": whole_run}
    trials.run_id = text(file.document.get("id"))
    attempts = read_whole(about.get("n_attempts")) or 0
    rows = file.document["results"] if whole_run else [file.document]
    for number, row in enumerate(rows_of(rows, file.path, "task_id"), 1):
        what = f"is_resolved in result {number}"
        score = read_score(row.get("is_resolved"), file.path, what)
        attempt = _ATTEMPT.search(as_text(row.get("trial_name")))
        attempts = max(attempts, int(attempt[2]) if attempt else 0)
        repeat = max(int(attempt[1]) - 1, 0) if attempt else None
        # A trial that was never graded counts against the agent, as it does in the benchmark.
        failed = score is None or fails(score, None, file.path, what)
        trials.add(_record(row, failed, repeat), input=row.get("instruction"))
    if whole_run:
        listed = about.get("task_ids")
        names = [as_text(task) for task in listed] if isinstance(listed, list) else []
        tasks = [*trials.cases, *(task for task in names if "*" not in task)]
        trials.planned = dict.fromkeys(tasks, attempts)
        figure = read_number(file.document.get("accuracy"))
        trials.compare_with("Terminal-Bench", figure, "its total doesn't match its own results")
    return [trials.source()]


def _run_metadata(folder: Path) -> JsonObject:
    try:
        return mapping(DataFile(folder / "run_metadata.json").document)
    except BadInput:
        return {}


def _record(row: JsonObject, failed: bool, repeat: int | None) -> Record:
    mode = text(row.get("failure_mode"))
    crashed = failed and mode not in _NO_ERROR
    tests = mapping(row.get("parser_results"))
    red = ", ".join(name for name, result in tests.items() if result != "passed")
    reason = mode if crashed else f"failed: {red}" if red else "not resolved"
    tokens = [read_whole(row.get(f"total_{side}_tokens")) for side in ("input", "output")]
    duration = seconds_between(row.get("agent_started_at"), row.get("agent_ended_at"))
    if duration is None:
        duration = seconds_between(row.get("trial_started_at"), row.get("trial_ended_at"))
    return outcome_record(
        as_text(row["task_id"]),
        failed,
        repeat=repeat,
        reason=reason if failed else None,
        evidence=present(input=row.get("instruction"), after=tests),
        started_at=text(row.get("trial_started_at")),
        duration_s=duration,
        error=error(mode or "", mode) if crashed else None,
        # Agents that don't count their tokens report 0.
        usage=present(input_tokens=tokens[0], output_tokens=tokens[1]) if any(tokens) else None,
        observed=present(recording=text(row.get("recording_path"))),
    )
