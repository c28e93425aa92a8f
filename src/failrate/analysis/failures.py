"""Group failures by check and by what the agent did, and invalid trials by stage."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from failrate.analysis.behaviour import Behaviour, UsualArguments, behaviour_of
from failrate.analysis.counts import trial_number
from failrate.analysis.shapes.summary import BehaviourGroup, Causes, GroupCounts, ReasonCount
from failrate.jsondata import Json, as_list, as_text, dig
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
_Merged = TypeVar("_Merged")


class _Failure(NamedTuple):
    """One cause of one trial's failure."""

    cause: _FailureCause
    stated: tuple[str, ...]
    """The arguments that the check itself found wrong."""
    did: Behaviour


_Kind = tuple[_FailureCause, tuple[str, ...], tuple[str, ...]]
"""A cause, the sequence of tools, and the wrong arguments."""


@dataclass(slots=True)
class _Tally:
    count: int = 0
    trials: list[int] = field(default_factory=list)

    def add(self, trial: int) -> None:
        self.count += 1
        if self.count <= _EXAMPLES:
            self.trials.append(trial)

    def absorb(self, other: _Tally) -> None:
        self.count += other.count
        self.trials = sorted([*self.trials, *other.trials])[:_EXAMPLES]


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

    def has_room_for(self, cause: _Key) -> bool:
        """Half of the room is kept for coarser causes."""
        return len(self._groups) < _GROUPS_KEPT // 2 or cause in self._groups

    def merged(self, key: Callable[[_Key], _Merged]) -> _Groups[_Merged]:
        result: _Groups[_Merged] = _Groups()
        for cause, group in self._groups.items():
            whole = result._groups.setdefault(key(cause), _Group())
            whole.absorb(group)
            whole.cases |= group.cases
            for text, tally in group.reasons.items():
                whole.reasons.setdefault(text, _Tally()).absorb(tally)
        return result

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
        self._by_behaviour: dict[str | None, _Groups[_Failure]] = defaultdict(_Groups)
        self._usual = UsualArguments()
        self._ids: dict[str | None, dict[_Kind, str]] = {}
        self._invalid: defaultdict[str | None, _Groups[str]] = defaultdict(_Groups)

    def add(self, record: Record) -> None:
        self._position += 1
        valid = record["status"] == "valid"
        if valid and not record["measurement"]["failure"]:
            if (evidence := record.get("evidence")) and evidence.get("events"):
                self._usual.add(record)
            return
        trial, case = trial_number(record, self._position), record["condition_id"]
        if valid:
            under = record.perturbation_id
            for failure, reason in _failures(record):
                self._failed[under].add(failure.cause, reason, case, trial)
                if not self._by_behaviour[under].has_room_for(failure):
                    failure = failure._replace(did=Behaviour(failure.did.tools))
                self._by_behaviour[under].add(failure, reason, case, trial)
        else:
            self._invalid[record.perturbation_id].add(record.stage, record.reason, case, trial)

    def blocks(self, perturbation: str | None) -> Causes:
        return {
            "failures": [
                {"check": check, "error": error, **counts}
                for (check, error), counts in self._failed[perturbation].commonest()
            ],
            "failure_groups": self._behaviours(perturbation),
            "invalid_reasons": [
                {"stage": stage, **counts}
                for stage, counts in self._invalid[perturbation].commonest()
            ],
        }

    def groups_of(self, record: Record) -> set[str]:
        """The ids of a failed trial's groups. Ask only after every record has been added."""
        under = record.perturbation_id
        if under not in self._ids:
            kinds = self._by_behaviour[under].merged(self._kind).commonest()
            self._ids[under] = {kind: _id(under, n) for n, (kind, _) in enumerate(kinds, 1)}
        kinds_here = (self._kind(failure) for failure, _ in _failures(record))
        return {self._ids[under][kind] for kind in kinds_here if kind in self._ids[under]}

    def _kind(self, failure: _Failure) -> _Kind:
        return failure.cause, failure.did.tools, failure.stated or self._usual.wrong_in(failure.did)

    def _behaviours(self, perturbation: str | None) -> list[BehaviourGroup]:
        kinds = self._by_behaviour[perturbation].merged(self._kind).commonest()
        return [
            {
                "id": _id(perturbation, number),
                "check": check,
                "error": error,
                "tools": list(tools),
                "arguments": list(arguments),
                **counts,
            }
            for number, (((check, error), tools, arguments), counts) in enumerate(kinds, 1)
        ]


def _id(perturbation: str | None, number: int) -> str:
    return str(number) if perturbation is None else f"{number}@{perturbation}"


def _failures(record: Record) -> Iterator[tuple[_Failure, Json]]:
    """The system's own error and each check that said no, or else the record's one reason."""
    causes: dict[_FailureCause, tuple[Json, Json]] = {}
    if error := record.execution.get("error"):
        details = error if isinstance(error, dict) else {"message": error}
        causes[None, as_text(details.get("kind") or "error")] = details.get("message"), None
    for check in record.checks:
        if isinstance(check, dict) and check.get("passed") is False:
            name = as_text(check.get("name") or "unnamed check")
            causes[name, None] = check.get("reason"), dig(check, "details", "wrong_arguments")
    did = behaviour_of(record)
    for cause, (reason, stated) in (causes or {(None, None): (record.reason, None)}).items():
        yield _Failure(cause, tuple(map(as_text, as_list(stated))), did), reason
