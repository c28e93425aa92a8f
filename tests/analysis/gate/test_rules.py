import pytest

from failrate.records import Planned, outcome_record
from support.gating import decision_on
from support.outcomes import source_from


def perturbed_run(letters, **limits):
    """Five cases that always pass when plain. A dash is a trial where the fault never fired."""
    records, planned = [], []
    for case in "abcde":
        condition = f"{case}@fault"
        planned += [Planned(case, case, 20), Planned(condition, case, len(letters), "fault")]
        records += [outcome_record(case, False, repeat=repeat) for repeat in range(20)]
        for repeat, letter in enumerate(letters):
            record = outcome_record(case, letter == "F", repeat=repeat)
            perturbation = {"id": "fault", "applied": letter != "-"}
            record.update(condition_id=condition, perturbation=perturbation)
            records.append(record)
    manifest = {"spec": {"perturbations": [{"id": "fault", **limits}]}}
    return source_from(records, planned=planned, manifest=manifest)


def test_the_limit_of_the_suite_covers_only_plain_conditions():
    decision = decision_on(perturbed_run("F" * 20), limit=0.05)
    assert (decision["outcome"], decision["failure_rate"]) == ("pass", 0)


def test_perturbed_conditions_are_paired_with_the_baselines():
    decision = decision_on(perturbed_run("F" * 10), perturbed_run("P" * 10))
    assert decision["regressed_cases"] == [f"{case}@fault" for case in "abcde"]


@pytest.mark.parametrize("key", ["max_failure_rate", "max_drop"])
@pytest.mark.parametrize(
    ("letters", "outcome"),
    [
        ("P" * 20, "pass"),
        ("PF" * 10, "fail"),
        ("P" * 18 + "FF", "inconclusive"),
        ("FFF" + "-" * 97, "fail"),
        ("-" * 20, "inconclusive"),
    ],
)
def test_a_perturbation_is_judged_on_the_trials_where_it_applied(key, letters, outcome):
    decision = decision_on(perturbed_run(letters, **{key: 0.1}))
    assert decision["outcome"] == outcome
    assert "under fault" in decision["sentence"]


def test_a_tool_fault_is_compared_with_the_plain_trials_that_reached_its_call():
    """An agent that gives up half the time, and otherwise survives the fault in 3 of 5 trials."""
    records = []
    for repeat in range(200):
        reached = repeat % 2 == 0
        events = [{"type": "tool_call", "tool": "book"}] * reached
        records.append(outcome_record("a", not reached, evidence={"events": events}))
        faulty = outcome_record("a", not reached or repeat % 10 >= 6)
        faulty.update(condition_id="a@fault", perturbation={"id": "fault", "applied": reached})
        records.append(faulty)
    fault = {"id": "fault", "tool_fault": {"tool": "book"}, "max_drop": 0.1}
    decision = decision_on(source_from(records, manifest={"spec": {"perturbations": [fault]}}))
    assert (decision["outcome"], decision["rules"][0]["estimate"]) == ("fail", pytest.approx(0.4))
