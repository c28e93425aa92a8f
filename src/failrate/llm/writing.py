"""Write a real reply again in its own protocol, cut short or with nothing in it."""

from __future__ import annotations

from collections.abc import Callable

from failrate.jsondata import JsonObject, dump_json
from failrate.llm.reply import Reply, ToolCall

_Written = tuple[JsonObject, list[JsonObject]]
"""A plain body, and the events of the same reply as a stream."""


def write_reply(protocol: str, real: JsonObject, reply: Reply, cut: bool, form: str) -> bytes:
    """If `cut`, the reply as the token limit would leave it; otherwise an empty one.

    The cut falls halfway through the first tool call's arguments, or else through the text.
    `real` is the reply's plain body, and `form` is `plain`, `stream` or Gemini's `array`.
    """
    text, call = "", None
    if cut and reply.tool_calls:
        first = reply.tool_calls[0]
        text, call = reply.text, ToolCall(first.id, first.name, _half(first.raw), None)
    elif cut:
        text = _half(reply.text)
    body, events = _WRITERS[protocol](real, text, call, cut)
    if form != "stream":
        return dump_json(body if form == "plain" else events)
    if protocol == "ollama":
        return b"".join(dump_json(event) + b"\n" for event in events)
    names = [f"event: {event['type']}\n".encode() if "type" in event else b"" for event in events]
    blocks = [b"%bdata: %b\n\n" % pair for pair in zip(names, map(dump_json, events), strict=True)]
    return b"".join(blocks) + (b"data: [DONE]\n\n" if protocol == "openai" else b"")


def _half(text: str) -> str:
    return text[: len(text) // 2]


def _chat(real: JsonObject, text: str, call: ToolCall | None, cut: bool) -> _Written:
    message: JsonObject = {"role": "assistant", "content": text}
    if call:
        function = {"name": call.name, "arguments": call.raw}
        entry = {"index": 0, "id": call.id, "type": "function", "function": function}
        message["tool_calls"] = [entry]
    end = {"index": 0, "finish_reason": "length" if cut else "stop"}
    chunk = {**real, "object": "chat.completion.chunk", "usage": None}
    events: list[JsonObject] = [
        {**chunk, "choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        {**chunk, "choices": [{**end, "delta": {}}]},
    ]
    if real.get("usage"):
        events.append({**chunk, "choices": [], "usage": real["usage"]})
    return {**real, "choices": [{**end, "message": message}]}, events


def _responses(real: JsonObject, text: str, call: ToolCall | None, cut: bool) -> _Written:
    status = "incomplete" if cut else "completed"
    opening: JsonObject = {**real, "status": "in_progress", "output": [], "usage": None}
    events: list[JsonObject] = [{"type": "response.created", "response": opening}]
    items: list[JsonObject] = []

    def add(item: JsonObject, unwritten: JsonObject, *steps: JsonObject) -> None:
        place = {"output_index": len(items)}
        begun = {**item, **unwritten, "status": "in_progress"}
        events.append({"type": "response.output_item.added", **place, "item": begun})
        events.extend({**step, **place, "item_id": item["id"]} for step in steps)
        events.append({"type": "response.output_item.done", **place, "item": item})
        items.append(item)

    if text or not call:
        part = {"type": "output_text", "text": text, "annotations": []}
        message = {"type": "message", "id": "msg_fault", "role": "assistant", "status": status}
        first = {"content_index": 0}
        add(
            {**message, "content": [part]},
            {"content": []},
            {"type": "response.content_part.added", **first, "part": {**part, "text": ""}},
            {"type": "response.output_text.delta", **first, "delta": text, "logprobs": []},
        )
    if call:
        item = {"type": "function_call", "id": "fc_fault", "call_id": call.id, "name": call.name}
        add(
            {**item, "arguments": call.raw, "status": status},
            {"arguments": ""},
            {"type": "response.function_call_arguments.delta", "delta": call.raw},
        )
    details = {"reason": "max_output_tokens"} if cut else None
    body = {**real, "status": status, "incomplete_details": details, "output": items}
    body.pop("output_text", None)
    events.append({"type": f"response.{status}", "response": body})
    return body, [{**event, "sequence_number": number} for number, event in enumerate(events)]


def _anthropic(real: JsonObject, text: str, call: ToolCall | None, cut: bool) -> _Written:
    blocks: list[tuple[JsonObject, JsonObject]] = []
    if text:
        blocks.append(({"type": "text", "text": text}, {"type": "text_delta", "text": text}))
    if call:
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": {}}
        blocks.append((use, {"type": "input_json_delta", "partial_json": call.raw}))
    end = {"stop_reason": "max_tokens" if cut else "end_turn", "stop_sequence": None}
    opening: JsonObject = {**real, "content": [], "stop_reason": None}
    events: list[JsonObject] = [{"type": "message_start", "message": opening}]
    for index, (block, delta) in enumerate(blocks):
        begun = {**block, "text": ""} if "text" in block else block
        events += [
            {"type": "content_block_start", "index": index, "content_block": begun},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events.append({"type": "message_delta", "delta": end, "usage": real.get("usage") or {}})
    events.append({"type": "message_stop"})
    return {**real, **end, "content": [block for block, _ in blocks]}, events


def _gemini(real: JsonObject, text: str, call: ToolCall | None, cut: bool) -> _Written:
    """Gemini and Ollama send a call whole or not at all."""
    content = {"role": "model", "parts": [{"text": text}]}
    candidate = {"content": content, "finishReason": "MAX_TOKENS" if cut else "STOP", "index": 0}
    body = {**real, "candidates": [candidate]}
    return body, [body]


def _ollama(real: JsonObject, text: str, call: ToolCall | None, cut: bool) -> _Written:
    message = {"role": "assistant", "content": text}
    body = {**real, "message": message, "done": True, "done_reason": "length" if cut else "stop"}
    return body, [body]


_WRITERS: dict[str, Callable[[JsonObject, str, ToolCall | None, bool], _Written]] = {
    "openai": _chat,
    "responses": _responses,
    "anthropic": _anthropic,
    "gemini": _gemini,
    "ollama": _ollama,
}
