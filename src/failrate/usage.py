"""Usage: a mapping of what was spent, such as `input_tokens`, `output_tokens` and `cost`."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

TOKENS = ("input_tokens", "output_tokens")


def add_usage(total: dict[str, Any], more: Mapping[str, float]) -> None:
    for name, amount in more.items():
        total[name] = total.get(name, 0) + amount


def has_tokens(usage: Mapping[str, Any]) -> bool:
    return "input_tokens" in usage or "output_tokens" in usage


def total_tokens(usage: Mapping[str, Any]) -> float:
    """Input and output tokens together. A count that is absent or None adds nothing."""
    return (usage.get("input_tokens") or 0) + (usage.get("output_tokens") or 0)
