"""Apply checks to evidence, during a run or long after it."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from failrate.errors import MeasurementError, RunAborted
from failrate.experiment.case import Evidence, Verdict
from failrate.experiment.exchange import Exchange
from failrate.experiment.gaps import SILENCE, EvidenceGap
from failrate.experiment.parts import Check
from failrate.experiment.trial import Trial
from failrate.jsondata import JsonObject, to_json
from failrate.redaction import redact, redact_json
from failrate.runner.host import Host, as_measurement_error, run_check
from failrate.runner.services import Services
from failrate.runner.threads import CallThread
from failrate.runner.timed_trial import StepTimeout, TimedTrial

_MAX_REASON = 4000
_ON_A_KEY = "decided by a key in the evidence, which the record shows as [redacted]"


def stored_reason(text: object) -> str:
    """A reason or a message as it is stored: masked, then cut."""
    stored: str = to_json(redact(str(text)), _MAX_REASON)
    return stored


class _StoredTrial(TimedTrial):
    """What a check sees of a trial that ended long ago."""

    @property
    def workdir(self) -> Path:
        raise MeasurementError(
            "it reads the trial's folder, which was removed when the trial ended. Read "
            "`evidence.after`, or put the check in the spec and run again."
        )


class Measurer:
    """Runs the checks on one trial's evidence at a time."""

    def __init__(
        self,
        timeout: float,
        services: Services,
        host: Host | None = None,
    ) -> None:
        self.timeout = timeout
        self.services = services
        self.host = host
        self.trial: TimedTrial | None = None
        """Set only while there is a check that may wait."""
        self._thread = CallThread()
        self.subject: Trial | None = None
        """The trial that is being measured, whose folder the checks get. None for a stored one."""

    async def measure(
        self,
        checks: Sequence[Check],
        evidence: Evidence,
        trial_seed: int,
        repeat: int = 0,
        unmasked: Evidence | None = None,
        exchanges: list[Exchange] | None = None,
    ) -> JsonObject:
        """A record's `measurement`. Every check runs; if one breaks, `failure` is null.

        If a key was masked in `evidence`, then `unmasked` decides, so that a check for a leak
        works. No judge sees it, and no reason comes from it, as one could quote part of the key.
        The judges' model calls are added to `exchanges`.
        """
        trial = self.trial = None
        results = []
        for check in checks:
            if trial is None and not check.instant:
                folder = str(self.subject.folder) if self.subject else ""
                trial = self.trial = (TimedTrial if folder else _StoredTrial)(
                    evidence.case, repeat, trial_seed, folder, self.services, self._thread
                )
                trial.caller, trial.exchanges = "judge", exchanges
                if self.subject:
                    trial.replayer, trial.charged = self.subject.replayer, self.subject.charged
                    trial.session, trial.attached = self.subject.session, self.subject.attached
            result = await self._apply(check, evidence)
            if unmasked is not None and not check.sends_evidence:
                passed = (await self._apply(check, unmasked))["passed"]
                if passed != result["passed"]:
                    result = check_result(check, passed, None if passed else _ON_A_KEY, None)
            results.append(result)
        measurement = _conclude(results)
        if trial is not None:
            if self.subject and trial.made_workdir:
                self.subject.made_workdir = True
            if trial.used:
                measurement["usage"] = trial.used
        return measurement

    async def _apply(self, check: Check, evidence: Evidence) -> JsonObject:
        try:
            verdict = await (
                check.measure(evidence, self.trial)  # type: ignore[arg-type]
                if check.instant
                else self._wait_for(check, evidence)
            )
        except RunAborted:
            raise
        except EvidenceGap as error:
            return {**check_result(check, None, error.message, None), "gap": True}
        except Exception as error:
            return check_result(check, None, *_explain(error))
        result = check_result(check, bool(verdict.passed), verdict.reason, verdict.details)
        if verdict.score is not None:
            result["score"] = verdict.score
        return result

    async def _wait_for(self, check: Check, evidence: Evidence) -> Verdict:
        trial = self.trial
        assert trial is not None
        if self.host is None or not check.runs_user_code:
            try:
                limit = check.time_limit or self.timeout
                return await trial.step(run_check(check, evidence, trial), limit)
            except StepTimeout:
                if check.time_limit is None:
                    raise
                return check.out_of_time(evidence, trial)
        if not self.host.intact:
            await self.host.prepare(trial)
        return await trial.step(self.host.check(trial, check, evidence), self.timeout)

    def close(self) -> None:
        self._thread.close()


def _explain(error: Exception) -> tuple[str, JsonObject | None]:
    if isinstance(error, StepTimeout):
        return f"it {error}", None
    known = error if isinstance(error, MeasurementError) else as_measurement_error(error)
    return known.message, known.details


def check_result(check: Check, passed: bool | None, reason: object, details: object) -> JsonObject:
    result = {
        "name": redact(check.name),
        "passed": passed,
        "reason": stored_reason(reason) if reason else None,
    }
    if check.constraint:
        result["constraint"] = True
        result["severity"] = check.severity
    if isinstance(details, dict) and SILENCE in details:
        result["silence"] = details[SILENCE]
        details = {key: value for key, value in details.items() if key != SILENCE}
    if details:
        result["details"] = redact_json(to_json(details))
    return result


def _conclude(results: list[JsonObject]) -> JsonObject:
    if all(result["passed"] for result in results):
        return {"failure": False, "reason": None, "checks": results}
    broken = [result for result in results if result["passed"] is None]
    if any(result["passed"] is False for result in results):
        # What one check saw stands, though another couldn't see everything.
        broken = [result for result in broken if "gap" not in result]
    if broken:
        reason = "; ".join(f"{result['name']} broke: {result['reason']}" for result in broken)
        return {"failure": None, "reason": reason, "checks": results}
    reason = "; ".join(
        f"{result['name']}: {result['reason']}" if result["reason"] else f"{result['name']} failed"
        for result in results
        if result["passed"] is False
    )
    return {"failure": True, "reason": reason, "checks": results}


def checks_after_a_crash(checks: Sequence[Check], *, state_lost: bool) -> list[Check]:
    """Only the constraints, and only those whose evidence was collected."""
    collected = {"events"} if state_lost else {"events", "state"}
    return [check for check in checks if check.constraint and check.reads <= collected]


def fail_for_a_crash(measurement: JsonObject, crash: str | None) -> None:
    """A crash is a failure whatever the constraints said. Any violation follows it as a reason."""
    violations = f"; {measurement['reason']}" if measurement["failure"] else ""
    measurement.update(failure=True, reason=f"{crash}{violations}")
