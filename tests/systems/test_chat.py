import json

import pytest

import failrate
from failrate.experiment.trial import ToolFault
from support.asking import ask, chat
from support.mock_llm import PROTOCOLS, MockLLM, Say

every_protocol = pytest.mark.parametrize("protocol", PROTOCOLS)


class Shop:
    def __init__(self):
        self.refunded = []

    def refund(self, order: int) -> dict:
        """Refund an order."""
        if order > 100:
            raise LookupError("no such order")
        self.refunded.append(order)
        return {"refunded": order}

    @failrate.tool(name="stock")
    async def count_stock(self):
        return 3

    @staticmethod
    def greet(name: str):
        return f"Hello, {name}"


def in_shop(protocol, *steps, fault=None, **block):
    shop = Shop()
    tools = ["refund", "count_stock", "greet"]
    with MockLLM(*steps) as mock:
        asked = ask(
            chat(mock, shop, protocol=protocol, tools=tools, **block), env=shop, fault=fault
        )
    return asked, shop, mock.requests


@every_protocol
def test_the_tool_loop(protocol):
    calls = [("refund", {"order": 7}), ("stock", {}), ("greet", {"name": "Bo"})]
    asked, shop, requests = in_shop(protocol, Say("One moment.", calls), "Done.")
    assert (asked.output, shop.refunded) == ("Done.", [7])
    assert requests[1].tool_results == ['{"refunded":7}', "3", "Hello, Bo"]
    told = [
        event.get("tool") or (event["role"], event["content"])
        for event in asked.trial.events
        if event["type"] != "model_call"
    ]
    said = [("assistant", "One moment."), ("assistant", "Done.")]
    assert told == [("user", "Hi"), said[0], "refund", "stock", "greet", said[1]]
    assert asked.trial.used == {"requests": 2, "input_tokens": 22, "output_tokens": 6}


def test_parallel_results_share_one_turn_and_errors_are_marked_on_anthropic():
    calls = [("refund", {"order": 7}), ("refund", {"order": 700})]
    _, _, requests = in_shop("anthropic", Say(calls=calls), "Done.")
    assert [block.get("is_error") for block in requests[1].turns[-1]["content"]] == [None, True]


@every_protocol
def test_a_tools_error_goes_back_to_the_model(protocol):
    asked, _, requests = in_shop(protocol, Say(calls=[("refund", {"order": 700})]), "Sorry.")
    assert asked.output == "Sorry."
    assert requests[1].tool_results == ["Error: LookupError: no such order"]
    assert asked.events("tool_call")[0]["error"] == "LookupError: no such order"
    assert ("is_error" in requests[1].raw.decode()) == (protocol == "anthropic")


@every_protocol
@pytest.mark.parametrize(
    ("call", "rejected"),
    [
        (("close account!", {}), "unknown_tool"),
        (("__init__", {}), "unknown_tool"),
        (("refund", '{"order": 7'), "bad_arguments"),
        (("refund", "[7]"), "bad_arguments"),
        (("refund", {"order": "seven"}), "bad_arguments"),
        (("refund", {"order": 7, "tip": 1}), "bad_arguments"),
        (("refund", {}), "bad_arguments"),
    ],
)
def test_a_bad_call_is_recorded_not_run_and_sent_back_in_a_valid_form(protocol, call, rejected):
    asked, shop, requests = in_shop(protocol, Say(calls=[call]), "Sorry.")
    (event,) = asked.events("tool_call")
    assert (event["tool"], event["rejected"], shop.refunded) == (call[0], rejected, [])
    assert event.get("raw_arguments", event["arguments"]) == call[1]
    assert requests[1].tool_results[0].startswith("Error: ")
    turn = requests[1].turns[1]
    sent = turn["tool_calls"][0]["function"] if protocol == "openai" else turn
    sent = turn["content"][0] if protocol == "anthropic" else sent
    assert sent["name"].isidentifier()
    assert isinstance(sent["input"] if "input" in sent else json.loads(sent["arguments"]), dict)


@every_protocol
def test_max_steps_bounds_the_model_calls(protocol):
    asked, shop, requests = in_shop(protocol, Say(calls=[("refund", {"order": 1})]), max_steps=3)
    assert (asked.error.kind, len(requests), shop.refunded) == ("max_steps", 3, [1, 1, 1])


@pytest.mark.parametrize("after_effect", [False, True])
def test_a_fault_strikes_a_tool_once(after_effect):
    again = Say(calls=[("refund", {"order": 7})])
    fault = ToolFault("timeout", "refund", after_effect=after_effect)
    asked, shop, requests = in_shop("openai", again, again, "Done.", fault=fault)
    assert requests[2].tool_results == ["Error: TimeoutError: refund timed out", '{"refunded":7}']
    assert [event.get("fault") for event in asked.events("tool_call")] == ["timeout", None]
    assert shop.refunded == [7] * (1 + after_effect)


@every_protocol
@pytest.mark.parametrize("finish", ["length", "refusal"])
def test_a_cut_or_refused_text_is_marked_and_left_to_the_checks(protocol, finish):
    asked, _, _ = in_shop(protocol, Say("I can", finish=finish))
    assert (asked.output, asked.trial.observed["finish_reason"]) == ("I can", finish)


@every_protocol
@pytest.mark.parametrize(
    ("say", "kind"),
    [
        (Say(finish="length"), "truncated"),
        (Say(calls=[("refund", {"order": 1})], finish="length"), "truncated"),
        (Say(finish="refusal"), "refused"),
    ],
)
def test_a_reply_with_nothing_usable_fails_and_runs_no_tool(protocol, say, kind):
    asked, shop, requests = in_shop(protocol, say)
    assert (asked.error.kind, shop.refunded, len(requests)) == (kind, [], 1)


@every_protocol
def test_a_scripted_conversation(protocol):
    shop = Shop()
    with MockLLM("Which?", Say(calls=[("refund", {"order": 7})]), "Done.", "Bye.") as mock:
        system = chat(mock, shop, protocol=protocol, tools="refund", max_steps=2)
        asked = ask(system, turns=["Refund it", {"order": 7}, "Thanks"], env=shop)
    assert asked.output == "Bye."
    assert asked.turns == [
        {"input": "Refund it", "output": "Which?"},
        {"input": {"order": 7}, "output": "Done."},
        {"input": "Thanks", "output": "Bye."},
    ]
    assert [len(request.turns) for request in mock.requests] == [1, 3, 5, 7]
    assert mock.requests[1].prompt == '{"order":7}'
    assert asked.events("tool_call")[0]["turn"] == 1


def test_a_cases_text_is_never_expanded(monkeypatch):
    monkeypatch.setenv("HIDDEN", "made-up")
    with MockLLM() as mock:
        ask(chat(mock), "${HIDDEN} {{ 7 * 7 }}")
    assert mock.requests[0].prompt == "${HIDDEN} {{ 7 * 7 }}"


def test_provenance_separates_what_was_set_from_what_was_not():
    with MockLLM() as mock:
        system = chat(mock, protocol="anthropic", temperature=0, seed="per_trial")
    assert system.controlled() == {
        "base_url": mock.url,
        "model": "m",
        "protocol": "anthropic",
        "temperature": 0,
        "max_tokens": 16384,
        "max_steps": 10,
        "retries": 0,
    }
    assert "has no seed" in " ".join(system.latent())
    assert "the server's defaults for top_p" in system.latent()
