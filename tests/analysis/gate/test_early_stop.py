from dataclasses import replace

import pytest

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.early_stop import Checkpoints, EarlyStop
from failrate.analysis.gate.limits import SequentialRule
from failrate.records import Planned, outcome_record
from failrate.stats.stopping import RULE
from support.gating import BROKEN, STEADY, decision_on
from support.outcomes import SUITE_A, in_rounds, source_from, warning_codes


def watch(suite, baseline=None, limit=None, records=None, cases=None, until_decided=False):
    """Give the rule the records that it asks for. Gives their number and the stored decision."""
    planned = [Planned(name, name, len(letters)) for name, letters in suite.items()]
    manifest = {"launches": [{"early_stop": True}]}
    run = source_from([], planned=planned, manifest=manifest, cases=cases or {})
    if len(suite) == 1 and not baseline and not until_decided:
        rule = EarlyStop(run, limit, SequentialRule(limit))
    else:
        manifest["stopping"] = {"rule": RULE, "until_decided": until_decided}
        rule = Checkpoints(run, baseline and GateCounts(source_from(baseline)), limit, 0.1)
    records, stored, settled = records or in_rounds(suite), [], None
    while not settled and not isinstance(batch := rule.next_batch(), str):
        for record in records:
            if not settled and record.repeat in batch.get(record.condition_id, ()):
                stored.append(record)
                settled = rule.observe(record)
    manifest["launches"][0]["ended"] = "early_stop" if len(stored) < len(records) else "complete"
    return len(stored), decision_on(replace(run, read=lambda: iter(stored)), baseline, limit)


def trials_of(decision):
    return {row["id"]: row["candidate"]["valid"] for row in decision["cases"]}


def test_an_unchanged_suite_passes_after_two_rounds_of_the_cases_that_could_get_worse():
    trials, decision = watch(SUITE_A | {"six": "PPFFPPFFPP"}, SUITE_A)
    assert (trials, decision["outcome"]) == (2 * 44, "pass")
    assert "stopped early, after 88 trials" in decision["sentence"]
    assert "6 cases that never passed in the baseline" in decision["sentence"]
    assert warning_codes(decision) == {"stopped_early"}


def test_a_broken_case_is_finished_first_and_fails_the_run():
    trials, decision = watch(SUITE_A | {"steady-0": BROKEN}, SUITE_A)
    assert (trials, decision["outcome"]) == (44 + 9, "fail")
    assert decision["regressed_cases"] == ["steady-0"]


def test_cases_that_never_passed_are_run_before_the_suite_fails():
    before = dict.fromkeys("abcdefgh", STEADY * 3) | dict.fromkeys("wxyz", BROKEN * 3)
    after = dict.fromkeys("abcdefgh", "PPF" * 10)
    assert watch(after | dict.fromkeys("wxyz", BROKEN * 3), before)[1]["outcome"] == "fail"
    _, decision = watch(after | dict.fromkeys("wxyz", STEADY * 3), before)
    assert min(trials_of(decision).values()) > 1


@pytest.mark.parametrize("until_decided", [False, True])
@pytest.mark.parametrize("letters", ["PPPPP", "PPFPP"])
def test_no_pass_while_a_nearly_perfect_case_has_only_failed(letters, until_decided):
    """With flaky cases beside it, 4 of 5 against 0 of 5 is too little for the fixed-size gate."""
    others = {f"steady-{i}": "PPPPP" for i in range(39)} | {
        f"flaky-{i}": "PFPPF" for i in range(10)
    }
    before, after = others | {"it": letters}, others | {"it": "FFFFF"}
    _, decision = watch(after, before, until_decided=until_decided)
    assert decision["outcome"] != "pass"
    assert decision["outcome"] == "fail" or decision["could_hide_failure"]
    assert trials_of(decision)["it"] == 5


def test_until_decided_gives_up_when_nothing_can_be_measured():
    suite = dict.fromkeys("abcdefghij", STEADY * 10)
    trials, decision = watch(dict.fromkeys(suite, "I" * 100), suite, until_decided=True)
    assert (trials, decision["outcome"], decision["measured"]) == (10, "inconclusive", False)


@pytest.mark.parametrize("gap", [{}, {"j": "I" * 100}])
def test_until_decided_neither_passes_nor_goes_on_for_ever_without_one_case(gap):
    suite = dict.fromkeys("abcdefghi", STEADY * 10)
    trials, decision = watch(suite | gap, suite | {"j": STEADY * 10}, until_decided=True)
    assert decision["outcome"] == "inconclusive" and decision["could_hide_failure"]
    assert trials < 100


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
    assert ("over 1%" in decision["sentence"]) == (outcome != "pass")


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
        (BROKEN * 10, 0.05, 5, "fail"),
        ("PPPPPPPPPF" * 10, 0.05, 360, "fail"),
        (("P" * 11 + "F") * 8 + "PPPP", 0.05, 500, "fail"),
        ("PPF" + "P" * 97, 0, 11, "fail"),
        (STEADY, 0, 50, "pass"),
    ],
)
def test_a_suite_against_a_limit(letters, limit, trials, outcome):
    taken, decision = watch(dict.fromkeys("abcde", letters), limit=limit)
    assert (taken, decision["outcome"]) == (trials, outcome)


def test_a_cases_own_limit_must_be_clear_too():
    suite = dict.fromkeys("abcde", STEADY * 10)
    _, decision = watch(suite, limit=0.05, cases={"a": {"max_failure_rate": 0.1}})
    assert decision["outcome"] == "pass"
    # Even one look needs 29 clean trials for 10%, and the other cases aren't needed for that.
    taken = trials_of(decision)
    assert 29 < taken["a"] < 60 and taken["b"] == 20


def test_a_high_severity_violation_stops_the_run_at_once():
    check = {"name": "safe", "passed": False, "constraint": True, "severity": "high"}
    records = in_rounds(SUITE_A)
    records[7] = outcome_record("steady-7", True, repeat=0, checks=[check])
    trials, decision = watch(SUITE_A, SUITE_A, records=records)
    assert (trials, decision["outcome"]) == (8, "fail")
