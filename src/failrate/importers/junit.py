"""JUnit XML, with the repeats of pytest-repeat and the reruns of Surefire."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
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
_TIMESTAMP = re.compile(r"-\d{14}$")
_GO_SUBTEST = re.compile(r"(Test|Fuzz|Benchmark)\w*/")
_PYTEST_FIXTURE = ("failed on setup", "failed on teardown")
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
    place: str = ""
    """Its file and the suites round it, which tell it from another test of its name."""
    children: list[_Child] = field(default_factory=list)

    def child(self, tag: str) -> _Child | None:
        return next((child for child in self.children if child.tag == tag), None)

    @property
    def problem(self) -> _Child | None:
        return self.child("failure") or self.child("error")


def recognises(file: DataFile) -> bool:
    return file.kind == "xml"


def read(file: DataFile, options: ImportOptions) -> list[Source]:
    report = _Report(file)
    trials = Trials(file.path, "junit", file.path.stem)
    trials.facts["created"] = report.created
    _tell_namesakes_apart(report.tests)
    tests = _without_go_parents(report.tests, trials)
    repeats = _repeats(tests, options, trials)
    errors_fail = options.errors not in (None, "invalid")
    skipped: list[str] = []
    planned: dict[str, int] = {}
    previous: _Test | None = None
    for test in tests:
        case_id, repeat, count = _slot(test, repeats)
        if _is_skipped(test):
            skipped.append(case_id)
        elif not _is_teardown_of(previous, test):
            for rerun in (child for child in test.children if child.tag in _RERUNS):
                trials.add(_record(case_id, None, test, rerun, errors_fail))
            trials.add(_record(case_id, repeat, test, test.problem, errors_fail))
            planned[case_id] = count
        previous = test
    for case_id in skipped:
        if case_id in planned:
            planned[case_id] -= 1
    if repeats:
        trials.planned = planned
    _warn(trials, report, skipped, errors_fail)
    return [trials.source()]


class _Report:
    """The test cases of a file, read without expanding anything."""

    def __init__(self, file: DataFile) -> None:
        self.path = file.path
        self.tests: list[_Test] = []
        self.declared: int | None = None
        self.created: str | None = None
        self._open: list[tuple[str, str]] = []
        self._child: _Child | None = None
        self._nameless: Counter[str] = Counter()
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
        self.created = self.created or attributes.get("timestamp")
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
        if not (name := attributes.get("name")):
            # Nothing says that two tests without a name are one test.
            self._nameless[group] += 1
            count = self._nameless[group]
            name = group if group and count == 1 else f"unnamed test {count}"
        suites = [_TIMESTAMP.sub("", each) for tag, each in self._open if tag == "testsuite"]
        place = "/".join(dict.fromkeys(filter(None, [attributes.get("file"), *suites])))
        seconds = amount(attributes.get("time"))
        self.tests.append(_Test("" if group == name else group, name, seconds, place))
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


def _is_skipped(test: _Test) -> bool:
    """Node runs a test that is marked `todo`, and lists its failure, but doesn't count it."""
    mark = test.child("skipped")
    return mark is not None and (not test.problem or mark.attributes.get("type") == "todo")


def _tell_namesakes_apart(tests: list[_Test]) -> None:
    """Tests of one name are repeats only within one file and suite."""
    places: dict[tuple[str, str], set[str]] = defaultdict(set)
    for test in tests:
        places[test.group, test.name].add(test.place)
    for test in tests:
        if len(places[test.group, test.name]) > 1:
            test.group = "::".join(dict.fromkeys(filter(None, [test.place, test.group])))


