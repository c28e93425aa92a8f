"""What an agent did in a failed trial: its sequence of tools, and the arguments that were wrong.

An argument is wrong if a tool check says so, or if it differs from the one value that every
passing trial of the case gave it. No model is asked.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import groupby
from typing import NamedTuple

from failrate.events import tool_calls
from failrate.jsondata import digest, mapping
from failrate.records import Record
from failrate.redaction import redact
from failrate.text import clip

_LONGEST_SEQUENCE = 8
_PASSES_READ = 20
_MOST_ARGUMENTS = 100

_Values = frozenset[tuple[str, str]]
"""Each argument, as `tool.name`, with a hash of a value that it was given."""


class Behaviour(NamedTuple):
    tools: tuple[str, ...] = ()
    case: str | None = None
    values: _Values = frozenset()


def behaviour_of(record: Record) -> Behaviour:
    events = record.evidence.get("events")
    if not isinstance(events, list) or not (calls := tool_calls(events)):
        return Behaviour()
    names = [clip(redact(call["tool"]), 60) for call in calls]
    values = [
        (clip(redact(f"{call['tool']}.{name}"), 80), digest(value))
        for call in calls[:_MOST_ARGUMENTS]
        for name, value in mapping(call["arguments"]).items()
    ]
    return Behaviour(_sequence(names), record.case_id, frozenset(values[:_MOST_ARGUMENTS]))


def _sequence(names: list[str]) -> tuple[str, ...]:
    """Long trials seldom share a whole sequence, so they get the order of first uses."""
    runs = [(name, len(list(calls))) for name, calls in groupby(names)]
    if len(runs) > _LONGEST_SEQUENCE:
        return (*list(dict.fromkeys(names))[:_LONGEST_SEQUENCE], "…")
    return tuple(name + {1: "", 2: " ×2"}.get(count, " ×3+") for name, count in runs)


class UsualArguments:
    """The arguments of each case's passing trials."""

    def __init__(self) -> None:
        self._passes: Counter[str] = Counter()
        self._seen: defaultdict[str | None, dict[str, set[str]]] = defaultdict(dict)
        self._agreed: set[str] = set()
        self._varied: set[str] = set()

    def add(self, passed: Record) -> None:
        if self._passes[passed.case_id] >= _PASSES_READ:
            return
        self._passes[passed.case_id] += 1
        seen = self._seen[passed.case_id]
        for name, values in _by_name(behaviour_of(passed).values).items():
            if name in seen:
                (self._agreed if seen[name] == values else self._varied).add(name)
            seen.setdefault(name, values)

    def wrong_in(self, failed: Behaviour) -> tuple[str, ...]:
        """An argument that varies among passing trials, such as a note, is never called wrong."""
        usual = self._seen.get(failed.case, {})
        fixed = (usual.keys() & self._agreed) - self._varied
        given = _by_name(failed.values)
        return tuple(sorted(name for name in fixed & given.keys() if given[name] - usual[name]))


def _by_name(values: _Values) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for name, value in values:
        found.setdefault(name, set()).add(value)
    return found
