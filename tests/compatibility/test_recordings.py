"""A captured run, its baseline file and a history keep opening, and the run keeps replaying.

The files under recordings-1/ must never be edited. `failrate baseline` wrote run/ and
baseline.json against `shop` below, and `history --append` wrote history.jsonl. Only the paths of
the project and of the trials' folders were replaced.
"""

import json
import shutil
from pathlib import Path

import pytest
from scipy.stats import binomtest

import failrate
from support.scripted_model import Say, ScriptedModel

STORED = Path(__file__).parent / "recordings-1"
PRICES = {"mug": 12, "lamp": 45}
# The scripted model reports 11 and 7 tokens a call, at 1,000 and 2,000 a million.
TOKENS_A_CALL, COST_A_CALL = 18, 0.025


def amount(item, repeat):
    return 99 if item == "lamp" and repeat % 2 else PRICES[item]


def shop(heard):
    if heard.results:
        return Say(heard.results[-1])
    return Say(calls=[("refund", {"amount": amount(heard.said, int(heard.body["user"]))})])


@pytest.fixture(autouse=True)
def model(project, monkeypatch):
    shutil.copytree(STORED, project.path, dirs_exist_ok=True)
    with ScriptedModel(shop) as model:
        monkeypatch.setenv("SHOP_MODEL_URL", model.base_url)
        yield model


def counts(summary):
    return {case["id"]: (case["valid"], case["failed"]) for case in summary["cases"]}


@pytest.mark.parametrize("name", ["run", "baseline.json"])
def test_it_gives_the_same_counts(name):
    summary = failrate.load(name).summary()
    assert counts(summary) == {"mug": (4, 0), "lamp": (4, 2)}
    assert counts(summary["perturbations"]["throttled"]) == {"mug": (4, 4)}


def test_the_records_are_whole(project):
    assert list(failrate.load("run").records) == project.records("run")


def test_every_trial_replays_with_no_model_call(project, model):
    records = project.records("run")
    assert len(records) == 12
    for record in records:
        replay = failrate.replay("run", record["trial_id"], spec="experiment.yaml")
        item = record["case_id"]
        said = f"refunded {amount(item, record['repeat'])}"
        if "perturbation" in record:
            said = "Try again later."
        assert replay["record"]["evidence"]["output"] == said
        assert replay["failure"] is (said != f"refunded {PRICES[item]}")
        assert (replay["reproduced"], replay["replayed"], replay["live"]) == (True, 2, 0)
    assert not model.served


def test_a_new_run_reuses_the_recordings(model):
    run = failrate.run("experiment.yaml", baseline="run", reuse=True)
    assert counts(run.summary()) == {"mug": (4, 0), "lamp": (4, 2)}
    assert run.summary()["reuse"]["live"] == len(model.served) == 0


def test_the_run_can_be_extended_and_gated_against_the_baseline_file():
    run = failrate.run("experiment.yaml", "run", resume=True, trials=5)
    assert counts(run.summary()) == {"mug": (5, 0), "lamp": (5, 2)}
    assert failrate.replay("run", 1, spec="experiment.yaml")["reproduced"]
    decision = failrate.gate(run, "baseline.json")
    # The mean over three conditions, of which only the plain lamp's rate has moved.
    assert decision["drop"] == pytest.approx((2 / 5 - 2 / 4) / 3)
    means = {mean["quantity"]: mean["baseline"] for mean in decision["means"]}
    calls = (2 + 2 + 1) / 3  # A throttled trial's second call was refused, and cost nothing.
    assert means["tokens"] == pytest.approx(calls * TOKENS_A_CALL)
    assert means["cost"] == pytest.approx(calls * COST_A_CALL)


def test_the_history_shows_its_one_change():
    """Two runs were against `shop`, and two against a model that always refunded 99."""
    history = failrate.history("history.jsonl")
    runs = [(run["path"], run["valid"], run["failed"]) for run in history["runs"]]
    assert runs == [("run", 8, 2), ("night-2", 8, 2), ("night-3", 8, 8), ("night-4", 8, 8)]
    assert history["runs"][0]["interval"] == pytest.approx(list(binomtest(2, 8).proportion_ci()))
    assert [change["run"] for change in history["changes"]] == [2]


def test_the_history_takes_a_new_run_and_knows_an_old_one(project):
    new = failrate.run("experiment.yaml", "new")
    failrate.history(["run", new], append="history.jsonl")
    text = (project.path / "history.jsonl").read_text(encoding="utf-8")
    stored = (STORED / "history.jsonl").read_text(encoding="utf-8")
    assert text.startswith(stored)
    assert json.loads(text.removeprefix(stored))["cases"] == {"mug": [4, 0], "lamp": [4, 2]}
