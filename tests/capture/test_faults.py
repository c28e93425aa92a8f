"""Faults injected through the recorder, as an application meets them."""

import http.client
import json
import os
import urllib.error
import urllib.request

import pytest

import failrate
from support.capturing import agent
from support.scripted_model import Say


def run(tmp_path, system, fault, checks):
    experiment = failrate.Experiment(
        cases=[{"id": "a", "input": "boots"}],
        system={"python": system},
        capture=True,
        checks=checks,
        perturbations=[{"id": "p", **fault}],
    )
    done = failrate.run(experiment, tmp_path / "out", trials=1, isolation="none")
    [struck] = [record for record in done.records if record.perturbation_id]
    return done.summary(), struck


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])
@pytest.mark.parametrize(
    ("kind", "met"),
    [
        ("rate_limit", "429"),
        ("error", "500"),
        ("timeout", "timed out"),
        ("disconnect", "RemoteDisconnected|IncompleteRead"),
        ("truncated", '"finish_reason":"length"'),
        ("empty", '"content":""'),
    ],
)
def test_an_application_that_asks_again_recovers(tmp_path, model, stream, kind, met):
    model.script = lambda heard: Say("fine")
    body = json.dumps({"messages": [{"role": "user", "content": "hi"}], "stream": stream}).encode()

    def persistent(said):
        url, seen = os.environ["OPENAI_BASE_URL"] + "/chat/completions", []
        while not seen or "fine" not in seen[-1]:
            patience = 0.5 if kind == "timeout" else 30
            try:
                with urllib.request.urlopen(url, body, timeout=patience) as reply:
                    seen.append(reply.read().decode())
            except (OSError, http.client.HTTPException) as error:
                seen.append(type(error).__name__ + str(error)[:30])
        return seen

    summary, struck = run(tmp_path, persistent, {"model_fault": kind}, [{"contains": "fine"}])
    assert any(word in struck.evidence["output"][0] for word in met.split("|"))
    assert struck.execution["usage"]["retries"] >= 1
    assert (summary["recovery"]["completed"], summary["robustness"]) == (1, {"model_fault": 1})
    assert not struck.evidence.get("gaps")


@pytest.mark.parametrize(
    ("fault", "told"),
    [({"after_effect": True}, "Error: look_up timed out"), ({"kind": "malformed"}, "fo\ufffd")],
)
def test_the_model_is_told_of_a_tool_fault(tmp_path, model, fault, told):
    def script(heard):
        calls = [("look_up", {"n": n}) for n in (1, 2)]
        return Say("|".join(heard.results)) if heard.results else Say(calls=calls)

    model.script = script
    checks = [{"equals": "found|found"}]
    summary, struck = run(tmp_path, lambda said: agent(said), {"tool_fault": fault}, checks)
    assert struck.evidence["output"] == f"{told}|found"
    assert (summary["recovery"]["fired"], summary["robustness"]) == (1, {"tool_fault": 0})


def test_a_tool_that_logs_itself_is_struck_once_and_counted_once(tmp_path, model):
    @failrate.tool
    def look_up(what):
        return "found"

    def careful(said):
        def post(url, body):
            for message in body["messages"][2:]:
                try:
                    message["content"] = look_up(said)
                except TimeoutError:
                    message["content"] = "slow"
            return json.load(urllib.request.urlopen(url, json.dumps(body).encode()))

        return agent(said, post)

    checks = [{"tool_called": {"tool": "look_up", "times": 1}}]
    _, struck = run(tmp_path, careful, {"tool_fault": {"after_effect": True}}, checks)
    assert struck.failed is False
    assert [heard.results for heard, _ in model.served].count(["slow"]) == 1
