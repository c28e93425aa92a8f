import numpy as np
import pytest

from failrate.stats.variance import split_variance


def by_source(cases):
    return {"+".join(part.sources): part for part in split_variance(cases)}


def test_a_balanced_design_gives_the_nested_analysis_of_variance():
    rng = np.random.default_rng(3)
    chance = np.clip(rng.random((30, 1, 1)) + rng.normal(0, 0.3, (30, 4, 1)), 0, 1)
    y = (rng.random((30, 4, 5)) < chance).astype(int)
    error = y.var(axis=2, ddof=1).mean()
    outputs = 5 * y.mean(axis=2).var(axis=1, ddof=1).mean()
    cases = 20 * y.mean(axis=(1, 2)).var(ddof=1)
    parts = by_source([[(passes, 5) for passes in case] for case in y.sum(axis=2).tolist()])
    assert parts["judge"].of_verdict == pytest.approx(error)
    assert parts["system"].of_verdict == pytest.approx((outputs - error) / 5)
    assert parts["cases"].of_verdict == pytest.approx((cases - outputs) / 20)
    assert parts["judge"].of_score == pytest.approx(error / 120)
    assert parts["cases"].of_score == pytest.approx((cases - outputs) / 20 / 30)


def test_planted_components_come_back_from_an_unbalanced_design():
    rng = np.random.default_rng(4)
    suite = []
    for rate in rng.random(4000):
        good = rng.random(rng.integers(1, 7)) < rate
        judgings = rng.integers(2, 5, len(good))
        passes = rng.binomial(judgings, np.where(good, 0.9, 0.1))
        suite.append(list(zip(passes.tolist(), judgings.tolist(), strict=True)))
    found = [part.of_verdict for part in split_variance(suite)]
    assert found == pytest.approx([0.1 * 0.9, 0.64 / 6, 0.64 / 12], abs=0.006)


@pytest.mark.parametrize(
    ("cases", "sources"),
    [
        ([[(1, 3)], [(3, 3)]], ["judge", "system+cases"]),
        ([[(1, 1), (0, 1)], [(1, 1), (1, 1)]], ["judge+system", "cases"]),
        ([[(1, 1)], [(0, 1)]], ["judge+system+cases"]),
        ([[(1, 3), (3, 3)]], ["judge", "system"]),
        ([[(1, 1)]], []),
    ],
)
def test_what_the_design_cannot_separate_stays_together(cases, sources):
    assert list(by_source(cases)) == sources


def test_a_steady_judge_has_no_part():
    assert by_source([[(5, 5), (0, 5)], [(5, 5), (5, 5)]])["judge"].of_score == 0
