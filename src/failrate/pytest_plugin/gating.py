"""`--failrate-baseline`: one gate over all the marked tests, in place of their own outcomes."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from typing import Any

import pytest

from failrate.analysis.gate.finding import names
from failrate.analysis.shapes.gate import DecisionJson
from failrate.api.gate import check_comparable, decide
from failrate.api.load import only_source, sources_of
from failrate.errors import BadInput
from failrate.records import Source
from failrate.redaction import redact
from failrate.report.words.gate import case_table
from failrate.report.words.summary import warnings_of
from failrate.stats.gate import DEFAULT_MARGIN
from failrate.text import inert, parse_rate

_NAME = "failrate-baseline"
_MOST_TESTS = 10
_BASELINE_TRIALS = 40


class BaselineGate:
    """Lives in the main process only. Making one reads the baseline, before any test is run."""

    def __init__(self, config: pytest.Config, path: str) -> None:
        self.path = path
        self.lines: list[str] = []
        file = config.invocation_params.dir / path
        if not file.exists():
            raise pytest.UsageError(f"There is no baseline at {path}. {self._how_to_make()}")
        try:
            margin = config.getoption("failrate_margin")
            self.margin = DEFAULT_MARGIN if margin is None else parse_rate(margin)
            self.baseline = only_source(sources_of(file))
            check_comparable(self.baseline, self.baseline, self.margin)
            for _ in self.baseline.read():
                pass
        except BadInput as error:
            raise pytest.UsageError(str(error)) from None

    def judge(self, session: pytest.Session, run: Source) -> None:
        """Gate the run. If it doesn't pass, that is reported as one more test, which failed."""
        decision = decide(run, self.baseline, None, self.margin)
        problems = list(self._problems(decision))
        outcome = decision["outcome"]
        lines = [f"{outcome}: {' '.join(decision['reasons'])}"]
        if problems:
            lines = [*lines * (outcome != "pass"), *problems]
        elif outcome == "inconclusive" and not decision["could_hide_failure"]:
            lines.append(
                "More trials would decide. Raise them with --failrate-trials, here and in the "
                f"baseline. {self._how_to_make()}"
            )
        if decision["new_cases"]:
            lines.append(f"Not in the baseline, so not compared: {names(decision['new_cases'])}.")
        _, rows = case_table(decision, len(decision["cases"]))
        moved = [row for row in rows if "-" not in row[1:3]][:_MOST_TESTS]
        for test, before, now, note in moved if outcome != "pass" else ():
            lines.append(f"  {test}: {before} failed before, {now} now" + f" ({note})" * bool(note))
        lines += [f"Warning: {message}" for message in warnings_of(decision)]
        lines = [inert(redact(line)) for line in lines]
        if outcome == "pass" and not problems:
            self.lines = lines
            return
        self.lines = lines[:1]
        place, message = (_NAME, None, _NAME), "\n".join(lines)
        report = pytest.TestReport(_NAME, place, {}, "failed", message, "call")
        session.testscollected += 1
        session.config.hook.pytest_runtest_logreport(report=report)
        if session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _problems(self, decision: DecisionJson) -> Iterator[str]:
        """The tests that the gate can't compare, and that would otherwise have no outcome."""
        if missing := decision["missing_cases"]:
            yield (
                f"These tests of the baseline didn't run: {names(missing)}. Run them all or, if "
                f"they are gone for good, make the baseline again. {self._how_to_make()}"
            )
        never = [
            case["id"]
            for case in decision["cases"]
            if (now := case["candidate"]) and now["valid"] and now["failed"] == now["valid"]
            if not (case["baseline"] and case["baseline"]["valid"])
        ]
        if never:
            yield (
                f"These tests never passed, and the baseline doesn't have them: {names(never)}. "
                "Mend them, or make the baseline again to accept them."
            )

    def _how_to_make(self) -> str:
        is_file = self.path.endswith(".json")
        folder = "runs/baseline" if is_file else self.path
        flags = f"--failrate-trials {_BASELINE_TRIALS} --failrate-out {shlex.quote(folder)}"
        commands = [f"pytest {flags}"]
        commands += [f"failrate export {folder} --out {shlex.quote(self.path)}"] * is_file
        return "To make one, run this on the code that you trust:\n  " + "\n  ".join(commands)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self.lines:
            terminalreporter.section(f"failrate gate against {self.path}")
        for line in self.lines:
            terminalreporter.line(line)
