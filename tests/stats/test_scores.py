from itertools import combinations
from statistics import mean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from failrate.stats.scores import pass_at_k, pass_hat_k

SUITE_A = [(10, 10)] * 41 + [(9, 10), (6, 10), (3, 10)] + [(0, 10)] * 6


@pytest.mark.parametrize(
    ("score", "counts", "k", "estimate", "these", "similar"),
    [
        (pass_hat_k, SUITE_A, 1, 0.856, (0.84182, 0.87018), (0.73270, 0.93623)),
        (pass_at_k, SUITE_A, 1, 0.856, (0.84182, 0.87018), (0.73270, 0.93623)),
        (pass_hat_k, SUITE_A, 3, 0.8375, (0.80813, 0.86687), (0.70897, 0.92468)),
        (pass_at_k, SUITE_A, 3, 0.8735, (0.84682, 0.90018), (0.75122, 0.94929)),
        (pass_hat_k, [(5, 5)] * 20, 1, 1, (0.96378, 1), (0.83157, 1)),
        (pass_hat_k, [(88, 100)], 1, 0.88, (0.79976, 0.93643), None),
    ],
)
def test_reference_values(score, counts, k, estimate, these, similar):
    result = score(counts, k)
    assert result.estimate == pytest.approx(estimate, abs=1e-9)
    assert result.these_cases == pytest.approx(these, abs=5e-6)
    assert result.similar_cases == (similar and pytest.approx(similar, abs=5e-6))


@pytest.mark.parametrize(("passes", "k"), [(0, 2), (1, 2), (4, 3), (6, 6), (7, 7)])
def test_scores_equal_the_share_of_subsets(passes, k):
    subsets = list(combinations([True] * passes + [False] * (7 - passes), k))
    assert pass_hat_k([(passes, 7)], k).estimate == pytest.approx(mean(map(all, subsets)))
    assert pass_at_k([(passes, 7)], k).estimate == pytest.approx(mean(map(any, subsets)))


@pytest.mark.parametrize("score", [pass_hat_k, pass_at_k])
def test_cases_are_scored_before_they_are_averaged(score):
    assert score([(4, 4), (0, 4)], 2).estimate == 0.5


def test_a_case_with_more_trials_weighs_no_more():
    assert pass_hat_k([(300, 300), (0, 3)]).estimate == 0.5


@pytest.mark.parametrize("score", [pass_hat_k, pass_at_k])
@pytest.mark.parametrize(
    ("counts", "k", "message"),
    [
        ([(0, 3)], 4, "needs 4 valid trials"),
        ([(3, 3)], 4, "needs 4 valid trials"),
        ([(1, 1), (0, 0)], 1, "one has 0"),
        ([], 1, "at least one case"),
        ([(1, 1)], 0, "at least 1"),
        ([(4, 3)], 1, "not 4 of 3"),
    ],
)
def test_what_the_data_cannot_support_is_refused(score, counts, k, message):
    with pytest.raises(ValueError, match=message):
        score(counts, k)


def test_one_trial_of_each_case_still_has_a_spread():
    lower, upper = pass_hat_k([(1, 1)] * 50 + [(0, 1)] * 50).these_cases
    assert (lower, upper) == pytest.approx((0.3983, 0.6017), abs=1e-4)


def test_huge_suites_and_huge_counts():
    assert pass_hat_k(SUITE_A * 2000, 3).estimate == pytest.approx(0.8375)
    # One failure in a million is missed by half of the subsets of half a million.
    assert pass_hat_k([(999_999, 10**6)] * 2, 500_000).estimate == pytest.approx(0.5)
    assert pass_hat_k([(500_000, 10**6)] * 2, 600).similar_cases[0] == 0


counts = st.integers(3, 40).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@settings(deadline=None)
@given(st.lists(counts, min_size=1, max_size=12), st.integers(1, 3))
def test_intervals_hold_their_estimate_and_stay_in_range(suite, k):
    for result in pass_hat_k(suite, k), pass_at_k(suite, k):
        for lower, upper in filter(None, [result.these_cases, result.similar_cases]):
            assert 0 <= lower <= result.estimate <= upper <= 1
            assert lower < upper
