import itertools

import pytest

import failrate
from support.capturing import AGENT, warnings_of
from support.mock_llm import MockLLM, Say

APP = """
import failrate

def total(said):
    return {total}

def answer(said):
    first = agent(said)
    return agent(first + {suffix!r}) + total(said)
"""


@pytest.fixture
def model():
    """It answers wrongly every seventh time, so a run that asks again gets other verdicts."""
    asked = itertools.count()

    def reply(request):
        said = request.body["messages"][0]["content"]
        return Say("bad" if said.startswith("case") and next(asked) % 7 == 0 else said[:3])

    with MockLLM(reply) as mock:
        yield mock


@pytest.fixture
def run(project, model, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model.url)
    files = {}  # Modules stay imported, so each version of the code has a file of its own.

    def run(out, cases=20, total="''", suffix="", **options):
        name = files.setdefault((total, suffix), f"app{len(files)}.py")
        project.write(name, AGENT + APP.format(total=total, suffix=suffix))
        experiment = failrate.Experiment(
            "orders",
            cases=[{"id": f"c{number}", "input": f"case {number}"} for number in range(cases)],
            system={"python": f"{name}:answer"},
            checks=[{"equals": "cas"}],
            capture=options.pop("capture", True),
        )
        return failrate.run(experiment, out, **{"trials": 3, **options})

    return run


def verdicts(run):
    return {(each.case_id, each.repeat): (each.failed, each["seed"]) for each in run.records}


def test_an_unchanged_agent_passes_with_no_live_call(run, model):
    before = run("main")
    asked = len(model.requests)
    now = run("branch", baseline="main", reuse=True)
    assert len(model.requests) == asked and now.to_dict()["reuse"] == {"replayed": 120, "live": 0}
    assert verdicts(now) == verdicts(before) and before.summary()["trials"]["failed"] == 9
    assert now.decision["outcome"] == "pass"
    assert now.decision["drop_upper"] == pytest.approx(1 - 0.05 ** (1 / 60))
    assert "can't show a change in the model" in warnings_of(now)["reused"]
    assert "shared_seed" not in warnings_of(now.decision)
    assert failrate.gate("branch", "main")["sentence"] == now.decision["sentence"]
    assert failrate.load("main", "branch").summary()["trials"]["valid"] == 60
    assert len(failrate.history("main", "branch").runs) == 1


@pytest.mark.parametrize(("suffix", "live"), [("", 0), (" please", 60)])
def test_a_bug_fails_and_a_late_change_pays_only_from_there(run, suffix, live):
    run("main")
    now = run(
        "branch", total="'!' * (said < 'case 13')", suffix=suffix, baseline="main", reuse=True
    )
    assert now.to_dict()["reuse"] == {"replayed": 120 - live, "live": live}
    assert now.decision["outcome"] == "fail"
    assert set(now.decision["regressed_cases"]) <= {"c0", "c1", "c10", "c11", "c12"}


def test_one_broken_case_among_fifty_never_passes(run):
    run("main", 50, trials=5)
    now = run("branch", 50, "'!' * (said == 'case 7')", baseline="main", reuse=True, trials=5)
    assert now.decision["outcome"] != "pass" and "c7" in now.decision["sentence"]


def test_until_decided_runs_live_only_the_repeats_that_the_baseline_lacks(run):
    run("main", trials=2)
    options = {"until_decided": True, "max_trials": 3, "trials": None}
    now = run("branch", baseline="main", reuse=True, **options)
    assert now.to_dict()["reuse"] == {"replayed": 80, "live": 40}
    assert failrate.gate("branch", "main")["outcome"] == now.decision["outcome"]


def test_until_decided_stops_once_enough_pairs_agree(run):
    run("main", trials=6)
    now = run("branch", baseline="main", reuse=True, until_decided=True, trials=None)
    assert now.decision["outcome"] == "pass" and now.to_dict()["reuse"]["live"] == 0
    assert now.summary()["trials"]["valid"] < 120


def test_a_resumed_run_goes_on_reusing(run):
    run("main", trials=4)
    run("branch", baseline="main", reuse=True, trials=1, resume=True)
    now = run("branch", trials=4, resume=True)
    assert now.to_dict()["reuse"] == {"replayed": 160, "live": 0}
    assert now.decision["outcome"] == "pass"


def test_what_cannot_be_reused_is_refused_before_any_trial(project, run):
    run("blind", 2, capture=False)
    run("main", 2, seed=1)
    project.failrate("export", "main", "--what", "baseline", "--out", "baseline.json")
    for options, words in [
        ({"baseline": "blind"}, "no recordings"),
        ({"baseline": "baseline.json"}, "no recordings"),
        ({}, "needs a baseline"),
        ({"baseline": "main", "seed": 2}, "baseline's seed"),
        ({"baseline": "main", "capture": False}, "--capture"),
    ]:
        with pytest.raises(failrate.BadInput, match=words):
            run("branch", 2, reuse=True, **options)
    assert not (project.path / "branch").exists()
