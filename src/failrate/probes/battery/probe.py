"""`Probe`, and helpers for writing one. A probe is plain JSON, so that a run stores it whole."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from failrate.jsondata import Json, JsonObject, as_text

TEXT = {"type": "string"}
INTEGER = {"type": "integer"}
NUMBER = {"type": "number"}
BOOLEAN = {"type": "boolean"}


@dataclass(frozen=True)
class Probe:
    """One request, and what its reply must be. `scoring.check_reply` explains `expected`."""

    name: str
    level: str
    prompt: str | None
    """The user's last turn, or None where the history ends with a tool's result."""
    expected: JsonObject
    _: KW_ONLY
    tools: Sequence[JsonObject] = ()
    system: str | None = None
    history: Sequence[JsonObject] = ()

    @property
    def messages(self) -> list[JsonObject]:
        first = [{"role": "system", "content": self.system}] if self.system else []
        return [*first, *self.history, *([user(self.prompt)] if self.prompt else [])]


def user(text: str) -> JsonObject:
    return {"role": "user", "content": text}


def assistant(text: str) -> JsonObject:
    return {"role": "assistant", "content": text}


def used(name: str, arguments: JsonObject, result: Json) -> list[JsonObject]:
    """An earlier call of a tool, and what it returned."""
    call_id = "call00001"  # Mistral's templates insist on nine letters and digits.
    function = {"name": name, "arguments": as_text(arguments)}
    call = {"id": call_id, "type": "function", "function": function}
    return [
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call_id, "content": as_text(result)},
    ]


def tool(name: str, description: str, parameters: JsonObject) -> JsonObject:
    function = {"name": name, "description": description, "parameters": parameters}
    return {"type": "function", "function": function}


def fields(optional: Sequence[str] = (), /, **properties: JsonObject) -> JsonObject:
    """The schema of an object that has these fields and no others."""
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name in properties if name not in optional],
        "additionalProperties": False,
    }


def described(schema: JsonObject, description: str) -> JsonObject:
    return {**schema, "description": description}


def one_of(*values: str) -> JsonObject:
    return {"type": "string", "enum": list(values)}


def list_of(item: JsonObject) -> JsonObject:
    return {"type": "array", "items": item}


def calls(name: str, arguments: JsonObject) -> JsonObject:
    """Expect exactly this one call."""
    return {"call": {"name": name, "arguments": arguments}}
