from math import sqrt
from random import Random

import pytest
from scipy.stats import fisher_exact, norm

from support.outcomes import warnings
from support.release import summary, trial, trials


def test_the_drop_is_paired_over_the_cases_that_were_perturbed():
    plain = trials("a", 10, 10) + trials("b", 8, 10) + trials("untouched", 0, 10)
    found = summary(plain + trials("a", 6, 10, under="p") + trials("b", 3, 10, under="p"))
    block = found["perturbations"]["p"]
    assert (block["plain_success"], block["perturbed_success"]) == pytest.approx((0.9, 0.45))
    assert (block["drop"], block["robustness"]) == pytest.approx((0.45, 0.5))
    assert found["robustness"] == {"typos": pytest.approx(0.5)}

    variance = sum(p * (1 - p) / 9 for p in (1, 0.8, 0.6, 0.3)) / 2**2
    z = norm.ppf(0.975)
    floor = z**2 / (2 * 20)
    reach = floor + sqrt(floor**2 + z**2 * variance)
    assert block["drop_interval"] == pytest.approx([0.45 - reach, 0.45 + reach])


def test_one_case_has_twice_fishers_p():
    block = summary(trials("a", 9, 10) + trials("a", 3, 10, under="p"))["perturbations"]["p"]
    fisher = fisher_exact([[9, 1], [3, 7]], alternative="greater").pvalue
    assert block["p_value"] == pytest.approx(2 * fisher)


def test_the_interval_covers_the_true_drop():
    random, covered = Random(1), 0
    rates = {"a": (1, 0.9), "b": (0.9, 0.5), "c": (0.6, 0.5)}
    for _ in range(100):
        records = [
            trial(case, random.random() >= rate, under=under)
            for case, pair in rates.items()
            for rate, under in zip(pair, (None, "p"), strict=True)
            for _ in range(10)
        ]
        lower, upper = summary(records)["perturbations"]["p"]["drop_interval"]
        covered += lower <= 0.2 <= upper
    assert covered >= 95


def test_robustness_is_capped_at_one_and_unknown_where_plain_trials_never_pass():
    better = summary(trials("a", 2, 4) + trials("a", 4, 4, under="p"))["perturbations"]["p"]
    assert (better["robustness"], better["drop"]) == (1, -0.5)
    assert summary(trials("a", 0, 4) + trials("a", 0, 4, under="p"))["robustness"] is None


def test_trials_where_it_did_not_apply_never_count():
    idle = trials("a", 8, 8, under="p", applied=False)
    found = summary([*trials("a", 10, 10), *idle, *trials("a", 0, 2, under="p")])
    block = found["perturbations"]["p"]
    assert (block["applied"], block["not_applied"], block["robustness"]) == (2, 8, 0)
    assert "8 of 10 trials" in warnings(found)["perturbation_changed_nothing"]


def test_a_fault_that_never_fired_leaves_its_family_untested():
    idle = trials("a", 3, 3, under="p", kind="tool_fault", applied=False, tools=["reserve"])
    found = summary(trials("a", 3, 3) + idle)
    assert found["perturbations"]["p"]["robustness"] is None
    assert (found["robustness"], found["recovery"], found["release"]["varied"]) == (None, None, [])
    assert "tool_fault" in found["release"]["untested_families"]
    assert "the system called reserve" in warnings(found)["fault_never_fired"]


def test_a_fault_is_compared_with_the_plain_trials_that_reached_its_call():
    """The system gives up in half its trials, and otherwise survives the fault 3 times in 5."""
    fault = {"under": "p", "kind": "tool_fault"}
    records = [
        *trials("a", 5, 5, tools=["look", "book"]),
        *trials("a", 0, 5, tools=["look"]),
        *trials("a", 3, 5, tools=["look", "book"], **fault),
        *trials("a", 0, 5, tools=["look"], applied=False, **fault),
    ]
    for aim in ({"tool": "book", "call": 1}, {"call": 2}):
        found = summary(records, perturbations=[{"id": "p", "tool_fault": aim}])
        assert found["perturbations"]["p"]["drop"] == pytest.approx(0.4)
