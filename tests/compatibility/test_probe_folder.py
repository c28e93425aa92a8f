"""probe-1/run was written by the first release, with `score(greet, repeats=1, seed=1)`."""

import json
import os
import runpy
import shutil
from pathlib import Path

import pytest

import failrate
from failrate.probes import probing, score

STORED = Path(__file__).parent / "probe-1"


@pytest.fixture
def greet(project):
    """Copy the run, as if the failrate that made it had been installed where this one is."""
    shutil.copytree(STORED, project.path, dirs_exist_ok=True)
    path = project.path / "run/manifest.json"
    installed = Path(os.path.relpath(Path(failrate.__file__).parent, project.path)).as_posix()
    path.write_text(path.read_text().replace('"failrate/', f'"{installed}/'))
    return runpy.run_path(str(project.path / "model.py"))["greet"]


def test_it_opens_and_resumes_although_the_scoring_code_has_been_edited(project, greet):
    before = project.records("run")
    assert [record.to_dict() for record in failrate.load("run").records] == before
    result = score(greet, repeats=1, out="run", resume=True)
    assert result.to_dict() == json.loads((STORED / "run/probe.json").read_text())
    score(greet, repeats=2, out="run", resume=True)
    after = project.records("run")
    assert (len(before), len(after), after[:45]) == (45, 90, before)


def test_it_is_a_baseline_with_the_same_checks_as_a_new_probe(project, greet):
    score(greet, repeats=1, out="new")
    assert ".py" not in json.dumps(json.loads(Path("new/manifest.json").read_text())["hashes"])
    decision = failrate.gate("new", baseline="run")
    assert "checks_differ" not in [warning["code"] for warning in decision["warnings"]]


def test_another_version_of_the_battery_cannot_resume_it(greet, monkeypatch):
    monkeypatch.setattr(probing, "BATTERY_VERSION", "2")
    with pytest.raises(failrate.BadInput, match="the battery's version changed"):
        score(greet, repeats=2, out="run", resume=True)
