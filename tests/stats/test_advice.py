import pytest

from failrate.stats.advice import to_decide_baseline, to_decide_limit
from failrate.stats.estimates import FailureRate
from failrate.stats.gate import against_baseline, against_limit
from failrate.stats.paired import PairedTest


def advice_at_limit(counts, limit):
    now = FailureRate.of(counts)
    return to_decide_limit(now, limit, against_limit(now, limit).next_levels).repeats


def grown(counts, repeats):
    return [(round(s * max(n, repeats) / n), max(n, repeats)) for s, n in counts]


def test_a_flawless_run_is_told_the_exact_number():
    assert advice_at_limit([(20, 20)], 0.01) == 299
    # A suite needs 1.645 squared over the limit, which is 271 trials.
    assert advice_at_limit([(3, 3)] * 10, 0.01) == 28


@pytest.mark.parametrize(("counts", "outcome"), [([(49, 50)], "pass"), ([(18, 20)], "fail")])
def test_the_advice_decides_a_limit_if_the_rate_holds(counts, outcome):
    later = FailureRate.of(grown(counts, advice_at_limit(counts, 0.05)))
    assert against_limit(later, 0.05, earlier=[FailureRate.of(counts)]).outcome == outcome


def test_a_rate_that_sits_on_its_limit_still_gets_a_number():
    assert 100 < advice_at_limit([(19, 20)], 0.05) < 1000


@pytest.mark.parametrize(
    ("before", "after", "baseline_too", "outcome"),
    [
        ([(3, 3)] * 3, [(3, 3)] * 3, True, "pass"),
        ([(160, 200)] * 3, [(4, 5)] * 3, False, "pass"),
        ([(2, 2)] * 5, [(0, 2), *[(2, 2)] * 4], True, "fail"),
        ([(4, 5)] * 3, [(160, 200)] * 3, True, "pass"),
    ],
)
def test_the_advice_decides_a_baseline_if_the_rates_hold(before, after, baseline_too, outcome):
    first = PairedTest(list(zip(before, after, strict=True)))
    advice = to_decide_baseline(first, 0.1, against_baseline(first).next_levels)
    assert advice.baseline_too == baseline_too
    before = grown(before, advice.repeats if baseline_too else 0)
    second = PairedTest(list(zip(before, grown(after, advice.repeats), strict=True)))
    assert against_baseline(second, earlier=[first]).outcome == outcome
