"""JUnit XML, with the repeats of pytest-repeat and the reruns of Surefire."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from xml.parsers import expat

from failrate.errors import BadInput
from failrate.files.tables.cells import read_whole
from failrate.files.tables.datafile import DataFile
from failrate.files.tables.table import OtherContent
from failrate.files.text import open_text
from failrate.importers.fields import amount, error, present
from failrate.importers.options import ImportOptions
from failrate.importers.trials import Trials
from failrate.jsondata import MAX_DEPTH
from failrate.records import Record, Source, Stage, outcome_record
from failrate.text import clip, listing, plural

_RERUNS = {
    "flakyFailure": "failure",
    "rerunFailure": "failure",
    "flakyError": "error",
    "rerunError": "error",
}
_KEPT = ("failure", "error", "skipped", "system-out", *_RERUNS)
_MOST_TEXT = 20_000
_REPEAT = re.compile(r"([^\[]*)\[(?:(.*)-)?(\d{1,7})-(\d{1,7})\]", re.DOTALL)
_EXCEPTION = re.compile(r"[\w.]*?(\w*(?:Error|Exception))\b")
# Test runners copy colour codes and the like into their reports, although XML forbids them.
_FORBIDDEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x1[bB]|27|x?0+);")


@dataclass(slots=True)
class _Child:
    tag: str
    attributes: dict[str, str]
    text: str = ""


@dataclass(slots=True)
class _Test:
    group: str
    name: str
    seconds: float | None
    children: list[_Child] = field(default_factory=list)

    def child(self, tag: str) -> _Child | None:
        return next((child for child in self.children if child.tag == tag), None)


def recognises(file: DataFile) -> bool:
    return file.kind == "xml"


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    report = _Report(file)
    trials = Trials(file.path, "junit", file.path.stem)
    repeats = _repeat_counts(report.tests)
    skipped: list[str] = []
    planned: dict[str, int] = {}
    previous: _Test | None = None
    for test in report.tests:
        case_id, repeat, count = _slot(test, repeats)
        if test.child("skipped") and not (test.child("failure") or test.child("error")):
            skipped.append(case_id)
        elif not _is_teardown_of(previous, test):
            for rerun in (child for child in test.children if child.tag in _RERUNS):
                trials.add(_record(case_id, None, test, rerun))
            trials.add(_record(case_id, repeat, test, test.child("failure") or test.child("error")))
            planned[case_id] = count
        previous = test
    for case_id in skipped:
        if case_id in planned:
            planned[case_id] -= 1
    if repeats:
        trials.planned = planned
    _warn(trials, report, skipped)
    return [trials.source()]


class _Report:
    """The test cases of a file, read without expanding anything."""

    def __init__(self, file: DataFile) -> None:
        self.path = file.path
        self.tests: list[_Test] = []
        self.declared: int | None = None
        self._open: list[tuple[str, str]] = []
        self._child: _Child | None = None
        self._parser = parser = expat.ParserCreate("utf-8")
        parser.buffer_text = True
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text
        parser.EntityDeclHandler = self._entity
        try:
            with open_text(file.path, file.encoding) as text:
                chunk = text.read(1 << 22).lstrip()
                while chunk:
                    parser.Parse(_FORBIDDEN.sub("", chunk))
                    chunk = text.read(1 << 22)
            parser.Parse("", True)
        except expat.ExpatError as problem:
            cause = f"this isn't valid XML: {expat.ErrorString(problem.code)}."
            raise self._refuse(cause, "Check that it was written to the end.") from None

    def _refuse(self, cause: str, remedy: str) -> BadInput:
        return BadInput(cause, remedy, file=self.path, line=self._parser.CurrentLineNumber)

    def _entity(self, *declaration: object) -> None:
        raise self._refuse(
            "it declares XML entities, which we don't expand.", "Remove its DOCTYPE."
        )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        tag = name.rpartition(":")[2]
        if not self._open and tag not in ("testsuites", "testsuite", "testrun", "testcase"):
            cause = f"it is XML that starts with <{clip(tag, 40)}>, not a JUnit report."
            remedy = "A JUnit report starts with <testsuites> or <testsuite>."
            raise OtherContent(cause, remedy, file=self.path)
        if len(self._open) >= MAX_DEPTH:
            cause = f"its elements nest deeper than the limit of {MAX_DEPTH} levels."
            raise self._refuse(cause, "Flatten them.")
        parent, suite = self._open[-1] if self._open else ("", "")
        if tag == "testsuite":
            suite = attributes.get("name", "")
            if suite == "pytest" and (count := read_whole(attributes.get("tests"))) is not None:
                self.declared = (self.declared or 0) + count
        elif tag == "testcase":
            self._add_test(attributes, suite)
        elif parent == "testcase" and tag in _KEPT:
            self._child = _Child(tag, attributes)
            self.tests[-1].children.append(self._child)
        self._open.append((tag, suite))

    def _add_test(self, attributes: dict[str, str], suite: str) -> None:
        group = attributes.get("classname", attributes.get("file", suite))
        if not (name := attributes.get("name") or group):
            raise self._refuse("this <testcase> has no name.", "Give it one.")
        seconds = amount(attributes.get("time"))
        self.tests.append(_Test("" if group == name else group, name, seconds))
        status = attributes.get("status", "").lower()
        if status in ("notrun", "disabled", "skipped", "fail", "failed"):
            self.tests[-1].children.append(_Child("failure" if "fail" in status else "skipped", {}))

    def _end(self, name: str) -> None:
        tag, _ = self._open.pop()
        if self._child and tag == self._child.tag:
            self._child = None

    def _text(self, text: str) -> None:
        if self._child and len(self._child.text) < _MOST_TEXT:
            self._child.text += text[:_MOST_TEXT]


def _repeat_counts(tests: list[_Test]) -> dict[tuple[str, str], int]:
    """How often each function was repeated, where `[…-3-5]` is repeat 3 of 5 and not parameters.

    Every test of the function must fit, and some test in the file must have all its repeats,
    unless the run ended at a failure, as with `pytest -x`.
    """
    counts: dict[tuple[str, str], set[int]] = defaultdict(set)
    seen: dict[tuple[str, str, str, int], set[int]] = defaultdict(set)
    for test in tests:
        found = _REPEAT.fullmatch(test.name)
        if found and 1 <= int(found[3]) <= int(found[4]):
            counts[test.group, found[1]].add(int(found[4]))
            seen[test.group, found[1], found[2], int(found[4])].add(int(found[3]))
        else:
            counts[test.group, test.name.partition("[")[0]].add(0)
    fitting = {key: min(found) for key, found in counts.items() if len(found) == 1 and min(found)}
    last = tests[-1] if tests else None
    stopped = bool(last and (last.child("failure") or last.child("error")))
    sure = {
        key[3]
        for key, steps in seen.items()
        if key[:2] in fitting and {1, 2} <= steps and (stopped or len(steps) == key[3])
    }
    return {function: count for function, count in fitting.items() if count in sure}


def _slot(test: _Test, repeats: dict[tuple[str, str], int]) -> tuple[str, int | None, int]:
    name, repeat, count = test.name, None, 1
    found = _REPEAT.fullmatch(name)
    if found and (test.group, found[1]) in repeats:
        name = found[1] if found[2] is None else f"{found[1]}[{found[2]}]"
        repeat, count = int(found[3]) - 1, int(found[4])
    return f"{test.group}::{name}" if test.group else name, repeat, count


def _is_teardown_of(previous: _Test | None, test: _Test) -> bool:
    """pytest reports a test twice when it fails and then its teardown does."""
    problem = test.child("error")
    return bool(
        previous
        and problem
        and previous.child("failure")
        and (previous.group, previous.name) == (test.group, test.name)
        and "teardown" in problem.attributes.get("message", "")
    )


def _record(case_id: str, repeat: int | None, test: _Test, problem: _Child | None) -> Record:
    printed = test.child("system-out")
    execution = present(duration_s=test.seconds, printed=printed and printed.text.strip())
    if problem is None:
        return outcome_record(case_id, False, repeat=repeat, **execution)
    detail = problem.text.strip()
    reason = problem.attributes.get("message") or clip(detail) or problem.tag
    raised = _EXCEPTION.match(problem.attributes.get("type") or reason)
    kind = raised[1] if raised else "error"
    invalid = _RERUNS.get(problem.tag, problem.tag) == "error"
    if invalid or (raised and "assert" not in kind.lower()):
        execution["error"] = error(kind, reason, detail)
    return outcome_record(
        case_id,
        None if invalid else True,
        repeat=repeat,
        reason=reason,
        stage=Stage.RESET,
        evidence=present(events=detail and [{"type": "log", "message": detail}]),
        **execution,
    )


def _warn(trials: Trials, report: _Report, skipped: list[str]) -> None:
    if skipped:
        names = listing([clip(name, 60) for name in dict.fromkeys(skipped)], 3)
        message = f"{plural(len(skipped), 'skipped or xfailed test')} left out: {names}."
        trials.notify("skipped", message)
    if invalid := trials.attempts.total() - trials.valid:
        trials.notify(
            "differs_from_source",
            f"The test runner counts {plural(invalid, '<error> result')} as not passing. We take "
            "<error> for a fault of the set-up, and so for neither a pass nor a failure.",
        )
    if report.declared is not None and report.declared < trials.attempts.total():
        trials.notify(
            "reruns",
            f"The report declares {report.declared:,} tests but lists {len(report.tests):,}. A "
            "plugin that reruns failures lists those attempts as passes, so run without it.",
        )
