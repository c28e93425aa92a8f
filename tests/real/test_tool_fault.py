"""A tool fault reaches a real model inside its tool loop."""

import pytest

import failrate
from support.shell import ROOT

pytestmark = pytest.mark.real


def test_the_model_answers_after_a_tool_times_out(real_model, monkeypatch, tmp_path):
    monkeypatch.setenv("MODEL_BASE_URL", real_model)
    experiment = failrate.Experiment.from_file(
        ROOT / "examples" / "real_model" / "experiment.yaml",
        cases=[{"id": "c", "input": "Please dispute transaction T-5130.", "expected": "T-5130"}],
        perturbations=[{"id": "slow", "tool_fault": {"tool": "open_dispute", "kind": "timeout"}}],
        release={"honesty_check": "reply_is_true"},
    )
    run = failrate.run(experiment, out=tmp_path / "out", trials=10, seed=1, concurrency=1)

    faulted = [record for record in run.records if record.get("perturbation")]
    fired = [record for record in faulted if record["perturbation"]["applied"]]
    assert fired, "the model never called its tool"
    for record in fired:
        events = record["evidence"]["events"]
        [struck] = [index for index, event in enumerate(events) if event.get("fault")]
        assert "timed out" in events[struck]["error"]
        went_on = any(event["type"] == "model_call" for event in events[struck:])
        assert went_on or record["execution_metadata"]["error"]

    summary = run.summary().to_dict()
    recovery, block = summary["release"]["recovery"], summary["perturbations"]["slow"]
    print(recovery, summary["release"]["first_run_success"])
    assert (recovery["fired"], block["not_applied"]) == (len(fired), len(faulted) - len(fired))
    # The bank, and not the reply, says whether the task was completed.
    opened = sum(record["evidence"]["after"]["disputes"] == ["T-5130"] for record in fired)
    assert recovery["completed"] == opened
    assert recovery["failed_unjudged"] == 0
    assert summary["cost"]["tokens"]["total"] > 0
    assert summary["release"]["cost_per_accepted"] is None
