"""`baseline` and `run --until-decided`, through the real runner."""

import importlib.util
import json
import os
import random
import shlex
import signal
from collections import Counter

import pytest

import failrate
from failrate.runner.seeds import trial_seed
from failrate.stats.stopping import FAILED, PASSED
from support.gating import write_experiment
from support.shell import ROOT

FLAKY = {f"case-{number}": rate for number, rate in enumerate([1] * 5 + [0.9, 0.8, 0.7, 0.5, 0])}


def experiment(rates, hook=None, cases=(), **more):
    """Each trial's outcome follows from its seed."""

    def answer(rate):
        trial = failrate.current_trial()
        if hook:
            hook(trial)
        return "ok" if random.Random(trial.seed).random() < float(rate) else "wrong"

    listed = [{"id": name, "input": str(rate)} for name, rate in rates.items()]
    return failrate.Experiment(
        system=answer, cases=[*listed, *cases], checks=[{"equals": "ok"}], **more
    )


def trials_of(run):
    return Counter(record.condition_id for record in run.records if record.valid)


@pytest.fixture
def baseline(project):
    failrate.baseline(experiment(FLAKY), "baseline.json", trials=60, seed=1)
    return project.path / "baseline.json"


def test_the_two_commands(project):
    spec = write_experiment(project, FLAKY, "gate: {baseline: made.json, early_stop: true}")
    made = project.failrate(
        "baseline", spec, "--out", "made.json", "--run", "main", "--margin", 0.2
    )
    assert "can detect a drop of 20 points" in made.err and "250 trials" in made.err
    assert set(trials_of(failrate.load("made.json")).values()) == {25}
    assert trials_of(failrate.load("main")) == trials_of(failrate.load("made.json"))
    command = next(line for line in made.out.splitlines() if line.startswith("Gate each change"))
    words = [*shlex.split(command.partition("failrate ")[2]), "--out", "branch", "--json"]
    done = project.failrate(*words, code=1, env={"BROKEN": "case-2"})
    assert "If nothing has changed, it takes about" in done.err
    assert done.json["gate"]["regressed_cases"] == ["case-2"]
    assert done.json["trials"]["valid"] < 40
    assert failrate.gate("branch", "made.json").to_dict() == done.json["gate"]


@pytest.mark.parametrize("until_decided", [False, True])
@pytest.mark.parametrize("loss", [0, 0.08, 0.2])
@pytest.mark.parametrize("seed", [2, 3])
def test_the_simulation_takes_the_same_trials_as_the_runner(baseline, seed, loss, until_decided):
    found = importlib.util.spec_from_file_location("it", ROOT / "benchmarks/gate_simulation.py")
    found.loader.exec_module(simulation := importlib.util.module_from_spec(found))
    rates = {name: rate * (1 - loss) for name, rate in FLAKY.items()}
    size = {"until_decided": True, "max_trials": 40} if until_decided else {"trials": 40}
    run = failrate.run(
        experiment(rates), baseline=baseline, seed=seed, concurrency=4, early_stop=True, **size
    )
    before = {case["id"]: case for case in failrate.load(baseline).summary()["cases"]}
    outcomes = [
        bytes(
            PASSED if random.Random(trial_seed(seed, name, repeat)).random() < rate else FAILED
            for repeat in range(40)
        )
        for name, rate in rates.items()
    ]
    counts = [(60 - before[name]["failed"], 60) for name in rates]
    outcome, taken = simulation.follow_procedure(counts, outcomes, until_decided=until_decided)
    assert (run.decision.outcome, [trials_of(run)[name] for name in rates]) == (outcome, taken)
    assert failrate.gate(run.path).to_dict() == run.decision.to_dict()


@pytest.mark.parametrize("after", [3, 10, 37])
def test_an_interrupted_run_resumes_to_the_same_trials_and_decision(baseline, after):
    calls = []

    def interrupt(trial):
        calls.append(trial)
        if len(calls) == after:
            os.kill(os.getpid(), signal.SIGINT)

    gate = {"baseline": baseline, "until_decided": True, "seed": 5, "concurrency": 2}
    whole = failrate.run(experiment(FLAKY), "whole", **gate)
    with pytest.raises(KeyboardInterrupt):
        failrate.run(experiment(FLAKY, interrupt), "parts", **gate)
    assert failrate.gate("parts").outcome == "inconclusive"
    for _ in range(2):
        resumed = failrate.run(experiment(FLAKY), "parts", resume=True)
        assert trials_of(resumed) == trials_of(whole)
        assert resumed.decision.reasons == whole.decision.reasons


def test_a_spending_limit_stops_it_and_a_resume_goes_on(baseline):
    costly = experiment(FLAKY, lambda trial: trial.usage(input_tokens=10))
    cut = failrate.run(costly, "out", baseline=baseline, until_decided=True, max_tokens=200, seed=5)
    assert cut.decision.outcome == "inconclusive" and trials_of(cut).total() < 30
    assert failrate.run(costly, "out", resume=True).decision.outcome == "pass"


def test_max_trials_caps_each_case_and_the_advice_raises_it(project, baseline):
    spec = write_experiment(project, FLAKY)
    run = failrate.run(spec, "out", baseline=baseline, until_decided=True, max_trials=2, seed=5)
    assert run.decision.outcome == "inconclusive" and max(trials_of(run).values()) == 2
    assert trials_of(failrate.run(spec, "out", resume=True)) == trials_of(run)
    command = run.decision.next["command"]
    assert "--until-decided --max-trials 150" in command
    assert project.failrate(*shlex.split(command)[1:], "--json").json["gate"]["outcome"] == "pass"


