"""A model's reply, in one shape for all protocols."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from failrate.jsondata import Json, JsonObject, as_text, mapping
from failrate.llm.reasoning import joined, part_reasoning
from failrate.net.response import decode_json

Finish = Literal["stop", "tool_calls", "length", "refusal", "pause", "error", "other"]
"""Why a reply ended. `length` is cut short, and `other` is a word that we don't know.

After `error` or `other` the reply is no answer, and its calls must not be run.
"""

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
    id_is_ours: bool = False

    @classmethod
    def read(cls, id: Json, name: Json, arguments: Json, earlier: Iterable[ToolCall]) -> ToolCall:
        """Some servers give no ids, or the same one twice, and then results couldn't be matched."""
        taken = {call.id for call in earlier}
        if id_is_ours := not isinstance(id, str) or not id or id in taken:
            import uuid

            id = f"call_{uuid.uuid4().hex[:24]}"
        raw = "" if arguments is None else as_text(arguments)
        try:
            parsed = decode_json(raw.strip().encode() or b"{}")
        except ValueError:
            parsed = None
        parsed = parsed if isinstance(parsed, dict) else None
        return cls(id, as_text(name or ""), raw, parsed, id_is_ours)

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
    """The answer, without any reasoning."""
    tool_calls: list[ToolCall]
    finish: Finish
    reason: Json
    """The server's own word for why it ended."""
    message: JsonObject
    """What to append to the conversation. It is safe to send back, whatever the model wrote."""
    usage: dict[str, float] = field(default_factory=dict)
    """Those of `input_tokens` (cached ones included), `output_tokens`, `cached_tokens`,
    `cache_write_tokens` and `cost` that the server reported."""
    model: str | None = None
    fingerprint: str | None = None
    request_id: str | None = None
    reasoning: str = ""
    """What the model thought or remarked on the way. It is evidence, but not the output."""

    def parted(self, reasoning: str, conversation: Json, whole_prompt: bool = False) -> Reply:
        """Set `reasoning`, and move to it any that the text begins with.

        `conversation` is the messages that were sent, if they are known. With `whole_prompt`,
        the system prompt is among them.
        """
        turns = conversation if isinstance(conversation, list) else [conversation]
        turns = turns if "</think>" in self.text or "<reasoning>" in self.text else []
        asked = [turn for turn in turns if mapping(turn).get("role") != "assistant"]
        unprompted = whole_prompt and any(asked) and "reasoning" not in as_text(asked).lower()
        inline, self.text, finished = part_reasoning(self.text, asked, unprompted)
        self.reasoning = joined(reasoning, inline)
        if not finished and self.finish == "stop" and not self.tool_calls:
            self.finish, self.reason = "error", "it ended inside its reasoning"
        return self


def finish_of(reason: Json, known: Mapping[str, Finish]) -> Finish:
    """What a server's word for the end means, in any letter case. Some servers give none."""
    return "stop" if reason in (None, "") else known.get(str(reason).lower(), "other")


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


def read_usage(usage: Json, sent: str, written: str) -> dict[str, float]:
    """`Reply.usage` from one of OpenAI's shapes, given its keys for input and output tokens."""
    usage = mapping(usage)
    details = mapping(usage.get(f"{sent}_details"))
    used = amounts(
        input_tokens=usage.get(sent),
        output_tokens=usage.get(written),
        cached_tokens=details.get("cached_tokens", usage.get("prompt_cache_hit_tokens")),
        cache_write_tokens=details.get("cache_write_tokens")
        or usage.get("cache_creation_input_tokens")
        or None,
        cost=usage.get("cost"),
    )
    more = amounts(
        total=usage.get("total_tokens"),
        upstream=mapping(usage.get("cost_details")).get("upstream_inference_cost"),
    )
    # Gemini and xAI count reasoning in the total alone, and charge for it as output.
    if "input_tokens" in used:
        rest = more.get("total", 0) - used["input_tokens"]
        if rest > used.get("output_tokens", 0):
            used["output_tokens"] = rest
    # With the user's own provider key, OpenRouter's `cost` is only its fee.
    if (upstream := more.get("upstream")) and usage.get("is_byok", upstream != used.get("cost")):
        used["cost"] = round(used.get("cost", 0) + upstream, 12)
    return used


def thinking_of(content: Json) -> str:
    """The text of the `thinking` parts of a message's content."""
    parts = content if isinstance(content, list) else ()
    return joined(*(text_of(p.get("thinking")) for p in parts if p.get("type") == "thinking"))


def text_of(content: Json) -> str:
    """The text of a message's content, which may be null, text or a list of parts."""
    if isinstance(content, list):
        parts = (part for part in content if part.get("type") in ("text", "output_text"))
        return "".join(part["text"] for part in parts)
    return "" if content is None else as_text(content)
