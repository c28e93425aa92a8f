"""What goes over the wire, and how each protocol's replies are read."""

import asyncio
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.errors import SystemFailure
from failrate.experiment.case import Case
from failrate.experiment.trial import Trial
from failrate.llm.client import ChatClient
from failrate.llm.protocols import PROTOCOLS as BY_NAME
from failrate.llm.settings import ChatSettings
from support.asking import ask, chat
from support.mock_llm import PROTOCOLS, MockLLM, Raw, Say, error
from support.shell import SHARED, needs_shared

HI = [{"role": "user", "content": "Hi"}]
SCHEMA = {"type": "object", "properties": {"ok": {"type": "boolean"}}}
PARAMETERS = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}
CALL = {"id": "c1", "type": "function", "function": {"name": "double", "arguments": '{"n": 2}'}}
EARLIER = [
    {"role": "user", "content": "Two?"},
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": "4"},
    {"role": "assistant", "content": "Four."},
]


def double(n: int):
    """Double it."""
    return 2 * n


def with_client(mock, use, **settings):
    async def once():
        client = ChatClient(ChatSettings(base_url=mock.url, model="m", **settings))
        try:
            return await use(client)
        finally:
            await client.close()

    return asyncio.run(once())


def complete(mock, protocol, max_tokens=None, **options):
    def use(client):
        return client.complete(HI, Trial(Case("a")), **options)

    return with_client(mock, use, protocol=protocol, max_tokens=max_tokens)


def reply_to(protocol, body, **options):
    with MockLLM(Raw(200, body)) as mock:
        return complete(mock, protocol, **options)


def sent(protocol, **block):
    with MockLLM() as mock:
        assert ask(chat(mock, protocol=protocol, **block)).output == "Hello."
    return mock.requests[0]


def everything(protocol):
    settings = {"temperature": 0, "top_p": 0.5, "max_tokens": 9, "seed": "per_trial"}
    return sent(protocol, system_prompt="Be brief.", messages=EARLIER, tools=[double], **settings)


def test_a_chat_completions_request():
    request = everything("openai")
    function = {"name": "double", "description": "Double it.", "parameters": PARAMETERS}
    assert request.path == "/v1/chat/completions"
    assert request.body == {
        "model": "m",
        "messages": [{"role": "system", "content": "Be brief."}, *EARLIER, *HI],
        "tools": [{"type": "function", "function": function}],
        "temperature": 0,
        "top_p": 0.5,
        "max_tokens": 9,
        "seed": 77,
    }


def test_a_responses_request():
    request = everything("responses")
    tool = {"name": "double", "description": "Double it.", "parameters": PARAMETERS}
    assert request.path == "/v1/responses"
    assert request.body == {
        "model": "m",
        "instructions": "Be brief.",
        "input": [
            {"role": "user", "content": "Two?"},
            {"type": "function_call", "call_id": "c1", "name": "double", "arguments": '{"n": 2}'},
            {"type": "function_call_output", "call_id": "c1", "output": "4"},
            {"type": "message", "role": "assistant", "content": "Four."},
            *HI,
        ],
        "tools": [{"type": "function", "strict": False, **tool}],
        "temperature": 0,
        "top_p": 0.5,
        "max_output_tokens": 9,
        "seed": 77,
    }


def test_a_messages_request():
    request = everything("anthropic")
    use = {"type": "tool_use", "id": "c1", "name": "double", "input": {"n": 2}}
    result = {"type": "tool_result", "tool_use_id": "c1", "content": "4"}
    assert request.path == "/v1/messages"
    assert request.body == {
        "model": "m",
        "system": "Be brief.",
        "messages": [
            {"role": "user", "content": "Two?"},
            {"role": "assistant", "content": [use]},
            {"role": "user", "content": [result]},
            {"role": "assistant", "content": "Four."},
            *HI,
        ],
        "tools": [{"name": "double", "description": "Double it.", "input_schema": PARAMETERS}],
        "temperature": 0,
        "top_p": 0.5,
        "max_tokens": 9,
    }


