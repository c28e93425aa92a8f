"""Other tools' chat messages as our events."""

from __future__ import annotations

import contextlib

from failrate.errors import BadInput
from failrate.files.json_text import parse_json
from failrate.importers.fields import text
from failrate.jsondata import Json, JsonObject, as_text, dig, objects


def events_of(messages: Json) -> list[JsonObject]:
    """Each tool call is joined with its result, which these tools keep as a later message."""
    events: list[JsonObject] = []
    waiting: list[tuple[Json, JsonObject]] = []
    for outer in objects(messages):
        for message in objects(outer.get("tool_messages")) or [outer]:
            role, content = text(message.get("role")), content_of(message.get("content"))
            if role == "tool" and waiting:
                _answer(waiting, message, content)
                continue
            if content:
                events.append({"type": "message", "role": role or "unknown", "content": content})
            if calls := objects(message.get("tool_calls")):
                waiting = [(call.get("id"), _call(call, role)) for call in calls]
                events.extend(event for _, event in waiting)
    return events


def last_reply(events: list[JsonObject]) -> Json:
    replies = (event for event in reversed(events) if event.get("role") == "assistant")
    return next(replies, {}).get("content")


def content_of(content: Json) -> str | None:
    """Text, with a mark in place of each picture or sound, which may be megabytes long."""
    if not isinstance(content, list):
        return text(content)
    parts = [
        part if isinstance(part, str) else text(dig(part, "text")) or f"[{dig(part, 'type')}]"
        for part in content
        if dig(part, "type") not in ("reasoning", "thinking") and dig(part, "text") != ""
    ]
    return "\n".join(parts) or None


def _call(call: JsonObject, role: str | None) -> JsonObject:
    function = call.get("function")
    name = dig(function, "name") or call.get("name") or function
    arguments = dig(function, "arguments") or call.get("arguments") or {}
    if isinstance(arguments, str):
        with contextlib.suppress(BadInput):
            arguments = parse_json(arguments)
    if not isinstance(arguments, dict):
        arguments = {"unparsed": arguments}
    event = {"type": "tool_call", "tool": as_text(name), "arguments": arguments}
    return {**event, "by": "user"} if role == "user" else event


def _answer(waiting: list[tuple[Json, JsonObject]], message: JsonObject, content: Json) -> None:
    wanted = message.get("tool_call_id") or message.get("id")
    place = next((place for place, (id, _) in enumerate(waiting) if id == wanted), 0)
    event = waiting.pop(place)[1]
    if problem := message.get("error"):
        event["error"] = text(dig(problem, "message")) or content or as_text(problem)
    else:
        event["result"] = content
