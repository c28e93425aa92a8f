import json
import shlex

import pytest

import failrate
from failrate import BadInput
from failrate.api.exporting import export_to

SPEC = """
system: {python: "echoing.py:echo", version: 1}
cases:
  - {id: refund, input: "yes", tags: [billing]}
  - {id: invoice, input: "yes", tags: [billing]}
  - {id: greeting, input: "yes"}
  - {id: farewell, input: "yes"}
checks: [{contains: "yes"}]
trial: {target_trials: 30}
"""


@pytest.fixture
def spec(project):
    project.write("echoing.py", "def echo(x): return x\ndef deny(x): return 'no'\n")
    return project.write("experiment.yaml", SPEC)


def manifest(run):
    return json.loads((run.path / "manifest.json").read_text())


def test_set_changes_the_run_and_a_resume_keeps_it(spec):
    changes = {"system.python": "echoing.py:deny", "trial.target_trials": 2}
    run = failrate.run(spec, "out", set=changes, label={"prompt": "v2"})
    assert run.summary().trials["failed"] == 8
    run = failrate.run(spec, resume=True, out="out", trials=3)
    assert run.summary().trials["failed"] == 12
    assert {json.dumps(r["system_metadata"]) for r in run.records} == {
        '{"version": 1, "prompt": "v2"}'
    }
    with pytest.raises(BadInput, match="has changed"):
        failrate.run(spec, "out", resume=True, label="prompt=v3")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("0.5", 0.5),
        ("false", False),
        ("[a, 2]", ["a", 2]),
        ("{a: 1}", {"a": 1}),
        ("'7'", "7"),
        ("Be brief: no lists # ever", "Be brief: no lists # ever"),
        ("{{ case.id }}=x", "{{ case.id }}=x"),
        ("", ""),
    ],
)
def test_a_typed_value_is_read_the_same_on_a_resume(spec, text, value):
    run = failrate.run(spec, "out", trials=1, set=[f"metadata.x={text}", "system.version=1.10"])
    for each in (run, failrate.run(spec, "out", resume=True)):
        assert manifest(each)["spec"]["metadata"] == {"x": value}
        assert manifest(each)["controlled"]["labels"] == {"version": "1.10"}


def test_set_reaches_into_lists_and_leaves_the_experiment_alone(spec):
    experiment = failrate.Experiment.from_file(spec, trials=1)
    changed = failrate.run(experiment, "a", set="checks[0].contains=no")
    assert changed.summary().failure_rate == 1
    assert failrate.run(experiment, "b").summary().failure_rate == 0


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"set": "trial.timeot=3"}, r"^--set trial.timeot: unknown key.*\nDid you mean `timeout`"),
        ({"set": "trail.timeout=3"}, r"^--set trail.timeout: .*\nDid you mean `trial`"),
        ({"set": "trial.timeout"}, "PATH=VALUE"),
        ({"set": "trial..timeout=1"}, "isn't a path"),
        ({"set": "checks[3].contains=x"}, "list of 1 item"),
        ({"set": "system.python.x=1"}, "can't be set inside"),
        ({"set": "metadata.x=[a"}, "^--set metadata.x: this isn't valid YAML"),
        ({"set": ["system={chat: {model: a}}", "system.model=b"]}, "system.chat.model"),
        ({"label": "python=3"}, "can't be a label"),
        ({"case": "refnd"}, "Did you mean `refund`"),
        ({"tag": ["billing", "biling"]}, "Did you mean `billing`"),
    ],
)
def test_a_mistake_is_explained_and_leaves_no_folder(spec, options, words):
    with pytest.raises(BadInput, match=words):
        failrate.run(spec, "out", **options)
    assert not (spec.parent / "out").exists()


def test_a_secret_that_was_set_is_not_stored_and_must_be_given_again(spec):
    secret = {"metadata.api_key": "hunter2-hunter2-hunter2"}
    run = failrate.run(spec, "out", trials=1, set=secret)
    assert "hunter2" not in (run.path / "manifest.json").read_text()
    with pytest.raises(BadInput, match="Give it again"):
        failrate.run(spec, "out", resume=True)
    assert (
        failrate.run(spec, "out", resume=True, trials=2, set=secret).summary().trials["valid"] == 8
    )


def test_a_part_keeps_the_seeds_of_a_whole_run(spec):
    whole = failrate.run(spec, "whole", seed=3, trials=2)
    failrate.run(spec, "part", seed=3, trials=1, case="greeting", tag="billing")
    part = failrate.run(spec, "part", resume=True, trials=2)
    seeds, ours = ({(r.case_id, r.repeat, r["seed"]) for r in x.records} for x in (whole, part))
    assert ours == {each for each in seeds if each[0] != "farewell"}
    assert "only a part of the suite, the 3 of its 4 cases" in part.summary().incomplete


def test_a_part_never_passes_a_gate(spec):
    whole = failrate.run(spec, "whole", max_failure_rate=0.2)
    part = failrate.run(spec, "part", tag="billing", max_failure_rate=0.2)
    assert whole.decision
    shards = [failrate.run(spec, f"s{i}", tag="billing", seed=1, shard=f"{i}/2") for i in (1, 2)]
    export_to(part.sources, spec.parent / "part.json", "baseline")
    export_to(part.sources, spec.parent / "part.csv")
    decisions = [part.decision]
    for form in (part, shards, "part.json", "part.csv"):
        decisions += [failrate.gate(form, max_failure_rate=0.2), failrate.gate(whole, form)]
    for decision in decisions:
        assert (decision.outcome, decision.could_hide_failure) == ("inconclusive", True)
        assert "only a part" in decision.sentence


def test_a_part_can_fail_and_a_choice_of_every_case_is_no_part(spec):
    broken = failrate.run(spec, "a", case="refund", set="checks.0.contains=x", max_failure_rate=0.2)
    assert broken.decision.outcome == "fail"
    every = {"tag": "billing", "case": ["greeting", "farewell"]}
    assert failrate.run(spec, "b", max_failure_rate=0.2, **every).decision


def test_the_suggested_command_extends_a_run_with_overrides(spec, project):
    flags = ["--set", "system.python=echoing.py:deny", "--set", "checks[0].contains=no"]
    flags += ["--label", "a=b", "--trials", "1", "--max-failure-rate", "20%", "--json"]
    first = project.failrate("run", "--out", "out", *flags, code=3).json
    project.failrate(*shlex.split(first["gate"]["next"]["command"])[1:])
    assert {record["evidence"]["output"] for record in project.records()} == {"no"}
