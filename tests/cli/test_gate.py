import shlex
import subprocess
import sys
from xml.etree import ElementTree

import pytest

import failrate
from support.gating import write_experiment

STEADY_SUITE = {f"case-{number}": 1 for number in range(10)}


def follow(project, decision, code):
    """Type the commands that an inconclusive gate suggests. Gives the last one's decision."""
    if first := decision["next"]["baseline_command"]:
        project.failrate(*shlex.split(first)[1:])
    last = shlex.split(decision["next"]["command"])[1:]
    return project.failrate(*last, "--json", code=code).json["gate"]


def test_a_broken_case_fails_against_a_baseline_file_in_every_format(project, monkeypatch):
    spec = write_experiment(project, STEADY_SUITE)
    failrate.run(spec, out="main")
    project.failrate("export", "main", "--out", "baseline.json")
    monkeypatch.setenv("BROKEN", "case-3")
    failrate.run(spec, out="branch")
    files = ["--markdown", "ci/gate.md", "--junit", "ci/gate.xml", "--html", "ci/gate.html"]

    done = project.failrate("gate", "branch", "--baseline", "baseline.json", *files, code=1)
    assert "Regressed: case-3." in done.words
    assert "failrate show branch --failed --case=case-3" in done.words
    assert "case-3" in (project.path / "ci/gate.md").read_text()
    assert "case-3" in (project.path / "ci/gate.html").read_text()
    assert ElementTree.parse(project.path / "ci/gate.xml").getroot().get("failures") == "2"

    printed = project.failrate("compare", "main", "branch", "--json", code=1).json
    assert printed == failrate.compare("main", "branch").to_dict()
    assert printed["p_value"] == failrate.gate("branch", "baseline.json").p_value


def test_the_suggested_command_decides_a_limit(project):
    spec = write_experiment(project, {"only": 1})
    failrate.run(spec, out="my run")
    project.failrate("gate", "my run", "--max-failure-rate", "5%", "--allow-inconclusive")
    decision = project.failrate("gate", "my run", "--max-failure-rate", "5%", "--json", code=3).json
    assert decision["next"]["more_repeats"] == 49
    assert follow(project, decision, code=0)["candidate"]["valid"] == 59


def test_the_suggested_commands_extend_both_runs(project):
    spec = write_experiment(project, {"a": 1, "b": 1})
    failrate.run(spec, out="main", trials=3)
    decision = failrate.run(spec, out="branch", trials=3, baseline="main").decision
    assert follow(project, decision, code=0)["rules"][0]["look"] == 2


def test_rules_by_risk_extend_only_the_case_that_needs_it(project):
    rules = "gate: {rules: [{case: money, trials: 100, max_failure_rate: 1%}]}"
    spec = write_experiment(project, {"wording": 0.5, "money": 1}, rules)
    failrate.run(spec, out="out", trials=3)
    decided = follow(project, failrate.gate("out"), code=0)
    assert [case["candidate"]["valid"] for case in decided["cases"]] == [3, 299]


def test_a_run_that_stopped_early_is_gated_the_same_way_again(project):
    spec = write_experiment(project, {"only": 1})
    options = ["--trials", 234, "--max-failure-rate", "5%", "--early-stop"]
    ran = project.failrate("run", spec, "--out", "out", *options, "--json").json
    assert 73 <= ran["trials"]["valid"] < 234
    assert failrate.gate("out").to_dict() == ran["gate"]


def test_early_stopping_against_a_baseline_ends_at_a_whole_round(project):
    spec = write_experiment(project, {f"case-{number}": 1 for number in range(30)})
    failrate.run(spec, out="main")
    run = failrate.run(spec, out="branch", baseline="main", early_stop=True)
    # The full run would catch 2 of the 30 cases falling to 60%, and a pass needs no change to be 4
    # times as likely. That ratio, (14/15 + 0.6**n / 15) ** -30, is 3.7 at 2 rounds and 5 at 3.
    assert (run.decision.outcome, run.decision.candidate["attempted"]) == ("pass", 90)


def test_an_early_pass_does_not_carry_over_to_a_gate_that_needs_the_rest(project):
    spec = write_experiment(project, {f"case-{number}": 1 for number in range(30)})
    failrate.run(spec, out="main")
    failrate.run(spec, out="branch", baseline="main", early_stop=True)
    decision = failrate.gate("branch", max_failure_rate=0)
    assert decision.reasons == ["This gate needs the 210 trials that the run skipped."]
    assert follow(project, decision, code=0)["candidate"]["valid"] == 300


