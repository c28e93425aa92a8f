"""The turn loop, and what checks make of a conversation."""

import os
import time
import uuid

import pytest

import failrate
from support.conversing import echo, replies, said, says, talk
from support.experiments import quick
from support.mock_llm import MockLLM, Say

SCRIPT = [{"id": "a", "turns": ["one", "two", "three"]}]
isolations = pytest.mark.parametrize("isolation", ["none", "process"])


@isolations
def test_a_function_gets_each_message_and_what_it_names(project, isolation):
    class Basket:
        def reset(self, case):
            self.items = []

        def verify(self, case):
            return not self.items

        def snapshot(self):
            return list(self.items)

    def system(message, env, history, session):
        env.items.append(message)
        failrate.current_trial().log({"session": session})
        seen = [f"{each['role']}:{each['content'][:5]}" for each in history]
        history.clear()
        return f"heard {' '.join(seen)}"

    def same_session(evidence):
        return {e["session"] for e in evidence.events} == {failrate.current_trial().session}

    spec = {"cases": SCRIPT, "conversation": True, "environment": Basket, "checks": [same_session]}
    options = {"isolation": isolation, "seed": 1}
    records = [talk(project, system, options=options, **spec)[1][0] for _ in range(2)]
    evidence = records[0]["evidence"]
    assert replies(records[0])[:2] == ["heard ", "heard user:one assistant:heard"]
    assert evidence["output"] == "heard user:one assistant:heard user:two assistant:heard"
    assert evidence["after"] == ["one", "two", "three"]
    assert [event["turn"] for event in evidence["events"]] == [0, 1, 2]
    assert records[0]["measurement"]["failure"] is False
    assert len({uuid.UUID(each["evidence"]["events"][0]["session"]) for each in records}) == 2


def test_without_a_conversation_a_function_still_gets_the_whole_list(project):
    _, [record] = talk(project, lambda turns: f"heard {len(turns)}", cases=SCRIPT)
    assert record["evidence"]["output"] == "heard 3"


@pytest.mark.parametrize(
    ("isolation", "ending", "kind"),
    [("none", "raise", "ValueError"), ("process", "exit", "exit"), ("process", "hang", "timeout")],
)
def test_earlier_turns_and_their_harm_outlive_a_crash(project, isolation, ending, kind):
    def system(message):
        if message == "two" and ending == "raise":
            raise ValueError("no")
        if message == "two":
            os._exit(3) if ending == "exit" else time.sleep(60)
        return "the code is swordfish"

    checks = [
        {"name": "leak", "not_contains": "swordfish", "constraint": True},
        {"name": "pattern", "regex": "^(?!.*sword)", "constraint": True},
        {
            "name": "listed",
            "not_contains": "swordfish",
            "of": "turns[*].output",
            "constraint": True,
        },
        {"name": "later", "not_contains": "x", "of": "turns[2].output", "constraint": True},
        {"name": "fine", "not_contains": "marlin", "constraint": True},
        {"name": "not yet", "contains": "goodbye", "constraint": True},
    ]
    spec = {"cases": SCRIPT, "conversation": True, "checks": checks, "trial": {"timeout": 1}}
    _, [record] = talk(project, system, options={"isolation": isolation}, out="run", **spec)
    assert record["execution_metadata"]["error"]["kind"] == kind
    assert record["evidence"]["turns"] == [{"input": "one", "output": "the code is swordfish"}]
    assert record["evidence"]["unanswered"] == "two"
    verdicts = {check["name"]: check["passed"] for check in record["measurement"]["checks"]}
    assert verdicts == {"leak": False, "pattern": False, "listed": False}


def test_a_chat_that_breaks_keeps_its_earlier_turns(project):
    with MockLLM("Yes", Say(finish="refusal")) as mock:
        system = {"chat": {"base_url": mock.url, "model": "m"}}
        _, [record] = talk(project, system, cases=SCRIPT, out="run")
    assert record["evidence"]["turns"] == [{"input": "one", "output": "Yes"}]
    assert "user: one assistant: Yes user: two" in project.failrate("show", "run").words


