"""Anthropic's Messages API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from failrate.jsondata import Json, JsonObject, mapping
from failrate.llm.protocols import openai
from failrate.llm.reply import (
    NATIVE,
    Finish,
    Reply,
    ToolCall,
    amounts,
    assistant_message,
    finish_of,
    text_of,
    thinking_of,
)
from failrate.net.response import decode_json

PATH = "/messages"
LIMIT = "max_tokens"
SCHEMA = "output_config"
SEEDED = False
# The limit counts thinking too. The client lowers it for a model that takes less.
DEFAULTS: JsonObject = {"max_tokens": 16384}

# The last version that takes a temperature. Later ones take the key as a bearer token.
_VERSION = "2023-06-01"
_SYSTEM = ("system", "developer")
_FINISHES: dict[str, Finish] = {
    "end_turn": "stop",
    "tool_use": "stop",
    "stop_sequence": "stop",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "refusal",
    "pause_turn": "pause",
    "schema_enforcement_failed": "error",
}


def headers(key: str | None, given: Mapping[str, str]) -> dict[str, str]:
    chosen = [value for name, value in given.items() if name.lower() == "anthropic-version"]
    if chosen and chosen[0] > _VERSION:
        return openai.headers(key, given)
    return {"anthropic-version": _VERSION, **({"x-api-key": key} if key else {})}


def request(messages: Sequence[JsonObject], tools: Sequence[JsonObject]) -> JsonObject:
    turns: list[JsonObject] = []
    for message in messages:
        if message["role"] in _SYSTEM:
            continue
        role = "assistant" if message["role"] == "assistant" else "user"
        content = _content(message)
        if turns and turns[-1]["role"] == role:
            # The results of parallel calls must share one turn.
            turns[-1]["content"] = _blocks(turns[-1]["content"]) + _blocks(content)
        elif content or role == "user":
            turns.append({"role": role, "content": content})
    body: JsonObject = {"messages": turns}
    if system := [text_of(item["content"]) for item in messages if item["role"] in _SYSTEM]:
        body["system"] = "\n\n".join(system)
    if tools:
        body["tools"] = [_tool(tool["function"]) for tool in tools]
    return body


def _content(message: JsonObject) -> Json:
    content = message.get("content") or ""
    if NATIVE in message:
        return message[NATIVE]
    if message["role"] == "tool":
        block = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
        return [{**block, "is_error": True} if message.get("is_error") else block]
    calls = [
        {
            "type": "tool_use",
            "id": call["id"],
            "name": call["function"]["name"],
            "input": decode_json(call["function"]["arguments"].encode()),
        }
        for call in message.get("tool_calls") or ()
    ]
    return _blocks(content) + calls if calls or isinstance(content, list) else content


def _blocks(content: Json) -> list[JsonObject]:
    if isinstance(content, list):
        return [_image(part) if part.get("type") == "image_url" else part for part in content]
    return [{"type": "text", "text": content}] if content else []


def _image(part: JsonObject) -> JsonObject:
    url = part["image_url"]["url"]
    kind, inline, data = url.removeprefix("data:").partition(";base64,")
    if inline:
        return {"type": "image", "source": {"type": "base64", "media_type": kind, "data": data}}
    return {"type": "image", "source": {"type": "url", "url": url}}


def _tool(function: JsonObject) -> JsonObject:
    described = {key: value for key, value in function.items() if key in ("name", "description")}
    return {**described, "input_schema": function.get("parameters") or {"type": "object"}}


def schema_format(schema: JsonObject) -> JsonObject:
    return {"format": {"type": "json_schema", "schema": schema}}


def read(body: Json, sent: JsonObject) -> Reply:
    blocks = []
    calls: list[ToolCall] = []
    if not isinstance(body["content"], list):
        raise TypeError("content")
    for block in body["content"]:
        if block.get("type") == "tool_use":
            call = ToolCall.read(block.get("id"), block["name"], block.get("input"), calls)
            calls.append(call)
            block = {**block, "id": call.id, "name": call.safe_name, "input": call.arguments or {}}
        # The API gives empty text blocks, but won't take one back.
        if block.get("type") != "text" or block["text"].strip():
            blocks.append(block)
    usage = mapping(body.get("usage"))
    used = amounts(
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
        cached_tokens=usage.get("cache_read_input_tokens"),
        cache_write_tokens=usage.get("cache_creation_input_tokens") or None,
        cost=usage.get("cost"),
    )
    cached = used.get("cached_tokens", 0) + used.get("cache_write_tokens", 0)
    if "input_tokens" in used:
        used["input_tokens"] += cached
    text, reason = text_of(body["content"]), body.get("stop_reason")
    message = {**assistant_message(text, calls), NATIVE: blocks}
    reply = Reply(text, calls, finish_of(reason, _FINISHES), reason, message, used)
    return reply.parted(thinking_of(body["content"]), sent.get("messages"))
