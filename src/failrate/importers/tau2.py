"""tau2-bench: one JSON file, or results.json beside a folder of simulations."""

from __future__ import annotations

from collections.abc import Iterator

from failrate.files.tables.cells import read_number, read_whole
from failrate.files.tables.datafile import DataFile
from failrate.importers.fields import amount, checked, error, present, rows_of, text, total
from failrate.importers.options import ImportOptions
from failrate.importers.scores import misses_reward, read_score, rewarded
from failrate.importers.transcript import events_of, last_reply
from failrate.importers.trials import Trials
from failrate.jsondata import Json, JsonObject, as_text, dig, mapping, objects
from failrate.records import Record, Source, Stage, outcome_record

_INFRASTRUCTURE = "infrastructure_error"
_ORDINARY_ENDS = (None, "user_stop", "agent_stop")
_OUT_OF_STEPS = "max_steps"
_SAID_ALREADY = ("temperature", "reasoning_effort", "seed", "num_retries")


def recognises(file: DataFile) -> bool:
    document = mapping(file.document) if file.kind == "json" else {}
    if "agent_info" in mapping(document.get("info")):
        return "tasks" in document or "simulations" in document
    return bool(
        {"reward_info", "termination_reason"} & mapping(dig(document, "simulations", 0)).keys()
    )


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    info = mapping(file.document.get("info"))
    agent = mapping(info.get("agent_info"))
    domain = text(dig(info, "environment_info", "domain_name"))
    arguments = mapping(agent.get("llm_args"))
    settings = present(
        agent=agent.get("implementation"),
        temperature=arguments.get("temperature"),
        reasoning_effort=arguments.get("reasoning_effort"),
        simulated_user=dig(info, "user_info", "llm"),
        llm_args={key: value for key, value in arguments.items() if key not in _SAID_ALREADY},
    )
    name = f"tau2 {domain}" if domain else "tau2"
    trials = Trials(file.path, "tau2", name, text(agent.get("llm")), settings, domain)
    trials.commit = text(info.get("git_commit"))
    tasks = {as_text(task.get("id")): task for task in objects(file.document.get("tasks"))}
    for number, row in enumerate(_simulations(file), 1):
        what = f"the reward of simulation {number}"
        record = _record(
            row, read_score(dig(row, "reward_info", "reward"), file.path, what), options
        )
        task = tasks.get(record.case_id)
        instructions = dig(task, "user_scenario", "instructions")
        trials.add(record, input=instructions, expected=_expected(dig(task, "evaluation_criteria")))
        trials.run_id = trials.run_id or text(row.get("id"))
    trials.planned = dict.fromkeys(tasks, read_whole(info.get("num_trials")) or 0)
    return [trials.source()]


def _expected(criteria: Json) -> JsonObject | None:
    """The tool calls that solve the task, and what the agent must tell the user."""
    if dig(criteria, "actions") is None:
        return None
    actions = [
        {"name": action.get("name"), "arguments": action.get("arguments")}
        for action in objects(criteria["actions"])
    ]
    return {"actions": actions, **present(outputs=criteria.get("communicate_info") or None)}


def _simulations(file: DataFile) -> Iterator[JsonObject]:
    if rows := file.document.get("simulations"):
        yield from rows_of(rows, file.path, "task_id")
    elif "simulations" not in file.document or file.document.get("simulation_index"):
        for path in sorted((file.path.parent / "simulations").glob("*.json")):
            yield checked(DataFile(path).document, path, "this simulation", "task_id")


def _record(row: JsonObject, reward: float | None, options: ImportOptions) -> Record:
    end = text(row.get("termination_reason"))
    failed = None if reward is None else misses_reward(reward, options.threshold)
    if end == _INFRASTRUCTURE:
        failed = None
    elif reward is None and end not in _ORDINARY_ENDS:
        failed = True
    reason = _reason(row, end, reward) if failed is not False else None
    crashed = failed is not False and end not in (*_ORDINARY_ENDS, _OUT_OF_STEPS)
    events = events_of(row.get("messages"))
    # The simulated user's messages carry its tokens, which aren't the agent's.
    used = [m.get("usage") for m in objects(row.get("messages")) if m.get("role") == "assistant"]
    return outcome_record(
        as_text(row["task_id"]),
        failed,
        repeat=read_whole(row.get("trial")),
        reason=reason,
        stage=Stage.EXECUTE if end == _INFRASTRUCTURE else Stage.MEASURE,
        checks=rewarded(reward, failed, reason, crashed=crashed),
        evidence=present(output=last_reply(events), events=events),
        started_at=text(row.get("start_time")),
        duration_s=amount(row.get("duration")),
        error=error(end or "", reason) if crashed else None,
        usage=present(
            input_tokens=total(dig(usage, "prompt_tokens") for usage in used),
            output_tokens=total(dig(usage, "completion_tokens") for usage in used),
            cost=amount(row.get("agent_cost")),
        ),
    )


def _reason(row: JsonObject, end: str | None, reward: float | None) -> str:
    if end not in _ORDINARY_ENDS:
        return ": ".join(filter(None, [end, text(dig(row, "info", "error"))]))
    if reward is None:
        return "it has no reward"
    parts = mapping(dig(row, "reward_info", "reward_breakdown"))
    missed = [name for name, part in parts.items() if read_number(part) != 1]
    return f"reward {reward:g}" + (f" (missed: {', '.join(missed)})" if missed else "")
