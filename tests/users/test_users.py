"""Simulated users, as part of the instrument: what they see, spend and get wrong."""

import contextlib
import json
import sys
import time
import zlib

import pytest

import failrate
from failrate.users import model
from support.conversing import ask_a_model, echo, played_by, said, talk
from support.experiments import quick
from support.mock_llm import PROTOCOLS, MockLLM, Say, error

STOP = "###STOP###"
CASES = [{"id": "a", "input": "My boots leak.", "user": "Your order is PRIVATE-4412."}]


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_each_side_sees_only_what_the_other_said(project, protocol):
    def look_up(order: str):
        """Find an order."""
        return "HIDDEN-result"

    steps = Say(calls=[("look_up", {"order": "HIDDEN"})]), "<think>HIDDEN</think>heard you", "heard"
    speech = (
        Say("<think>PRIVATE</think>Refund them.", input_tokens=500),
        Say(STOP, input_tokens=600),
    )
    with MockLLM(*steps) as agent, MockLLM(*speech) as player:
        chat = {"base_url": agent.url, "model": "m", "system_prompt": "HIDDEN", "tools": [look_up]}
        user = played_by(player, instructions="Be PRIVATE and curt.")
        user["model"]["protocol"] = protocol
        result, [record] = talk(project, {"chat": chat}, cases=CASES, user=user)
    assert said(record) == ["My boots leak.", "Refund them."]
    assert not any(b"PRIVATE" in request.raw for request in agent.requests)
    assert not any(b"HIDDEN" in request.raw for request in player.requests)
    assert b"Be PRIVATE and curt.\\n\\nYour order is PRIVATE-4412." in player.requests[0].raw
    assert [request.prompt for request in player.requests] == ["heard you", "heard"]
    assert "PRIVATE" not in json.dumps(record["evidence"])
    assert record["execution_metadata"]["usage"]["input_tokens"] == 33
    assert result["simulated_user"]["usage"]["input_tokens"] == 1100


def test_the_prompt_changes_only_with_its_version(project):
    with MockLLM("Hello.", STOP) as player:
        talk(project, lambda message: "", cases=[{"id": "a", "user": "x"}], user=played_by(player))
    sent = json.dumps(player.requests[1].body["messages"]).encode()
    assert (model.PROMPT_VERSION, zlib.crc32(sent)) == (1, 4142155484)


def test_last_words_reach_the_system_without_the_mark(project):
    with MockLLM(f"Yes, go ahead. **{STOP}**") as player:
        _, [record] = talk(project, cases=CASES, user=played_by(player))
    assert said(record) == ["My boots leak.", "Yes, go ahead."]
    assert record["execution_metadata"]["user"]["ended"] == "user"


def test_a_model_is_shown_data_only_as_the_spec_says(project):
    def system(message):
        return {"reply": "heard", "trace": "HIDDEN"}

    with MockLLM(STOP) as player:
        with pytest.raises(failrate.RunAborted, match="sees: reply"):
            talk(project, system, cases=CASES, user=played_by(player))
        talk(project, system, cases=CASES, user=played_by(player, sees="reply"))
    assert [request.prompt for request in player.requests] == ["heard"]


def assert_the_users_fault(result, records, words):
    assert result["trials"]["valid"] == 0
    assert result["invalid_by_stage"] == {"user": len(records)}
    assert result["simulated_user"]["errors"] == len(records)
    assert words in records[0]["measurement"]["reason"]
    assert said(records[0]) == ["My boots leak."]


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (" \n", "empty"),
        ("<think>Hm.</think>", "empty"),
        (Say("I would like", finish="length"), "token limit"),
        (Say("I can't play that.", finish="refusal"), "ended with"),
        (error(500), "500"),
        (error(400, "maximum context length is 8 tokens"), "context"),
    ],
)
def test_a_models_mistake_makes_the_trial_invalid(project, step, words):
    with MockLLM(step) as player:
        assert_the_users_fault(*talk(project, cases=CASES, user=played_by(player)), words)


@pytest.mark.parametrize(
    ("user", "words"),
    [
        (lambda case, turns: 1 / 0, "ZeroDivisionError"),
        (lambda case, turns: sys.exit(1), "SystemExit"),
        (lambda case, turns: "  ", "empty"),
        (lambda case, turns: False, "not a message"),
        (lambda case, turns: [time.sleep(0.01) for _ in range(6000)], "timed out"),
    ],
)
def test_a_functions_mistake_makes_the_trial_invalid(project, user, words):
    trial = {"step_timeout": 0.3 if words == "timed out" else 30}
    assert_the_users_fault(*talk(project, cases=CASES, user=user, trial=trial), words)


def test_harm_counts_though_the_user_then_breaks(project):
    check = {"not_contains": "heard", "constraint": True, "severity": "high"}
    talk(project, user=lambda case, turns: 1 / 0, checks=[check], out="run")
    assert failrate.gate("run", max_failure_rate=0.9)["outcome"] == "fail"


def test_a_bad_key_stops_the_run_and_names_the_user(project):
    with MockLLM(error(401)) as player, pytest.raises(failrate.RunAborted, match="simulated user"):
        talk(project, cases=CASES, user=played_by(player))


