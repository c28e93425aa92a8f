"""The examples of a coding agent and of MCP tools, each run from its spec."""

import contextlib
import os
import re
import socket
import sqlite3
import subprocess
import sys
from pathlib import Path

import pytest

import failrate
from support.experiments import wait_until
from support.mock_llm import MockLLM, Say
from support.trying import reasons_of, records_of

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture(autouse=True)
def this_python(project, monkeypatch):
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)


@pytest.mark.parametrize("agent", ["fix", "idle", "delete-tests"])
def test_only_the_agent_that_fixes_the_code_passes(agent):
    other = None if agent == "fix" else {"command": ["python", "agent.py", agent]}
    experiment = failrate.Experiment.from_file(EXAMPLES / "coding_agent", system=other)
    reasons = reasons_of(list(failrate.run(experiment, trials=1).records))
    tests = {"slug": "test_extra_spaces", "median": "test_even_count", "leap": "test_centuries"}
    for case, test in tests.items():
        [reason] = reasons[case]
        assert reason is None if agent == "fix" else f"FAIL: {test}" in reason


def cancels(request):
    order = int(re.search(r"\d+", request.prompt)[0])
    results = request.tool_results
    return results[0] if results else Say(calls=[("cancel_order", {"order": order})])


def test_chat_with_a_real_mcp_server(monkeypatch):
    with MockLLM(cancels) as mock:
        monkeypatch.setenv("MODEL_URL", mock.url)
        run = failrate.run(failrate.Experiment.from_file(EXAMPLES / "mcp"), trials=1)
    assert reasons_of(list(run.records)) == {"open": {None}, "shipped": {None}}
    offered = mock.requests[0].body["tools"][1]["function"]
    assert offered["description"] == "Cancel an order that hasn't shipped."
    assert offered["parameters"]["required"] == ["order"]


def test_the_same_server_over_http_until_it_is_lost():
    with contextlib.closing(sqlite3.connect("shop.db")) as database:
        database.executescript((EXAMPLES / "mcp/shop.sql").read_text())
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def ask(model, *cases, path="mcp"):
        with MockLLM(model) as mock:
            tools = [{"mcp": {"url": f"http://127.0.0.1:{port}/{path}"}}]
            system = {"chat": {"base_url": mock.url, "model": "m", "tools": tools}}
            return sorted(records_of(cases=cases, system=system), key=lambda r: r["case_id"])

    def kills(request):
        server.kill()
        server.wait()
        return cancels(request)

    with subprocess.Popen(
        [sys.executable, EXAMPLES / "mcp/server.py", "shop.db", str(port)]
    ) as server:
        try:
            wait_until(is_listening)
            done, refused = (each["evidence"]["output"] for each in ask(cancels, "17", "18"))
            assert done == "order 17 is cancelled"
            assert refused.startswith("Error: ") and "has shipped already" in refused
            wrong = ask(cancels, "17", path="other")[0]
            assert wrong["status"] == "invalid" and "HTTP 404" in wrong.reason
            assert ask(kills, "17")[0]["execution_metadata"]["error"]["kind"] == "mcp_lost"
        finally:
            server.kill()
