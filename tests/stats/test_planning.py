import math

import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from failrate.stats import planning

RATES_A = [1.0] * 41 + [0.9, 0.6, 0.3] + [0.0] * 6


@pytest.mark.parametrize(("trials", "chance"), [(1, 0.6), (3, 0.216), (10, 0.006)])
def test_the_chance_of_missing_a_fault(trials, chance):
    assert planning.miss_chance(0.4, trials) == pytest.approx(chance, abs=5e-5)


@pytest.mark.parametrize(
    ("rate", "miss", "trials"), [(0.4, 0.001, 14), (0.5, 0.25, 2), (0.9, 0.001, 3), (1, 0.001, 1)]
)
def test_trials_to_detect(rate, miss, trials):
    assert planning.trials_to_detect(rate, miss) == trials


@pytest.mark.parametrize(("rate", "miss"), [(0, 0.1), (1.1, 0.1), (0.5, 0), (0.5, 1)])
def test_a_fault_that_cannot_be_detected_is_refused(rate, miss):
    with pytest.raises(ValueError, match="must"):
        planning.trials_to_detect(rate, miss)


def test_trials_to_prove():
    assert planning.trials_to_prove(0.01) == 299
    assert planning.detectable_rate(299) < 0.01 < planning.detectable_rate(298)
    trials = planning.trials_to_prove(0.05, failures=3)
    assert trials == 153
    assert stats.binom.cdf(3, trials, 0.05) <= 0.05 < stats.binom.cdf(3, trials - 1, 0.05)


@pytest.mark.parametrize(("rate", "chance"), [(0.9, 0.99144), (0.6, 0.68256), (0.3, 0.16308)])
def test_a_majority_of_five(rate, chance):
    assert planning.majority_passes(rate, 5) == pytest.approx(chance)


def test_votes_to_settle():
    assert planning.votes_to_settle(0.9, 0.01) == planning.votes_to_settle(0.1, 0.01) == 5
    assert planning.votes_to_settle(0.5, 0.01) is None


def test_a_raw_threshold_on_an_unchanged_suite():
    assert planning.threshold_rejections(RATES_A, 0.85) == pytest.approx(0.334)
    # A score of exactly the threshold is accepted, and all three flaky cases fail in 2.8%.
    assert planning.threshold_rejections(RATES_A, 0.84) == pytest.approx(0.028)
    assert planning.safe_threshold(RATES_A) == 0.84
    assert planning.threshold_rejections([0.7], 0.6, 20) == pytest.approx(
        stats.binom.cdf(11, 20, 0.7)
    )


def test_precision_for_one_rate():
    trials = planning.repeats_for_precision([0.5], 0.05)
    reaches = [proportion_confint(n / 2, n, method="beta")[1] - 0.5 for n in (trials, trials - 1)]
    assert reaches[0] <= 0.05 < reaches[1]


def test_precision_for_a_suite():
    # Ten repeats of this suite reach 0.01418, and a little more with its rates taken as true.
    assert planning.repeats_for_precision(RATES_A, 0.0142) == 10
    # Fifty cases reach about 0.1, and halving that takes four times as many.
    assert 160 < planning.cases_for_precision(RATES_A, 0.05) < 240
    assert planning.cases_for_precision([1.0] * 5, 0.05) == math.ceil(math.log(0.025, 0.95))


def test_lowering_a_suite():
    assert sum(planning.lowered(RATES_A, 0.05)) / 50 == pytest.approx(0.806)
    assert planning.lowered([0.5, 1.0, 0.9], 0.25, cases=2) == [0.5, 0.75, 0.65]


@pytest.mark.parametrize(
    ("after", "power"),
    [
        ([0.0, *RATES_A[1:]], 1.0),
        ([0.6] * 3 + RATES_A[3:], 0.79),
        ([max(0, rate - 0.05) for rate in RATES_A], 0.99),
        (RATES_A, 0.025),
    ],
)
def test_reference_power_within_three_standard_errors(after, power):
    found = planning.outcome_chances(RATES_A, after, 10, 0.1, runs=500)["fail"]
    assert found == pytest.approx(power, abs=3 * math.sqrt(power * (1 - power) / 500) + 1e-9)
