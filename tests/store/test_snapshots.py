import shutil

import pytest

import failrate
from failrate.store import snapshots


def edit(text, env):
    (env / "007.py").write_text(text)
    (env / "003.py").unlink()
    (env / "0045.py").write_text("new")


def run(out):
    checks = [
        {"only_changed": ["007.py", "003.py", "0045.py"]},
        {"contains": "line 9", "of": 'after."009.py"'},
    ]
    experiment = failrate.Experiment(
        cases=[{"id": "a", "input": "x"}],
        system=edit,
        environment={"directory": "repo"},
        checks=checks,
    )
    return failrate.run(experiment, trials=3, out=out)


@pytest.fixture(autouse=True)
def repository(project):
    for number in range(200):
        project.write(f"repo/{number:03}.py", f"# line {number}".ljust(9_999) + "\n")


def test_a_large_fixture_is_stored_once_and_read_back_whole(project, monkeypatch):
    small = list(run("small").records)
    assert (project.path / "small/trial_records.jsonl").stat().st_size < 3 * 6_000
    assert len(list((project.path / "small/snapshots").iterdir())) == 1
    assert [record["measurement"]["failure"] for record in small] == [False] * 3
    monkeypatch.setattr(snapshots, "LARGE", 10**9)
    whole = next(iter(run("whole").records))["evidence"]
    assert (project.path / "whole/trial_records.jsonl").stat().st_size > 3 * 2_000_000
    for record in small:
        assert record["evidence"] == whole
        assert list(record["evidence"]["after"]) == list(whole["after"])


def test_a_missing_snapshot_is_a_gap(project):
    run("run")
    shutil.rmtree(project.path / "run/snapshots")
    for record in failrate.load("run").records:
        evidence = record["evidence"]
        assert evidence["after"]["007.py"] == "x"
        assert [gap["part"] for gap in evidence["gaps"]] == ["state"]
