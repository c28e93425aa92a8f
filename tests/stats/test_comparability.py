import numpy as np
import pytest

from failrate.stats.comparability import MOST_SHUFFLED, Patterns, find_patterns

SIZES = pytest.mark.parametrize(
    "repeats", [20, 2 * MOST_SHUFFLED // 20], ids=["shuffles", "bounds"]
)


def run(seed, repeats, rates=(0.05, 0.1, 0.2, 0.3) * 5):
    generator = np.random.default_rng(seed)
    cases = np.concatenate([generator.permutation(len(rates)) for _ in range(repeats)])
    return cases, (generator.random(len(cases)) < np.array(rates)[cases]).astype(int)


def test_at_most_one_clean_run_in_twenty_gets_a_warning():
    assert sum(find_patterns(*run(seed, 10)) != Patterns() for seed in range(400)) <= 20


@pytest.mark.parametrize("rate", [0.0002, 0.003, 0.5])
def test_large_clean_runs_are_as_quiet_even_when_failures_are_rare(rate):
    generator, size = np.random.default_rng(1), MOST_SHUFFLED + 1
    runs = [(generator.random(size) < rate).astype(int) for _ in range(60)]
    assert sum(find_patterns(np.zeros(size, int), each) != Patterns() for each in runs) <= 3


@SIZES
@pytest.mark.parametrize("seed", range(4))
def test_a_thirty_trial_outage_is_found_and_placed(seed, repeats):
    cases, failures = run(seed, repeats)
    failures[150:180] = 1
    assert find_patterns(cases, failures).burst == pytest.approx((150, 179), abs=8)


@SIZES
def test_a_step_in_the_rate_is_drift(repeats):
    cases, failures = run(0, repeats)
    middle = len(cases) // 2
    failures[middle::2] = 1
    assert find_patterns(cases, failures).drift == pytest.approx(middle, rel=0.1)


@SIZES
def test_outcomes_in_pairs_are_dependence(repeats):
    _, failures = run(0, repeats // 2)
    assert find_patterns([0] * 2 * len(failures), failures.repeat(2)).dependence == 1


def test_alternating_outcomes_are_dependence_and_nothing_else():
    assert find_patterns([0] * 60, [0, 1] * 30) == Patterns(dependence=-1)


@SIZES
def test_first_trials_that_differ_are_carry_over(repeats):
    cases, failures = run(0, repeats, rates=[0.7] * 20)
    failures[:20] = 0
    assert find_patterns(cases, failures).carry_over


def test_hard_cases_that_run_side_by_side_are_not_a_burst():
    rates = np.tile([0.9] * 20 + [0.05] * 40, 10)
    failures = (np.random.default_rng(0).random(600) < rates).astype(int)
    assert find_patterns(np.tile(np.arange(60), 10), failures) == Patterns()


@pytest.mark.parametrize("failures", [[0] * 20, [1] * 20, [0, 1], [1, 1, 1, 0, 0, 0]])
def test_too_little_to_judge(failures):
    assert find_patterns([0] * len(failures), failures) == Patterns()
