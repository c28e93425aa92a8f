import pytest

import failrate
from failrate.api.gate import exit_code
from support.experiments import quick
from support.gating import BROKEN, decision_on, planned_run
from support.outcomes import SUITE_A


def with_spec(suite, **spec):
    return planned_run(suite, manifest={"spec": spec, "launches": [{}]})


def test_a_decision_is_true_only_when_it_passed():
    run = planned_run(SUITE_A)
    assert [bool(failrate.gate(run, max_failure_rate=r)) for r in ("10%", 0.15, 0.2)] == [0, 0, 1]


def test_the_specs_gate_applies_when_none_is_given():
    run = with_spec(SUITE_A, gate={"max_failure_rate": 0.1, "margin": 0.01})
    assert failrate.gate(run).outcome == "fail"
    assert failrate.gate(run, baseline=planned_run(SUITE_A)).outcome == "inconclusive"
    assert failrate.gate(run, baseline=planned_run(SUITE_A), margin=0.1).outcome == "pass"


def test_a_baseline_of_several_runs_is_found_again_by_the_gate_and_by_a_resume(project):
    experiment = quick(lambda input: "ok", trials=3)
    for out in ("old/1", "old/2"):
        failrate.run(experiment, out)
    failrate.run(experiment, "new", baseline="old")
    assert failrate.gate("new").baseline["valid"] == 6
    resumed = failrate.run(experiment, "new", resume=True, trials=5).decision
    assert (resumed.baseline["valid"], resumed.candidate["valid"]) == (6, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "nothing to hold this run to"),
        ({"max_failure_rate": 5}, "Did you mean 5%"),
        ({"max_failure_rate": float("nan")}, "not between 0 and 1"),
        ({"baseline": planned_run(SUITE_A), "margin": 0}, "would never pass"),
        ({"baseline": with_spec(SUITE_A, metadata={"battery_version": "1"})}, "probe battery"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(failrate.BadInput, match=message):
        failrate.gate(planned_run(SUITE_A), **arguments)


def test_a_comparison_lists_what_differs_between_the_specs():
    old = with_spec(SUITE_A, system={"chat": {"model": "a", "temperature": 0}}, checks=[1, 2])
    new = with_spec(SUITE_A, system={"chat": {"model": "b", "temperature": 0}}, checks=[1, 3])
    assert failrate.compare(old, new).differences == [
        {"key": "system.chat.model", "baseline": "a", "candidate": "b"},
        {"key": "checks[1]", "baseline": 2, "candidate": 3},
    ]
    assert failrate.compare(planned_run(SUITE_A), new).differences == []


@pytest.mark.parametrize(
    ("candidate", "baseline", "plain", "lenient"),
    [
        (SUITE_A, SUITE_A, 0, 0),
        (SUITE_A | {"steady-0": BROKEN}, SUITE_A, 1, 1),
        ({"a": "PPP"}, {"a": "PPP"}, 3, 0),
        (SUITE_A | {"steady-0": "I" * 10}, SUITE_A, 3, 3),
        ({"a": "IIIII", "b": "PIIII"}, {"a": "PPP", "b": "PPP"}, 4, 4),
    ],
)
def test_exit_codes(candidate, baseline, plain, lenient):
    decision = decision_on(candidate, baseline)
    assert (exit_code(decision), exit_code(decision, allow_inconclusive=True)) == (plain, lenient)
