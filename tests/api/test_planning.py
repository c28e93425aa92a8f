import pytest

from failrate.analysis.past_run import PastRun
from failrate.api import planning
from failrate.errors import BadInput
from failrate.records import outcome_record
from support.outcomes import SUITE_A, source_from

PAST = PastRun(source_from(SUITE_A))


def test_a_past_run_gives_time_and_cost_with_the_judges_share():
    records = [
        outcome_record(case, False, duration_s=2.0, usage={"input_tokens": 100, "cost": 0.01})
        for case in "ab"
    ]
    for record in records:
        record["measurement"]["usage"] = {"input_tokens": 50, "cost": 0.005}
    past = PastRun(source_from(records, manifest={"launches": [{"concurrency": 4}]}))
    assert planning.plan_detect(0.4, 0.001, past)["estimate"] == {
        "trials": 28,
        "concurrency": 4,
        "seconds": 14,
        "input_tokens": 4200,
        "output_tokens": None,
        "cost": pytest.approx(0.42),
        "currency": "USD",
    }


def test_finding_one_broken_case_takes_about_five_repeats():
    plan = planning.plan_gate(PAST, drop=1, cases=1, power=0.8, margin=0.1)
    assert (plan["repeats"], plan["power"]) == (5, 1)
    assert plan["unchanged"]["pass"] > 0.95


def test_a_plan_says_when_the_past_run_was_too_short_to_show_flakiness():
    once = PastRun(source_from({case: letters[0] for case, letters in SUITE_A.items()}))
    assert "hides flaky cases" in planning.plan_threshold(once, 0.85, 1)["sentence"]
    assert "hides flaky cases" not in planning.plan_threshold(PAST, 0.85, 1)["sentence"]


def test_proving_a_limit_spreads_the_trials_over_a_suite():
    plan = planning.plan_prove(0.01, 0.95, 0, PAST)
    assert (plan["trials"], plan["repeats"], plan["estimate"]["trials"]) == (299, 6, 300)


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: planning.plan_detect(0, 0.05), "never shows"),
        (lambda: planning.plan_detect(0.1, 0), "--miss"),
        (lambda: planning.plan_prove(0, 0.95, 0), "rate of 0"),
        (lambda: planning.plan_prove(0.1, 1, 0), "--confidence"),
        (lambda: planning.plan_precision(1e-9, None, 0.95), "no practical run"),
        (lambda: planning.plan_gate(PAST, 0.9, None, 0.8, 0.1), "can't fall"),
        (lambda: planning.plan_gate(PAST, 0.5, 51, 0.8, 0.1), "has 50 cases"),
        (lambda: PastRun(source_from({"a": "II"})), "no valid trial"),
    ],
)
def test_questions_with_no_answer_are_refused(ask, message):
    with pytest.raises(BadInput, match=message):
        ask()
