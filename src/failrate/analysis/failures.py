"""Group failures by check and reason, and invalid trials by stage and reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from failrate.analysis.numbering import trial_number
from failrate.jsondata import Json, JsonObject, as_text
from failrate.records import Record
from failrate.redaction import redact
from failrate.text import clip

_EXAMPLES = 5
_REASON_LENGTH = 300
_REASONS_LISTED = 10
_GROUPS_LISTED = 100

# A judge words every reason differently, so what is remembered needs a ceiling.
_REASONS_KEPT = 5000
_REASONS_ALWAYS_KEPT = 3
_GROUPS_KEPT = 20_000

_Cause = tuple[tuple[str, str | None], ...]
"""The keys that name a group in the summary, such as `(("stage", "reset"),)`."""


@dataclass(slots=True)
class _Tally:
    count: int = 0
    trials: list[int] = field(default_factory=list)

    def add(self, trial: int) -> None:
        self.count += 1
        if self.count <= _EXAMPLES:
            self.trials.append(trial)


@dataclass(slots=True)
class _Group(_Tally):
    cases: set[str] = field(default_factory=set)
    reasons: dict[str | None, _Tally] = field(default_factory=dict)


class _Groups:
    def __init__(self) -> None:
        self._groups: dict[_Cause, _Group] = {}
        self._room = _REASONS_KEPT

    def add(self, cause: _Cause, reason: Json, case: str, trial: int) -> None:
        group = self._groups.get(cause)
        if group is None:
            if len(self._groups) >= _GROUPS_KEPT:
                return
            group = self._groups[cause] = _Group()
        group.add(trial)
        group.cases.add(case)
        text = redact(as_text(reason))[:_REASON_LENGTH] if reason else None
        tally = group.reasons.get(text)
        if tally is None:
            if self._room <= 0 and len(group.reasons) >= _REASONS_ALWAYS_KEPT:
                return
            self._room -= 1
            tally = group.reasons[text] = _Tally()
        tally.add(trial)

    def to_list(self) -> list[JsonObject]:
        return [
            {
                **dict(cause),
                "count": group.count,
                "cases": len(group.cases),
                "trials": group.trials,
                "reasons": [
                    {
                        "reason": text and clip(text, _REASON_LENGTH - 1),
                        "count": tally.count,
                        "trials": tally.trials,
                    }
                    for text, tally in _commonest(group.reasons.items(), _REASONS_LISTED)
                ],
            }
            for cause, group in _commonest(self._groups.items(), _GROUPS_LISTED)
        ]


_Key = TypeVar("_Key")
_Counted = TypeVar("_Counted", bound=_Tally)


def _commonest(items: Iterable[tuple[_Key, _Counted]], most: int) -> list[tuple[_Key, _Counted]]:
    return sorted(items, key=lambda item: -item[1].count)[:most]


class FailureCollector:
    """A trial that failed two checks is in both groups, so that they can be told apart."""

    def __init__(self) -> None:
        self._position = 0
        self._failed: defaultdict[str | None, _Groups] = defaultdict(_Groups)
        self._invalid: defaultdict[str | None, _Groups] = defaultdict(_Groups)

    def add(self, record: Record) -> None:
        self._position += 1
        valid = record["status"] == "valid"
        if valid and not record["measurement"]["failure"]:
            return
        trial, case = trial_number(record, self._position), record["condition_id"]
        if valid:
            groups = self._failed[record.perturbation_id]
            for cause, reason in _causes(record).items():
                groups.add(cause, reason, case, trial)
        else:
            stage = (("stage", record.stage),)
            self._invalid[record.perturbation_id].add(stage, record.reason, case, trial)

    def blocks(self, perturbation: str | None) -> JsonObject:
        return {
            "failures": self._failed[perturbation].to_list(),
            "invalid_reasons": self._invalid[perturbation].to_list(),
        }


def _causes(record: Record) -> dict[_Cause, Json]:
    """The system's own error and each check that said no, or else the record's one reason."""
    causes: dict[_Cause, Json] = {}
    if error := record.execution.get("error"):
        details = error if isinstance(error, dict) else {"message": error}
        kind = as_text(details.get("kind") or "error")
        causes[("check", None), ("error", kind)] = details.get("message")
    for check in record.checks:
        if isinstance(check, dict) and check.get("passed") is False:
            name = as_text(check.get("name") or "unnamed check")
            causes[("check", name), ("error", None)] = check.get("reason")
    return causes or {(("check", None), ("error", None)): record.reason}
