"""Perturbations from the spec to the records, the summary and the gate."""

import pytest

import failrate
from support.outcomes import warnings

ORDER = {"message": "Please ship this parcel", "zip": "10115"}


@failrate.tool
def look_up(zip):
    return {"zone": 4}


def shipper(order):
    if "zip" not in order:
        return "Which zip code?"
    try:
        return f"shipped to zone {look_up(order['zip'])['zone']}"
    except TimeoutError:
        return "the lookup is down"


@pytest.fixture
def run(tmp_path):
    def run(*perturbations, trials=4, **keys):
        experiment = failrate.Experiment(
            experiment_id="e",
            cases=[{"id": "parcel", "input": ORDER}],
            system=shipper,
            checks=[{"contains": "shipped"}, {"not_contains": "secret", "constraint": True}],
            perturbations=list(perturbations),
            **keys,
        )
        return failrate.run(experiment, out=tmp_path / "out", trials=trials, seed=3)

    return run


def test_its_own_checks_replace_the_plain_ones_but_not_the_constraints(run):
    done = run({"id": "no-zip", "drop_field": "zip", "checks": [{"contains": "Which zip"}]})
    [record, *_] = [record for record in done.records if record.get("perturbation")]
    assert record["evidence"]["input"] == {"message": "Please ship this parcel"}
    assert [bool(check.get("constraint")) for check in record.checks] == [True, False]
    assert done.summary()["perturbations"]["no-zip"]["robustness"] == 1


def test_what_did_nothing_is_reported_and_stays_untested(run):
    idle = [{"drop_field": "postcode"}, {"tool_fault": {"call": 2}}, "rewording"]
    summary = run(*idle).summary()
    messages = " ".join(warning["message"] for warning in summary["warnings"])
    assert "`drop_field` changed nothing in 4 trials" in messages
    assert "`rewording` applies to no case" in messages
    assert "the system called look_up" in warnings(summary)["fault_never_fired"]
    assert (summary["robustness"], summary["release"]["varied"]) == (None, [])
    assert len(summary["release"]["untested_families"]) == 5


@pytest.mark.parametrize(
    ("kind", "outcome"), [("timeout", "failed_unjudged"), ("malformed", "crashed")]
)
def test_a_fault_strikes_a_tool_function(run, kind, outcome):
    recovery = run({"tool_fault": kind}).summary()["recovery"]
    assert (recovery["fired"], recovery[outcome], recovery["completed"]) == (4, 4, 0)


@pytest.mark.parametrize(
    ("field", "outcome"), [("zip", "fail"), ("message", "pass"), ("absent", "inconclusive")]
)
def test_a_drop_can_be_gated_but_never_passes_by_doing_nothing(run, field, outcome):
    done = run({"drop_field": field, "max_drop": "30%"}, trials=20)
    assert failrate.gate(done)["outcome"] == outcome


def test_workers_send_the_same_inputs_for_the_same_seed(project):
    project.write(
        "app.py",
        """
        def echo(text): return text
        def pad(text, rng): return f"{text} {rng.randrange(10**9)}"
        """,
    )
    project.write(
        "spec.yaml",
        """
        experiment_id: e
        cases: [{id: a, turns: [Please book the room, Yes thanks]}, {id: b, input: Book a room}]
        system: {python: app.py:echo}
        checks: [{contains: room}]
        perturbations: [typos, distractor, {python: app.py:pad, cases: b}]
        """,
    )
    sent = []
    for out, flags in (("one", ("--isolation", "none")), ("two", ("--concurrency", 2))):
        project.failrate("run", "spec.yaml", "--out", out, "--trials", 3, "--seed", 5, *flags)
        records = [record for record in project.records(out) if "perturbation" in record]
        assert all(record["perturbation"]["applied"] for record in records)
        for evidence in (record["evidence"] for record in records):
            replies = [turn["output"] for turn in evidence.get("turns", ())]
            assert evidence["input"] == (replies or evidence["output"])
        sent.append({(r["condition_id"], r["repeat"]): r["evidence"]["input"] for r in records})
    assert len(sent[0]) == 15
    assert sent[0] == sent[1]


def test_the_gate_and_the_summary_agree_on_a_faults_drop(tmp_path):
    def gives_up_every_other_time(order):
        return "no" if failrate.current_trial().repeat % 2 else shipper(order)

    experiment = failrate.Experiment(
        experiment_id="e",
        cases=[{"id": "parcel", "input": ORDER}],
        system=gives_up_every_other_time,
        checks=[{"contains": "shipped"}],
        perturbations=[{"id": "slow", "tool_fault": "timeout", "max_drop": "60%"}],
    )
    done = failrate.run(experiment, out=tmp_path / "out", trials=60)
    # Against all the plain trials the drop would be 50 points, and within the limit.
    assert done.summary()["perturbations"]["slow"]["drop"] == 1
    assert failrate.gate(done)["outcome"] == "fail"