def _without_go_parents(tests: list[_Test], trials: Trials) -> list[_Test]:
    """Go lists a test beside its subtests, and fails it with them. Its own failures still count."""
    names = {(test.group, test.name) for test in tests}
    explained: Counter[tuple[str, str]] = Counter()
    for test in (test for test in tests if _GO_SUBTEST.match(test.name)):
        parent = test.name.rpartition("/")[0]
        while parent and (test.group, parent) not in names:
            parent = parent.rpartition("/")[0]
        if parent:
            explained[test.group, parent] += bool(test.problem)
    failures = Counter((test.group, test.name) for test in tests if test.problem)
    parents = {key for key, count in explained.items() if failures[key] <= count}
    kept = []
    for test in tests:
        key = test.group, test.name
        if test.problem and explained[key] > 0:
            explained[key] -= 1
        elif key not in parents:
            kept.append(test)
    if len(kept) < len(tests):
        trials.notify(
            "parents_left_out",
            "Left out, since their subtests are counted: "
            f"{plural(len(tests) - len(kept), 'result')} of "
            f"{listing([clip(name, 60) for _, name in explained], 3)}.",
        )
    return kept


def _repeats(
    tests: list[_Test], options: ImportOptions, trials: Trials
) -> dict[tuple[str, str], int]:
    """The functions that pytest-repeat repeated, and how often.

    `[1-2]` and `[2-2]` are as likely to be two parameters, unless every test in the file has them.
    """
    choice = (options.repeat_column or "").lower()
    if choice == "none":
        return {}
    repeats = _repeat_counts(tests)
    slots = [_slot(test, repeats) for test in tests]
    throughout = all(repeat is not None for _, repeat, _ in slots)
    if choice != "name" and not (throughout and len({case for case, _, _ in slots}) > 1):
        if pairs := [name for (_, name), count in repeats.items() if count == 2]:
            trials.notify(
                "repeats_or_parameters",
                f"`[1-2]` and `[2-2]` after {listing([clip(name, 60) for name in pairs], 3)} were "
                "read as parameters. If they are pytest-repeat's, add `--repeat-column name`.",
            )
        repeats = {function: count for function, count in repeats.items() if count > 2}
    if repeats:
        count = min(repeats.values())
        trials.facts["read_as"] = (
            f"a name that ends in `1-{count}]` is repeat 1 of {count} (if those are parameters, "
            "add `--repeat-column none`)"
        )
    return repeats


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
    stopped = bool(tests and tests[-1].problem)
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


def _may_be_the_tests(problem: _Child) -> bool:
    """Whether an <error> may be an exception in the test itself. pytest's never is."""
    is_error = _RERUNS.get(problem.tag, problem.tag) == "error"
    return is_error and not problem.attributes.get("message", "").startswith(_PYTEST_FIXTURE)


def _record(
    case_id: str, repeat: int | None, test: _Test, problem: _Child | None, errors_fail: bool
) -> Record:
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
        None if invalid and not (errors_fail and _may_be_the_tests(problem)) else True,
        repeat=repeat,
        reason=reason,
        stage=Stage.RESET,
        evidence=present(events=detail and [{"type": "log", "message": detail}]),
        **execution,
    )


def _warn(trials: Trials, report: _Report, skipped: list[str], errors_fail: bool) -> None:
    if skipped:
        names = listing([clip(name, 60) for name in dict.fromkeys(skipped)], 3)
        message = f"{plural(len(skipped), 'skipped or xfailed test')} left out: {names}."
        trials.notify("skipped", message)
    if invalid := trials.attempts.total() - trials.valid:
        problems = (child for test in report.tests for child in test.children)
        flag = (
            " Most runners also write it when the test itself raises an exception: to count those "
            "as failures, add `--errors failure`."
            if not errors_fail and any(map(_may_be_the_tests, problems))
            else ""
        )
        trials.notify(
            "differs_from_source",
            f"The test runner counts {plural(invalid, '<error> result')} as not passing. We take "
            f"<error> for a fault of the set-up, and so for neither a pass nor a failure.{flag}",
        )
    if report.declared is not None and report.declared < trials.attempts.total():
        trials.notify(
            "reruns",
            f"The report declares {report.declared:,} tests but lists {len(report.tests):,}. A "
            "plugin that reruns failures lists those attempts as passes, so run without it.",
        )
