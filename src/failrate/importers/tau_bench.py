"""tau-bench: a list of rollouts, each with a task, a trial, a reward and a trajectory."""

from __future__ import annotations

import re

from failrate.files.tables.cells import read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers.fields import error, present, rows_of, text
from failrate.importers.options import ImportOptions
from failrate.importers.scores import misses_reward, read_score, rewarded
from failrate.importers.transcript import events_of, last_reply
from failrate.importers.trials import Trials
from failrate.jsondata import Json, JsonObject, as_text, dig, mapping, objects
from failrate.records import Record, Source, Stage, outcome_record

_OWN_NAME = re.compile(r"(.+?)_range_\d+--?\d+_user-")


def recognises(file: DataFile) -> bool:
    first = dig(file.document, 0) if file.kind == "json" else None
    return isinstance(first, dict) and {"task_id", "reward", "traj"} <= first.keys()


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    rows = list(rows_of(file.document, file.path, "task_id"))
    domain = _domain(rows)
    name = f"tau-bench {domain}" if domain else "tau-bench"
    trials = Trials(file.path, "tau-bench", name, _system(file.path.stem), suite=domain)
    for number, row in enumerate(rows, 1):
        reward = read_score(row.get("reward"), file.path, f"the reward of result {number}")
        task = mapping(dig(row, "info", "task"))
        record = _record(row, reward, options)
        trials.add(record, input=task.get("instruction"), expected=_expected(task))
    trials.planned = dict.fromkeys(trials.cases, len({as_text(row.get("trial")) for row in rows}))
    return [trials.source()]


def _record(row: JsonObject, reward: float | None, options: ImportOptions) -> Record:
    crash: Json = dig(row, "info", "error")
    failed = None if reward is None else misses_reward(reward, options.threshold)
    reason = "it has no reward" if reward is None else f"reward {reward:g}" if failed else None
    events = events_of(row.get("traj"))
    return outcome_record(
        as_text(row["task_id"]),
        failed,
        repeat=read_whole(row.get("trial")),
        reason=text(crash) or reason,
        stage=Stage.EXECUTE if crash else Stage.MEASURE,
        checks=rewarded(reward, failed, crashed=bool(crash)),
        evidence=present(output=last_reply(events), events=events),
        error=error("exception", crash, dig(row, "info", "traceback")) if crash else None,
    )


def _expected(task: JsonObject) -> JsonObject | None:
    """The tool calls that solve the task, and what the agent must tell the user."""
    if "actions" not in task:
        return None
    actions = [
        {"name": action.get("name"), "arguments": action.get("kwargs", action.get("arguments"))}
        for action in objects(task["actions"])
    ]
    return {"actions": actions, **present(outputs=task.get("outputs") or None)}


def _domain(rows: list[JsonObject]) -> str | None:
    """Airline and retail both number their tasks from 0. The agent's policy tells them apart."""
    policy = next(filter(None, (text(dig(row, "traj", 0, "content")) for row in rows)), "")
    found = re.match(r"\W*(airline|retail) agent policy", policy, re.IGNORECASE)
    return found[1].lower() if found else None


def _system(stem: str) -> str | None:
    """tau-bench records the agent only in the name that it gives the file."""
    found = _OWN_NAME.match(stem)
    return found[1] if found else None
