"""OpenAI's Responses API. The whole conversation is sent each time, so no state is shared."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence

from failrate.jsondata import Json, JsonObject, as_list, mapping
from failrate.llm.protocols import openai
from failrate.llm.reasoning import joined
from failrate.llm.reply import (
    NATIVE,
    Finish,
    Reply,
    ToolCall,
    assistant_message,
    finish_of,
    read_usage,
    text_of,
)

PATH = "/responses"
LIMIT = "max_output_tokens"
SCHEMA = "text"
SEEDED = True
DEFAULTS: JsonObject = {}

_FINISHES: dict[str, Finish] = {
    "completed": "stop",
    "max_output_tokens": "length",
    "max_tokens": "length",
    "incomplete": "length",
    "content_filter": "refusal",
    "failed": "error",
    "cancelled": "error",
    "queued": "error",
    "in_progress": "error",
}


def headers(key: str | None, given: Mapping[str, str]) -> dict[str, str]:
    return openai.headers(key, given)


def request(messages: Sequence[JsonObject], tools: Sequence[JsonObject]) -> JsonObject:
    body: JsonObject = {}
    if messages and messages[0]["role"] == "system":
        body["instructions"] = text_of(messages[0]["content"])
        messages = messages[1:]
    body["input"] = [item for message in messages for item in _items(message)]
    if tools:
        # Left to its default, `strict` would make every optional argument required.
        body["tools"] = [{"type": "function", "strict": False, **t["function"]} for t in tools]
    return body


def _items(message: JsonObject) -> Iterator[JsonObject]:
    role, content = message["role"], message.get("content")
    if NATIVE in message:
        yield from message[NATIVE]
    elif role == "tool":
        call_id = message["tool_call_id"]
        yield {"type": "function_call_output", "call_id": call_id, "output": text_of(content)}
    elif role == "assistant":
        calls = message.get("tool_calls") or ()
        if content or not calls:
            yield {"type": "message", "role": role, "content": text_of(content)}
        for call in calls:
            yield {"type": "function_call", "call_id": call["id"], **call["function"]}
    else:
        parts = [_part(part) for part in content] if isinstance(content, list) else content
        yield {"role": role, "content": parts}


def _part(part: JsonObject) -> JsonObject:
    if part.get("type") == "text":
        return {"type": "input_text", "text": part["text"]}
    if part.get("type") == "image_url":
        return {"type": "input_image", "image_url": part["image_url"]["url"]}
    return part


def schema_format(schema: JsonObject) -> JsonObject:
    return {"format": {"type": "json_schema", "name": "reply", "schema": schema, "strict": True}}


def read(body: Json, sent: JsonObject) -> Reply:
    texts: list[str] = []
    thoughts, refusals, items = [], [], []
    calls: list[ToolCall] = []
    if not isinstance(body["output"], list):
        raise TypeError("output")
    for item in body["output"]:
        if item.get("type") == "function_call":
            call = ToolCall.read(item.get("call_id"), item["name"], item.get("arguments"), calls)
            calls.append(call)
            item = {**item, "call_id": call.id, **call.to_message()["function"]}
        elif item.get("type") == "reasoning":
            shown = as_list(item.get("content")) or as_list(item.get("summary"))
            thoughts += [mapping(part).get("text") for part in shown]
        elif item.get("type") == "message":
            parts = item["content"]
            (thoughts if item.get("phase") == "commentary" else texts).append(text_of(parts))
            if isinstance(parts, list):
                refusals += [part["refusal"] for part in parts if part.get("type") == "refusal"]
        items.append(item)
    used = read_usage(body.get("usage"), "input_tokens", "output_tokens")
    status = body.get("status")
    reason = mapping(body.get("incomplete_details")).get("reason") or status
    finish = finish_of(reason, _FINISHES)
    if refusals:
        finish = "refusal"
    elif finish == "stop" and used.get("output_tokens", 0) >= (sent.get(LIMIT) or math.inf):
        finish = "length"  # llama.cpp calls a cut reply completed.
    text = "".join(texts) or "".join(refusals)
    message = {**assistant_message(text, calls), NATIVE: items}
    reply = Reply(text, calls, finish, reason, message, used)
    return reply.parted(joined(*thoughts), sent.get("input"))
