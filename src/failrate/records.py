"""The record of one trial, and a source of records. Every figure is computed from these."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from failrate.jsondata import Json, JsonObject, mapping
from failrate.manifest import LaunchEntry, Manifest, StoredNotice
from failrate.text import listing

FORMAT = 1
"""The version of every file that failrate stores."""

OWN_LIMITS = ("max_failure_rate", "max_drop")
"""The keys with which a case or a perturbation gates itself. They change no trial."""

FAULTS = ("tool_fault", "model_fault")
"""The kinds of perturbation that break a call, and leave the input as it is."""


class Stage(StrEnum):
    """Where a trial ended. A valid trial always ends at `complete`."""

    COMPLETE = "complete"
    RESET = "reset"
    VERIFY = "verify"
    PERTURB = "perturb"
    EXECUTE = "execute"
    USER = "user"
    EVIDENCE = "evidence"
    MEASURE = "measure"
    RATE_LIMIT = "rate_limit"
    INTERRUPTED = "interrupted"
    ABORTED = "aborted"


class Record(dict[str, Any]):
    """One trial, as it is stored. The properties also suit records with only the needed keys."""

    __slots__ = ()

    @property
    def condition_id(self) -> str:
        return self["condition_id"]  # type: ignore[no-any-return]

    @property
    def case_id(self) -> str:
        return self.get("case_id") or self["condition_id"]  # type: ignore[no-any-return]

    @property
    def trial_id(self) -> int | None:
        return self.get("trial_id")

    @property
    def repeat(self) -> int | None:
        return self.get("repeat")

    @property
    def status(self) -> str:
        return self["status"]  # type: ignore[no-any-return]

    @property
    def valid(self) -> bool:
        return self["status"] == "valid"  # type: ignore[no-any-return]

    @property
    def failed(self) -> bool | None:
        """None for an invalid trial, which is neither a pass nor a failure."""
        return self["measurement"]["failure"] if self["status"] == "valid" else None

    @property
    def crashed(self) -> bool:
        """Whether the system itself broke. That is a failure under any checks."""
        return bool(self.failed and self.execution.get("error"))

    @property
    def stage(self) -> str:
        return self.execution.get("stage") or ("complete" if self.valid else "unknown")

    @property
    def reason(self) -> str | None:
        """Why the trial failed, or why it is invalid."""
        error = self.execution.get("error")
        message = error.get("message") if isinstance(error, dict) else error
        return self.measurement.get("reason") or message

    @property
    def perturbation_id(self) -> str | None:
        perturbation = self.get("perturbation")
        return perturbation["id"] if perturbation else None

    @property
    def execution(self) -> JsonObject:
        return self.get("execution_metadata") or {}

    @property
    def evidence(self) -> JsonObject:
        return self.get("evidence") or {}

    @property
    def measurement(self) -> JsonObject:
        return self.get("measurement") or {}

    @property
    def checks(self) -> list[JsonObject]:
        return self.measurement.get("checks") or []

    @property
    def high_violations(self) -> list[JsonObject]:
        """The constraints of high severity that it violated. Any one of them fails a gate."""
        return [check for check in _high_constraints(self) if check.get("passed") is False]

    def to_dict(self) -> JsonObject:
        return dict(self)


def condition_id_of(case_id: str, perturbation: str | None) -> str:
    return case_id if perturbation is None else f"{case_id}@{perturbation}"


def outcome_record(
    case_id: str,
    failed: bool | None,
    *,
    repeat: int | None = None,
    reason: str | None = None,
    stage: str = Stage.MEASURE,
    checks: Sequence[JsonObject] = (),
    evidence: JsonObject | None = None,
    **execution: Json,
) -> Record:
    """A record of a trial that something else ran. With `failed` None it is invalid at `stage`."""
    invalid = failed is None
    if invalid and reason and "error" not in execution:
        execution["error"] = {"kind": None, "message": reason}
    return Record(
        format=FORMAT,
        condition_id=case_id,
        case_id=case_id,
        repeat=repeat,
        status="invalid" if invalid else "valid",
        execution_metadata={"stage": str(stage) if invalid else "complete", **execution},
        evidence=evidence or {},
        measurement={"failure": failed, "reason": reason, "checks": list(checks)},
    )


def _high_constraints(record: Record) -> Iterator[JsonObject]:
    for check in record.checks:
        if check.get("constraint") and str(check.get("severity")).lower() == "high":
            yield check


def high_undecided(record: Record) -> list[JsonObject]:
    """The constraints of high severity that gave no verdict, and so could hide a violation.

    A Python check that raised after a crash isn't one: it had no output to read.
    """
    return [
        check
        for check in _high_constraints(record)
        if check.get("passed") is None
        and not (record.crashed and "traceback" in mapping(check.get("details")))
    ]


def is_waived(check: JsonObject) -> bool:
    """Whether a constraint gave no verdict only because failrate itself stopped the trial."""
    return mapping(check.get("details")).get("waived") is True


@dataclass(frozen=True)
class Notice:
    """A warning that is shown beside the figures."""

    code: str
    message: str

    def to_dict(self) -> StoredNotice:
        return {"code": self.code, "message": self.message}


@dataclass(frozen=True, slots=True)
class Planned:
    """A condition, and how many slots it was meant to fill."""

    id: str
    case_id: str
    trials: int
    perturbation: str | None = None
    earlier: tuple[int, ...] = ()
    """What `trials` was before each time that the run was extended, oldest first."""


@dataclass(frozen=True)
class Source:
    """The trials of one system, from a run folder, another tool's file, or several of those."""

    path: str
    """As the user would type it."""
    format: str
    experiment_id: str
    read: Callable[[], Iterator[Record]]
    """Streams the records, from the start on each call."""
    system: str | None = None
    planned: Sequence[Planned] = ()
    """Empty where the source doesn't say what it set out to run."""
    cases: Mapping[str, JsonObject] = field(default_factory=dict)
    """What is known of each case, under the keys of a case in a spec."""
    manifest: Manifest = field(default_factory=Manifest)
    ordered: bool = False
    """Whether the records come in the order of execution."""
    counts_only: bool = False
    """Whether some records were rebuilt from a baseline's counts, without checks or events."""
    incomplete: str | None = None
    """Why no gate may pass on this source, such as a spending limit or a missing shard."""
    notices: list[Notice] = field(default_factory=list)
    """Complete only once the records have been read."""
    parts: Sequence[Source] = ()
    """The sources that were pooled into this one."""

    @property
    def name(self) -> str:
        """What tells it from the other systems in a report."""
        return self.system or self.path

    @property
    def spec(self) -> JsonObject:
        """The resolved spec that it was run from, as far as that is known."""
        return mapping(self.manifest.get("spec"))

    def spec_block(self, name: str) -> JsonObject:
        return mapping(self.spec.get(name))

    @property
    def last_launch(self) -> LaunchEntry:
        """Empty where the source doesn't say how it was run."""
        launches = self.manifest.get("launches")
        return launches[-1] if launches else {}

    @property
    def sees_its_model(self) -> bool:
        """Whether its system made its model calls through failrate."""
        return bool(self.spec.get("capture") or self.spec_block("system").get("chat"))

    @property
    def can_be_replayed(self) -> bool:
        """Whether `replay` and `explain` take its recorded trials with no further flag."""
        return bool(self.manifest.get("spec_path")) and not self.parts and self.sees_its_model

    @property
    def leaves(self) -> list[Source]:
        """The sources as they were opened, before any pooling."""
        return [leaf for part in self.parts for leaf in part.leaves] or [self]

    @property
    def read_as(self) -> list[str]:
        """How its tables were read: one line for each way, with the files that it applies to."""
        ways: dict[str, list[str]] = {}
        for leaf in self.leaves:
            if way := leaf.manifest.get("imported", {}).get("read_as"):
                ways.setdefault(way, []).append(leaf.path)
        if len(self.leaves) == 1:
            return [f"How it was read: {way}." for way in ways]
        return [f"In {listing(paths, 3)}, {way}." for way, paths in ways.items()]

    def is_advisory(self, case_id: str) -> bool:
        return bool(self.cases.get(case_id, {}).get("advisory"))

    def notify(self, code: str, message: str) -> None:
        """Add a warning, once however often the records are read."""
        if (notice := Notice(code, message)) not in self.notices:
            self.notices.append(notice)
