"""Spending limits. Reaching one starts no further trial; those under way finish."""

from __future__ import annotations

import time
from dataclasses import dataclass

from failrate.jsondata import JsonObject, dig
from failrate.records import Record
from failrate.text import duration
from failrate.usage import TOKENS, has_tokens, total_tokens


@dataclass(frozen=True)
class Limits:
    """The most that a run may spend."""

    max_cost: float | None = None
    max_tokens: float | None = None
    max_time: float | None = None
    """Seconds, for this launch alone. Cost and tokens count the whole run."""


class Spending:
    """The running totals of cost, tokens and time, held against the limits."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.cost: float | None = None
        self.tokens: float | None = None
        self._answered = False
        self._unknown: dict[str, str] = {}
        """By flag, a part of this launch's spending that can't be counted, and the remedy."""
        self._started = time.monotonic()

    def add(self, record: Record, *, stored: bool = False) -> None:
        execution = record.execution
        # A trial that broke before it could report anything doesn't show that none ever will.
        reported = execution.get("usage") or not execution.get("error")
        if not stored and execution.get("executed") and reported:
            self._answered = True
        if not stored:
            self._note_unknown(execution.get("usage") or {}, record.measurement)
            if user := execution.get("user"):
                self._note_unknown_user(user["usage"])
        for usage in paid_usage(record):
            if "cost" in usage:
                self.cost = (self.cost or 0) + usage["cost"]
            if has_tokens(usage):
                self.tokens = (self.tokens or 0) + total_tokens(usage)

    def _note_unknown(self, system: JsonObject, measurement: JsonObject) -> None:
        """One part's known spending must not hide that another's is unknown."""
        checks = measurement.get("usage") or {}
        if measurement.get("unpriced") or (has_tokens(checks) and "cost" not in checks):
            self._unknown["--max-cost"] = (
                "what a judge spends is unknown: give its price under `prices.models`"
            )
            if not has_tokens(checks):
                self._unknown["--max-tokens"] = "a judge's server reports no tokens"
        if has_tokens(system) and "cost" not in system:
            self._unknown["--max-cost"] = (
                "what a trial spends is unknown: set `prices:` or report the cost with "
                "current_trial().usage()"
            )

    def _note_unknown_user(self, usage: JsonObject) -> None:
        if has_tokens(usage) and "cost" not in usage:
            self._unknown["--max-cost"] = (
                "what the simulated user spends is unknown: give its price under `prices.models`"
            )

    def reached(self) -> str | None:
        """Why no further trial may start. A limit on something unknown protects nobody."""
        limits = self.limits
        for flag, limit, spent, remedy in (
            ("--max-cost", limits.max_cost, self.cost, "set `prices:` or report the cost"),
            ("--max-tokens", limits.max_tokens, self.tokens, "report the tokens"),
        ):
            if limit is None:
                continue
            if flag in self._unknown:
                return f"{flag} can't be kept, because {self._unknown[flag]}"
            if spent is None and self._answered:
                return (
                    f"{flag} can't be kept, because what a trial spends is unknown: "
                    f"{remedy} with current_trial().usage()"
                )
            if spent is not None and spent >= limit * (1 - 1e-9):
                return f"{flag} {limit:,.10g} was reached, with {spent:,.10g} spent"
        if limits.max_time is not None and time.monotonic() - self._started >= limits.max_time:
            return f"--max-time {duration(limits.max_time)} was reached"
        return None


def paid_usage(record: Record) -> list[JsonObject]:
    """What a trial's system, judges and simulated user each used, apart from replayed replies."""
    execution = record.execution
    blocks = {"system": execution, "judge": record.measurement, "user": execution.get("user")}
    return [
        _paid(block["usage"], dig(execution, "replay", "usage", by))
        for by, block in blocks.items()
        if block and block.get("usage")
    ]


def _paid(usage: JsonObject, replayed: JsonObject | None) -> JsonObject:
    """The usage less that of replayed replies. A cost that isn't itemised is split by tokens."""
    if not replayed:
        return usage
    names = [name for name in TOKENS if name in usage]
    paid: JsonObject = {name: max(0, usage[name] - replayed.get(name, 0)) for name in names}
    if "cost" in usage and replayed.get("cost") is not None:
        paid["cost"] = max(0.0, usage["cost"] - replayed["cost"])
    elif "cost" in usage:
        total = sum(usage[name] for name in names)
        paid["cost"] = usage["cost"] * (sum(paid.values()) / total if total else 1)
    return paid
