import json

import pytest

import failrate
from failrate.errors import BadInput


def echo(given):
    return given


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(name, prompt, labels=None, **options):
        monkeypatch.setenv("PROMPT", prompt)
        experiment = failrate.Experiment(
            "labelled",
            cases=[{"id": "a", "input": "x"}],
            system={"python": echo, **(labels or {"prompt": "${PROMPT}"})},
            checks=[{"equals": "x"}],
        )
        return failrate.run(experiment, out=tmp_path / name, trials=1, **options)

    return run


def labels_of(run):
    return next(iter(run.records))["system_metadata"]


def test_a_variable_in_a_label_is_filled_in_and_tells_systems_apart(run):
    first, second = run("1", "v1"), run("2", "v2")
    assert labels_of(first) == {"prompt": "v1"}
    assert list(failrate.load(first.path, second.path).summary()["systems"]) == ["v1", "v2"]


def test_a_run_resumes_only_under_the_same_value(run):
    run("1", "v1")
    run("1", "v1", resume=True)
    with pytest.raises(BadInput, match=r"system\.prompt"):
        run("1", "v2", resume=True)


def test_a_run_that_stored_the_label_unfilled_resumes(run):
    path = run("1", "v1").path / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["controlled"]["labels"] = {"prompt": "${PROMPT}"}
    path.write_text(json.dumps(manifest))
    assert run("1", "v1", resume=True).summary()["trials"]["valid"] == 1


def test_a_key_and_an_unset_variable_stay_as_written(run, monkeypatch, caplog):
    monkeypatch.setenv("OUR_API_KEY", "abc123abc123")
    labels = {"account": "${OUR_API_KEY}", "build": "${NO_SUCH_BUILD}"}
    assert labels_of(run("1", "v1", labels)) == labels
    assert "NO_SUCH_BUILD is not set" in caplog.text
