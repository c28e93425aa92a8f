"""Read what a trial used from a record, in which any of it may be missing or malformed."""

from __future__ import annotations

from failrate.amounts import amount, tokens_of
from failrate.events import tool_calls
from failrate.jsondata import JsonObject, mapping
from failrate.records import Record

Used = tuple[float | None, float | None, list[str] | None, JsonObject]
"""A trial's seconds, its tokens, the tool of each call in order, and its whole usage."""


def used_by(record: Record) -> Used:
    execution = record.get("execution_metadata") or {}
    events = (record.get("evidence") or {}).get("events")
    if events is None and "usage" not in execution and "duration_s" not in execution:
        return None, None, None, {}  # As most rows of a large table are.
    usage = mapping(execution.get("usage"))
    tools = [call["tool"] for call in tool_calls(events)] if type(events) is list else None
    return amount(execution.get("duration_s")), tokens_of(usage) if usage else None, tools, usage
