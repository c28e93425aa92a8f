"""What users stored keeps opening. The files under format-1/ must never be edited."""

import json
import shutil
from pathlib import Path

import pytest

import failrate

STORED = Path(__file__).parent / "format-1"
# From format-1/app.py: `flaky` passes, crashes, refuses, and then its reset breaks.
CASES = {"007": (4, 0, 0), "flaky": (3, 2, 1)}


def counts(summary):
    return {
        case["id"]: (case["valid"], case["failed"], case["invalid"]) for case in summary["cases"]
    }


@pytest.fixture
def copy(project):
    shutil.copytree(STORED, project.path, dirs_exist_ok=True)
    return project


@pytest.mark.parametrize("name", ["run", "run/trial_records.jsonl", "baseline.json", "trials.csv"])
def test_it_gives_the_same_counts(name):
    summary = failrate.load(STORED / name).summary()
    assert counts(summary) == CASES
    assert counts(summary["perturbations"]["outage"]) == {"007": (4, 4, 0)}


def test_the_records_are_whole():
    lines = (STORED / "run" / "trial_records.jsonl").read_text(encoding="utf-8").splitlines()
    assert list(failrate.load(STORED / "run").records) == [json.loads(line) for line in lines]


def test_its_measurement_opens():
    summary = failrate.load(STORED / "run", measurement="lenient").summary()
    assert counts(summary) == {**CASES, "flaky": (3, 1, 1)}


def test_the_spec_still_makes_the_same_trials(copy):
    def trials(run):
        return {
            (record.condition_id, record.repeat): (
                record["seed"],
                record.failed,
                record.evidence["after"],
            )
            for record in run.records
        }

    assert trials(failrate.run("experiment.yaml")) == trials(failrate.load("run"))


def test_the_run_can_be_extended_and_gated_against_the_baseline(copy):
    run = failrate.run("experiment.yaml", "run", resume=True, trials=6)
    assert counts(run.summary()) == {"007": (6, 0, 0), "flaky": (5, 2, 2)}
    assert failrate.gate(run, "baseline.json")["drop"] < 0


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("run/manifest.json", "run"),
        ("run/trial_records.jsonl", "run"),
        ("baseline.json", "baseline.json"),
    ],
)
def test_a_newer_format_is_refused(copy, name, source):
    path = copy.path / name
    text = path.read_text(encoding="utf-8")
    path.write_text(text.replace('"format": 1', '"format": 2').replace('"format":1', '"format":2'))
    with pytest.raises(failrate.BadInput, match=r"format 2.*\n.*Upgrade failrate"):
        failrate.load(source).summary()