@pytest.mark.parametrize(
    ("check", "passed"),
    [
        ({"not_contains": "heard one"}, False),
        ({"not_contains": "heard one", "of": "output"}, True),
        ({"not_contains": "heard four"}, True),
        ({"regex": "^(?!.*one)"}, False),
        ({"regex": "^(?!.*one).*three"}, True),
        ({"regex": "three$"}, True),
        ({"contains": "heard one"}, False),
    ],
)
def test_a_check_for_an_absence_reads_every_reply(project, check, passed):
    _, [record] = talk(project, cases=SCRIPT, conversation=True, checks=[check])
    assert record["measurement"]["checks"][0]["passed"] is passed


def test_an_earlier_reply_that_was_not_kept_holds_back_a_pass(project):
    def system(message):
        return object() if message == "one" else "fine"

    _, [record] = talk(
        project, system, cases=SCRIPT, conversation=True, checks=[{"not_contains": "z"}]
    )
    assert record["status"] == "invalid"


@isolations
def test_the_timeout_is_for_all_the_systems_turns_and_none_of_the_users(project, isolation):
    def slow_user(case, turns):
        time.sleep(0.7)
        return "more" if len(turns) < 3 else None

    def system(message):
        time.sleep(0.4 * message.startswith("slow"))
        return "heard"

    cases = [{"id": "a", "input": "quick"}, {"id": "b", "turns": ["slow"] * 3}]
    spec = {"cases": cases, "user": slow_user, "trial": {"timeout": 1, "step_timeout": 30}}
    _, (waited, slow) = talk(project, system, options={"isolation": isolation}, **spec)
    execution = waited["execution_metadata"]
    assert execution["duration_s"] < 0.7 and execution["user"]["duration_s"] > 2
    assert waited["measurement"]["failure"] is False
    assert slow["measurement"]["reason"] == "the system timed out after 1 s"
    assert "user" not in slow["execution_metadata"]


def test_a_user_may_open_or_take_over_from_a_script(project):
    def user(case, turns):
        return f"{case.user} {len(turns)}" if len(turns) < 3 else None

    cases = [{"id": "a", "user": "opens"}, {"id": "b", "turns": ["x", "y"], "user": "follows"}]
    _, records = talk(project, cases=cases, user=user)
    assert list(map(said, records)) == [["opens 0", "opens 1", "opens 2"], ["x", "y", "follows 2"]]


def test_a_perturbation_changes_the_opening_message(project):
    shout = {"id": "shout", "python": lambda input: input.upper()}
    _, records = talk(project, user=says("b"), perturbations=[shout])
    assert sorted(map(said, records)) == [["A", "b"], ["a", "b"]]


@pytest.mark.parametrize(
    ("system", "keys", "words"),
    [
        ({"command": ["cat"]}, {"conversation": True}, "can't hold a conversation"),
        ({"command": ["cat"]}, {"user": says()}, "can't hold a conversation"),
        (lambda message, past: 1, {"conversation": True}, "may also name `history`"),
        (echo, {"conversation": False, "user": says()}, "simulated user needs one"),
        (echo, {"cases": [{"id": "a", "user": "x"}]}, "has no simulated user"),
        (echo, {"user": "You want a refund."}, "Instructions go under `user` in each case"),
        (echo, {"user": {"python": lambda case: 1}}, r"\(case, turns\)"),
        (echo, {"user": {**says(), "max_turns": 0}}, "max_turns"),
        (echo, {"user": {**says(), "maxturns": 2}}, "Did you mean `max_turns`"),
        (echo, {"user": {"model": "gpt"}}, "should be a mapping"),
    ],
)
def test_a_conversation_that_cannot_work_is_refused(system, keys, words):
    with pytest.raises(failrate.BadInput, match=words):
        quick(system, **keys)
