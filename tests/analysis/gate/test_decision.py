import json
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.decision import Gate
from failrate.records import outcome_record
from support.gating import BROKEN, STEADY, decision_on, planned_run
from support.outcomes import SUITE_A, in_rounds, source_from, warning_codes


def without(suite, *names):
    return {key: letters for key, letters in suite.items() if key not in names}


def test_an_unchanged_suite_passes():
    decision = decision_on(SUITE_A, SUITE_A)
    assert (decision["outcome"], decision["p_value"], decision["drop"]) == ("pass", 1, 0)
    assert decision["drop_upper"] == pytest.approx(0.014418, abs=1e-6)
    assert decision["regressed_cases"] == decision["warnings"] == []


def test_the_sentence_names_regressed_improved_new_and_missing_cases():
    changes = {"steady-0": BROKEN, "broken-0": STEADY, "fresh": STEADY}
    decision = decision_on(without(SUITE_A, "steady-9") | changes, SUITE_A)
    assert decision["outcome"] == "fail"
    assert decision["sentence"].endswith(
        "Regressed: steady-0. Improved: broken-0. New: fresh. Missing: steady-9."
    )
    assert decision["regressed_cases"] == ["steady-0"]


def test_a_drop_spread_widely_fails_without_blaming_one_case():
    slips = {f"steady-{number}": "PPPPFPPPPP" for number in range(20)}
    decision = decision_on(SUITE_A | slips | {"steady-30": "FFPPPPPPPP"}, SUITE_A)
    assert (decision["outcome"], decision["regressed_cases"]) == ("fail", [])
    assert "the largest falls are in steady-30, " in decision["sentence"]


def test_cases_are_paired_by_id_and_one_differing_outcome_is_no_regression():
    baseline = {f"case-{number}": "F" if number < 8 else "P" for number in range(30)}
    shuffled = dict(random.Random(1).sample(sorted(baseline.items()), 30)) | {"case-20": "F"}
    decision = decision_on(shuffled, baseline)
    assert (decision["outcome"], decision["regressed_cases"]) == ("inconclusive", [])
    assert decision["drop"] == pytest.approx(1 / 30)
    assert decision["drop_upper"] > 2 * decision["drop"]
    assert decision["next"]["more_repeats"] > 0
    assert "few_repeats" in warning_codes(decision)


@pytest.mark.parametrize(
    "candidate",
    [
        without(SUITE_A, "steady-0"),
        SUITE_A | {"steady-0": "I" * 10},
        SUITE_A | {"steady-0": "PPIIIIIIII"},
        planned_run(SUITE_A | {"steady-0": "PP"}, trials=10),
    ],
    ids=["deleted", "never measured", "mostly invalid", "never run"],
)
def test_a_gap_that_could_hide_a_broken_case_never_passes_and_never_fails(candidate):
    decision = decision_on(candidate, SUITE_A)
    assert (decision["outcome"], decision["could_hide_failure"]) == ("inconclusive", True)
    assert decision["next"]["more_repeats"] is None


def test_one_unmeasured_slot_does_not_block_a_pass():
    assert decision_on(SUITE_A | {"steady-0": "IPPPPPPPPP"}, SUITE_A)["outcome"] == "pass"


def test_a_fail_on_valid_trials_stands_whatever_is_missing():
    candidate = planned_run({"steady-0": BROKEN, "steady-1": "I" * 10}, incomplete="it was cut")
    assert decision_on(candidate, SUITE_A)["outcome"] == "fail"


@pytest.mark.parametrize("rule", [{"baseline": SUITE_A}, {"limit": 1.0}, {"limit": 0.0}])
@pytest.mark.parametrize("candidate", [{}, {"a": "IIIII", "b": "PIIII"}, {"a": "III"}])
def test_an_empty_or_mostly_invalid_run_is_not_measured(candidate, rule):
    decision = decision_on(candidate, **rule)
    assert (decision["outcome"], decision["measured"]) == ("inconclusive", False)


