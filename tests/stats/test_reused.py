import pytest
from scipy.stats import binomtest

from failrate.stats.reused import judge_reused
from failrate.stats.stopping import FAILED, PASSED


def judge(before, after, **options):
    """Each case is a text of P for a pass, F for a failure and - for no valid trial."""
    codes = {"P": PASSED, "F": FAILED, "-": 0}
    old, new = ([bytes(map(codes.get, case)) for case in run] for run in (before, after))
    return judge_reused(old, new, 0.1, **options)


def test_disagreements_get_the_sign_test():
    look = judge(["PPF"] * 20, ["FPF"] * 9 + ["PPP"] + ["PPF"] * 10)
    assert look.test.p_suite == pytest.approx(binomtest(9, 10, alternative="greater").pvalue)
    assert look.outcome == "fail" and look.test.drop == pytest.approx(8 / 60)


@pytest.mark.parametrize(("was", "now"), [("PPFFF", "FFFFF"), ("PPPPP", "PFFFP"), ("P", "F")])
def test_a_case_that_only_got_worse_holds_the_gate(was, now):
    look = judge([was] + ["PPPPP"] * 49, [now] + ["PPPPP"] * 49)
    assert (look.outcome, look.suspects) == ("inconclusive", [0])


def test_live_repeats_like_the_baselines_clear_a_suspect():
    assert judge(["PPPPP"] * 50, ["PFFFP" + "P" * 6] + ["P" * 11] * 49).outcome == "pass"


def test_failures_in_unpaired_slots_count():
    assert judge(["PPP"] * 20, ["PPPFFF"] * 20).outcome == "fail"


@pytest.mark.parametrize("now", ["---", ""])
def test_an_unmeasured_or_missing_case_never_passes(now):
    look = judge(["PPP"] * 50, [now] + ["PPP"] * 49)
    assert look.outcome == "inconclusive" and look.held_back


def test_a_failure_stands_when_the_run_is_extended():
    look = judge(["PF" * 5] * 10, ["FP" + "PF" * 4] * 10, sizes=[1])
    assert (look.outcome, look.failed_look) == ("fail", 1)
