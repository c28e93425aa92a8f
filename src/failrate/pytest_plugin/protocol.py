"""Run a marked test's trials, and report them to pytest as one test."""

from __future__ import annotations

import base64
import functools
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import pytest

from failrate.blocks import Where
from failrate.errors import BadInput, RunAborted
from failrate.jsondata import dump_json
from failrate.pytest_plugin.marker import Marker, read_marker
from failrate.pytest_plugin.timers import timed
from failrate.pytest_plugin.trial import Attempt
from failrate.records import Planned, Record, Source
from failrate.redaction import register_environment_secrets
from failrate.spec.model import CaptureSpec
from failrate.stats.gate import DEFAULT_MARGIN
from failrate.stats.planning import trials_to_prove
from failrate.text import plural

if TYPE_CHECKING:
    from failrate.pytest_plugin.capturing import Capturing

_NOT_RUN = (pytest.skip.Exception, pytest.xfail.Exception)


def run_trials(
    item: pytest.Item,
    nextitem: pytest.Item | None,
    mark: pytest.Mark,
    run_trial: Callable[[int, Capturing | None], Attempt],
) -> None:
    hook = item.ihook
    hook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    register_environment_secrets()
    try:
        marker, trials = read_marker(mark, item.config.getoption("failrate_trials"))
        capturing = _capturing(marker, trials) if marker.capture else None
    except BadInput as error:
        reports = [_report(item, "setup", functools.partial(_fail, str(error)))]
        vars(reports[0])["failrate_never_ran"] = True
    else:
        reports = _Test(item, marker, trials).run(lambda repeat: run_trial(repeat, capturing))
    for report in reports:
        hook.pytest_runtest_logreport(report=report)
    stopping = item.session.shouldfail or item.session.shouldstop
    finish = functools.partial(
        item.session._setupstate.teardown_exact, None if stopping else nextitem
    )
    with timed(item):
        call = pytest.CallInfo.from_call(finish, "teardown", reraise=KeyboardInterrupt)
    hook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, call))
    hook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)


def _capturing(marker: Marker, trials: int) -> Capturing:
    from failrate.pytest_plugin.capturing import Capturing
    from failrate.spec.capture import checked_capture

    where = Where(Path.cwd(), keys=("failrate", "capture"))
    settings = where.parse(CaptureSpec, {} if marker.capture is True else marker.capture)
    return Capturing(checked_capture(settings, where), trials)


def _fail(message: str | None) -> None:
    if message is not None:
        raise pytest.fail.Exception(message, pytrace=False) from None


def _report(
    item: pytest.Item, when: Literal["setup", "call"], outcome: Callable[[], None]
) -> pytest.TestReport:
    """Made through the hooks, so that xfail and other plugins apply to the test as a whole."""
    call = pytest.CallInfo.from_call(outcome, when)
    report: pytest.TestReport = item.ihook.pytest_runtest_makereport(item=item, call=call)
    return report


class _Test:
    def __init__(self, item: pytest.Item, marker: Marker, trials: int) -> None:
        self.item = item
        self.marker = marker
        self.trials = trials
        self.is_gated = bool(item.config.getoption("failrate_baseline"))
        self.records: list[Record] = []
        self.firsts: dict[bool | None, Attempt] = {}
        """The first trial that passed (False), failed (True) or was invalid (None)."""
        self.seconds = 0.0
        self.aborted = False
        self.recordings: list[str] = []
        """Each trial's packed model calls, in Base64."""

    def run(self, run_trial: Callable[[int], Attempt]) -> list[pytest.TestReport]:
        for repeat in range(self.trials):
            attempt = run_trial(repeat)
            if repeat == 0 and isinstance(attempt.error, _NOT_RUN):
                return [report for when, report in attempt.reports.items() if when != "teardown"]
            self.records.append(attempt.record)
            self.firsts.setdefault(attempt.record.failed, attempt)
            self.seconds += sum(report.duration for report in attempt.reports.values())
            self.recordings.append(base64.b64encode(attempt.recording).decode())
            if isinstance(attempt.trouble, RunAborted):
                self.firsts[None], self.aborted = attempt, True
                break
        return self._reports()

    def _reports(self) -> list[pytest.TestReport]:
        outcome, explanation = self._decide()
        message = None if outcome == "pass" else f"{self._counts()}. {explanation}".strip()
        # What couldn't be measured is an error, as a broken fixture is in any other test.
        when: Literal["setup", "call"] = "setup" if outcome == "unmeasured" else "call"
        report = _report(self.item, when, functools.partial(_fail, message))
        shown = self.firsts.get(None if when == "setup" else True)
        if report.failed and message and shown:
            _show_trial(report, shown, self._counts(), message)
        report.duration = self.seconds
        vars(report)["failrate_counts"] = self._counts()
        if self.is_gated or self.item.config.getoption("failrate_out"):
            # As text, so that xdist can carry it to the process that writes the folder.
            vars(report)["failrate_records"] = dump_json(self.records).decode()
            vars(report)["failrate_recordings"] = self.recordings
        if when == "setup":
            return [report]
        return [_report(self.item, "setup", lambda: None), report]

    def _counts(self) -> str:
        verdicts = [record.failed for record in self.records]
        invalid = verdicts.count(None)
        valid = plural(len(verdicts) - invalid, "valid trial" if invalid else "trial")
        return f"{verdicts.count(True):,} of {valid} failed" + f", {invalid:,} invalid" * bool(
            invalid
        )

    def _decide(self) -> tuple[str, str]:
        limit = self.marker.max_failure_rate
        if self.aborted:
            return "unmeasured", ""
        # An expected failure keeps its own outcome, or it would be reported as passing.
        if self.is_gated and not self.item.get_closest_marker("xfail"):
            return "unmeasured" if self.firsts.keys() == {None} else "pass", ""
        if not limit:
            return (
                "fail" if True in self.firsts else "unmeasured" if None in self.firsts else "pass",
                "",
            )
        from failrate.api.gate import decide, exit_code

        name = self.item.nodeid
        planned = [Planned(name, name, self.trials)]
        source = Source(name, "pytest", name, lambda: iter(self.records), planned=planned)
        decision = decide(source, None, limit, DEFAULT_MARGIN)
        reasons = " ".join(decision["reasons"])
        if exit_code(decision, self.marker.allow_inconclusive) == 0:
            return "pass", reasons
        if decision["outcome"] == "fail":
            return "fail", reasons
        if not decision["measured"] or decision["could_hide_failure"]:
            return "unmeasured", reasons
        return "inconclusive", f"Inconclusive. {reasons} {self._advice(limit)}"

    def _advice(self, limit: float) -> str:
        failures = sum(record.failed is not False for record in self.records)
        needed = trials_to_prove(limit, failures=failures)
        return f"To pass with {plural(failures, 'failure')}, set trials={needed} or more."


def _show_trial(report: pytest.TestReport, attempt: Attempt, counts: str, message: str) -> None:
    """Give the report one trial's traceback and output, under the counts."""
    record = attempt.record
    message += (
        f"\nShown: trial {record['repeat'] + 1}, with current_trial().seed == {record['seed']}."
    )
    if attempt.trouble is not None:
        message += f"\nIt didn't test the system: {record.reason}"
    traceback: Any = attempt.reports[attempt.phase].longrepr
    report.sections = attempt.reports["teardown"].sections
    if getattr(traceback, "reprcrash", None) is None:
        report.longrepr = f"{message}\n\n{traceback or ''}".strip()
        return
    traceback.addsection("failrate", message)
    traceback.reprcrash.message = f"{counts}: {traceback.reprcrash.message}"
    report.longrepr = traceback
