import math
from itertools import product

import pytest
from scipy import stats

from failrate.stats.paired import PairedTest

SUITE_A = [(10, 10)] * 41 + [(9, 10), (6, 10), (3, 10)] + [(0, 10)] * 6


def against_a(candidate):
    return PairedTest(list(zip(SUITE_A, candidate, strict=True)))


def rearrangements(pairs):
    """Every way that each case's passes could have fallen, with its chance."""
    options = [
        [
            (((s0 + s1 - x, n0), (x, n1)), stats.hypergeom.pmf(x, n0 + n1, s0 + s1, n1))
            for x in range(max(0, s0 + s1 - n0), min(n1, s0 + s1) + 1)
        ]
        for (s0, n0), (s1, n1) in pairs
    ]
    return [
        ([pair for pair, _ in choice], math.prod(chance for _, chance in choice))
        for choice in product(*options)
    ]


def fisher(pair):
    (s0, n0), (s1, n1) = pair
    return stats.fisher_exact([[s1, n1 - s1], [s0, n0 - s0]], alternative="less").pvalue


SMALL = [((7, 8), (2, 6)), ((4, 5), (3, 7)), ((6, 6), (1, 6))]


def test_one_case_is_fishers_test():
    pair = ((88, 100), (75, 100))
    test = PairedTest([pair])
    assert (test.p_suite, test.p_case) == pytest.approx((fisher(pair), fisher(pair)))


def test_both_p_values_agree_with_enumeration():
    worlds = rearrangements(SMALL)
    fishers = {pair: fisher(pair) for pair in {pair for pairs, _ in worlds for pair in pairs}}
    worst = min(map(fisher, SMALL))
    suite = sum(chance for pairs, chance in worlds if sum(pair[1][0] for pair in pairs) <= 6)
    case = sum(chance for pairs, chance in worlds if min(map(fishers.get, pairs)) <= worst + 1e-12)
    test = PairedTest(SMALL)
    assert (test.p_suite, test.p_case) == pytest.approx((suite, case))


@pytest.mark.parametrize("level", [0.01, 0.05, 0.2])
def test_the_false_alarm_rate_agrees_with_enumeration(level):
    alarms = sum(p for pairs, p in rearrangements(SMALL) if PairedTest(pairs).p_value <= level)
    assert PairedTest(SMALL).false_alarm_rate(level) == pytest.approx(alarms)
    assert 0 < alarms <= level


def test_cases_that_never_vary_cost_no_power():
    broken = [((10, 10), (0, 10))]
    padded = PairedTest(broken + [((10, 10), (10, 10))] * 10_000)
    assert padded.p_value == pytest.approx(2 / math.comb(20, 10))


def test_the_cases_to_blame_are_named_clearest_first():
    assert against_a([(6, 10), (0, 10), *SUITE_A[2:]]).worse_cases() == [1, 0]
    assert against_a([(6, 10)] * 3 + SUITE_A[3:]).worse_cases() == [0, 1, 2]
    assert against_a(SUITE_A).worse_cases() == []


def test_a_case_that_chance_explains_among_many_is_not_named():
    unlucky, flaky = ((9, 10), (4, 10)), ((7, 10), (6, 10))
    assert fisher(unlucky) < 0.05
    assert PairedTest([unlucky] + [flaky] * 200).worse_cases() == []


def test_a_drop_too_large_for_floating_point_gives_zero():
    assert PairedTest([((1000, 1000), (0, 1000))] * 50).p_value == 0
