import numpy as np
import pytest

import failrate
from support.experiments import quick

APP = """
import failrate

def answer(input):
    failrate.current_trial().usage(input_tokens=input * 1000, output_tokens=0)
    return "ok"

def cheap(evidence):
    assert evidence.duration_s >= 0
    return failrate.Verdict(evidence.usage["cost"] < 0.005, score=-evidence.case.input)
"""
SPEC = """
system: {python: app.py:answer}
prices: {input_per_million: 2, output_per_million: 2}
cases: [{id: small, input: 1}, {id: large, input: 4}]
trial: {target_trials: 2}
checks:
  - python: app.py:cheap
  - {name: cost, expr: "usage.cost < `0.005`"}
  - {name: quick, expr: "duration_s < `60`"}
  - {name: instant, expr: "duration_s < `0`"}
"""


def results(run):
    return {r.case_id: [(c["passed"], c.get("score")) for c in r.checks] for r in run.records}


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_checks_read_usage_and_give_scores_in_a_run_a_remeasurement_and_an_export(
    project, isolation
):
    project.write("app.py", APP)
    run = failrate.run(project.write("e.yaml", SPEC), out=project.path / "out", isolation=isolation)
    expected = {
        "small": [(True, -1), (True, None), (True, None), (False, None)],
        "large": [(False, -4), (False, None), (True, None), (False, None)],
    }
    assert results(run) == expected
    failrate.remeasure(run, name="again")
    assert results(failrate.load(run.path, measurement="again")) == expected
    if isolation == "none":
        project.failrate("export", "out", "--out", "t.csv")
        assert results(failrate.load(project.path / "t.csv")) == expected
        assert "cheap (score -4)" in project.failrate("show", "out", "--case", "large").words


@pytest.mark.parametrize(
    ("score", "stored"),
    [(np.float32(0.5), 0.5), (0, 0), (float("nan"), None), ("0.5", None), ([1], None)],
)
def test_a_score_is_a_finite_number_and_decides_nothing(tmp_path, score, stored):
    check = lambda evidence: failrate.Verdict(True, score=score)  # noqa: E731
    (record,) = failrate.run(quick(str, checks=[check], trials=1), out=tmp_path / "out").records
    assert record.checks[0].get("score") == stored
    assert record.failed is (None if stored is None else False)


def test_a_check_on_usage_that_was_never_reported_gives_no_verdict(tmp_path):
    checks = [{"expr": "!usage.retries"}]
    (record,) = failrate.run(quick(str, checks=checks, trials=1), out=tmp_path / "out").records
    assert not record.valid
    assert "the system reported none" in record.reason
