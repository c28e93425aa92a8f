"""Read what a trial used from a record, in which any of it may be missing or malformed."""

from __future__ import annotations

from failrate.events import tool_calls
from failrate.jsondata import Json, JsonObject, mapping
from failrate.records import Record

Used = tuple[float | None, float | None, list[str] | None, JsonObject]
"""A trial's seconds, its tokens, the tool of each call in order, and its whole usage."""

_LARGEST = 1e100  # So that no sum of amounts overflows.


def used_by(record: Record) -> Used:
    execution = record.get("execution_metadata") or {}
    usage = mapping(execution.get("usage"))
    events = (record.get("evidence") or {}).get("events")
    tools = [call["tool"] for call in tool_calls(events)] if type(events) is list else None
    return amount(execution.get("duration_s")), _tokens(usage) if usage else None, tools, usage


def amount(value: Json) -> float | None:
    """A usable quantity. Anything else is unknown, which is not the same as zero."""
    kind = type(value)
    return value if (kind is float or kind is int) and 0 <= value < _LARGEST else None


def _tokens(usage: JsonObject) -> float | None:
    sent, written = amount(usage.get("input_tokens")), amount(usage.get("output_tokens"))
    if sent is None and written is None:
        return amount(usage.get("total_tokens"))
    return (sent or 0) + (written or 0)
