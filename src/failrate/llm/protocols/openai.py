"""Chat Completions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from failrate.jsondata import Json, JsonObject, mapping
from failrate.llm.reasoning import joined
from failrate.llm.reply import (
    Finish,
    Reply,
    ToolCall,
    assistant_message,
    finish_of,
    read_usage,
    text_of,
    thinking_of,
)

PATH = "/chat/completions"
LIMIT = "max_tokens"
SCHEMA = "response_format"
SEEDED = True
DEFAULTS: JsonObject = {}

_FINISHES: dict[str, Finish] = {
    "stop": "stop",
    "tool_calls": "stop",
    "function_call": "stop",
    # Other providers' words for the same, which gateways and local servers pass on.
    "eos": "stop",
    "eos_token": "stop",
    "stop_sequence": "stop",
    "end_turn": "stop",
    "tool_use": "stop",
    "tool_call": "stop",
    "complete": "stop",
    "completed": "stop",
    "max_tokens": "length",
    "length": "length",
    "model_length": "length",
    "content_filter": "refusal",
    "refusal": "refusal",
    "error": "error",
}
# Servers that return their reasoning want it back, on every message and even if it is empty.
_REASONING = (
    "reasoning_content",
    "reasoning",
    "reasoning_details",
    "thinking_blocks",
    "extra_content",
)


def headers(key: str | None, given: Mapping[str, str]) -> dict[str, str]:
    return {"Authorization": f"Bearer {key}"} if key else {}


def request(messages: Sequence[JsonObject], tools: Sequence[JsonObject]) -> JsonObject:
    sent = [_without_mark(message) if "is_error" in message else message for message in messages]
    return {"messages": sent, "tools": tools} if tools else {"messages": sent}


def _without_mark(message: JsonObject) -> JsonObject:
    return {key: value for key, value in message.items() if key != "is_error"}


def schema_format(schema: JsonObject) -> JsonObject:
    return {
        "type": "json_schema",
        "json_schema": {"name": "reply", "schema": schema, "strict": True},
    }


def read(body: Json, sent: JsonObject) -> Reply:
    choice = body["choices"][0]
    reason = choice.get("finish_reason")
    finish = finish_of(reason, _FINISHES)
    given = choice["message"] if finish == "stop" else mapping(choice.get("message"))
    text = text_of(given.get("content"))
    if refusal := given.get("refusal"):
        text, finish = text or text_of(refusal), "refusal"
    entries = given.get("tool_calls") or []
    if not entries and given.get("function_call"):
        entries = [{"function": given["function_call"]}]
    calls: list[ToolCall] = []
    for entry in entries:
        if custom := entry.get("custom"):
            name, arguments = custom.get("name"), {"input": custom.get("input")}
        else:
            name, arguments = entry["function"].get("name"), entry["function"].get("arguments")
        calls.append(ToolCall.read(entry.get("id"), name, arguments, calls))
    message = assistant_message(text, calls)
    message.update({key: given[key] for key in _REASONING if given.get(key) is not None})
    if calls:
        for entry, returned in zip(entries, message["tool_calls"], strict=True):
            if "extra_content" in entry:
                returned["extra_content"] = entry["extra_content"]
    used = read_usage(body.get("usage"), "prompt_tokens", "completion_tokens")
    apart = given.get("reasoning_content") or given.get("reasoning")
    reasoning = joined(apart, thinking_of(given.get("content")))
    reply = Reply(text, calls, finish, reason, message, used)
    return reply.parted(reasoning, sent.get("messages"), whole_prompt=True)
