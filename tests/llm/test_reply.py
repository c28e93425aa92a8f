"""What a reply's end, reasoning and usage mean for the trial."""

import pytest

from failrate.llm.protocols import PROTOCOLS
from failrate.report.steps import transcript
from support.asking import ask, chat
from support.mock_llm import PROTOCOLS as NAMES
from support.mock_llm import MockLLM, Raw

CALL = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}


def look():
    return "seen"


def choice(reason="stop", usage=None, **message):
    return {"choices": [{"finish_reason": reason, "message": message}], "usage": usage}


def asked(body, protocol="openai", **block):
    with MockLLM(Raw(200, body), "Done") as mock:
        return ask(chat(mock, protocol=protocol, **block))


@pytest.mark.parametrize(
    ("protocol", "body"),
    [
        ("openai", choice("function_call_filter: MALFORMED_FUNCTION_CALL")),
        ("openai", {"choices": [{"finish_reason": "RECITATION"}]}),
        ("openai", choice("insufficient_system_resource", content="Half a")),
        ("openai", choice("abort", tool_calls=[CALL])),
        ("anthropic", {"content": [{"type": "text", "text": "Half a"}], "stop_reason": "new"}),
        ("responses", {"output": [], "status": "new"}),
        (
            "responses",
            {"output": [], "status": "incomplete", "incomplete_details": {"reason": "x"}},
        ),
    ],
)
def test_an_unknown_end_is_a_failure_and_no_call_is_run(protocol, body):
    result = asked(body, protocol, tools=[look])
    assert result.error.kind == "unknown_end"
    assert all("rejected" in call for call in result.events("tool_call"))


@pytest.mark.parametrize("reason", [None, "", "STOP", "eos", "eos_token", "end_turn", "COMPLETE"])
def test_other_servers_words_for_a_normal_end(reason):
    assert asked(choice(reason, content="Yes")).output == "Yes"


def test_a_spec_can_name_another_normal_end():
    assert asked(choice("finis", content="Yes"), accept_finish="finis").output == "Yes"


@pytest.mark.parametrize("protocol", NAMES)
@pytest.mark.parametrize(
    "text",
    [
        "<think>Lisbon?</think> Porto.",
        "\n<THINKING>\nLisbon?\n</THINKING>\n\nPorto.",
        "Lisbon?</think>Porto.",
        "<think></think><thought>Lisbon?</thought>Porto.",
        "[THINK]Lisbon?[/THINK]Porto.",
    ],
)
def test_reasoning_in_the_text_is_evidence_but_not_the_output(protocol, text):
    with MockLLM(text) as mock:
        result = ask(chat(mock, protocol=protocol))
    assert (result.output, result.events("model_call")[0]["reasoning"]) == ("Porto.", "Lisbon?")
    steps = transcript({"events": result.trial.events}, {})["steps"]
    assert {"kind": "log", "content": "reasoning: Lisbon?"} in steps


@pytest.mark.parametrize(
    ("said", "text"),
    [
        ("Hi", "Write <think>a</think> first."),
        ("Hi", "It ends at `</think>`."),
        ("Repeat: a </think> b", "a </think> b"),
        ("Give your reasoning in tags.", "<reasoning>a</reasoning>b"),
        ("Hi", "  Spaces stay. "),
    ],
)
def test_a_tag_that_is_talked_about_stays_in_the_output(said, text):
    with MockLLM(text) as mock:
        assert ask(chat(mock), said).output == text


def test_a_reasoning_tag_that_no_prompt_asked_for_is_not_the_output():
    with MockLLM("<reasoning>Lisbon?</reasoning>Porto.") as mock:
        assert ask(chat(mock)).output == "Porto."


@pytest.mark.parametrize(("reason", "kind"), [("length", "truncated"), ("stop", "model_error")])
def test_reasoning_that_never_ends_is_no_answer(reason, kind):
    assert asked(choice(reason, content="<think>Lisbon?")).error.kind == kind


def item(text, **more):
    return {"type": "message", "content": [{"type": "output_text", "text": text}], **more}


PORTO = {"type": "text", "text": "Porto."}
LISBON = [{"type": "text", "text": "Lisbon?"}]


@pytest.mark.parametrize(
    ("protocol", "body"),
    [
        ("openai", choice(content="Porto.", reasoning_content="Lisbon?")),
        ("openai", choice(content="Porto.", reasoning="Lisbon?")),
        ("openai", choice(content=[{"type": "thinking", "thinking": LISBON}, PORTO])),
        ("anthropic", {"content": [{"type": "thinking", "thinking": "Lisbon?"}, PORTO]}),
        ("responses", {"output": [item("Lisbon?", phase="commentary"), item("Porto.")]}),
        ("responses", {"output": [{"type": "reasoning", "summary": LISBON}, item("Porto.")]}),
    ],
)
def test_reasoning_beside_the_text_is_evidence_too(protocol, body):
    result = asked(body, protocol)
    assert (result.output, result.events("model_call")[0]["reasoning"]) == ("Porto.", "Lisbon?")


@pytest.mark.parametrize("key", ["reasoning_content", "reasoning"])
def test_reasoning_goes_back_on_every_message(key):
    replies = [choice(tool_calls=[CALL], **{key: ""}), choice(content="One", **{key: "Hm."})]
    with MockLLM(*(Raw(200, body) for body in replies), "Two") as mock:
        assert ask(chat(mock, tools=[look]), turns=["a", "b"]).output == "Two"
    back = [turn[key] for turn in mock.requests[2].turns if turn["role"] == "assistant"]
    assert back == ["", "Hm."]


UPSTREAM = {"cost_details": {"upstream_inference_cost": 0.5}}


@pytest.mark.parametrize(
    ("more", "expected"),
    [
        ({"total_tokens": 1000}, {"output_tokens": 900}),
        ({"total_tokens": 150}, {}),
        ({"total_tokens": 0}, {}),
        ({"prompt_cache_hit_tokens": 7}, {"cached_tokens": 7}),
        ({"prompt_tokens_details": {"cache_write_tokens": 7}}, {"cache_write_tokens": 7}),
        ({"cost": 0.025, **UPSTREAM}, {"cost": 0.525}),
        ({"cost": 0, "is_byok": True, **UPSTREAM}, {"cost": 0.5}),
        ({"cost": 0.5, "is_byok": False, **UPSTREAM}, {"cost": 0.5}),
        ({"cost": 0.5, **UPSTREAM}, {"cost": 0.5}),
    ],
)
def test_all_that_is_charged_for_is_counted(more, expected):
    body = choice(usage={"prompt_tokens": 100, "completion_tokens": 50, **more})
    usage = PROTOCOLS["openai"].read(body, {}).usage
    assert usage == {"input_tokens": 100, "output_tokens": 50, **expected}