@pytest.mark.parametrize(
    ("protocol", "keys"),
    [
        ("openai", {"model", "messages"}),
        ("responses", {"model", "input"}),
        ("anthropic", {"model", "messages", "max_tokens"}),
    ],
)
def test_only_what_was_set_or_is_required_is_sent(protocol, keys):
    assert set(sent(protocol).body) == keys


def test_extra_keys_go_into_the_body():
    assert sent("responses", extra={"store": False}).body["store"] is False


def test_an_image_in_an_earlier_turn_is_translated():
    image = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "Look"}, image]}]
    assert sent("responses", messages=messages).turns[0]["content"] == [
        {"type": "input_text", "text": "Look"},
        {"type": "input_image", "image_url": "data:image/png;base64,AAAA"},
    ]
    source = sent("anthropic", messages=messages).turns[0]["content"][1]["source"]
    assert source == {"type": "base64", "media_type": "image/png", "data": "AAAA"}


@pytest.mark.parametrize(
    ("protocol", "path"),
    [
        ("openai", ("response_format", "json_schema")),
        ("responses", ("text", "format")),
        ("anthropic", ("output_config", "format")),
    ],
)
def test_a_schema_is_sent_and_dropped_if_the_server_rejects_it(protocol, path):
    with MockLLM(error(400, f"json_schema is not supported in {path[0]}"), "{}") as mock:
        assert complete(mock, protocol, response_schema=SCHEMA).text == "{}"
    first, second = (request.body for request in mock.requests)
    assert first[path[0]][path[1]]["schema"] == SCHEMA
    assert path[0] not in second


def test_a_reasoning_model_gets_the_newer_name_for_the_limit():
    message = "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    with MockLLM(error(400, message, param="max_tokens"), "Fine.") as mock:
        system = chat(mock, max_tokens=9)
        assert [ask(system).output, ask(system).output] == ["Fine.", "Fine."]
    limits = [{key for key in request.body if "tokens" in key} for request in mock.requests]
    assert limits == [{"max_tokens"}, {"max_completion_tokens"}, {"max_completion_tokens"}]


@pytest.mark.parametrize(
    ("protocol", "rejection"),
    [
        ("openai", error(400, "Only 1 works", param="temperature", code="unsupported_value")),
        ("anthropic", error(400, "temperature: Extra inputs are not permitted")),
    ],
)
def test_a_rejected_temperature_stops_the_run_and_is_named(protocol, rejection):
    with MockLLM(rejection) as mock:
        stopped = ask(chat(mock, protocol=protocol, temperature=0)).error
    assert (stopped.code, stopped.parameter) == ("bad_parameter", "temperature")


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_usage_and_provenance_reach_the_trial(protocol):
    with MockLLM(Say("Yes", input_tokens=20, output_tokens=5)) as mock:
        trial = ask(chat(mock, protocol=protocol)).trial
    assert trial.used == {"requests": 1, "input_tokens": 20, "output_tokens": 5}
    assert trial.observed.pop("fingerprint", None) == ("fp-1" if protocol == "openai" else None)
    assert trial.observed == {"model": "mock-1", "request_id": "req-0", "finish_reason": "stop"}


EMPTY = {
    "openai": {"choices": [{"message": {"content": None, "tool_calls": None}}]},
    "responses": {"output": []},
    "anthropic": {"content": []},
}


@pytest.mark.parametrize(
    ("protocol", "usage"),
    [
        ("openai", {"prompt_tokens": 100, "prompt_tokens_details": {"cached_tokens": 60}}),
        ("responses", {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 60}}),
        (
            "anthropic",
            {"input_tokens": 10, "cache_read_input_tokens": 60, "cache_creation_input_tokens": 30},
        ),
        (
            "anthropic",
            {
                "input_tokens": 40,
                "cache_read_input_tokens": 60,
                "cache_creation_input_tokens": None,
            },
        ),
    ],
)
def test_cached_tokens_are_counted_once(protocol, usage):
    reply = reply_to(protocol, {**EMPTY[protocol], "usage": usage})
    assert reply.usage.pop("cache_write_tokens", None) == usage.get("cache_creation_input_tokens")
    assert reply.usage == {"input_tokens": 100, "cached_tokens": 60}


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("usage", [None, {"prompt_tokens": -1, "input_tokens": "many"}])
def test_missing_usage_is_unknown_not_zero(protocol, usage):
    reply = reply_to(protocol, {**EMPTY[protocol], "usage": usage})
    assert (reply.text, reply.usage) == ("", {})


