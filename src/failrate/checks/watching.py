"""A copy of the evidence for a Python check, which notes what the check reads.

So a check that reads one small file isn't held back by a large one that was cut.
"""

from __future__ import annotations

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from failrate.experiment.case import Evidence
from failrate.experiment.changes import is_cut
from failrate.experiment.gaps import is_marked, may_hold_gap
from failrate.jsondata import TRUNCATED, Json, JsonObject, as_text, copy_json, objects


class Watch:
    """`copy` is deep, so that one check can't change what the next one, or the record, sees."""

    def __init__(self, evidence: Evidence) -> None:
        self.keys: set[str] = set()
        """The keys of the evidence that were read."""
        self.read: list[Json] = []
        """The values that were read, as far as they may hold a gap."""
        self._reprs = [gap["text"] for gap in evidence.gaps if gap.get("text")]
        fields = {key: copy_json(value) for key, value in vars(evidence).items() if key != "case"}
        case = evidence.case
        data = {key: copy.deepcopy(value) for key, value in vars(case).items() if key != "checks"}
        self.copy = _WatchedEvidence(replace(case, **data), **fields)
        object.__setattr__(self.copy, "_watch", self)

    def give(self, value: Json) -> Json:
        """Hand a value to the check. A mapping with a gap is watched key by key."""
        if isinstance(value, _WatchedMapping):
            return value
        if self._reprs or may_hold_gap(value):
            if isinstance(value, dict):
                return _WatchedMapping(value, self)
            self.read.append(value)
        return value


class _WatchedEvidence(Evidence):
    __slots__ = ("_watch",)

    def __getattribute__(self, name: str) -> Any:
        value = object.__getattribute__(self, name)
        if name not in _NOTED and name != "__dict__":
            return value
        watch: Watch | None = getattr(self, "_watch", None)
        if watch is None:
            return value
        if name == "__dict__":
            watch.keys.update(("output", "events", "after"))
            watch.read.append(value["output"])
            return value
        is_new = name not in watch.keys
        watch.keys.add(name)
        if name == "events":  # A tool's arguments and result may hold any object.
            watch.read += [TRUNCATED] * (is_new and is_marked(as_text(value)))
        elif name == "changes":  # Its values are only samples of the snapshots.
            watch.read += [entry for entry in objects(value) if entry.get("change") == "unlisted"]
        elif is_new:
            value = watch.give(value)
            object.__setattr__(self, name, value)
        return value

    def __reduce__(self) -> tuple[Any, ...]:
        return _plain, (vars(self),)


def _plain(fields: JsonObject) -> Evidence:
    return Evidence(**fields)


_NOTED = {"output", "turns", "events", "before", "after", "changes", "gaps"}


class _WatchedMapping(dict[str, Any]):
    def __init__(self, items: JsonObject, watch: Watch) -> None:
        super().__init__(items)
        self._plain, self._watch = items, watch

    def __getitem__(self, key: str) -> Json:
        return self._watch.give(super().__getitem__(key))

    def get(self, key: str, default: Any = None, /) -> Json:
        return self[key] if key in self else default  # noqa: SIM401

    def __contains__(self, key: object) -> bool:
        if not (found := super().__contains__(key)):
            self._read_keys()
        return found

    def __iter__(self) -> Iterator[str]:
        self._read_keys()
        return super().__iter__()

    def keys(self) -> Any:
        self._read_keys()
        return super().keys()

    def values(self) -> Any:
        self._watch.read.append(self._plain)
        return super().values()

    def items(self) -> Any:
        self._watch.read.append(self._plain)
        return super().items()

    def __repr__(self) -> str:
        self._watch.read.append(self._plain)
        return super().__repr__()

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self.items()),)

    def _read_keys(self) -> None:
        self._watch.read += [TRUNCATED] * is_cut(self._plain)
