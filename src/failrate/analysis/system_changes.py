"""Warn when the records themselves say that the system changed during the run.

A test of outcomes misses most small changes, so a recorded one is reported directly.
"""

from __future__ import annotations

from failrate.analysis.counts import trial_number
from failrate.jsondata import Json, JsonObject, as_text
from failrate.records import Notice, Record
from failrate.redaction import redact
from failrate.text import clip, listing

_Facts = tuple[Json, Json, Json]
"""The reported model, the reported fingerprint, and the labels."""

_NOTHING: JsonObject = {}
_LABEL = "the label"
_MOST_CHANGES = 20


class SystemChangeCollector:
    """Compares a trial with the last of its own case, since a router may pick a model by case."""

    def __init__(self) -> None:
        self._position = 0
        self._previous: _Facts = None, None, None
        self._by_condition: dict[str, _Facts] = {}
        self._within_cases: dict[str, str] = {}
        self._between_cases: dict[str, str] = {}

    def add(self, record: Record) -> None:
        self._position += 1
        observed = (record.get("execution_metadata") or _NOTHING).get("observed")
        if type(observed) is not dict:
            observed = _NOTHING
        fingerprint = observed.get("fingerprint") or observed.get("system_fingerprint")
        facts = observed.get("model"), fingerprint, record.get("system_metadata")
        known = self._by_condition.get(record["condition_id"])
        if facts == known:
            return
        if known is not None:
            facts = self._compare(known, facts, record, self._within_cases)
        elif facts == self._previous:
            facts = self._previous  # One copy serves every case.
        else:
            self._previous = self._compare(self._previous, facts, record, self._between_cases)
        self._by_condition[record["condition_id"]] = facts

    def notices(self) -> list[Notice]:
        repeated = self._position > len(self._by_condition)
        # A label describes the whole system, so no router explains one that differs by case.
        between = self._between_cases.items()
        changes = {name: what for name, what in between if not repeated or name.startswith(_LABEL)}
        changes |= self._within_cases
        if not changes:
            return []
        message = (
            f"The system changed during the run: {listing(list(changes.values()), 3)}. The "
            "figures mix both versions. Pin the version, and run again."
        )
        return [Notice("system_changed", message)]

    def _compare(self, old: _Facts, new: _Facts, record: Record, changes: dict[str, str]) -> _Facts:
        """Note what differs, and give the latest facts. One that wasn't reported hasn't changed."""
        before = _named(old)
        for name, value in _named(new).items():
            differs = value is not None and before.get(name) not in (None, value)
            if differs and name not in changes and len(changes) < _MOST_CHANGES:
                changes[name] = (
                    f"{name} went from {_brief(before[name])} to {_brief(value)} by trial "
                    f"{trial_number(record, self._position)}"
                )
        return new[0] or old[0], new[1] or old[1], new[2] or old[2]


def _named(facts: _Facts) -> JsonObject:
    model, fingerprint, labels = facts
    named = {"the reported model": model, "the fingerprint": fingerprint}
    if isinstance(labels, dict):
        named.update({f"{_LABEL} {_brief(key)}": value for key, value in labels.items()})
    return named


def _brief(value: Json) -> str:
    return f"`{clip(redact(as_text(value)), 60)}`"
