import json
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import failrate
from failrate.errors import BadInput, RunAborted
from failrate.programs import server as servers
from support.experiments import is_running, wait_until
from support.mock_llm import PROTOCOLS, MockLLM, Say
from support.trying import records_of

SERVER = Path(__file__).parents[1] / "support/mcp_server.py"


@pytest.fixture
def pids(project):
    return project.path / "pids"


def stdio(pids, *mode, **more):
    return {"mcp": {"command": [sys.executable, str(SERVER), str(pids), *mode], **more}}


def running(pids):
    return [pid for pid in map(int, pids.read_text().split()) if is_running(pid)]


def obedient(request):
    """Calls the tools that the input names, one a step, and answers with their results."""
    names, results = request.prompt.split(), request.tool_results
    return (
        Say(calls=[(names[len(results)], {})]) if len(results) < len(names) else "|".join(results)
    )


def chat(mock, *tools, **more):
    return {"chat": {"base_url": mock.url, "model": "m", "tools": list(tools), **more}}


def calls(record):
    return [event for event in record["evidence"]["events"] if event["type"] == "tool_call"]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_every_page_of_tools_is_offered_and_errors_reach_the_model(pids, protocol):
    with MockLLM(obedient) as mock:
        system = chat(mock, stdio(pids, env={"GREETING": "hi"}), protocol=protocol)
        [record] = records_of(cases=["fail refuse files_read"], system=system)
    offered = [each.get("function", each)["name"] for each in mock.requests[0].body["tools"]]
    assert offered == ["count", "files_read", "fail", "refuse", "hang", "die"]
    long = "hi" + "é" * 100_000
    assert record["evidence"]["output"] == f"Error: no such order|Error: not allowed|{long}"
    assert [(call["tool"], call.get("error")) for call in calls(record)] == [
        ("fail", "ToolError: no such order"),
        ("refuse", "ToolError: not allowed"),
        ("files.read", None),
    ]


def test_a_server_is_fresh_for_a_trial_and_lasts_through_its_turns(project, pids):
    project.write("empty/.keep", "")
    with MockLLM(Say(calls=[("count", {})]), "a", Say(calls=[("count", {})]), "b") as mock:
        mock.steps = [*mock.steps, *mock.steps]
        records = records_of(
            cases=[{"id": "a", "turns": ["one", "two"]}],
            system=chat(mock, stdio(pids, "saves")),
            environment={"directory": "empty"},
            trials=2,
            concurrency=1,
        )
    assert [[call["result"] for call in calls(each)] for each in records] == [["1", "2"]] * 2
    assert [each["evidence"]["after"]["count.txt"] for each in records] == ["2", "2"]
    assert len(set(pids.read_text().split())) == 2


@pytest.mark.parametrize(("after_effect", "next_count"), [(False, "1"), (True, "2")])
def test_a_tool_fault(pids, after_effect, next_count):
    fault = {"tool": "count", "kind": "timeout", "after_effect": after_effect}
    with MockLLM(obedient) as mock:
        records = records_of(
            cases=["count count"],
            system=chat(mock, stdio(pids)),
            perturbations=[{"id": "lost", "tool_fault": fault}],
        )
    [struck] = [record for record in records if "perturbation" in record]
    assert struck["perturbation"]["applied"]
    assert struck["evidence"]["output"] == f"Error: TimeoutError: count timed out|{next_count}"


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_no_server_outlives_its_trial(pids, isolation, monkeypatch):
    monkeypatch.setattr(servers.Server.stop, "__defaults__", (0.1,))
    is_running = "grep -qs '^State:.[^Z]' /proc/$pid/status"
    none_left = f"sleep 0.2; for pid in $(cat {pids}); do {is_running} && exit 1; done; true"
    with MockLLM(obedient) as mock:
        records = records_of(
            cases=["hang", "die", "count"],
            system=chat(mock, stdio(pids, "stubborn")),
            checks=[{"command": ["sh", "-c", none_left], "constraint": True}],
            isolation=isolation,
            timeout=2,
            concurrency=1,
        )
    errors = {each["case_id"]: each["execution_metadata"]["error"] for each in records}
    assert (errors["hang"]["kind"], errors["die"]["kind"]) == ("timeout", "mcp_lost")
    assert errors["die"]["message"].endswith("exited with code 1: Error: out of memory")
    assert errors["count"] is None
    assert [check["passed"] for record in records for check in record.checks] == [True] * 3


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_no_server_outlives_a_run_that_is_stopped(project, pids, number):
    with MockLLM(obedient) as mock:
        spec = {
            "cases": [{"id": "a", "input": "hang"}],
            "system": chat(mock, stdio(pids, "stubborn")),
            "checks": [{"contains": "x"}],
        }
        project.write("experiment.yaml", json.dumps(spec))
        command = [sys.executable, "-m", "failrate", "run", "--trials", "1"]
        with subprocess.Popen(command, stdout=subprocess.DEVNULL) as run:
            wait_until(Path(f"{pids}.hanging").exists)
            run.send_signal(number)
    wait_until(lambda: not running(pids), 20)


def unused_address():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


def test_a_server_that_does_not_start_is_no_failure(project, pids):
    with MockLLM(obedient) as mock:
        troubles = {
            "it exited with code 1: Error: no database": stdio(pids, "broken"),
            "timed out": stdio(pids, "mute"),
            "ConnectError": {"mcp": {"url": unused_address()}},
        }
        for why, tool in troubles.items():
            experiment = failrate.Experiment(
                cases=[{"id": "a", "input": "count"}],
                system=chat(mock, tool),
                checks=[{"contains": "1"}],
                trial={"target_trials": 1, "step_timeout": 0.3 if why == "timed out" else 60},
            )
            records = list(failrate.run(experiment).records)
            assert {record["status"] for record in records} == {"invalid"}
            assert why in records[0].reason
    assert not mock.requests and not running(pids)


def test_a_name_that_two_tools_have_needs_a_prefix(pids):
    def count():
        return "mine"

    with MockLLM(obedient) as mock:
        for other in (count, stdio(pids)):
            with pytest.raises(RunAborted, match="two tools are named `count`"):
                records_of(system=chat(mock, other, stdio(pids)))
        system = chat(mock, count, stdio(pids, prefix="shop_"))
        [record] = records_of(cases=["count shop_count other"], system=system)
    assert record["evidence"]["output"].startswith("mine|1|Error: there is no tool `other`")
    assert "shop_die" in record["evidence"]["output"]


def test_refusals(pids, monkeypatch):
    def refusal(tool):
        system = {"chat": {"base_url": "http://127.0.0.1:1/v1", "model": "m", "tools": [tool]}}
        with pytest.raises(BadInput) as refused:
            records_of(system=system)
        return str(refused.value)

    assert "has both" in refusal({"mcp": {"command": "sh", "url": "http://127.0.0.1:1"}})
    assert "wasn't found" in refusal({"mcp": {"command": ["no-such-server"]}})
    assert "`command`" in refusal({"mcp": {"comand": "sh"}})
    monkeypatch.delitem(sys.modules, "failrate.llm.mcp.connection", raising=False)
    monkeypatch.setitem(sys.modules, "mcp", None)
    assert "pip install 'failrate[mcp]'" in refusal(stdio(pids))
