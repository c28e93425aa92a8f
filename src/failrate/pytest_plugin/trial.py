"""One trial of a test: set its fixtures up, call it, tear them down, and make a record."""

from __future__ import annotations

import contextlib
import time
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pytest
from _pytest.runner import runtestprotocol

from failrate.errors import FailrateError
from failrate.experiment.case import Case
from failrate.experiment.trial import MAX_PRINTED, Trial
from failrate.experiment.usercode import describe_error
from failrate.jsondata import JsonObject, to_json
from failrate.programs.scratch import remove_tree
from failrate.pytest_plugin.timers import timed
from failrate.records import Record, Stage, outcome_record
from failrate.redaction import redact, redact_json
from failrate.runner.leftovers import (
    SETTLE_SECONDS,
    end_trial,
    had_late_calls,
    report_unowned_calls,
)
from failrate.runner.measuring import stored_reason
from failrate.runner.seeds import trial_seed
from failrate.store.manifest import now
from failrate.store.recordings import pack
from failrate.text import inert

if TYPE_CHECKING:
    from failrate.pytest_plugin.capturing import Capturing


@dataclass
class Attempt:
    record: Record
    reports: dict[str, pytest.TestReport]
    error: BaseException | None
    """What decided the trial, unless it passed."""
    phase: str
    trouble: FailrateError | None = None
    """Why capture found that it didn't test the system."""
    recording: bytes = b""


class _TestTrial(Trial):
    warnings: dict[str, str]

    def warn(self, code: str, message: str) -> None:
        self.warnings.setdefault(code, inert(redact(message)))


def run_trial(
    item: pytest.Item,
    repeat: int,
    run_seed: int,
    raised: pytest.StashKey[dict[str, BaseException]],
    capturing: Capturing | None,
    warnings: dict[str, str],
) -> Attempt:
    """Run the test once. The plugin's hook stashes each phase's exception under `raised`."""
    seed = trial_seed(run_seed, item.nodeid, repeat)
    trial = _TestTrial(Case(item.nodeid), repeat, seed)
    trial.warnings = warnings
    errors = item.stash[raised] = {}
    started_at, began = now(), time.monotonic()
    item._report_sections.clear()
    if isinstance(item, pytest.Function) and item.cls is not None and repeat:
        # A method gets a new `self`, as it would if it were a test of its own.
        with contextlib.suppress(AttributeError):
            del item._instance
        item._obj = None
    if capturing is not None:
        capturing.trouble = None
    Trial.sole = trial
    try:
        # With its parent as the next item, only what is scoped to the function is torn down.
        with timed(item):
            reports = runtestprotocol(item, log=False, nextitem=item.parent)  # type: ignore[arg-type]
        if had_late_calls(began):
            time.sleep(SETTLE_SECONDS)
            report_unowned_calls(trial, began)
    finally:
        Trial.sole = None
        end_trial(trial)
        del item.stash[raised]
        if trial.folder:
            remove_tree(trial.folder)
    phase = next((name for name in ("setup", "call", "teardown") if name in errors), "call")
    by_phase = {str(report.when): report for report in reports}
    trouble = capturing.trouble if capturing else None
    record = _record(trial, by_phase, errors.get(phase), phase, trouble)
    record["execution_metadata"]["started_at"] = started_at
    saved = trial.exchanges if item.config.getoption("failrate_out") else None
    recording = pack(saved) if saved else b""
    masked = Record(redact_json(record))
    return Attempt(masked, by_phase, errors.get(phase), phase, trouble, recording)


def _record(
    trial: Trial,
    reports: dict[str, pytest.TestReport],
    error: BaseException | None,
    phase: str,
    trouble: FailrateError | None,
) -> Record:
    call = reports.get("call")
    execution: JsonObject = {
        "duration_s": call and round(call.duration, 6),
        "executed": call is not None,
        "usage": trial.used,
        "observed": trial.observed,
    }
    if printed := reports["teardown"].capstdout + reports["teardown"].capstderr:
        execution["printed"] = to_json(redact(printed), MAX_PRINTED)
    failed: bool | None = False
    reason = None
    if error is not None:
        reason = stored_reason(describe_error(error))
        failed = True if phase == "call" and not isinstance(error, pytest.skip.Exception) else None
        if phase != "call":
            reason = f"a fixture's {phase} broke: {reason}"
        detail = to_json(redact(reports[phase].longreprtext), MAX_PRINTED)
        execution["error"] = {"kind": type(error).__name__, "message": reason, "detail": detail}
    if trouble is not None:
        failed, reason = None, stored_reason(trouble)
    evidence: JsonObject = {"events": trial.events, **trial.attached}
    if trial.gaps:
        evidence["gaps"] = trial.gaps
    record = outcome_record(
        trial.case_id,
        failed,
        repeat=trial.repeat,
        reason=reason,
        stage=Stage.EXECUTE if phase == "call" else Stage.RESET,
        evidence=evidence,
        **execution,
    )
    record["seed"] = trial.seed
    return record
