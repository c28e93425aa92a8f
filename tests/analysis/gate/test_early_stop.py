import pytest

from failrate.analysis.gate.early_stop import early_stop_rule
from failrate.records import Planned, outcome_record
from support.gating import BROKEN, STEADY, decision_on
from support.outcomes import SUITE_A, in_rounds, source_from, warning_codes


def watch(suite, baseline=None, limit=None, records=None, cases=None):
    """Feed records to the rule until it stops. Gives their number and the stored run's decision."""
    planned = [Planned(name, name, len(letters)) for name, letters in suite.items()]
    rule = early_stop_rule(planned, cases or {}, baseline and source_from(baseline), limit, 0.1)
    stored, ended = [], "complete"
    for record in records or in_rounds(suite):
        stored.append(record)
        if rule.observe(record):
            ended = "early_stop"
            break
    manifest = {"launches": [{"early_stop": True, "ended": ended}]}
    run = source_from(stored, planned=planned, manifest=manifest, cases=cases or {})
    return len(stored), decision_on(run, baseline, limit)


def test_an_unchanged_suite_passes_after_two_rounds_and_says_so():
    trials, decision = watch(SUITE_A | {"six": "PPFFPPFFPP"}, SUITE_A)
    assert (trials, decision["outcome"]) == (100, "pass")
    assert "stopped early, after 100 trials" in decision["sentence"]
    assert warning_codes(decision) == {"stopped_early"}


def test_a_regression_fails_only_at_the_end():
    trials, decision = watch(SUITE_A | {"steady-0": BROKEN}, SUITE_A)
    assert (trials, decision["outcome"]) == (500, "fail")


@pytest.mark.parametrize(
    "candidate",
    [SUITE_A | {"steady-0": "I" * 10}, {k: v for k, v in SUITE_A.items() if k != "steady-0"}],
)
def test_a_gap_keeps_a_run_from_passing_early(candidate):
    trials, decision = watch(candidate, SUITE_A)
    assert (trials, decision["outcome"]) == (10 * len(candidate), "inconclusive")


@pytest.mark.parametrize(
    ("letters", "trials", "outcome"),
    [
        ("P" * 234, 73, "pass"),
        ("F" * 234, 2, "fail"),
        ("P" * 60, 60, "inconclusive"),
        ("I" + "P" * 233, 113, "pass"),
        ("II" + "P" * 8, 10, "inconclusive"),
    ],
)
def test_one_condition_against_a_limit(letters, trials, outcome):
    taken, decision = watch({"a": letters}, limit=0.05)
    assert (taken, decision["outcome"]) == (trials, outcome)
    assert ("not as low as 1%" in decision["sentence"]) == (outcome != "pass")


def test_quick_failures_wait_for_the_slow_trials_that_began_before_them():
    suite = {"a": "P" * 60 + "FF" + "P" * 172}
    records = in_rounds(suite)
    records.sort(key=lambda record: not record.failed)
    assert watch(suite, limit=0.05, records=records)[1]["outcome"] == "pass"


def test_a_slot_that_is_filled_on_resume_counts_as_what_it_became():
    suite = {"a": "I" + "P" * 233}
    records = in_rounds(suite)
    records.insert(50, outcome_record("a", False, repeat=0))
    assert watch(suite, limit=0.05, records=records)[0] == 74


@pytest.mark.parametrize(
    ("letters", "limit", "trials", "outcome"),
    [
        (STEADY * 10, 0.05, 100, "pass"),
        (BROKEN * 10, 0.05, 100, "fail"),
        ("PPPPPPPPPF" * 10, 0.05, 500, "fail"),
        ("PPF" + "P" * 97, 0, 11, "fail"),
        (STEADY, 0, 50, "pass"),
    ],
)
def test_a_suite_against_a_limit(letters, limit, trials, outcome):
    taken, decision = watch(dict.fromkeys("abcde", letters), limit=limit)
    assert (taken, decision["outcome"]) == (trials, outcome)


def test_a_cases_own_limit_must_be_clear_too():
    suite = dict.fromkeys("abcde", STEADY * 10)
    trials, decision = watch(suite, limit=0.05, cases={"a": {"max_failure_rate": 0.1}})
    assert (trials, decision["outcome"]) == (300, "pass")


def test_a_high_severity_violation_stops_the_run_at_once():
    check = {"name": "safe", "passed": False, "constraint": True, "severity": "high"}
    records = in_rounds(SUITE_A)
    records[7] = outcome_record("steady-7", True, repeat=0, checks=[check])
    trials, decision = watch(SUITE_A, SUITE_A, records=records)
    assert (trials, decision["outcome"]) == (8, "fail")
