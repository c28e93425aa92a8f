"""The probes, as the cases of an ordinary experiment."""

from __future__ import annotations

from failrate.experiment.case import Case
from failrate.probes.battery import instruction, schema, tool_call
from failrate.probes.battery.probe import Probe

BATTERY_VERSION = "1"
"""Scores compare only within a version. Raise it when a probe or its scoring changes."""

DIMENSIONS = {
    "tool_call": tool_call.PROBES,
    "schema": schema.PROBES,
    "instruction": instruction.PROBES,
}

# Over twice what the longest right answer takes, yet a model that rambles is soon stopped.
_REPLY_TOKENS_WITH_TOOLS = 192
_REPLY_TOKENS = 64


def battery_cases() -> list[Case]:
    """Each case is tagged with its dimension and its level, in that order."""
    return [_case(name, probe) for name, probes in DIMENSIONS.items() for probe in probes]


def _case(dimension: str, probe: Probe) -> Case:
    request = {
        "messages": probe.messages,
        "tools": list(probe.tools),
        "max_tokens": _REPLY_TOKENS_WITH_TOOLS if probe.tools else _REPLY_TOKENS,
    }
    return Case(f"{dimension}.{probe.name}", request, probe.expected, tags=(dimension, probe.level))
