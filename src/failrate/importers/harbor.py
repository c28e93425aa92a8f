"""Terminal-Bench 2, which Harbor runs: a job's result.json, or one trial's."""

from __future__ import annotations

from collections import defaultdict

from failrate.files.tables.cells import read_whole
from failrate.files.tables.datafile import DataFile
from failrate.files.tables.table import OtherContent
from failrate.importers.fields import (
    amount,
    checked,
    error,
    present,
    rows_of,
    seconds_between,
    text,
    total,
)
from failrate.importers.options import ImportOptions
from failrate.importers.scores import choose_scorer, fails, read_score, rewarded
from failrate.importers.spool import Spool
from failrate.importers.trials import Trials
from failrate.jsondata import JsonObject, as_text, dig, digest, mapping, objects
from failrate.records import Record, Source, Stage, outcome_record

_NOT_THE_AGENTS = {
    "EnvironmentStartTimeoutError": Stage.RESET,
    "AgentSetupTimeoutError": Stage.RESET,
    "ApiRateLimitError": Stage.RATE_LIMIT,
    "ApiUsageLimitError": Stage.RATE_LIMIT,
    "AgentAuthenticationError": Stage.RESET,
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
    if not rows:
        remedy = "Give the job's folder, in which each trial has a folder with a result.json."
        raise OtherContent("it is Harbor's summary, which holds no trials.", remedy, file=file.path)
    systems: dict[tuple[str | None, ...], Trials] = {}
    spool = Spool()
    versions = defaultdict[str | None, set[str]](set)
    for row in rows:
        versions[_system(row)].update(filter(None, [_version(row)]))
    for row in rows:
        system, suite = _system(row), text(row.get("source"))
        settings = _settings(row, versions[system])
        key = (system, suite, digest(settings))
        if key not in systems:
            name = suite or "terminal-bench"
            systems[key] = Trials(file.path, "harbor", name, system, settings, suite, spool=spool)
            systems[key].run_id = text(row.get("id"))
            systems[key].facts = {"whole_folder": "task_name" not in file.document}
        what = f"the reward of {as_text(row.get('trial_name'))}"
        score = read_score(dig(row, "verifier_result", "rewards", scorer), file.path, what)
        failed = None if score is None else fails(score, options.threshold, file.path, what)
        systems[key].add(_record(row, scorer, score, failed))
    planned = read_whole(file.document.get("n_total_trials")) or 0
    for trials in systems.values():
        if planned > len(rows):
            trials.incomplete = f"{planned - len(rows):,} of {planned:,} planned trials never ran"
        # Harbor leaves invalid rewards out of its own figure, since it began to mark them.
        marked = any("reward_valid" in row for row in rows)
        if not marked and (invalid := trials.attempts.total() - trials.valid):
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


def _system(row: JsonObject) -> str | None:
    parts = (dig(row, "agent_info", "name"), dig(row, "agent_info", "model_info", "name"))
    return " with ".join(filter(None, map(text, parts))) or None


def _version(row: JsonObject) -> str | None:
    version = text(dig(row, "agent_info", "version"))
    return None if version == "unknown" else version


def _settings(row: JsonObject, versions: set[str]) -> JsonObject:
    config = mapping(row.get("config"))
    agent = mapping(config.get("agent"))
    patience = config.get("agent_timeout_multiplier") or config.get("timeout_multiplier")
    # An agent that never got installed can't tell its version, and goes with those that could.
    version = _version(row) or min(versions, default=None)
    return present(
        agent=dig(row, "agent_info", "name"),
        version=version,
        **{key: agent.get(key) for key in ("kwargs", "skills", "override_timeout_sec")},
        mcp_servers=[server.get("name") for server in objects(agent.get("mcp_servers"))],
        timeout_multiplier=None if patience == 1 else patience,
    )


def _fault(row: JsonObject, crash: JsonObject) -> Stage | None:
    """Where the trial broke, if that was through no fault of the agent."""
    stage = _NOT_THE_AGENTS.get(as_text(crash.get("exception_type")))
    if (agents := dig(crash, "policy", "has_valid_reward")) is not None:
        return None if agents else stage or Stage.EXECUTE
    if crash and not stage and "agent_execution" in row and not row["agent_execution"]:
        return None if row.get("step_results") else Stage.RESET
    return stage


def _record(row: JsonObject, scorer: str, score: float | None, failed: bool | None) -> Record:
    steps = objects(row.get("step_results"))
    crashes = objects([part.get("exception_info") for part in (row, *steps)])
    crash = next((each for each in crashes if _fault(row, each)), crashes[0] if crashes else {})
    kind, stage = text(crash.get("exception_type")), _fault(row, crash)
    if kind and not stage and failed is None:
        failed = True
    elif row.get("reward_valid") is False or (
        stage is Stage.RATE_LIMIT and failed and "reward_valid" not in row
    ):
        failed = None
    problem = kind and error(kind, crash.get("exception_message"), crash.get("exception_traceback"))
    reason = "it has no reward" if score is None else f"reward {score:g}"
    if failed is None and score is not None:
        reason = "Harbor marked its reward as invalid"
    used = objects([row.get("agent_result")]) or objects([s.get("agent_result") for s in steps])
    costs = [cost for each in used if (cost := amount(each.get("cost_usd"))) is not None]
    timing = mapping(row.get("agent_execution"))
    return outcome_record(
        as_text(row["task_name"]),
        failed,
        reason=None if failed is False else problem["message"] if problem else reason,
        stage=stage or Stage.MEASURE,
        checks=rewarded(score, failed, reason, crashed=bool(problem), name=scorer),
        started_at=text(row.get("started_at")),
        duration_s=seconds_between(timing.get("started_at"), timing.get("finished_at")),
        error=problem if failed is not False else None,
        usage=present(
            input_tokens=total(each.get("n_input_tokens") for each in used),
            output_tokens=total(each.get("n_output_tokens") for each in used),
            cached_tokens=total(each.get("n_cache_tokens") for each in used),
            cost=sum(costs) if costs else None,
        ),
    )
