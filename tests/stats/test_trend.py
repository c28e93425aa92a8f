import numpy as np
import pytest
from scipy.stats import fisher_exact

from failrate.stats.trend import find_trend

RATES = np.random.default_rng(1).beta(0.45, 2.55, 50)


def drawn(extra, seed=0, repeats=3):
    """`extra` is each run's chance of failing for a further reason."""
    rates = 1 - (1 - RATES) * (1 - np.asarray(extra, dtype=float).reshape(len(extra), -1))
    failed = np.random.default_rng(seed).binomial(repeats, rates)
    return np.full_like(failed, repeats).tolist(), failed.tolist()


def test_two_runs_of_one_case_get_fishers_p():
    [change] = find_trend([[40], [40]], [[2], [20]]).changes
    expected = 2 * fisher_exact([[20, 20], [2, 38]], alternative="greater").pvalue
    assert (change.run, change.p_value) == (1, pytest.approx(expected))


def test_a_steady_series_rarely_shows_a_change():
    assert sum(bool(find_trend(*drawn([0] * 12, seed)).changes) for seed in range(40)) <= 4


@pytest.mark.parametrize("night", [1, 14, 29])
def test_a_step_is_placed(night):
    [change] = find_trend(*drawn([0] * night + [0.3] * (30 - night))).changes
    assert (change.run, change.slide, change.case) == (night, False, None)


def test_a_fault_that_was_fixed_is_two_changes():
    changes = find_trend(*drawn([0] * 14 + [0.3] * 2 + [0] * 14)).changes
    assert [change.run for change in changes] == [14, 16]


def test_a_slide_is_told_from_a_step():
    [change] = find_trend(*drawn(np.linspace(0, 0.25, 30))).changes
    assert change.slide


def test_one_broken_case_is_named():
    extra = np.zeros((30, 50))
    extra[26:, RATES.argmin()] = 1
    [change] = find_trend(*drawn(extra)).changes
    assert (change.run, change.case) == (26, RATES.argmin())


def test_new_and_harder_cases_are_no_change():
    valid = [[10, 0]] * 10 + [[10, 10]] * 10
    assert find_trend(valid, [[1, 0]] * 10 + [[1, 9]] * 10).changes == []


def test_a_few_failures_in_a_clean_suite_are_no_change():
    failed = [[0] * 50] * 29 + [[1] + [0] * 49]
    assert find_trend([[3] * 50] * 30, failed).changes == []


def test_daily_noise_is_reported_and_is_no_change():
    noise = np.random.default_rng(5).normal(0.2, 0.06, 40)
    trend = find_trend(*drawn(noise, repeats=10))
    assert trend.changes == []
    assert trend.extra_spread == pytest.approx(noise.std() * (1 - RATES.mean()), rel=0.3)
    assert find_trend(*drawn([0.2] * 40, repeats=10)).extra_spread is None
