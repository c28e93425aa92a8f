import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from failrate.stats.weighted import effective_cases, weighted_success

SUITE_A = [(10, 10)] * 41 + [(9, 10), (6, 10), (3, 10)] + [(0, 10)] * 6
counts = st.integers(1, 30).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@pytest.mark.parametrize("weight", [1, 0.02, 1e300])
def test_equal_weights_give_the_published_unweighted_figures(weight):
    score = weighted_success(SUITE_A, [weight] * 50)
    assert score.estimate == pytest.approx(0.856)
    assert score.these_cases == pytest.approx((0.84182, 0.87018), abs=1e-5)
    assert score.similar_cases == pytest.approx((0.73270, 0.93623), abs=1e-5)


def test_the_estimate_follows_the_weights_and_not_the_number_of_trials():
    assert weighted_success([(9, 10), (20, 100)], [3, 1]).estimate == pytest.approx(0.725)


def test_a_dominant_case_brings_its_own_uncertainty():
    score = weighted_success([(7, 10)] + [(10, 10)] * 99, [1e9] + [1] * 99)
    alone = beta.ppf(0.025, 7, 4), beta.ppf(0.975, 8, 3)
    assert score.these_cases == pytest.approx(alone, abs=1e-4)


def test_one_case_has_no_similar_cases():
    score = weighted_success([(88, 100)], [5])
    assert score.these_cases == pytest.approx((0.79976, 0.93643), abs=1e-5)
    assert score.similar_cases is None


def test_effective_cases():
    assert effective_cases([3, 1]) == pytest.approx(16 / 10)


@pytest.mark.parametrize("weight", [0, -1, float("inf"), float("nan")])
def test_impossible_weights_are_refused(weight):
    with pytest.raises(ValueError, match="positive"):
        weighted_success([(1, 2), (2, 2)], [1, weight])


@given(st.lists(st.tuples(counts, st.floats(1e-6, 1e6)), min_size=2, max_size=12))
def test_both_intervals_hold_the_estimate_and_have_width(cases):
    score = weighted_success(*zip(*cases, strict=True))
    for low, high in (score.these_cases, score.similar_cases):
        assert 0 <= low <= score.estimate <= high <= 1
        assert low < high


def test_coverage_when_one_heavy_case_rarely_fails():
    generator = np.random.default_rng(3)
    rates, weights = np.array([0.82] + [0.999] * 40), [40.0] + [1.0] * 40
    truth = np.average(rates, weights=weights)
    suites = [[(int(s), 10) for s in generator.binomial(10, rates)] for _ in range(400)]
    intervals = [weighted_success(suite, weights).these_cases for suite in suites]
    assert np.mean([low <= truth <= high for low, high in intervals]) >= 0.95
