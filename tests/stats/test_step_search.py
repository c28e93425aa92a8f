import random

import pytest
from scipy.stats import fisher_exact

from failrate.stats.step_search import StepSearch, rise_p_value


@pytest.mark.parametrize(("before", "after"), [(2, 11), (6, 6), (12, 12), (0, 0), (9, 3)])
def test_the_p_value_is_fishers(before, after):
    expected = fisher_exact([[after, 12 - after], [before, 14 - before]], alternative="greater")
    assert rise_p_value((before, 14), (after, 12)) == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("steps", [1, 4, 20])
def test_the_search_finds_a_planted_step(steps):
    draws, right = random.Random(steps), 0
    for _ in range(60):
        search, step = StepSearch(steps), draws.randint(1, steps)
        while not search.is_sure:
            held = search.next_held()
            search.add(held, draws.random() < (0.95 if held >= step else 0.2))
        right += search.best == step
    assert right >= 54
