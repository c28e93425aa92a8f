"""Group failures by check and reason, and invalid trials by stage and reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from failrate.analysis.counts import trial_number
from failrate.analysis.shapes.summary import Causes, GroupCounts, ReasonCount
from failrate.jsondata import Json, as_text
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

_FailureCause = tuple[str | None, str | None]
"""The check that failed, and the kind of error. At most one is set."""

_Key = TypeVar("_Key")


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


class _Groups(Generic[_Key]):
    """Trials grouped by a cause, and within each group by reason."""

    def __init__(self) -> None:
        self._groups: dict[_Key, _Group] = {}
        self._room = _REASONS_KEPT

    def add(self, cause: _Key, reason: Json, case: str, trial: int) -> None:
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

    def commonest(self) -> Iterator[tuple[_Key, GroupCounts]]:
        for cause, group in _commonest(self._groups.items(), _GROUPS_LISTED):
            reasons: list[ReasonCount] = [
                {
                    "reason": text and clip(text, _REASON_LENGTH - 1),
                    "count": tally.count,
                    "trials": tally.trials,
                }
                for text, tally in _commonest(group.reasons.items(), _REASONS_LISTED)
            ]
            counts: GroupCounts = {
                "count": group.count,
                "cases": len(group.cases),
                "trials": group.trials,
                "reasons": reasons,
            }
            yield cause, counts


_Counted = TypeVar("_Counted", bound=_Tally)


def _commonest(items: Iterable[tuple[_Key, _Counted]], most: int) -> list[tuple[_Key, _Counted]]:
    return sorted(items, key=lambda item: -item[1].count)[:most]


class FailureCollector:
    """Groups failed and invalid trials by cause. One that failed two checks is in both groups."""

    def __init__(self) -> None:
        self._position = 0
        self._failed: defaultdict[str | None, _Groups[_FailureCause]] = defaultdict(_Groups)
        self._invalid: defaultdict[str | None, _Groups[str]] = defaultdict(_Groups)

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
            self._invalid[record.perturbation_id].add(record.stage, record.reason, case, trial)

    def blocks(self, perturbation: str | None) -> Causes:
        return {
            "failures": [
                {"check": check, "error": error, **counts}
                for (check, error), counts in self._failed[perturbation].commonest()
            ],
            "invalid_reasons": [
                {"stage": stage, **counts}
                for stage, counts in self._invalid[perturbation].commonest()
            ],
        }


def _causes(record: Record) -> dict[_FailureCause, Json]:
    """The system's own error and each check that said no, or else the record's one reason."""
    causes: dict[_FailureCause, Json] = {}
    if error := record.execution.get("error"):
        details = error if isinstance(error, dict) else {"message": error}
        kind = as_text(details.get("kind") or "error")
        causes[None, kind] = details.get("message")
    for check in record.checks:
        if isinstance(check, dict) and check.get("passed") is False:
            name = as_text(check.get("name") or "unnamed check")
            causes[name, None] = check.get("reason")
    return causes or {(None, None): record.reason}
