"""Read the tool calls out of events, or out of a reply in the shape of any model API."""

from __future__ import annotations

from dataclasses import dataclass, field

from failrate.checks.values import structured, unfenced
from failrate.events import WRITES_A_CALL, ToolCall, as_tool_call
from failrate.jsondata import Json, as_list, mapping

_HOLDERS = {
    *("tool_calls", "toolCalls", "function_call", "functionCall", "function_calls", "toolUse"),
    *("choices", "candidates", "output", "message", "messages", "content", "parts", "delta"),
}
"""The keys under which a reply holds its calls."""

_OF_A_CALL = {"tool", "name", "function", "arguments", "args", "input", "result", "error"}
_OF_A_USE = {"arguments", "args", "input", "result", "output"}
_SAYS_NO_CALL = {"tool_choice", "functionResponse", "function_response", "toolResult"}
_WORDS = {"content", "text", "refusal", "reasoning", "reasoning_content", "thinking"}


@dataclass
class CallsIn:
    """The calls in a value, and whatever else in it could be a call in an unknown shape."""

    calls: list[ToolCall] = field(default_factory=list)
    unread: list[Json] = field(default_factory=list)

    @classmethod
    def of(cls, value: Json) -> CallsIn:
        found = cls()
        value = structured(value)
        if isinstance(value, str):  # One JSON object a line, as a command prints them.
            value = [structured(line) for line in unfenced(value).split("\n")]
        found._read(value)
        return found

    def _read(self, value: Json) -> None:
        if isinstance(value, (list, tuple)):
            for item in value:
                self._read(structured(item))
        elif isinstance(value, dict):
            self._read_mapping(value)
        elif isinstance(value, str):
            self.unread.append(value)

    def _read_mapping(self, value: dict[str, Json]) -> None:
        # A message may have a `name` too, which is its author's.
        is_message = "role" in value and value.get("type") in (None, "message")
        if call := None if is_message and "tool" not in value else as_tool_call(value):
            self.calls.append(call)
        is_prose = is_message or value.get("type") in ("text", "output_text", "thinking")
        for key, item in value.items():
            if key in _SAYS_NO_CALL or (
                key in _OF_A_CALL if call else is_message and key == "name"
            ):
                continue
            if key == "tools" and ("model" in value or _are_offered(item)):
                continue
            if key in _WORDS and isinstance(item, str) and (is_prose or key == "text"):
                if WRITES_A_CALL.search(item):  # The server didn't parse the model's call.
                    self.unread.append(item)
                continue
            if key in _HOLDERS and not (isinstance(item, str) and key == "message"):
                self._read(structured(item))
            else:
                self.unread.append({key: item})


def _are_offered(tools: Json) -> bool:
    """Whether they are the definitions of tools, and not a list of those that were used."""
    return all(
        isinstance(tool, dict) and _OF_A_USE.isdisjoint([*tool, *mapping(tool.get("function"))])
        for tool in as_list(tools)
    )