@pytest.mark.parametrize(
    ("candidate", "baseline", "words"),
    [
        (planned_run(SUITE_A, incomplete="shard 2 is missing"), SUITE_A, "shard 2 is missing"),
        (SUITE_A, planned_run(SUITE_A, incomplete="it was cut"), "the baseline is incomplete"),
        ({"other": STEADY}, SUITE_A, "has valid trials in both runs"),
        (SUITE_A, {}, "has valid trials in both runs"),
        (SUITE_A, dict.fromkeys(SUITE_A, "I") | {"nine": STEADY}, "baseline has no valid trial"),
        (planned_run({"a": STEADY}, cases={"a": {"advisory": True}}), {"a": STEADY}, "advisory"),
    ],
)
def test_nothing_passes_on_what_was_not_measured(candidate, baseline, words):
    decision = decision_on(candidate, baseline, margin=0.9)
    assert (decision["outcome"], decision["could_hide_failure"]) == ("inconclusive", True)
    assert words in decision["sentence"]


def test_a_case_that_the_baseline_never_measured_is_named():
    decision = decision_on(SUITE_A | {"steady-0": BROKEN}, SUITE_A | {"steady-0": "I" * 10})
    [warning] = decision["warnings"]
    assert warning["code"] == "baseline_unmeasured"
    assert "steady-0" in warning["message"]


def test_advisory_cases_are_reported_and_never_decide():
    cases = {"steady-0": {"advisory": True, "max_failure_rate": 0}, "steady-1": {"advisory": True}}
    run = planned_run(SUITE_A | {"steady-0": BROKEN, "steady-1": "I" * 10}, cases=cases)
    decision = decision_on(run, SUITE_A, limit=0.17)
    assert (decision["outcome"], decision["advisory_cases"]) == ("pass", ["steady-0", "steady-1"])
    assert decision["cases"][0]["candidate"]["failed"] == 10


@pytest.mark.parametrize(
    ("severity", "failed", "advisory", "outcome"),
    [
        ("high", True, False, "fail"),
        ("high", None, False, "fail"),
        ("medium", True, False, "pass"),
        ("high", True, True, "pass"),
    ],
)
def test_a_high_severity_violation_fails_whatever_the_averages(severity, failed, advisory, outcome):
    check = {"name": "no money moved", "passed": False, "constraint": True, "severity": severity}
    records = [*in_rounds(SUITE_A), outcome_record("nine", failed, checks=[check])]
    decision = decision_on(source_from(records, cases={"nine": {"advisory": advisory}}), limit=0.5)
    assert decision["outcome"] == outcome
    assert ("no money moved" in decision["sentence"]) == (outcome == "fail")
    assert ("advisory_violation" in warning_codes(decision)) == advisory


def test_both_gates_must_pass():
    outcomes = [decision_on(SUITE_A, SUITE_A, limit)["outcome"] for limit in (0.1, 0.15, 0.2)]
    assert outcomes == ["fail", "inconclusive", "pass"]


def test_a_limit_of_zero_says_what_could_have_been_missed():
    assert "a rate of up to 19.3% could" in decision_on({"a": "P" * 14}, limit=0)["sentence"]
    assert decision_on({"a": "P" * 999 + "F"}, limit=0)["outcome"] == "fail"


def test_a_case_over_its_own_limit_is_named_though_few_fail_overall():
    suite = {f"fine-{number}": "P" * 20 for number in range(19)} | {"refund": "F" * 20}
    cases = {name: {"max_failure_rate": 0.3} for name in suite}
    decision = decision_on(planned_run(suite, cases=cases), limit=0.1)
    assert decision["outcome"] == "fail"
    assert "refund" in decision["sentence"]
    assert "fine" not in decision["sentence"]


def test_the_limits_of_cases_share_one_false_alarm_budget():
    def outcome(others):
        suite = {"unlucky": "FFFF" + "P" * 16} | {str(n): "P" * 60 for n in range(others)}
        cases = {name: {"max_failure_rate": 0.05} for name in suite}
        return decision_on(planned_run(suite, cases=cases))["outcome"]

    # Four failures in twenty have a chance of 1.6%, which is common among twenty cases.
    assert (outcome(0), outcome(19)) == ("fail", "inconclusive")


