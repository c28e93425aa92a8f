import math

import numpy as np
import pytest
from scipy import stats

from failrate.stats.means import Moments, difference_of_means, ratio_of_means

OLD, NEW = np.array([3.0, 4.5, 2.2, 5.1, 3.9]), np.array([6.1, 9.0, 4.2, 7.7, 12.5])


def moments(values):
    return Moments(len(values), np.mean(values), np.std(values, ddof=1) if len(values) > 1 else 0)


def singles(old, new):
    return [(moments([a]), moments([b])) for a, b in zip(old, new, strict=True)]


def test_one_case_is_welchs_interval():
    change = difference_of_means([(moments(OLD), moments(NEW))])
    expected = stats.ttest_ind(NEW, OLD, equal_var=False).confidence_interval()
    assert (change.lower, change.upper) == pytest.approx(tuple(expected))


def test_single_repeats_are_the_paired_t_interval():
    change = difference_of_means(singles(OLD, NEW))
    expected = stats.ttest_rel(NEW, OLD).confidence_interval()
    assert (change.lower, change.upper) == pytest.approx(tuple(expected))


def test_a_ratios_bounds_are_where_the_paired_test_just_rejects():
    change = ratio_of_means(singles(OLD, NEW), 0.1)
    assert change.lower < change.estimate == pytest.approx(NEW.sum() / OLD.sum())
    for bound in (change.lower, change.upper):
        assert stats.ttest_rel(NEW, bound * OLD).pvalue == pytest.approx(0.1)


def test_a_case_counts_once_however_often_it_ran():
    pairs = [(Moments(5, 1, 0), Moments(2, 1, 0)), (Moments(5, 9, 0), Moments(60, 9, 0))]
    change = ratio_of_means(pairs)
    assert (change.lower, change.estimate, change.upper) == pytest.approx((1, 1, 1))


def test_one_case_that_always_costs_far_more_is_shown_and_one_long_trial_is_not():
    steady = [(Moments(5, 1, 0.1), Moments(5, 1, 0.1))] * 19
    assert ratio_of_means([*steady, (Moments(5, 1, 0.1), Moments(5, 30, 3))]).lower > 2
    assert ratio_of_means([*steady, (Moments(5, 1, 0.1), moments([1, 1, 1, 1, 1e4]))]).lower < 1


@pytest.mark.parametrize(
    ("old", "new", "bounds"),
    [(0, 0, (1, 1)), (0, 2, (math.inf, math.inf)), (2, 0, (0, 0)), (1e99, 2e99, (2, 2))],
)
def test_zero_and_huge_means(old, new, bounds):
    change = ratio_of_means([(Moments(5, old, 0), Moments(5, new, 0))] * 3)
    assert (change.lower, change.upper) == pytest.approx(bounds)


def test_a_handful_of_trials_bounds_nothing():
    pairs = singles([1, 1], [0, 0])
    assert difference_of_means(pairs).upper == ratio_of_means(pairs).upper == math.inf


@pytest.mark.parametrize("repeats", [(1, 1), (5, 5), (40, 2), (2, 40)])
def test_heavy_tails_seldom_show_a_rise_that_is_not_there(repeats):
    rng = np.random.default_rng(1)
    alarms = 0
    for _ in range(200):
        old, new = (map(moments, rng.lognormal(0, 1.5, (20, n))) for n in repeats)
        alarms += ratio_of_means(list(zip(old, new, strict=True)), 0.1).lower > 1.2
    assert alarms <= 10
