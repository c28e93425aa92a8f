import numpy as np
import pytest

from support.release import summary, trial, trials


def test_an_accepted_task_also_pays_for_the_failed_attempts():
    usage = {"input_tokens": 90, "output_tokens": 10, "retries": 1, "review_seconds": 30}
    passes = trials("a", 3, 3, usage={**usage, "cost": 0.01}, tools="xy")
    failure = trial("a", True, usage={**usage, "cost": 0.06}, tools="xyyy")
    found = summary([*passes, failure])
    cost = found["cost"]
    assert found["release"]["cost_per_accepted"] == pytest.approx(0.09 / 3)
    assert (cost["total"], cost["per_trial"]) == pytest.approx((0.09, 0.0225))
    assert cost["tokens"] == {"total": 400, "trials": 4, "per_trial": 100, "per_accepted": 400 / 3}
    totals = [cost[key]["total"] for key in ("tool_calls", "retries", "review_seconds")]
    assert totals == [10, 4, 120]


def test_the_bill_also_holds_what_the_figures_leave_out():
    judged = trial(usage={"cost": 1})
    judged["measurement"]["usage"] = {"cost": 0.5, "input_tokens": 80, "output_tokens": 9}
    others = [trial(failed=None, usage={"cost": 2}), trial(under="p", usage={"cost": 4})]
    found = summary([judged, *others])
    assert found["cost"]["cost_per_accepted"] == 1
    assert found["cost"]["spent"] == {"system": 7, "judges": 0.5, "judge_tokens": 89}
    assert found["perturbations"]["p"]["cost"]["cost_per_accepted"] == 4


def test_unknown_cost_is_null_and_a_free_system_is_zero():
    unknown = summary(trials("a", 2, 2, usage={"input_tokens": 5}))["cost"]
    assert (unknown["total"], unknown["cost_per_accepted"]) == (None, None)
    assert unknown["best_of_k"]["2"]["cost"] is None
    assert summary(trials("a", 2, 2, usage={"cost": 0}))["cost"]["cost_per_accepted"] == 0


def test_a_cost_known_for_only_some_trials_is_a_lower_bound():
    release = summary([trial(usage={"cost": 3}), trial(), trial(failed=True)])["release"]
    assert (release["cost_per_accepted"], release["cost_per_accepted_at_least"]) == (None, 1.5)


def test_with_nothing_accepted_there_is_no_cost_per_accepted():
    cost = summary(trials("a", 0, 2, usage={"cost": 1}))["cost"]
    assert (cost["total"], cost["cost_per_accepted"]) == (2, None)


def test_best_of_k_is_worked_out_case_by_case():
    paid = {"usage": {"cost": 0.5}}
    best = summary(trials("a", 2, 4, **paid) + trials("b", 0, 4, **paid))["cost"]["best_of_k"]
    success = (1 - 1 / 6) / 2  # One of the six pairs of a's trials holds no pass.
    expected = {"success": success, "cost": 1, "cost_per_accepted": 1 / success}
    assert best["2"] == pytest.approx(expected)
    assert list(best) == ["1", "2", "3", "4"]


def test_latency_percentiles_agree_with_numpy():
    seconds = [0.2, 5, 1.5, 0.9, 30, 0.4, 2]
    latency = summary([trial(duration_s=each) for each in seconds])["cost"]["latency_s"]
    found = [latency[key] for key in ("p50", "p90", "p95", "p99", "max")]
    assert found == pytest.approx(np.percentile(seconds, [50, 90, 95, 99, 100]))
    assert latency["mean"] == pytest.approx(np.mean(seconds))
