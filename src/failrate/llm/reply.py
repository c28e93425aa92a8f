"""A model's reply, in one shape for all protocols."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from failrate.jsondata import Json, JsonObject, as_text
from failrate.net.response import decode_json

Finish = Literal["stop", "tool_calls", "length", "refusal", "pause", "error", "other"]
"""Why a reply ended. `length` is cut short; after `error`, its calls must not be run."""

NATIVE = "_native"
"""A message's key for the protocol's own items, such as reasoning, that must go back unchanged."""

_NOT_IN_A_NAME = re.compile(r"[^A-Za-z0-9_-]")


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    raw: str
    """The arguments as the model wrote them."""
    arguments: JsonObject | None
    """None unless `raw` is a JSON object."""

    @classmethod
    def read(cls, id: Json, name: Json, arguments: Json, earlier: Iterable[ToolCall]) -> ToolCall:
        """Some servers give no ids, or the same one twice, and then results couldn't be matched."""
        taken = {call.id for call in earlier}
        if not isinstance(id, str) or not id or id in taken:
            import uuid

            id = f"call_{uuid.uuid4().hex[:24]}"
        raw = "" if arguments is None else as_text(arguments)
        try:
            parsed = decode_json(raw.strip().encode() or b"{}")
        except ValueError:
            parsed = None
        return cls(id, as_text(name or ""), raw, parsed if isinstance(parsed, dict) else None)

    @property
    def safe_name(self) -> str:
        """Servers reject a history that holds a broken name, or broken arguments."""
        return _NOT_IN_A_NAME.sub("_", self.name[:64]) or "unnamed"

    @property
    def safe_arguments(self) -> str:
        return as_text(self.arguments or {})

    def to_message(self) -> JsonObject:
        function = {"name": self.safe_name, "arguments": self.safe_arguments}
        return {"id": self.id, "type": "function", "function": function}

    def result(self, content: str, *, is_error: bool = False) -> JsonObject:
        """The message that answers this call."""
        message: JsonObject = {"role": "tool", "tool_call_id": self.id, "content": content}
        return {**message, "is_error": True} if is_error else message


@dataclass(slots=True)
class Reply:
    text: str
    tool_calls: list[ToolCall]
    finish: Finish
    reason: Json
    """The server's own word for why it ended."""
    message: JsonObject
    """What to append to the conversation. It is safe to send back, whatever the model wrote."""
    usage: dict[str, float] = field(default_factory=dict)
    """Those of `input_tokens` (cached ones included), `output_tokens`, `cached_tokens` and
    `cost` that the server reported."""
    model: str | None = None
    fingerprint: str | None = None
    request_id: str | None = None


def assistant_message(text: str, calls: list[ToolCall]) -> JsonObject:
    if not calls:
        return {"role": "assistant", "content": text}
    sent = [call.to_message() for call in calls]
    return {"role": "assistant", "content": text or None, "tool_calls": sent}


def amounts(**reported: Json) -> dict[str, float]:
    """The figures that are usable. One that is absent or absurd is unknown, not 0."""
    return {
        name: amount
        for name, amount in reported.items()
        if type(amount) in (int, float) and 0 <= amount < math.inf
    }


def text_of(content: Json) -> str:
    """The text of a message's content, which may be null, text or a list of parts."""
    if isinstance(content, list):
        parts = (part for part in content if part.get("type") in ("text", "output_text"))
        return "".join(part["text"] for part in parts)
    return "" if content is None else as_text(content)
