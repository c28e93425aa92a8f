"""JUnit XML, which most CI services can display.

With a gate, a test is red only where the gate blames it, so the file agrees with the exit
code. Without one, a case is red if any of its trials failed or violated a constraint of high
severity.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from failrate.analysis.shapes.common import HasWarnings, ValidCounts
from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import ConditionFigures, ReportJson, SummaryJson, is_advisory
from failrate.redaction import redact
from failrate.report.words.figures import as_lines, figure_rows
from failrate.report.words.gate import case_rules, range_note
from failrate.report.words.means import mean_lines
from failrate.report.words.summary import high_severity_words, warnings_of
from failrate.text import clip, inert, plural

_TOTALS = {"failures": "failure", "errors": "error", "skipped": "skipped"}
_NOT_XML = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


@dataclass(frozen=True)
class _Test:
    name: str
    message: str
    problem: str | None = None
    """`failure`, `error` or `skipped`."""


def render_junit(summary: ReportJson | None = None, decision: DecisionJson | None = None) -> str:
    suites: dict[str, list[_Test]] = {}
    notes: dict[str, list[str]] = {}
    gates = summary.get("gates", {}) if summary is not None and "systems" in summary else {}
    if decision is not None:
        gates = {decision["candidate"]["experiment_id"]: decision}
    for name, gate in gates.items():
        suites |= {f"{name}.gate": list(_rules(gate)), name: list(_gated_cases(gate))}
        notes[f"{name}.gate"] = [range_note(gate), *mean_lines(gate), *_warnings(gate)]
    if not gates and summary is not None:
        systems = (
            summary["systems"] if "systems" in summary else {summary["experiment_id"]: summary}
        )
        for name, system in systems.items():
            violated = _violations(system)
            suites[name] = list(_cases(system, "", violated))
            figures = as_lines(figure_rows(system))
            notes[name] = [system["claim"], *figures, high_severity_words(system)]
            notes[name] += _warnings(system)
            for perturbation, block in system["perturbations"].items():
                suites[name] += _cases(block, f"@{perturbation}", violated)
    root = Element(
        "testsuites", _totals("failrate", [t for tests in suites.values() for t in tests])
    )
    for name, tests in suites.items():
        suite = SubElement(root, "testsuite", _totals(name, tests))
        for test in tests:
            _add(suite, name, test)
        if text := "\n".join(filter(None, notes.get(name, ()))):
            SubElement(suite, "system-out").text = _text(text)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _rules(decision: DecisionJson) -> Iterator[_Test]:
    """A test for the gate and for each rule.

    Too few repeats is a skip. A gap that could hide a failure is an error, never green.
    """
    undecided = "error" if decision["could_hide_failure"] else "skipped"
    problems = {"pass": None, "fail": "failure", "inconclusive": undecided}
    yield _Test("gate", decision["sentence"], problems[decision["outcome"]])
    if len(decision["rules"]) > 1:
        for rule in decision["rules"]:
            if "case" not in rule:
                yield _Test(rule["name"], rule["reason"], problems[rule["outcome"]])


def _gated_cases(decision: DecisionJson) -> Iterator[_Test]:
    rules = case_rules(decision)
    for case in decision["cases"]:
        now, own = case["candidate"], rules.get(case["id"], [])
        lines = [_counted(now) if now else "the candidate doesn't have this case"]
        if case["baseline"]:
            lines[0] += f"; in the baseline, {_counted(case['baseline'])}"
        lines += [rule["reason"] for rule in own]
        if example := case["first_failure"]:
            lines.append(f"first failure: {clip(str(example['reason'] or 'no reason given'), 500)}")
        outcomes = {rule["outcome"] for rule in own}
        problem = None
        if case["change"] == "regressed" or "fail" in outcomes:
            problem = "failure"
        elif case["advisory"] or not (now and now["valid"]) or "inconclusive" in outcomes:
            problem = "skipped"
        yield _Test(case["id"], "advisory: " * case["advisory"] + "\n".join(lines), problem)


def _warnings(result: HasWarnings) -> list[str]:
    return [f"Warning: {message}" for message in warnings_of(result)]


def _violations(summary: SummaryJson) -> dict[str, object]:
    """A constraint of high severity that each condition violated, even in an invalid trial."""
    trials = summary["safety"]["high_severity_trials"] if summary["safety"] else []
    return {trial["condition_id"]: trial["constraint"] for trial in trials}


def _cases(block: ConditionFigures, suffix: str, violated: dict[str, object]) -> Iterator[_Test]:
    for case in block["cases"]:
        message = _counted(case) + (f", {case['invalid']:,} invalid" if case["invalid"] else "")
        problem = "failure" if case["failed"] else None if case["valid"] else "error"
        if constraint := violated.get(case["id"] + suffix):
            message, problem = f'{message}; it violated "{constraint}"', "failure"
        if problem and is_advisory(case):
            message, problem = f"advisory: {message}", "skipped"
        yield _Test(case["id"] + suffix, message, problem)


def _counted(counts: ValidCounts) -> str:
    return f"{counts['failed']:,} of {plural(counts['valid'], 'valid trial')} failed"


def _totals(name: str, tests: list[_Test]) -> dict[str, str]:
    counts = {key: sum(test.problem == tag for test in tests) for key, tag in _TOTALS.items()}
    return {"name": _text(name), "tests": str(len(tests)), **{k: str(n) for k, n in counts.items()}}


def _add(suite: Element, suite_name: str, test: _Test) -> None:
    element = SubElement(suite, "testcase", classname=_text(suite_name), name=_text(test.name))
    message = _text(test.message)
    if test.problem:
        SubElement(element, test.problem, message=message.partition("\n")[0]).text = message
    else:
        SubElement(element, "system-out").text = message


def _text(text: str) -> str:
    return inert(redact(text)).translate(_NOT_XML)
