from collections import defaultdict

import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from failrate.stats.estimates import Drop, FailureRate
from failrate.stats.gate import against_baseline, against_limit
from failrate.stats.paired import PairedTest
from failrate.stats.scores import pass_hat_k

SUITE_A = [(10, 10)] * 41 + [(9, 10), (6, 10), (3, 10)] + [(0, 10)] * 6


def paired(baseline, candidate):
    return PairedTest(list(zip(baseline, candidate, strict=True)))


def one_case(failures, trials):
    return FailureRate.of([(trials - failures, trials)])


@pytest.mark.parametrize(
    ("candidate", "p_value", "upper", "outcome"),
    [
        (SUITE_A, 1, 0.014418, "pass"),
        ([(0, 10), *SUITE_A[1:]], 1.0825e-05, 0.034418, "fail"),
        ([(6, 10)] * 3 + SUITE_A[3:], 0.01614, 0.041664, "fail"),
    ],
)
def test_reference_values(candidate, p_value, upper, outcome):
    look = against_baseline(paired(SUITE_A, candidate))
    assert look.test.p_value == pytest.approx(p_value, rel=5e-5)
    assert look.drop_upper == pytest.approx(upper, abs=5e-7)
    assert look.outcome == outcome


def test_too_few_trials_are_inconclusive_unless_the_margin_is_wide():
    test = paired([(3, 3)] * 3, [(3, 3)] * 3)
    assert against_baseline(test).outcome == "inconclusive"
    assert against_baseline(test, margin=0.5).outcome == "pass"


def test_a_pass_must_hold_in_the_worst_case_but_a_fail_never_rests_on_it():
    worst = paired(SUITE_A, [(0, 10), *SUITE_A[1:]])
    look = against_baseline(paired(SUITE_A[1:], SUITE_A[1:]), worst_case=worst)
    assert (look.outcome, look.held_back, look.could_hide_failure) == ("inconclusive", True, True)


def test_a_later_look_needs_stronger_evidence():
    first, second = paired([(9, 10)], [(8, 10)]), paired([(45, 50)], [(36, 50)])
    assert against_baseline(second).outcome == "fail"
    assert against_baseline(second, earlier=[first]).outcome == "inconclusive"
    assert against_baseline(paired([(45, 50)], [(25, 50)]), earlier=[first]).outcome == "fail"


def test_more_repeats_do_not_undo_a_failure():
    failed, recovered = paired([(10, 10)], [(4, 10)]), paired([(990, 1000)], [(990, 1000)])
    look = against_baseline(recovered, earlier=[failed])
    assert (look.outcome, look.failed_look) == ("fail", 1)
    look = against_limit(one_case(5, 1000), 0.05, earlier=[one_case(5, 10)])
    assert (look.outcome, look.failed_look) == ("fail", 1)


def test_all_looks_together_use_at_most_the_budget():
    test = paired([(30, 50)] * 20, [(30, 50)] * 20)
    later = [against_baseline(test, earlier=[test] * count).levels.fail for count in range(1, 60)]
    assert 0.049 < test.false_alarm_rate(0.05) + sum(later) <= 0.05


def test_the_exact_false_alarm_rate_of_ten_looks_at_a_limit():
    """Follow every path of a case whose true rate is the limit, 20 more trials at a time."""
    limit, alarms = 0.2, 0.0
    going = {0: 1.0}
    step = stats.binom.pmf(range(21), 20, limit)
    for look in range(1, 11):
        reached = defaultdict(float)
        for failures, chance in going.items():
            for more, likelihood in enumerate(step):
                reached[failures + more] += chance * likelihood
        # A path that is still going failed no earlier look, which is all that matters of it.
        earlier = [one_case(0, 20 * past) for past in range(1, look)]
        going = {}
        for failures, chance in reached.items():
            if (
                against_limit(one_case(failures, 20 * look), limit, earlier=earlier).outcome
                == "fail"
            ):
                alarms += chance
            else:
                going[failures] = chance
    assert stats.binom.sf(7, 20, limit) < alarms <= 0.05


@pytest.mark.parametrize(
    ("failures", "trials", "limit", "outcome"),
    [
        (0, 299, 0.01, "pass"),
        (0, 298, 0.01, "inconclusive"),
        (20, 20, 0.10, "fail"),
        (12, 100, 0.07, "fail"),
        (12, 100, 0.08, "inconclusive"),
        (12, 100, 0.19, "pass"),
        (0, 1, 0, "pass"),
        (1, 10_000, 0, "fail"),
        (5, 5, 1, "pass"),
    ],
)
def test_one_case_against_a_limit(failures, trials, limit, outcome):
    look = against_limit(one_case(failures, trials), limit)
    expected = proportion_confint(failures, trials, alpha=0.10, method="beta")
    assert look.interval == pytest.approx(expected)
    assert look.outcome == outcome


def test_a_suite_is_judged_by_its_these_cases_interval():
    suite = [*SUITE_A, (299, 300), (1, 1), (0, 1)]
    lower, upper = pass_hat_k(suite, alpha=0.10).these_cases
    assert against_limit(FailureRate.of(suite), 0.2).interval == pytest.approx(
        (1 - upper, 1 - lower)
    )


@pytest.mark.parametrize("limit", [0, 0.01])
def test_unmeasured_slots_hold_a_limit_back(limit):
    look = against_limit(one_case(0, 300), limit, worst_case=one_case(1, 301))
    assert (look.outcome, look.held_back) == ("inconclusive", True)


def test_a_look_that_could_never_have_passed_does_not_raise_the_bar():
    assert against_limit(one_case(0, 59), 0.05, earlier=[one_case(0, 20)]).outcome == "pass"
    later = against_limit(one_case(1, 93), 0.05, earlier=[one_case(1, 60)])
    assert against_limit(one_case(1, 93), 0.05).outcome == "pass"
    assert later.outcome == "inconclusive"


@pytest.mark.parametrize(("limit", "outcome"), [(0, "fail"), (0.2, "inconclusive"), (0.3, "pass")])
def test_a_drop_against_a_limit(limit, outcome):
    drop = Drop(FailureRate.of([(20, 20)] * 10), FailureRate.of([(16, 20)] * 10))
    assert against_limit(drop, limit).outcome == outcome
