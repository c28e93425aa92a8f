"""The applications in examples/frameworks, each measured by its spec alone."""

import re
import threading

import pytest

from support.frameworks import APPLICATIONS, measure
from support.scripted_model import Say, ScriptedModel

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]


def order_in(text):
    return re.search(r"A-\d+", text)[0]


def refunding(heard):
    """Refund the order, and again after an error. The tokens differ from order to order."""
    order = order_in(heard.said)
    results = heard.results[2:] if "A-1180" in str(heard.body) else heard.results
    tokens = {"input_tokens": int(order[2:]) + len(results), "output_tokens": int(order[-2:])}
    if results and "refunded" in results[-1]:
        return Say("It is refunded.", **tokens)
    return Say(calls=[("refund", {"order_id": order})], **tokens)


def calls_of(record):
    return [event for event in record["evidence"]["events"] if event["type"] == "tool_call"]


@pytest.mark.parametrize("name", APPLICATIONS)
def test_calls_and_tokens_equal_what_the_model_served(project, name):
    together = threading.Barrier(8, timeout=240)

    def script(heard):
        say = refunding(heard)
        if say.calls:
            together.wait()  # So that eight trials really are under way at once.
        return say

    with ScriptedModel(script) as model:
        done = measure(project, name, model.root, "--concurrency=8", "--trials=2")
    records = project.records()
    assert done.json["trials"]["valid"] == len(records) == 8
    assert len(model.served) == 16
    for record in records:
        evidence, usage = record["evidence"], record["execution_metadata"]["usage"]
        assert record["measurement"]["failure"] is False, record
        order = order_in(evidence["input"])
        served = [say for heard, say in model.served if order in heard.said]
        [call] = calls_of(record)
        assert [(call["tool"], call["arguments"])] == served[0].calls
        assert "refunded" in str(call["result"])
        # Each order was asked about in two trials.
        assert 2 * usage["input_tokens"] == sum(say.input_tokens for say in served)
        assert 2 * usage["output_tokens"] == sum(say.output_tokens for say in served)
        assert (usage["requests"], usage.get("retries", 0)) == (2, 0)
        said = [event["content"] for event in evidence["events"] if event["type"] == "message"]
        assert said == [evidence["input"], "It is refunded."]


def test_a_lost_reply_exposes_a_double_refund_and_a_429_is_fatal_in_node(project):
    with ScriptedModel(refunding) as model:
        summary = measure(project, "node_faults", model.root, "--trials=1").json
    for record in project.records():
        under = record.get("perturbation", {}).get("id")
        ledger = record["evidence"]["after"].get("refunds.txt", "").split()
        refunds = {None: 1, "throttled": 0, "lost-reply": 2}[under]
        assert len(ledger) == len(calls_of(record)) == refunds
        assert record["measurement"]["failure"] is (under is not None)
    assert summary["perturbations"]["throttled"]["recovery"]["crashed"] == 4
    assert summary["perturbations"]["lost-reply"]["recovery"]["completed"] == 0


def test_the_openai_sdk_outlasts_one_429_and_not_three(project):
    with ScriptedModel(refunding) as model:
        summary = measure(project, "openai_faults", model.root, "--trials=1").json
    recovery = {name: block["recovery"] for name, block in summary["perturbations"].items()}
    assert recovery["throttled"]["completed"] == recovery["throttled-for-long"]["crashed"] == 4
    retries = {
        (record["perturbation"]["id"], record["execution_metadata"]["usage"]["retries"])
        for record in project.records()
        if "perturbation" in record
    }
    assert retries == {("throttled", 1), ("throttled-for-long", 2)}
