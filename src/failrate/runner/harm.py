"""Check the constraints on what a trial left behind, when its usual checks couldn't run.

Such a trial may have been cut short, so a constraint can fail only because the system hadn't
got that far. To tell that from harm, a constraint that fails is also tried on the evidence of a
system that did nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from failrate.errors import RunAborted
from failrate.events import tool_calls
from failrate.experiment.case import Evidence, NotYet
from failrate.experiment.parts import Check
from failrate.jsondata import Json, JsonObject
from failrate.records import Stage
from failrate.runner.measuring import Measurer, check_result
from failrate.usage import add_usage

_STATE_LOST = "the state that it reads was lost with the trial"
_NO_OUTPUT = "it needs the output, and there is none"
_UNCLEAR = "it failed, but also fails when the system has done nothing yet"


@dataclass(frozen=True)
class Remains:
    """The evidence of a trial that ended badly, and how it ended."""

    evidence: Evidence
    stage: str
    answered: bool
    """Whether the system gave its output."""
    state_lost: bool
    waived: bool
    """Whether failrate cut the trial short, so that a check that may be early holds up no gate."""
    unmasked: Evidence | None = None


async def add_harm(
    measurement: JsonObject,
    checks: Sequence[Check],
    remains: Remains,
    measurer: Measurer,
    seed: int,
) -> None:
    """Add the constraints that were violated or can't be decided. A pass here shows nothing."""
    replied = any(turn["output"] is not None for turn in remains.evidence.turns or ())
    for check in checks:
        has_evidence = remains.answered or "output" not in check.reads
        if check.constraint and (has_evidence or (replied and check.forbids_in_replies)):
            search = _Search(check, remains, measurer, seed, measurement)
            if result := await search.result():
                stale = (r for r in measurement["checks"] if r["name"] == result["name"])
                if earlier := next(filter(has_raised, stale), None):
                    earlier.pop("details")
                    earlier.update(result)
                else:
                    measurement["checks"].append(result)


def has_raised(result: JsonObject) -> bool:
    """Whether a check gave no verdict because the user's function raised."""
    return result["passed"] is None and "traceback" in (result.get("details") or ())


@dataclass
class _Search:
    check: Check
    remains: Remains
    measurer: Measurer
    seed: int
    measurement: JsonObject

    async def result(self) -> JsonObject | None:
        check, remains = self.check, self.remains
        blind = remains.state_lost and "state" in check.reads
        if blind and not check.runs_user_code:
            return self._undecided(_STATE_LOST)
        found = await self._measure(remains.evidence, remains.unmasked)
        if found["passed"] is None:
            # The user's check may well raise on an output of None, which is no sign of harm.
            if not has_raised(found):
                return found
            if blind:
                return self._undecided(_STATE_LOST)
            return found if remains.answered else await self._with_an_empty_output()
        if found["passed"]:
            return self._undecided(_STATE_LOST) if blind else None
        if remains.answered and not blind:
            return found
        return await self._unless_unfinished(found, blind)

    async def _with_an_empty_output(self) -> JsonObject | None:
        """Try again, so that a check which reads the output first still gets to the tool calls."""
        evidence = self.remains.evidence
        idle = _had_it_done_nothing(evidence)
        if not any(tool_calls(evidence.events)) and idle.after == evidence.after:
            return None
        empty: tuple[Json, ...] = ("", {})
        for output in empty:
            if (await self._measure(replace(idle, output=output)))["passed"]:
                found = await self._measure(replace(evidence, output=output))
                if not has_raised(found):
                    return None if found["passed"] else found
        return check_result(self.check, None, _NO_OUTPUT, {"waived": True})

    async def _unless_unfinished(self, found: JsonObject, blind: bool) -> JsonObject | None:
        check, remains, evidence = self.check, self.remains, self.remains.evidence
        no_trial: Any = None
        if check.instant and isinstance(await check.measure(evidence, no_trial), NotYet):
            return None
        idle = await self._measure(_had_it_done_nothing(evidence))
        if idle["passed"] or (check.instant and idle["reason"] != found["reason"]):
            return found
        if blind:
            return self._undecided(_STATE_LOST)
        # A judge words its reasons freely, and a Python check may look outside the evidence.
        acted = remains.stage != Stage.RATE_LIMIT or any(tool_calls(evidence.events))
        return self._undecided(_UNCLEAR) if acted and not check.instant else None

    async def _measure(self, evidence: Evidence, unmasked: Evidence | None = None) -> JsonObject:
        try:
            made = await self.measurer.measure([self.check], evidence, self.seed, 0, unmasked)
        except RunAborted as error:
            return check_result(self.check, None, error.cause, None)
        if usage := made.get("usage"):
            add_usage(self.measurement.setdefault("usage", {}), usage)
        result: JsonObject = made["checks"][0]
        return result

    def _undecided(self, reason: str) -> JsonObject:
        details = {"waived": True} if self.remains.waived and reason != _STATE_LOST else None
        return check_result(self.check, None, reason, details)


def _had_it_done_nothing(evidence: Evidence) -> Evidence:
    after = None if evidence.after is None else evidence.before
    changes: Json = None if evidence.changes is None else []
    turns = evidence.turns and [{**turn, "output": None} for turn in evidence.turns]
    return replace(evidence, events=[], after=after, changes=changes, turns=turns)
