from collections import Counter
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import jensenshannon

from failrate.stats.consistency import (
    mean_similarity,
    outcome_consistency,
    tool_count_distance,
    tool_order_distance,
    variation,
)

routes = st.text("abcd", min_size=1, max_size=80)


@cache
def edits(a, b):
    """The textbook recursion."""
    if not a or not b:
        return len(a) + len(b)
    return min(edits(a[1:], b) + 1, edits(a, b[1:]) + 1, edits(a[1:], b[1:]) + (a[0] != b[0]))


def test_outcome_consistency_is_highest_for_cases_that_always_pass_or_always_fail():
    assert outcome_consistency([(10, 10), (0, 10)]) == 1
    assert outcome_consistency([(5, 10)]) == 0
    assert outcome_consistency([(3, 4), (10, 10)]) == pytest.approx((0.25 + 1) / 2)


def test_a_case_with_one_trial_shows_no_consistency():
    assert outcome_consistency([(1, 1)]) is None
    assert outcome_consistency([(1, 1), (1, 2)]) == 0


@given(routes, routes)
def test_order_distance_agrees_with_the_textbook(a, b):
    assert tool_order_distance(a, b) == edits(a, b) / max(len(a), len(b))
    edits.cache_clear()


@given(routes, routes)
def test_count_distance_agrees_with_scipy(a, b):
    shares = [[Counter(route)[tool] for tool in "abcd"] for route in (a, b)]
    expected = np.nan_to_num(jensenshannon(*shares, base=2))
    assert tool_count_distance(a, b) == pytest.approx(expected, abs=1e-7)


@pytest.mark.parametrize("distance", [tool_count_distance, tool_order_distance])
def test_calling_nothing_is_a_route_of_its_own(distance):
    assert (distance("", ""), distance("", "a"), distance("a", "")) == (0, 1, 1)


@given(st.lists(st.text("ab", min_size=1, max_size=3), min_size=2, max_size=12))
def test_similarity_is_the_mean_over_every_pair(trials):
    each = [1 - edits(a, b) / max(len(a), len(b)) for a, b in combinations(trials, 2)]
    assert mean_similarity(trials, tool_order_distance) == pytest.approx(np.mean(each))


def test_variation_agrees_with_scipy():
    amounts = [120, 80, 310, 95]
    assert variation(amounts) == pytest.approx(stats.variation(amounts, ddof=1))
    assert variation([0, 0]) == 0