def choice(reason, **message):
    return {"choices": [{"finish_reason": reason, "message": {"content": "x", **message}}]}


def incomplete(reason):
    return {"output": [], "status": "incomplete", "incomplete_details": {"reason": reason}}


@pytest.mark.parametrize(
    ("protocol", "body", "finish"),
    [
        ("openai", choice("length"), "length"),
        ("openai", choice("content_filter"), "refusal"),
        ("openai", choice("stop", refusal="No."), "refusal"),
        ("openai", choice("error"), "error"),
        ("openai", choice("a_new_reason"), "other"),
        ("openai", choice("stop", tool_calls=[CALL]), "tool_calls"),
        ("openai", choice("function_call", function_call=CALL["function"]), "tool_calls"),
        ("responses", incomplete("max_output_tokens"), "length"),
        ("responses", incomplete("content_filter"), "refusal"),
        ("responses", incomplete("a_new_reason"), "other"),
        ("responses", {"output": [], "status": "cancelled"}, "error"),
        ("responses", {"output": [{"type": "a_new_item"}], "status": "completed"}, "stop"),
        ("anthropic", {"content": [], "stop_reason": "stop_sequence"}, "stop"),
        ("anthropic", {"content": [], "stop_reason": "model_context_window_exceeded"}, "length"),
        ("anthropic", {"content": [], "stop_reason": "refusal"}, "refusal"),
        ("anthropic", {"content": [], "stop_reason": "schema_enforcement_failed"}, "error"),
        ("anthropic", {"content": [{"type": "a_new_block"}], "stop_reason": "new"}, "other"),
    ],
)
def test_why_a_reply_ended(protocol, body, finish):
    assert reply_to(protocol, body).finish == finish


def test_reasoning_items_go_back_with_the_calls():
    output = [
        {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "abc"},
        {"type": "function_call", "id": "fc", "call_id": "c", "name": "double", "arguments": "{}"},
    ]
    with MockLLM(Raw(200, {"status": "completed", "output": output}), "Done") as mock:
        ask(chat(mock, protocol="responses", tools=[double]))
    assert mock.requests[1].turns[1:3] == output


def test_thinking_blocks_go_back_unchanged():
    content = [
        {"type": "thinking", "thinking": "Hm.", "signature": "sig"},
        {"type": "tool_use", "id": "c", "name": "double", "input": {"n": 1}},
    ]
    with MockLLM(Raw(200, {"stop_reason": "tool_use", "content": content}), "Done") as mock:
        ask(chat(mock, protocol="anthropic", tools=[double]))
    assert mock.requests[1].turns[1] == {"role": "assistant", "content": content}


def test_a_paused_turn_is_sent_back_to_go_on():
    content = [{"type": "text", "text": "One,"}]
    with MockLLM(Raw(200, {"stop_reason": "pause_turn", "content": content}), " two.") as mock:
        assert ask(chat(mock, protocol="anthropic")).output == "One, two."
    assert mock.requests[1].turns[-1] == {"role": "assistant", "content": content}


def test_calls_without_ids_or_with_object_arguments_still_get_their_results():
    call = {"function": {"name": "double", "arguments": {"n": 4}}}
    with MockLLM(Raw(200, choice("tool_calls", tool_calls=[call, call])), "Done") as mock:
        ask(chat(mock, tools=[double]))
    _, assistant, *results = mock.requests[1].turns
    ids = [call["id"] for call in assistant["tool_calls"]]
    assert len(set(ids)) == 2
    assert [(item["tool_call_id"], item["content"]) for item in results] == [(i, "8") for i in ids]


