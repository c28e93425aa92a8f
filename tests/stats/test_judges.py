import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa
from statsmodels.stats.proportion import proportion_confint

from failrate.stats.judges import Confusion, corrected_rate, kappa

GOOD = Confusion(caught=45, missed=5, false_alarms=20, cleared=80)
cell = st.integers(0, 60)


def test_sensitivity_and_specificity_agree_with_statsmodels():
    assert (GOOD.sensitivity.value, GOOD.specificity.value) == (0.9, 0.8)
    assert GOOD.sensitivity.interval == pytest.approx(proportion_confint(45, 50, method="beta"))
    assert GOOD.specificity.interval == pytest.approx(proportion_confint(80, 100, method="beta"))


def test_kappa_agrees_with_statsmodels_in_a_large_sample():
    expected = cohens_kappa(np.array([[450, 50], [200, 800]]))
    found = kappa(Confusion(450, 50, 200, 800))
    assert found.value == pytest.approx(expected.kappa)
    assert found.interval == pytest.approx((expected.kappa_low, expected.kappa_upp), abs=0.004)


def test_perfect_agreement_keeps_an_interval():
    found = kappa(Confusion(10, 0, 0, 20))
    assert found.value == found.interval[1] == 1
    assert 0.6 < found.interval[0] < 0.9


@pytest.mark.parametrize("cells", [(0, 0, 0, 9), (9, 0, 0, 0), (0, 0, 0, 0)])
def test_kappa_is_unknown_when_only_one_answer_was_ever_given(cells):
    assert kappa(Confusion(*cells)) is None


def test_the_correction_undoes_a_known_error():
    # A true 30% shows as .3 × .9 + .7 × .2 = 41%.
    assert corrected_rate(GOOD, 410, 1000).value == pytest.approx(0.3)


def test_crashes_are_failures_that_need_no_correction():
    assert corrected_rate(GOOD, 410, 1000, crashed=250).value == pytest.approx(0.2 + 0.8 * 0.3)


def test_with_a_flawless_judge_the_interval_is_the_plain_one():
    found = corrected_rate(Confusion(10**7, 0, 0, 10**7), 12, 100)
    assert found.interval == pytest.approx(proportion_confint(12, 100, method="beta"), abs=1e-5)


def test_an_estimate_cut_at_zero_keeps_its_width():
    found = corrected_rate(GOOD, 10, 1000)
    assert found.value == found.interval[0] == 0
    assert found.interval[1] > 0.05


@pytest.mark.parametrize(
    "cells", [(25, 25, 25, 25), (5, 45, 45, 5), (2, 0, 0, 2), (0, 0, 5, 95), (40, 0, 60, 0)]
)
def test_a_judge_that_may_be_guessing_gives_no_rate(cells):
    assert corrected_rate(Confusion(*cells), 50, 100) is None


@given(cell, cell, cell, cell, st.integers(0, 200), st.integers(0, 30))
def test_the_interval_holds_the_estimate(caught, missed, alarms, cleared, failed, crashed):
    table = Confusion(caught + 60, missed // 2, alarms // 2, cleared + 60)
    found = corrected_rate(table, failed, 200, crashed)
    assert 0 <= found.interval[0] <= found.value <= found.interval[1] <= 1
    assert found.interval[0] < found.interval[1]


def test_the_interval_covers_a_planted_rate():
    rng = np.random.default_rng(1)
    covered = 0
    for _ in range(400):
        table = Confusion(*rng.multinomial(150, [0.24, 0.06, 0.07, 0.63]).tolist())
        low, high = corrected_rate(table, int(rng.binomial(2000, 0.31)), 2000).interval
        covered += low <= 0.3 <= high
    assert covered / 400 >= 0.94