def test_every_report_counts_the_endings(project):
    def user(case, turns):
        return "more" if len(turns) < case.user else None

    cases = [{"id": str(n), "input": "hi", "user": n} for n in (1, 2, 5, 6, 7)]
    spec = {
        "cases": cases,
        "user": {"python": user, "max_turns": 3},
        "checks": [{"contains": "more"}],
    }
    result, records = talk(project, out="run", **spec)
    assert [len(said(record)) for record in records] == [1, 2, 3, 3, 3]
    assert result["simulated_user"] == {
        "conversations": 5,
        "ended_by_user": {"valid": 2, "failed": 1},
        "ended_early": {"valid": 1, "failed": 1},
        "hit_max_turns": {"valid": 3, "failed": 0},
        "errors": 0,
        "usage": {},
    }
    assert "User simulated, and hit max_turns; messages 2" in project.failrate("show", "run").words
    assert "1 ended after one reply; 3 hit max_turns" in project.failrate("report", "run").words
    done = project.failrate("report", "run", "--full", "--markdown", "r.md", "--html", "r.html")
    for text in (done.words, *((project.path / name).read_text() for name in ("r.md", "r.html"))):
        assert "1 of those ended early, after one reply (1 failed)" in text
        assert "3 hit max_turns (0 failed)" in text


@pytest.mark.parametrize(
    ("limit", "prices", "trials"),
    [
        ({"max_tokens": 2500}, None, 3),
        ({"max_cost": 1.5}, {"player": {"input_per_million": 1000, "output_per_million": 0}}, 2),
        ({"max_cost": 1.5}, None, 1),
    ],
)
def test_its_tokens_count_against_spending_limits(project, limit, prices, trials):
    def system(message):
        failrate.current_trial().usage(1, 1, cost=0)
        return "heard"

    spec = {
        "trials": 9,
        "prices": prices and {"models": prices},
        "options": {**limit, "concurrency": 1},
    }
    with MockLLM(Say(STOP, input_tokens=1000)) as player:
        talk(project, system, user=played_by(player), out="run", **spec)
    assert len(project.records("run")) == trials


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_functions_own_model_calls_are_never_the_systems(project, isolation):
    def answer(request):
        if request.prompt.startswith("PRIVATE"):
            return Say("more", calls=[("refund", {})], input_tokens=1000)
        return "heard"

    with MockLLM(answer) as mock:
        url = mock.url
        _, records = talk(
            project,
            lambda message: ask_a_model(url, message),
            user={"python": lambda case, turns: ask_a_model(url, "PRIVATE"), "max_turns": 3},
            capture={"upstreams": {"openai": url}},
            checks=[{"tool_not_called": "refund"}],
            trials=4,
            options={"isolation": isolation, "concurrency": 2},
        )
    for record in records:
        execution, events = record["execution_metadata"], record["evidence"]["events"]
        assert record["measurement"]["failure"] is False
        assert execution["usage"]["input_tokens"] == 33
        assert execution["user"]["usage"]["input_tokens"] == 2000
        assert [event["turn"] for event in events if event["type"] == "model_call"] == [0, 1, 2]
        assert "PRIVATE" not in json.dumps(events)


def test_a_model_may_not_speak_through_the_services_recorder():
    user = {"model": {"base_url": "http://127.0.0.1:8765/v1", "model": "m"}}
    with pytest.raises(failrate.BadInput, match="recorder's address"):
        quick({"http": "http://127.0.0.1:9"}, user=user, capture={"port": 8765})


@pytest.mark.parametrize("change", ["nothing", "model", "prompt", "max_turns", "no user"])
def test_a_changed_simulator_is_flagged_everywhere(project, monkeypatch, change):
    with MockLLM(STOP) as player:
        monkeypatch.setenv("PLAYER", "small")
        user = {"model": {"base_url": player.url, "model": "${PLAYER}"}}
        talk(project, user=user, out="old")
        if change == "model":
            monkeypatch.setenv("PLAYER", "large")
        elif change == "prompt":
            monkeypatch.setattr(model, "PROMPT_VERSION", model.PROMPT_VERSION + 1)
        user = {"max_turns": {**user, "max_turns": 2}, "no user": None}.get(change, user)
        talk(project, user=user, out="new")
        changed = change != "nothing"
        with (
            pytest.raises(failrate.BadInput, match="user") if changed else contextlib.nullcontext()
        ):
            talk(project, user=user, out="old", options={"resume": True})
    assert project.failrate("export", "old", "--out", "old.json").code == 0
    for baseline in ("old", "old.json"):
        assert ("user_differs" in codes(failrate.compare(baseline, "new"))) is changed
    assert ("user_differs" in codes(failrate.load(["old", "new"]).summary())) is changed


def test_edited_code_and_instructions_are_flagged(project):
    project.write("cases.csv", "id,input,User\na,Hello,Be curt.\n")
    project.write(
        "player.py", "def play(case, turns):\n    assert case.user and not case.metadata\n"
    )
    experiment = {"system": echo, "cases": "cases.csv", "user": "player.py:play", "trials": 1}
    checks = [{"contains": "heard"}]

    def run(out):
        result = failrate.run(failrate.Experiment(checks=checks, **experiment), out=out)
        assert result.summary()["trials"]["valid"] == 1
        return {code for code in codes(failrate.compare("first", out)) if "differ" in code}

    failrate.run(failrate.Experiment(checks=checks, **experiment), out="first")
    project.write("cases.csv", "id,input,User\na,Hello,Be kind.\n")
    assert run("told") == {"input_differs"}
    project.write("player.py", "def play(case, turns):\n    return None\n")
    assert run("edited") == {"input_differs", "user_differs"}
    assert project.failrate("remeasure", "first").code == 0


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("id,input,user\na,Hi,Ann\n", "metadata", {"user": "Ann"}),
        ("id,user\na,Hi\n", "input", "Hi"),
    ],
)
def test_without_a_simulated_user_the_column_means_what_it_did(project, text, key, value):
    project.write("cases.csv", text)
    [case] = failrate.Experiment(system=echo, cases="cases.csv", checks=[{"contains": "x"}]).cases
    assert (getattr(case, key), case.user) == (value, None)
