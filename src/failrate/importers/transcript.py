"""Other tools' chat messages as our events."""

from __future__ import annotations

import contextlib

from failrate.errors import BadInput
from failrate.events import Event, ToolCall, is_message, tool_call
from failrate.events import message as said
from failrate.files.json_text import parse_json
from failrate.importers.fields import text
from failrate.jsondata import Json, JsonObject, as_text, dig, objects


def events_of(messages: Json) -> list[Event]:
    """Each tool call is joined with its result, which these tools keep as a later message."""
    events: list[Event] = []
    waiting: list[tuple[Json, ToolCall]] = []
    for outer in objects(messages):
        for message in objects(outer.get("tool_messages")) or [outer]:
            role, content = text(message.get("role")), content_of(message.get("content"))
            if role == "tool" and waiting:
                _answer(waiting, message, content)
                continue
            if content:
                events.append(said(role or "unknown", content))
            if calls := objects(message.get("tool_calls")):
                waiting = [(call.get("id"), _call(call, role)) for call in calls]
                events.extend(event for _, event in waiting)
    return events


def last_reply(events: list[Event]) -> Json:
    spoken = filter(is_message, reversed(events))
    return next((event["content"] for event in spoken if event["role"] == "assistant"), None)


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


def _call(call: JsonObject, role: str | None) -> ToolCall:
    function = call.get("function")
    name = dig(function, "name") or call.get("name") or function
    arguments = dig(function, "arguments") or call.get("arguments") or {}
    if isinstance(arguments, str):
        with contextlib.suppress(BadInput):
            arguments = parse_json(arguments)
    if not isinstance(arguments, dict):
        arguments = {"unparsed": arguments}
    event = tool_call(as_text(name), arguments)
    return {**event, "by": "user"} if role == "user" else event


def _answer(waiting: list[tuple[Json, ToolCall]], message: JsonObject, content: Json) -> None:
    wanted = message.get("tool_call_id") or message.get("id")
    place = next((place for place, (id, _) in enumerate(waiting) if id == wanted), 0)
    event = waiting.pop(place)[1]
    if problem := message.get("error"):
        event["error"] = text(dig(problem, "message")) or content or as_text(problem)
    else:
        event["result"] = content
