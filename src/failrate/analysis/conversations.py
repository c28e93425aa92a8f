"""Count how a simulated user's conversations ended, and what it used."""

from __future__ import annotations

from collections import Counter

from failrate.amounts import amount
from failrate.analysis.shapes.common import ValidCounts
from failrate.analysis.shapes.summary import HasSimulatedUser, SimulatedUser
from failrate.jsondata import mapping
from failrate.records import Record


class ConversationCollector:
    """It counts every trial that had a simulated user, perturbed or not."""

    def __init__(self) -> None:
        self._all: Counter[str] = Counter()
        self._valid: Counter[str] = Counter()
        self._failed: Counter[str] = Counter()
        self._usage: dict[str, float] = {}

    def add(self, record: Record) -> None:
        execution = record.get("execution_metadata")
        if not execution or type(user := execution.get("user")) is not dict:
            return
        ended = str(user.get("ended"))
        self._all[ended] += 1
        self._valid[ended] += record.failed is not None
        self._failed[ended] += record.failed is True
        for name, spent in mapping(user.get("usage")).items():
            self._usage[name] = self._usage.get(name, 0) + (amount(spent) or 0)

    def blocks(self) -> HasSimulatedUser:
        if not self._all:
            return {}
        user: SimulatedUser = {
            "conversations": self._all.total(),
            "ended_by_user": self._counts("user", "early"),
            "ended_early": self._counts("early"),
            "hit_max_turns": self._counts("max_turns"),
            "errors": self._all["error"],
            "usage": self._usage,
        }
        return {"simulated_user": user}

    def _counts(self, *endings: str) -> ValidCounts:
        return {
            "valid": sum(self._valid[ending] for ending in endings),
            "failed": sum(self._failed[ending] for ending in endings),
        }
