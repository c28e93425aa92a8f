import math
import random

import pytest
from scipy.stats import fisher_exact

from failrate.stats import sizing
from failrate.stats.paired import PairedTest, fisher_p
from failrate.stats.regressions import Regressions
from failrate.stats.stopping import FAILED, PASSED, AgainstBaseline, Pace, counted

P, F = bytes([PASSED]), bytes([FAILED])


def procedure(before, most):
    return AgainstBaseline(before, [(most,)] * len(before), 0.1, Pace(len(before)), False)


@pytest.mark.parametrize(("before", "after"), [((10, 10), (0, 4)), ((31, 50), (3, 9))])
def test_a_cases_p_agrees_with_scipy(before, after):
    table = [[s, n - s] for s, n in (after, before)]
    assert fisher_p(before, after) == pytest.approx(fisher_exact(table, "less").pvalue)


def test_a_broken_case_fails_at_the_first_trial_that_makes_it_certain():
    certain = next(n for n in range(1, 9) if 2 * 20 / math.comb(50 + n, n) <= 0.001)
    rule = procedure([(50, 50)] * 20, 75)
    step = rule.step([F * (certain - 1), *[P] * 19])
    assert (step.look.outcome, step.wanted) == ("inconclusive", {0: certain})
    step = rule.step([F * certain, *[P] * 19])
    assert (step.look.outcome, step.wanted, step.broken) == ("fail", {}, 0)


def test_a_case_that_fails_the_run_early_would_have_failed_it_whatever_the_others_did():
    rng, early = random.Random(1), 0
    for _ in range(200):
        before = [(rng.randint(6, 10), 10) for _ in range(8)]
        first = bytes(rng.choices([PASSED, FAILED], [1, 6], k=10))
        if procedure(before, 10).step([first, *[P] * 7]).broken is not None:
            early += 1
            after = [counted(first), *((rng.randint(0, 10), 10) for _ in range(7))]
            assert PairedTest(list(zip(before, after, strict=True))).p_value <= 0.05
    assert early > 50


def test_trials_run_ahead_of_the_rounds_are_left_out_of_the_suites_figures():
    step = procedure([(40, 50)] * 20, 75).step([F + P * 7, *[P * 2] * 19])
    assert step.pairs[0] == ((40, 50), (1, 2))


def test_clean_trials_speak_against_a_regression_and_failures_for_one():
    regressions = Regressions([(10, 10)] * 40, [10] * 40)
    none, one, two = (regressions.log_ratio([(n, n)] * 40) for n in range(3))
    assert none == pytest.approx(0, abs=1e-9) and two < one < 0
    assert regressions.log_ratio([(1, 2)] * 4 + [(2, 2)] * 36) > 0


@pytest.mark.parametrize("cases", [1, 10, 50, 1000])
@pytest.mark.parametrize("margin", [0.02, 0.1])
def test_the_default_sizes_decide_even_coin_tosses(cases, margin):
    old, new = sizing.baseline_repeats(cases, margin), sizing.most_repeats_for_margin(cases, margin)
    assert 2 * 1.96 * math.sqrt(0.25 / cases * (1 / old + 1 / new)) < margin
    assert sizing.can_decide([(old // 2, old)] * cases, margin, new)
    assert not sizing.can_decide([(1, 3)] * 10, margin, new)