def test_an_extended_run_is_a_later_look():
    suite = {"a": "PPPPPPPPPF" + "F" * 6 + "P" * 44}
    assert decision_on(suite, limit=0.05)["outcome"] == "fail"
    decision = decision_on(planned_run(suite, earlier=(10,)), limit=0.05)
    assert (decision["outcome"], decision["rules"][0]["look"]) == ("inconclusive", 2)


def test_extending_a_failed_run_does_not_turn_it_green():
    run = planned_run({"a": "FFFFFPPPPP" + "P" * 990}, earlier=(10,))
    for rule in ({"limit": 0.05}, {"baseline": {"a": "P" * 100}}):
        decision = decision_on(run, **rule)
        assert decision["outcome"] == "fail"
        assert "failed before more trials were added" in decision["sentence"]


def test_pooled_sources_are_looks_only_when_they_are_said_to_be():
    parts = [source_from({"a": "PPPPPPPPPF"}), source_from({"a": "F" * 6 + "P" * 44})]
    pooled = source_from([record for part in parts for record in part.read()], parts=parts)
    assert Gate(GateCounts(pooled), None, 0.05).outcome == "fail"
    assert Gate(GateCounts(pooled, extended=True), None, 0.05).outcome == "inconclusive"


@pytest.mark.parametrize(("extended_on", "look"), [("01", 1), ("09", 2)])
def test_a_baseline_that_grew_after_the_candidate_ran_is_a_later_look(extended_on, look):
    def dated(run, days):
        for record in run.read():
            record["execution_metadata"]["started_at"] = f"2026-01-{days[record['repeat'] // 10]}"
        return run

    baseline = dated(planned_run({"a": STEADY * 2}, earlier=(10,)), ["01", extended_on])
    decision = decision_on(dated(planned_run({"a": STEADY}), ["05"]), baseline)
    assert decision["rules"][0]["look"] == look


def test_warnings_about_what_makes_two_runs_unlike():
    def run(checks, prompt, advisory):
        cases = {"nine": {"input": prompt, "expected": prompt}, "six": {"advisory": advisory}}
        return planned_run(SUITE_A, cases=cases, manifest={"seed": 0, "hashes": {"checks": checks}})

    assert warning_codes(decision_on(run("x", "hi", False), run("x", "hi", False))) == {
        "shared_seed"
    }
    assert warning_codes(decision_on(run("y", "hello", True), run("x", "hi", False))) == {
        "shared_seed",
        "checks_differ",
        "input_differs",
        "expected_differs",
        "newly_advisory",
    }


@pytest.mark.parametrize(
    ("before", "after", "warned"), [(5, 5, False), (10, 3, False), (9, 4, True), (50, 2, True)]
)
def test_too_few_repeats_to_find_one_broken_case(before, after, warned):
    decision = decision_on({"a": "P" * after}, {"a": "P" * before})
    assert ("few_repeats" in warning_codes(decision)) == warned


suites = st.dictionaries(st.sampled_from("abcdef"), st.text("PPPFI", min_size=1, max_size=30))


@given(suites, st.none() | suites, st.sampled_from([0, 0.05, 0.5, 1]))
def test_a_pass_survives_every_invalid_trial_turning_out_a_failure(candidate, baseline, limit):
    decision = decision_on(candidate, baseline, limit, margin=0.6)
    json.dumps(decision, allow_nan=False)
    worst = {name: letters.replace("I", "F") for name, letters in candidate.items()}
    if decision["outcome"] == "pass":
        assert decision_on(worst, baseline, limit, margin=0.6)["outcome"] == "pass"
    else:
        assert decision["reasons"]
        assert (decision["next"] is not None) == (decision["outcome"] == "inconclusive")


@pytest.mark.parametrize(("lost", "outcome"), [(0, "pass"), (3, "inconclusive"), (6, "fail")])
def test_repeats_under_pinned_decoding_count_once(lost, outcome):
    def probed(passing):
        suite = {str(number): "PPP" if number < passing else "FFF" for number in range(45)}
        return planned_run(suite, manifest={"spec": {"metadata": {"battery_version": "1"}}})

    assert decision_on(probed(32 - lost), probed(32))["outcome"] == outcome
