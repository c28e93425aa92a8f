"""Runs that the first release stopped early or extended keep their decisions, and still resume.

That release wrote the folders under early-stop-1/, and decisions.json holds what its gate said of
each. They must never be edited.
"""

import json
import shutil
from pathlib import Path

import pytest

import failrate

STORED = Path(__file__).parent / "early-stop-1"
DECISIONS = json.loads((STORED / "decisions.json").read_text(encoding="utf-8"))


@pytest.fixture(autouse=True)
def copy(project):
    shutil.copytree(STORED, project.path, dirs_exist_ok=True)


def assert_as_it_was(decision, name):
    now = {**decision, "valid": decision["candidate"]["valid"]}
    for key, value in DECISIONS[name].items():
        assert now[key] == (pytest.approx(value) if isinstance(value, (float, list)) else value)


@pytest.mark.parametrize("name", [name for name in DECISIONS if name != "cut-short"])
def test_the_gate_and_a_plain_resume_give_the_stored_decision(name):
    settings = {"baseline": "baseline.json"} if DECISIONS[name]["p_value"] else {}
    assert_as_it_was(failrate.gate(name, **settings), name)
    spec = "one.yaml" if name == "one-case" else "experiment.yaml"
    assert_as_it_was(failrate.run(spec, name, resume=True).decision, name)
    assert_as_it_was(failrate.gate(name), name)


def test_a_run_that_was_cut_short_resumes_to_a_decision():
    assert_as_it_was(failrate.gate("cut-short", "baseline.json"), "cut-short")
    decision = failrate.run("experiment.yaml", "cut-short", resume=True).decision
    assert decision.outcome == "pass" and decision.stopped_early
    assert failrate.gate("cut-short").sentence == decision.sentence


@pytest.mark.parametrize("more", [{"trials": 20}, {"until_decided": True}])
def test_a_failure_stands_when_the_run_is_extended(more):
    assert failrate.run("experiment.yaml", "failed", resume=True, **more).decision.outcome == "fail"


def test_an_early_pass_goes_on_for_a_gate_that_needs_the_rest():
    run = failrate.run("experiment.yaml", "passed-early", resume=True, max_failure_rate=0.2)
    assert (run.decision.outcome, run.decision.candidate["valid"]) == ("pass", 40)
