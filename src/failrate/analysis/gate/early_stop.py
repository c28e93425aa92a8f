"""Watch a run's records as they arrive, and say when its gate's answer is known."""

from __future__ import annotations

from array import array
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.decision import Gate
from failrate.analysis.gate.limits import SequentialRule
from failrate.analysis.gate.rules import is_sequential
from failrate.jsondata import JsonObject
from failrate.manifest import Manifest
from failrate.records import Planned, Record, Source
from failrate.stats.estimates import FailureRate
from failrate.stats.gate import ALPHA
from failrate.stats.sequential import checkpoints
from failrate.text import parse_rate

# What is kept of each slot: a byte, so that watching a million trials takes a megabyte.
_EMPTY, _INVALID, _PASSED, _FAILED = range(4)
_NOT_APPLIED = 4


def early_stop_rule(
    planned: Sequence[Planned],
    cases: Mapping[str, JsonObject],
    baseline: Source | None,
    max_failure_rate: float | None,
    margin: float,
    perturbations: Sequence[JsonObject] = (),
) -> EarlyStop:
    """`perturbations` are those of the resolved spec, for the limits that they may carry."""
    manifest: Manifest = {"spec": {"perturbations": list(perturbations)}}
    run = Source("", "run", "", lambda: iter(()), planned=planned, cases=cases, manifest=manifest)
    return EarlyStop(run, GateCounts(baseline) if baseline else None, max_failure_rate, margin)


class EarlyStop:
    """A run stops only when the gate, reading what was stored, will reach the same outcome."""

    def __init__(
        self,
        run: Source,
        baseline: GateCounts | None,
        max_failure_rate: float | None,
        margin: float,
    ) -> None:
        self._run, self._baseline = run, baseline
        self._limit, self._margin = max_failure_rate, margin
        self._slots = {plan.id: array("B", bytes(plan.trials)) for plan in run.planned}
        self._failure: str | None = None
        self._sequential: SequentialRule | None = None
        self._checkpoints: dict[int, float] = {}
        if max_failure_rate and baseline is None and is_sequential(run, max_failure_rate):
            self._sequential = SequentialRule(max_failure_rate)
        else:
            self._checkpoints = _checkpoints(run.planned)
        self._waiting = {
            rounds: sum(min(rounds, plan.trials) for plan in run.planned)
            for rounds in self._checkpoints
        }
        self.barriers = frozenset(self._checkpoints)
        """The repeats that must not start until every earlier trial has ended."""

    def observe(self, record: Record) -> str | None:
        """A reason to stop, given this record and all before it."""
        self._failure = self._failure or self._certain_failure(record)
        completed = self._store(record)
        if self._failure:
            return self._failure
        if self._sequential:
            self._sequential.add(record.repeat or 0, record.failed)
            outcome = self._sequential.outcome
            return None if outcome == "inconclusive" else f"the gate's answer is {outcome}"
        return None if completed is None else self._at_checkpoint(completed)

    def _certain_failure(self, record: Record) -> str | None:
        case = self._run.cases.get(record.case_id, {})
        if record.failed is False or case.get("advisory"):
            return None
        if record.high_violations:
            return "a constraint of high severity was violated"
        limits = (self._limit, case.get("max_failure_rate"))
        allows_none = any(limit is not None and parse_rate(limit) == 0 for limit in limits)
        if record.failed and allows_none and record.perturbation_id is None:
            return "a trial failed, and the limit allows no failure"
        return None

    def _store(self, record: Record) -> int | None:
        """Keep a record's outcome. Returns the checkpoint that it completes, if any."""
        slots, repeat = self._slots.get(record.condition_id, array("B")), record.repeat or 0
        if repeat >= len(slots):
            return None
        is_new = slots[repeat] == _EMPTY
        state = {None: _INVALID, False: _PASSED, True: _FAILED}[record.failed]
        applied = (record.get("perturbation") or {}).get("applied") is not False
        slots[repeat] = state | (0 if applied else _NOT_APPLIED)
        completed = None
        for rounds in self._waiting:
            if is_new and repeat < rounds:
                self._waiting[rounds] -= 1
                completed = rounds if self._waiting[rounds] == 0 else completed
        return completed

    def _at_checkpoint(self, rounds: int) -> str | None:
        planned = [replace(plan, trials=min(rounds, plan.trials)) for plan in self._run.planned]
        candidate = GateCounts(replace(self._run, planned=planned, read=self._records))
        gate = Gate(candidate, self._baseline, self._limit, self._margin)
        least_p = self._checkpoints[rounds]
        if all(rule.clears_early(least_p) for rule in gate.rules) and gate.outcome == "pass":
            return f"the gate passes after {rounds} rounds"
        if self._cannot_recover(candidate) and gate.outcome == "fail":
            return "the gate would fail even if every remaining trial passed"
        return None

    def _cannot_recover(self, candidate: GateCounts) -> bool:
        """Stopping for a failure that the full run is sure to show adds no false alarm."""
        plain = [item for item in candidate.deciding() if item.perturbation is None]
        if self._limit is None or not plain:
            return False
        sizes = [len(self._slots[item.id]) for item in plain]
        best = [(size - item.failed, size) for item, size in zip(plain, sizes, strict=True)]
        return candidate.looks == 1 and FailureRate.of(best).lower(ALPHA) > self._limit

    def _records(self) -> Iterator[Record]:
        for plan in self._run.planned:
            for repeat, kept in enumerate(self._slots[plan.id]):
                state = kept & ~_NOT_APPLIED
                if state in (_PASSED, _FAILED):
                    yield Record(
                        condition_id=plan.id,
                        repeat=repeat,
                        status="valid",
                        measurement={"failure": state == _FAILED},
                        perturbation={"id": plan.perturbation, "applied": kept == state},
                    )


def _checkpoints(planned: Sequence[Planned]) -> dict[int, float]:
    """Those of the longest condition, less any that an extended run had already passed."""
    done = max((max(plan.earlier, default=0) for plan in planned), default=0)
    found = checkpoints(max((plan.trials for plan in planned), default=0))
    return {rounds: least_p for rounds, least_p in found.items() if rounds > done}
