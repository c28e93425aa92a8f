from collections import Counter

import pytest

from failrate.stats.paired import PairedTest
from failrate.stats.sequential import (
    clears_baseline_early,
    sequential_cap,
    sequential_test,
)

SUITE_A = [(10, 10)] * 41 + [(9, 10), (6, 10), (3, 10)] + [(0, 10)] * 6


def follow_every_path(rate, limit=0.05, cap=234):
    """The exact chance of each outcome, and the mean number of trials."""
    going, ends, mean = {0: 1.0}, Counter(), 0.0
    for trials in range(1, cap + 1):
        mean += sum(going.values())
        reached = Counter()
        for failures, chance in going.items():
            reached[failures] += chance * (1 - rate)
            reached[failures + 1] += chance * rate
        going = {}
        for failures, chance in reached.items():
            outcome = sequential_test(failures, trials, limit)
            if outcome == "inconclusive":
                going[failures] = chance
            else:
                ends[outcome] += chance
    return ends, mean


@pytest.mark.parametrize(("rate", "trials"), [(0, 73), (0.01, 105), (0.05, 60), (0.10, 23)])
def test_reference_numbers_of_trials(rate, trials):
    """The references are means of a simulation, with a standard error of about one trial."""
    assert follow_every_path(rate)[1] == pytest.approx(trials, abs=2 if rate else 1e-9)


def test_a_rate_at_the_limit_rarely_passes_and_a_good_one_rarely_fails():
    assert follow_every_path(0.05, cap=2000)[0]["pass"] <= 0.05
    assert follow_every_path(0.01, cap=2000)[0]["fail"] <= 0.10


@pytest.mark.parametrize("rate", [0.01, 0.025, 0.05])
def test_the_advised_cap_nearly_always_decides(rate):
    ends, _ = follow_every_path(rate, cap=sequential_cap(1, 20, 0.05))
    assert sum(ends.values()) > 0.95


def test_the_cap_for_a_flawless_run_is_exact():
    assert sequential_cap(0, 20, 0.05) == 73


def test_an_early_pass_needs_a_quiet_p_value_and_a_stricter_bound():
    two_rounds = [(round(s / 5), 2) for s, _ in SUITE_A]
    unchanged = list(zip(SUITE_A, two_rounds, strict=True))
    assert clears_baseline_early(unchanged, 0.8)
    assert not clears_baseline_early([((10, 10), (0, 2)), *unchanged[1:]], 0.3)
    # 30 clean trials bound the drop at z * z / 30: 0.09 at the last look, and 0.167 early.
    clean = [((10, 10), (2, 2))] * 15
    assert PairedTest(clean).drop.upper(0.05) < 0.1
    assert not clears_baseline_early(clean, 0.8, margin=0.167)
    assert clears_baseline_early(clean, 0.8, margin=0.168)
