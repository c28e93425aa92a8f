import random
from statistics import fmean

import pytest
from scipy.stats import binom, norm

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


def drawn(cases, repeats, rate, generator):
    letters = ("".join(generator.choices("PF", [rate, 1 - rate], k=repeats)) for _ in range(cases))
    return PastRun(source_from(dict(zip(map(str, range(cases)), letters, strict=True))))


@pytest.mark.parametrize("repeats", [1, 2])
@pytest.mark.parametrize("rate", [0.7, 0.97])
def test_a_safe_threshold_from_a_short_run_rejects_at_most_one_run_in_twenty(repeats, rate):
    generator, rejected = random.Random(1), []
    for _ in range(60):
        safe = planning.plan_threshold(drawn(50, repeats, rate, generator), 0.5, 1)[
            "safe_threshold"
        ]
        rejected.append(binom.cdf(round(safe * 50) - 1, 50, rate))
    assert 0.005 < fmean(rejected) <= 0.06


def test_a_gate_planned_from_one_repeat_has_about_the_power_that_it_promised():
    past = PastRun(source_from({str(case): "F" if case < 20 else "P" for case in range(100)}))
    plan = planning.plan_gate(past, drop=0.08, cases=None, power=0.8, margin=0.1)
    # Were every case to go from 80% to 72%, by the normal approximation at a one-sided 2.5%:
    spread = ((0.8 * 0.2 + 0.72 * 0.28) / plan["trials"]) ** 0.5
    assert 0.78 < norm.cdf(0.08 / spread - 1.96) < 0.95


def test_detect_gives_the_chance_of_a_miss_in_so_many_trials():
    assert planning.plan_detect(0.4, 0.05, trials=3)["miss_chance"] == pytest.approx(0.6**3)


def test_votes_are_priced_as_judge_calls_and_not_as_reruns():
    votes = [{"criterion": criterion, "verdict": "pass"} for criterion in (0, 1) for _ in range(3)]
    checks = [{"name": "judge", "passed": True, "details": {"votes": votes}}]
    records = [outcome_record(case, False, checks=checks, usage={"cost": 9.0}) for case in "aabb"]
    for record in records:
        record["measurement"]["usage"] = {"input_tokens": 600, "cost": 0.06}
    estimate = planning.plan_votes(0.9, 5, 0.01, PastRun(source_from(records)))["estimate"]
    # 4 outputs, 2 criteria and 5 votes, at 100 tokens and a cent a call.
    assert (estimate["judge_calls"], estimate["input_tokens"]) == (40, 4000)
    assert estimate["cost"] == pytest.approx(0.4)
    assert planning.plan_votes(0.9, 5, 0.01, PAST)["estimate"] is None