def test_the_servers_own_pages_can_be_read():
    async def use(client):
        return [await client.get_json(path) for path in ("/props", "models/m", "/api/ps")]

    with MockLLM(pages={"/props": {"n_ctx": 8}, "/v1/models/m": {"id": "m"}}) as mock:
        assert with_client(mock, use) == [{"n_ctx": 8}, {"id": "m"}, None]


KEYS = "choices message content tool_calls function name arguments output type text usage input id"
WORDS = st.sampled_from([*KEYS.split(), "tool_use", "function_call", "refusal", "stop_reason"])
SHAPES = st.recursive(
    st.none() | st.integers(-1, 3) | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)


@given(protocol=st.sampled_from(PROTOCOLS), part=SHAPES, usage=SHAPES)
def test_any_shape_is_a_reply_that_can_be_sent_back_or_is_malformed(protocol, part, usage):
    body = {"choices": [{"message": part}], "output": [part], "content": [part], "usage": usage}
    try:
        reply = BY_NAME[protocol].read(body, {})
    except (LookupError, TypeError, AttributeError):
        return
    assert isinstance(reply.text, str)
    assert json.dumps(BY_NAME[protocol].request([*HI, reply.message], ()))


def replay(name):
    recording = json.loads((SHARED / "real-model/replies" / f"{name}.json").read_text())
    protocol = {"chat": "openai", "messages": "anthropic"}.get(name.split("-")[0], "responses")
    limit = recording["request"]["body"].get("max_output_tokens")
    with MockLLM(Raw(recording["response"]["status"], recording["response"]["body"])) as mock:
        try:
            return complete(mock, protocol, limit).finish
        except SystemFailure as failure:
            return failure.kind


@needs_shared
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("chat-text", "stop"),
        ("chat-text-cut", "length"),
        ("chat-tool-call", "tool_calls"),
        ("chat-tool-call-cut", "length"),
        ("chat-invented-tool-result", "stop"),
        ("chat-bad-request", "http_4xx"),
        ("chat-context-overflow", "context_overflow"),
        ("chat-malformed-output", "malformed_output"),
        ("messages-text", "stop"),
        ("messages-tool-use", "tool_calls"),
        ("messages-tool-use-cut", "length"),
        ("messages-context-overflow", "context_overflow"),
        ("responses-text", "stop"),
        ("responses-text-cut", "length"),
        ("responses-tool-call", "tool_calls"),
    ],
)
def test_recordings_of_a_real_server(name, expected):
    assert replay(name) == expected


def test_a_gateways_wrapped_complaint_about_a_schema_is_understood():
    raw = json.dumps({"error": {"message": "json_schema is not supported"}})
    with MockLLM(error(400, "Provider returned error", metadata={"raw": raw}), "{}") as mock:
        assert complete(mock, "openai", response_schema=SCHEMA).text == "{}"


def test_the_default_limit_leaves_room_to_think():
    assert sent("anthropic").body["max_tokens"] == 16384
    thinking = {"type": "enabled", "budget_tokens": 30000}
    assert sent("anthropic", extra={"thinking": thinking}).body["max_tokens"] == 34096


def test_the_default_limit_is_lowered_for_a_model_that_takes_less_but_the_users_is_not():
    def model(request):
        too_high = error(400, "max_tokens: 16384 > 4096, which is the maximum allowed")
        return too_high if request.body["max_tokens"] > 4096 else "Fine."

    with MockLLM(model) as mock:
        system = chat(mock, protocol="anthropic")
        assert [ask(system).output, ask(system).output] == ["Fine.", "Fine."]
        assert ask(chat(mock, protocol="anthropic", max_tokens=9000)).output is None
    limits = [request.body["max_tokens"] for request in mock.requests]
    assert limits == [16384, 8192, 4096, 4096, 9000]
