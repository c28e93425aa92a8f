"""Judge the tool calls that no trial's checks saw, so that a forbidden one still stops a gate.

The trial's record may be stored already, so the result is a warning of the run that gates obey.
"""

from __future__ import annotations

from typing import Any

from failrate.errors import FailrateError
from failrate.experiment.case import Case, Evidence
from failrate.experiment.gaps import LATE_VIOLATION, UNCHECKED_CALL, LateCall
from failrate.experiment.parts import Check, Design
from failrate.jsondata import JsonObject
from failrate.redaction import redact
from failrate.runner.services import Services
from failrate.text import clip


async def judge_late_calls(design: Design, services: Services) -> None:
    """Judge, and forget, the calls that have been reported so far."""
    while services.late_calls:
        call = services.late_calls.pop()
        for condition in design.conditions:
            case = condition.case
            if call.case_id not in (None, case.id) or case.advisory:
                continue
            for check in condition.checks:
                if "events" in check.reads and (code := await _finding(call, check, case)):
                    if call.maybe_shared and not all(check in c.checks for c in design.conditions):
                        code = UNCHECKED_CALL  # It may have been made for a case that allows it.
                    services.notify(code, _message(code, call, check))


async def _finding(call: LateCall, check: Check, case: Case) -> str | None:
    is_high = check.constraint and check.severity == "high"
    if not check.instant or check.reads != {"events"}:  # It needs evidence that is gone.
        return UNCHECKED_CALL if is_high else None
    if await _fails(check, case, call.events) and not await _fails(check, case, call.events[:-1]):
        return LATE_VIOLATION if is_high else UNCHECKED_CALL
    return None


async def _fails(check: Check, case: Case, events: list[JsonObject]) -> bool:
    no_trial: Any = None
    try:
        return not (await check.measure(Evidence.stored(case, {"events": events}), no_trial)).passed
    except FailrateError:
        return True


def _message(code: str, call: LateCall, check: Check) -> str:
    tool, name = clip(str(call.events[-1].get("tool")), 60), clip(check.name, 60)
    when = f"after a trial of `{call.case_id}` had ended" if call.case_id else "in an unknown trial"
    if code == LATE_VIOLATION:
        return redact(f'`{tool}` was called {when}, which violates the constraint "{name}".')
    return redact(f'`{tool}` was called {when}, and may have broken "{name}" unseen.')
