"""Events: the messages, model calls, tool calls and log lines that make up a trial's transcript.

Everything that writes or reads an event does so through this module. Users may also log any JSON
object as an event, and other tools' files hold anything, so readers take nothing for granted.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Literal, NotRequired, Required, TypeAlias, TypedDict, TypeGuard

from failrate.jsondata import Json, JsonObject

ID_PREFIX = "fr-"
"""How an `event_id` that failrate gave begins. A user's event keeps any `event_id` of its own."""


class _Common(TypedDict, total=False):
    event_id: str
    turn: int
    """Which turn of a conversation it belongs to, from 0."""


class Message(_Common):
    type: Literal["message"]
    role: str
    content: Json
    may_hold_calls: NotRequired[bool]
    """Set by capture if the model was offered no tools, and seems to write calls in this text."""


class Log(_Common):
    type: Literal["log"]
    message: Json


class ModelCall(_Common):
    type: Literal["model_call"]
    model: NotRequired[str]
    fingerprint: NotRequired[str]
    request_id: NotRequired[str]
    finish: str
    """How the reply ended, in words common to all protocols: `stop`, `tool_calls`, `length`..."""
    reason: NotRequired[str | None]
    """The server's own word for that, where it differs."""
    reasoning: NotRequired[str]
    """What the model thought or remarked before its answer."""
    usage: dict[str, float]
    first_token_s: NotRequired[float]
    """How long a `chat` system's streamed reply took to bring its first token."""
    first_byte_s: NotRequired[float]
    """How long a captured stream took to begin."""
    fault: NotRequired[str]
    """The kind of fault that a perturbation injected into it."""


class ToolOutcome(TypedDict, total=False):
    """What is added to a tool call when it ends."""

    result: Json
    error: Json
    duration_s: float
    fault: str
    """The kind of fault that a perturbation injected into it."""
    unconfirmed: bool
    """The model asked for it, and nothing that was captured shows that it ran."""


class ToolCall(_Common, ToolOutcome, total=False):
    type: Required[Literal["tool_call"]]
    tool: Required[str]
    arguments: Required[Json]
    defaults: JsonObject
    """The default values of the parameters that the call left out."""
    raw_arguments: str
    """What the model wrote, where that wasn't a JSON object."""
    rejected: str
    """Why it was asked for and never ran, as when a model's arguments are broken."""
    by: str
    """`user`, where a simulated user made the call and not the system."""


Event: TypeAlias = Message | Log | ModelCall | ToolCall

WRITES_A_CALL = re.compile(
    r"""<tool_call>|<function=|<invoke |\[TOOL_CALLS]|"(name|tool|action)"\s*:|\bAction\W{0,2}:"""
    r"|<code>|```(py|tool)"
)
"""How a model writes a tool call in its text, for the application to parse."""

_TOOL_CALL_TYPES = (None, "tool", "tool-call", "tool_use", "function", "function_call")


def numbered_id(number: int, source: str = "") -> str:
    """An id within one trial. Each writer that counts for itself has a `source` of its own."""
    return f"{ID_PREFIX}{source}{number}"


def without_id(event: Json) -> Json:
    """The event as it was logged, less the `event_id` that failrate added."""
    if isinstance(event, dict) and str(event.get("event_id")).startswith(ID_PREFIX):
        return {key: value for key, value in event.items() if key != "event_id"}
    return event


def message(role: str, content: Json) -> Message:
    return {"type": "message", "role": role, "content": content}


def log(text: Json) -> Log:
    return {"type": "log", "message": text}


def tool_call(tool: str, arguments: Json) -> ToolCall:
    return {"type": "tool_call", "tool": tool, "arguments": arguments}


def is_message(event: object) -> TypeGuard[Message]:
    return isinstance(event, dict) and event.get("type") == "message"


def is_log(event: object) -> TypeGuard[Log]:
    return isinstance(event, dict) and event.get("type") == "log" and "message" in event


def is_model_call(event: object) -> TypeGuard[ModelCall]:
    return isinstance(event, dict) and event.get("type") == "model_call"


def as_tool_call(event: Json) -> ToolCall | None:
    """The tool call that an event holds, in failrate's shape or in that of a model API."""
    if not isinstance(event, dict):
        return None
    kind = event.get("type")
    if kind == "tool_call":
        if type(event.get("tool")) is str and "arguments" in event:
            return event  # type: ignore[return-value]
    elif kind not in _TOOL_CALL_TYPES:
        return None
    inner = event["function"] if isinstance(event.get("function"), dict) else event
    if not (tool := inner.get("tool") or inner.get("name") or _other_name(event)):
        return None
    given = (inner[key] for key in ("arguments", "args", "input") if key in inner)
    return {**event, **tool_call(str(tool), next(given, {}))}


def _other_name(event: JsonObject) -> Json:
    return event.get("tool_name") or event.get("toolName")


def tool_calls(events: Iterable[Json]) -> list[ToolCall]:
    return [call for call in map(as_tool_call, events) if call is not None]
