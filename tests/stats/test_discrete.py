import pytest
from scipy import stats

from failrate.stats.discrete import binomial, binomial_at_least, hypergeometric, total


@pytest.mark.parametrize(
    ("passes", "trials", "drawn"), [(0, 5, 2), (10, 20, 10), (19, 20, 3), (900_000, 10**6, 400_000)]
)
def test_hypergeometric_agrees_with_scipy(passes, trials, drawn):
    oracle = stats.hypergeom(trials, passes, drawn)
    middle = passes * drawn // trials
    for count in (middle - 300, middle - 2, middle, middle + 1):
        found = hypergeometric(passes, trials, drawn).at_most(count)
        assert found == pytest.approx(oracle.cdf(count), rel=1e-6)


def test_a_sum_of_many_binomials_is_binomial_far_into_its_tail():
    summed = total([(binomial(10, 0.3), 999), (binomial(7, 0.3), 1), (binomial(5, 1.0), 2)])
    for count in (2200, 2900, 3100):
        expected = stats.binom.cdf(count - 10, 9997, 0.3)
        assert summed.at_most(count) == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("count", [-1, 0, 1, 7, 20, 21])
def test_binomial_tail_agrees_with_scipy(count):
    assert binomial_at_least(count, 20, 0.3) == pytest.approx(stats.binom.sf(count - 1, 20, 0.3))
