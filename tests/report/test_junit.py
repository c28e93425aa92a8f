from xml.etree import ElementTree

import pytest

from failrate.analysis.summary import summarise
from failrate.report.junit import render_junit
from support.gating import BROKEN, STEADY, decision_on
from support.outcomes import SUITE_A, source_from


def problems(xml):
    """Each test that isn't green, and how. The totals must agree with the tests."""
    root = ElementTree.fromstring(xml.encode())
    for element in (root, *root):
        tags = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}
        for total, tag in tags.items():
            assert int(element.get(total)) == len(list(element.iter(tag)))
    tests = root.iter("testcase")
    return {test.get("name"): test[0].tag for test in tests if test[0].tag != "system-out"}


@pytest.mark.parametrize(
    ("candidate", "baseline", "expected"),
    [
        (SUITE_A, SUITE_A, {}),
        (SUITE_A | {"steady-0": BROKEN}, SUITE_A, {"gate": "failure", "steady-0": "failure"}),
        ({"a": "PP"}, {"a": "PP"}, {"gate": "skipped"}),
        (SUITE_A, SUITE_A | {"gone": STEADY}, {"gate": "error", "gone": "skipped"}),
    ],
)
def test_with_a_gate_only_what_it_blames_is_red(candidate, baseline, expected):
    assert problems(render_junit(decision=decision_on(candidate, baseline))) == expected


def test_without_a_gate_any_failure_is_red():
    suite = {"fine": "PP", "flaky": "PF", "lost": "II", "wording": "FF"}
    summary = summarise(source_from(suite, cases={"wording": {"advisory": True}}))
    expected = {"flaky": "failure", "lost": "error", "wording": "skipped"}
    assert problems(render_junit(summary)) == expected
    assert problems(render_junit({"systems": {"one": summary, "two": summary}})) == expected


def test_any_text_gives_well_formed_xml():
    decision = decision_on({'<a b="&">]]>\x00\ud83d\uffff': BROKEN}, limit=0.1)
    assert '"<a b=' not in (xml := render_junit(decision=decision))
    assert problems(xml) == {"gate": "failure"}