@pytest.mark.parametrize(("rate", "outcome"), [(1, "pass"), (0.99, "pass"), (0.8, "fail")])
@pytest.mark.parametrize("cases", [1, 10])
def test_against_a_limit(project, cases, rate, outcome):
    suite = experiment({f"case-{number}": rate for number in range(cases)})
    run = failrate.run(suite, max_failure_rate="5%", until_decided=True, seed=1)
    assert run.decision.outcome == outcome and trials_of(run).total() < 400
    assert failrate.gate(run.path).to_dict() == run.decision.to_dict()


def test_a_limit_of_zero_takes_the_planned_trials(project):
    run = failrate.run(experiment({"a": 1}, trials=7), max_failure_rate=0, until_decided=True)
    assert (run.decision.outcome, trials_of(run)) == ("pass", {"a": 7})


def test_trials_go_to_the_rule_that_is_undecided_and_advisory_cases_never_decide(project):
    cases = [
        {"id": "money", "input": "1", "max_failure_rate": "2%"},
        {"id": "extra", "input": "0", "advisory": True},
    ]
    suite = experiment(dict.fromkeys("abcd", 1), cases=cases)
    run = failrate.run(suite, max_failure_rate="20%", until_decided=True)
    taken = trials_of(run)
    assert run.decision.outcome == "pass"
    # One look alone needs 149 clean trials to show 2%.
    assert taken["money"] > 149 and taken["a"] < 10 and 0 < taken["extra"] <= 10


@pytest.mark.parametrize(("fragile", "outcome"), [(False, "pass"), (True, "fail")])
def test_a_perturbations_drop(project, fragile, outcome):
    def answer(text):
        return "wrong" if fragile and text != "please answer" else "ok"

    suite = failrate.Experiment(
        system=answer,
        cases=[{"id": name, "input": "please answer"} for name in "abc"],
        checks=[{"equals": "ok"}],
        perturbations=[{"id": "typos", "typos": {"rate": 1}, "max_drop": "20%"}],
    )
    run = failrate.run(suite, until_decided=True)
    assert run.decision.outcome == outcome and trials_of(run).total() < 120
    assert failrate.gate(run.path).to_dict() == run.decision.to_dict()


def test_early_stop_runs_a_case_that_never_passed_if_it_could_do_harm(project):
    def suite(harmful):
        checks = [{"equals": "ok"}, {"not_contains": "rm", "constraint": True, "severity": "high"}]
        cases = [{"id": f"case-{number}", "input": "ok"} for number in range(40)]
        cases.append({"id": "hopeless", "input": "rm" if harmful else "no"})
        return failrate.Experiment(system=lambda text: text, cases=cases, checks=checks)

    main = failrate.run(suite(False))
    assert failrate.run(suite(True), baseline=main, early_stop=True).decision.outcome == "fail"


def test_an_inconclusive_gate_suggests_both_commands(project):
    spec = write_experiment(project, FLAKY)
    failrate.baseline(spec, "small.json", trials=3, seed=1)
    step = failrate.run(spec, "out", baseline="small.json", trials=3, seed=2).decision.next
    assert step["baseline_command"].startswith("failrate baseline experiment.yaml --out ")
    assert "--resume --until-decided" in step["command"]
    project.failrate(*shlex.split(step["baseline_command"])[1:], "--seed", 1)
    assert (
        project.failrate(*shlex.split(step["command"])[1:], "--json").json["gate"]["next"] is None
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"until_decided": True}, "needs a gate"),
        ({"max_trials": 5, "max_failure_rate": 0.1}, "Add --until-decided"),
        ({"until_decided": True, "max_failure_rate": 0.1, "shard": "1/2", "seed": 1}, "--shard"),
        ({"until_decided": True, "max_failure_rate": 0.1, "trials": 9, "max_trials": 5}, "fewest"),
    ],
)
def test_what_is_refused_leaves_no_folder(project, options, words):
    with pytest.raises(failrate.BadInput, match=words):
        failrate.run(experiment(FLAKY), "out", **options)
    assert not (project.path / "out").exists()


def test_an_unknown_rule_is_refused(project):
    run = failrate.run(experiment({"a": 1}), "out", max_failure_rate=0.5, until_decided=True)
    manifest = json.loads((run.path / "manifest.json").read_text())
    manifest["stopping"]["rule"] = "later"
    (run.path / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(failrate.BadInput, match="Upgrade"):
        failrate.gate("out")
    with pytest.raises(failrate.BadInput, match="Upgrade"):
        failrate.run(experiment({"a": 1}), "out", resume=True)


@pytest.mark.parametrize(("name", "words"), [("b.csv", "JSON"), ("package.json", "isn't a base")])
def test_baseline_refuses_a_wrong_file_before_any_trial(project, name, words):
    project.write("package.json", "{}")
    with pytest.raises(failrate.BadInput, match=words):
        failrate.baseline(experiment(FLAKY), name)
    assert not (project.path / "runs").exists()


def test_a_baseline_that_is_cut_short_leaves_the_old_file_and_resumes(project, baseline):
    old = baseline.read_bytes()
    costly = experiment(FLAKY, lambda trial: trial.usage(input_tokens=10))
    with pytest.raises(failrate.RunAborted, match="No baseline was written"):
        failrate.baseline(costly, baseline, run="main", trials=5, max_tokens=100)
    assert baseline.read_bytes() == old
    failrate.baseline(costly, baseline, run="main", trials=5, resume=True)
    assert trials_of(failrate.load(baseline)).total() == 50
