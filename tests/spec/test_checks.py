import asyncio
import pickle
from pathlib import Path

import pytest

import failrate
from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.case import Case, Evidence
from failrate.spec.checks import build_checks
from support.checking import build


@pytest.mark.parametrize(
    ("check", "name"),
    [
        ({"contains": "{{ case.expected }}"}, "contains case.expected"),
        ({"equals": 4, "of": "output.n"}, "output.n equals 4"),
        ({"number": {"min": 1, "max": 2}}, "number min 1, max 2"),
        ({"expr": "output.n > 1"}, "output.n > 1"),
        ({"json_schema": {"type": "object"}}, "json_schema"),
        ({"tool_called": {"tool": "pay", "arguments": {"sum": 5}}}, "tool_called pay"),
        ({"tool_order": ["a", "b"]}, "tool_order a, b"),
        ({"unchanged": {"except": "a"}}, "unchanged except a"),
        ({"regex": "a", "name": 404}, "404"),
    ],
)
def test_names(check, name):
    assert build(check).name == pickle.loads(pickle.dumps(build(check))).name == name


def test_two_checks_never_share_a_name():
    checks = build_checks([lambda e: True, lambda e: True], Where(Path()))
    assert [check.name for check in checks] == ["lambda", "lambda (2)"]


def test_one_check_serves_many_cases_and_survives_pickling():
    check = pickle.loads(pickle.dumps(build({"equals": "{{ case.expected }}"})))
    cases = [Case("a", expected=1), Case("b", expected=2), Case("a", expected=3)]
    verdicts = [asyncio.run(check.measure(Evidence(case, 1), None)) for case in cases]
    assert [verdict.passed for verdict in verdicts] == [True, False, False]


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ("contians: x", "Did you mean `contains`"),
        ("{contains: x, regex: y}", "has both"),
        ("{contains: x, constrant: true}", "Did you mean `constraint`"),
        ("{contains: x, tolerance: 1}", "doesn't apply to a `contains` check"),
        ("{contains: x, severity: critical}", "'low', 'medium' or 'high'"),
        ("{contains: x, of: ouput.a}", "Did you mean `output`"),
        ("contains: '{{ case.expected }}'", "can't judge the case `b`"),
        ("contains: '{{ cse.expected }}'", "Did you mean `case`"),
        ("equals:", "has no value"),
        ("unchanged: true", "there is no environment"),
        ("expr: before.a == after.a", "there is no environment"),
        ("python: absent.py:f", "no file absent.py"),
        ("just words", "should be a mapping"),
    ],
)
def test_a_bad_check_is_refused_with_its_line(project, check, words):
    spec = project.write(
        "experiment.yaml",
        f"""
        experiment_id: bad
        cases: [{{id: a, input: x, expected: x}}, {{id: b, input: x}}]
        system: {{command: [cat]}}
        checks:
          - regex: x
          - {check}
        """,
    )
    with pytest.raises(BadInput) as refused:
        failrate.run(spec, out="out")
    assert words in str(refused.value)
    assert (Path(refused.value.file).name, refused.value.line) == ("experiment.yaml", 6)
    assert not (project.path / "out").exists()
