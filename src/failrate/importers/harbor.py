"""Terminal-Bench 2, which Harbor runs: a job's result.json, or one trial's."""

from __future__ import annotations

from failrate.files.tables.cells import read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers.fields import (
    amount,
    checked,
    error,
    present,
    rows_of,
    seconds_between,
    text,
)
from failrate.importers.options import ImportOptions
from failrate.importers.scores import choose_scorer, fails, read_score
from failrate.importers.spool import Spool
from failrate.importers.trials import Trials
from failrate.jsondata import JsonObject, as_text, dig, mapping
from failrate.records import Record, Source, Stage, outcome_record

_NOT_THE_AGENTS = {
    "EnvironmentStartTimeoutError": Stage.RESET,
    "AgentSetupTimeoutError": Stage.RESET,
    "CancelledError": Stage.INTERRUPTED,
    "AddTestsDirError": Stage.MEASURE,
    "DownloadVerifierDirError": Stage.MEASURE,
    "RewardFileEmptyError": Stage.MEASURE,
    "RewardFileNotFoundError": Stage.MEASURE,
    "VerifierOutputParseError": Stage.MEASURE,
    "VerifierTimeoutError": Stage.MEASURE,
}


def recognises(file: DataFile) -> bool:
    keys = mapping(file.document).keys() if file.kind == "json" else set()
    return {"n_total_trials", "stats"} <= keys or {"task_name", "trial_name", "agent_info"} <= keys


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    rows = _rows(file)
    names = {name: None for row in rows for name in mapping(dig(row, "verifier_result", "rewards"))}
    wanted = options.scorer or ("reward" if "reward" in names else None)
    scorer = choose_scorer(names, wanted, file.path) or "reward"
    systems: dict[tuple[str | None, ...], Trials] = {}
    spool = Spool()
    for row in rows:
        agent, suite = row.get("agent_info"), text(row.get("source"))
        parts = (dig(agent, "name"), dig(agent, "model_info", "name"))
        key = (" with ".join(filter(None, map(text, parts))) or None, suite)
        if key not in systems:
            name = suite or "terminal-bench"
            systems[key] = Trials(file.path, "harbor", name, key[0], suite=suite, spool=spool)
            systems[key].run_id = text(row.get("id"))
        what = f"the reward of {as_text(row.get('trial_name'))}"
        score = read_score(dig(row, "verifier_result", "rewards", scorer), file.path, what)
        failed = None if score is None else fails(score, options.threshold, file.path, what)
        systems[key].add(_record(row, score, failed))
    planned = read_whole(file.document.get("n_total_trials")) or 0
    for trials in systems.values():
        if planned > len(rows):
            trials.incomplete = f"{planned - len(rows):,} of {planned:,} planned trials never ran"
        if invalid := trials.attempts.total() - trials.valid:
            why = f"it counts as 0 the {invalid:,} that its own set-up or verifier left unscored"
            trials.compare_with("Harbor", trials.passed / trials.attempts.total(), why)
    return [trials.source() for trials in systems.values()]


def _rows(file: DataFile) -> list[JsonObject]:
    if "task_name" in file.document:
        return list(rows_of([file.document], file.path, "task_name"))
    if rows := file.document.get("trial_results"):
        return list(rows_of(rows, file.path, "task_name"))
    paths = sorted(file.path.parent.glob("*/result.json"))
    return [checked(DataFile(path).document, path, "this trial", "task_name") for path in paths]


def _record(row: JsonObject, score: float | None, failed: bool | None) -> Record:
    crash = mapping(row.get("exception_info"))
    kind = text(crash.get("exception_type"))
    stage = _NOT_THE_AGENTS.get(kind or "")
    if kind and not stage and "agent_execution" in row and not row["agent_execution"]:
        stage = Stage.RESET
    if failed is None and kind and not stage:
        failed = True
    problem = kind and error(kind, crash.get("exception_message"), crash.get("exception_traceback"))
    reason = "it has no reward" if score is None else f"reward {score:g}"
    used, timing = mapping(row.get("agent_result")), mapping(row.get("agent_execution"))
    return outcome_record(
        as_text(row["task_name"]),
        failed,
        reason=None if failed is False else problem["message"] if problem else reason,
        stage=stage or Stage.MEASURE,
        started_at=text(row.get("started_at")),
        duration_s=seconds_between(timing.get("started_at"), timing.get("finished_at")),
        error=problem if failed is not False else None,
        usage=present(
            input_tokens=read_whole(used.get("n_input_tokens")),
            output_tokens=read_whole(used.get("n_output_tokens")),
            cached_tokens=read_whole(used.get("n_cache_tokens")),
            cost=amount(used.get("cost_usd")),
        ),
    )
