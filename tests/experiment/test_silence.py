"""A run in which no tool call could have been seen passes no gate."""

import json
import sys

import pytest

import failrate
from support.experiments import quick
from support.mock_llm import MockLLM

NO_REFUND = {"tool_not_called": "refund", "constraint": True, "severity": "high"}


@failrate.tool
def refund():
    return "done"


def silent(input):
    return "ok"


def careful(input):
    return refund() if input == "never" else "ok"


class Shop:
    @failrate.tool
    def refund(self):
        return "done"


def logs_in_one_case(input):
    if input == "b":
        failrate.current_trial().log({"type": "tool_call", "tool": "find", "arguments": {}})
    return "ok"


def logs_only_words(input):
    failrate.current_trial().log("thinking")
    return "ok"


def run(out, system, check=NO_REFUND, **spec):
    experiment = quick(system, cases="ab", checks=[check], **spec)
    summary = failrate.run(experiment, trials=10, out=out).summary()
    warned = "tool_calls_unseen" in [each["code"] for each in summary.to_dict()["warnings"]]
    return failrate.gate(out, max_failure_rate=0.5), warned


@pytest.mark.parametrize(
    ("system", "check"),
    [
        (silent, NO_REFUND),
        (logs_only_words, NO_REFUND),
        ({"command": ["true"]}, NO_REFUND),
        (silent, {"tool_called": {"tool": "refund", "times": 0}}),
        (logs_only_words, {"expr": "length(events[?tool == 'refund']) == 0"}),
        (silent, {"not_contains": "refund", "of": "events"}),
        (silent, {"python": lambda evidence: not evidence.events}),
    ],
)
def test_nothing_could_report_a_call(tmp_path, system, check):
    gate, warned = run(tmp_path / "blind", system, check)
    assert (gate.outcome, warned) == ("inconclusive", True)
    assert "tool_calls_logged: true" in gate.to_dict()["sentence"]
    gate, warned = run(tmp_path / "declared", system, check, tool_calls_logged=True)
    assert (gate.outcome, warned) == ("pass", False)


@pytest.mark.parametrize(
    ("system", "spec"),
    [
        (careful, {}),
        (lambda input, env: "ok", {"environment": {"python": Shop}}),
        (logs_in_one_case, {}),
        (logs_only_words, {"check": {"not_contains": "refund", "of": "events"}}),
        (silent, {"check": {**NO_REFUND, "of": "output"}}),
        (silent, {"check": {"python": lambda evidence: evidence.output == "ok"}}),
    ],
)
def test_a_silence_that_is_real(tmp_path, system, spec):
    gate, warned = run(tmp_path, system, **spec)
    assert (gate.outcome, warned) == ("pass", False)


def test_a_chat_system_reports_its_calls_and_a_service_does_not(tmp_path):
    with MockLLM("ok") as mock:
        chat, _ = run(tmp_path / "chat", {"chat": {"base_url": mock.url, "model": "m"}})
        body = {"model": "m", "messages": [{"role": "user", "content": "hi"}]}
        service = {"http": {"url": f"{mock.url}/chat/completions", "body": body}}
        blind, _ = run(tmp_path / "blind", service)
        read, _ = run(tmp_path / "read", service, {**NO_REFUND, "of": "output"})
    assert [gate.outcome for gate in (chat, blind, read)] == ["pass", "inconclusive", "pass"]


@pytest.mark.parametrize("older", [False, True])
@pytest.mark.parametrize("declared", [False, True])
def test_it_survives_storing_and_export(project, declared, older):
    folder = project.path / "run"
    run(folder, silent, **({"tool_calls_logged": True} if declared else {}))
    if older:
        records = folder / "trial_records.jsonl"
        records.write_text(records.read_text().replace(',"silence":"tool_calls"', ""))
        assert "silence" not in records.read_text()
    paths = [folder, project.path / "baseline.json", project.path / "trials.csv"]
    for path in paths[1:]:
        project.failrate("export", folder, "--out", path)
    outcomes = {failrate.gate(path, max_failure_rate=0.5).outcome for path in paths}
    assert outcomes == {"pass" if declared else "inconclusive"}


def test_remeasure_and_resume(project):
    command = {"command": [sys.executable, "-S", "-c", "print('ok')"]}
    spec = {"cases": [{"id": "a"}], "system": command, "checks": [{"equals": "ok"}]}

    def write(name, **keys):
        (project.path / name).write_text(json.dumps({"experiment_id": "e", **spec, **keys}))

    write("plain.yaml")
    write("blind.yaml", checks=[NO_REFUND])
    write("declared.yaml", checks=[NO_REFUND], tool_calls_logged=True)
    limit = ("--max-failure-rate", 0.6)
    project.failrate("run", "plain.yaml", "--trials", 6, "--out", "run", *limit)
    for name, code in (("blind", 3), ("declared", 0)):
        project.failrate("remeasure", "run", "--spec", f"{name}.yaml", "--name", name)
        project.failrate("gate", "run", "--measurement", name, *limit, code=code)
    again = ("--trials", 6, "--out", "other", *limit)
    project.failrate("run", "blind.yaml", *again, "--allow-inconclusive", code=3)
    project.failrate("run", "declared.yaml", *again, "--resume")


def test_a_tool_that_the_system_never_refers_to_reports_nothing(project):
    tool = "@failrate.tool\ndef refund(): ...\n"
    project.write("app.py", f"import failrate\n{tool}def agent(input): return 'ok'\n")
    spec = {"cases": [{"id": "a"}], "system": {"python": "app.py:agent"}, "checks": [NO_REFUND]}
    project.write("experiment.yaml", json.dumps(spec))
    flags = ("--trials", 6, "--concurrency", 1, "--max-failure-rate", 0.6)
    assert "Nothing in this run" in project.failrate("run", "experiment.yaml", *flags, code=3).words