def test_a_stop_on_a_failure_that_remeasuring_undid_is_no_pass(project):
    spec = write_experiment(project, {"only": 1})
    right = spec.read_text()
    spec.write_text(right.replace("equals: ok", "equals: typo"))
    failrate.run(spec, out="out", trials=50, concurrency=1, max_failure_rate=0, early_stop=True)
    spec.write_text(right)
    project.failrate("remeasure", "out", "--spec", spec)
    words = ["gate", "out", "--measurement", "m1", "--allow-inconclusive", "--json"]
    decision = project.failrate(*words, code=3).json
    assert follow(project, decision, code=0)["candidate"]["valid"] == 50


@pytest.mark.parametrize("name", ["experiment.yaml", "corrected.yaml"])
def test_the_suggested_commands_decide_a_remeasured_run(project, name):
    spec = write_experiment(project, {"only": 1})
    failrate.run(spec, out="out")
    project.write(name, spec.read_text().replace("equals: ok", "contains: ok"))
    project.failrate("remeasure", "out", "--spec", name)
    words = ["gate", "out", "--measurement", "m1", "--max-failure-rate", "5%", "--json"]
    for command in project.failrate(*words, code=3).json["next"]["command"].split("; "):
        done = project.failrate(*shlex.split(command)[1:], code=0)
    assert "Pass: the failure rate is" in done.words and "0 of 59 trials" in done.words


def test_a_measurement_that_the_run_has_outgrown_is_completed_first(project):
    spec = write_experiment(project, {"only": 1})
    failrate.run(spec, out="out")
    project.failrate("remeasure", "out")
    failrate.run(spec, out="out", resume=True, trials=20)
    words = ["gate", "out", "--measurement=m1", "--max-failure-rate", "0"]
    assert project.failrate(*words, "--json", code=4).json["next"]["command"] == (
        f"failrate remeasure out --name m1 --resume; failrate {' '.join(words)}"
    )


def test_only_a_run_with_a_system_is_told_to_resume(project):
    project.write("test_a.py", "import pytest\n@pytest.mark.failrate\ndef test_a(): ...")
    command = [sys.executable, "-m", "pytest", "--failrate-out", "tested"]
    subprocess.run(command, cwd=project.path, capture_output=True, check=True)
    assert "--extended" in failrate.gate("tested", max_failure_rate=0.05).next["command"]
    experiment = failrate.Experiment(
        "inline", cases=[{"id": "a", "input": 1}], system=lambda _: "ok", checks=[{"equals": "ok"}]
    )
    assert "resume=True" in failrate.run(experiment, max_failure_rate=0.05).decision.sentence


def test_a_file_is_compared_with_a_remeasured_run_and_differs_in_no_setting(project):
    more = "population: {kind: regression, description: Returns}"
    failrate.run(write_experiment(project, STEADY_SUITE, more), out="main")
    project.failrate("export", "main", "--out", "trials.csv")
    project.failrate("remeasure", "main")
    words = ["compare", "main", "trials.csv", "--json", "--measurement"]
    found = project.failrate(*words, "m1").json
    assert (found["differences"], found["candidate"]["arguments"]) == ([], ["trials.csv"])
    project.failrate(*words, "absent", code=2)


def test_compare_shows_where_a_long_setting_differs(project):
    for name, word in (("old", "politely"), ("new", "rudely")):
        spec = write_experiment(project, STEADY_SUITE)
        label = f"prompt: {'Read the ticket. ' * 20}Answer {word}."
        spec.write_text(spec.read_text().replace("app.py:answer}", f"app.py:answer, {label}}}"))
        failrate.run(spec, out=name)
    words = project.failrate("compare", "old", "new").words
    assert "Answer politely. -> …" in words
    assert "Answer rudely." in words


def test_another_tools_results_are_extended_with_a_second_file(project):
    for name, passes in (("first.csv", 20), ("more.csv", 39)):
        project.write(name, "task,good\n" + "only,true\n" * passes)
    options = ["--case-column", "task", "--outcome-column", "good", "--max-failure-rate", "5%"]
    decision = project.failrate("gate", "first.csv", *options, "--json", code=3).json
    assert decision["next"]["more_repeats"] == 39
    words = shlex.split(decision["next"]["command"].replace("MORE_RESULTS", "more.csv"))
    assert project.failrate(*words[1:], "--json").json["rules"][0]["look"] == 2
