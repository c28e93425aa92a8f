import pytest

from support.outcomes import warnings
from support.release import check, summary, trial, trials

STATED = [(0.9, False), (0.9, False), (0.9, True), (0.2, True)]


@pytest.mark.parametrize(
    ("keys", "release"),
    [
        (lambda c: {"observed": {"confidence": c}}, {}),
        (lambda c: {"evidence": {"output": {"confidence": c}}}, {}),
        (lambda c: {"evidence": {"output": {"confidence": f"{c:.0%}"}}}, {}),
        (lambda c: {"evidence": {"output": f'```json\n{{"confidence": {c}}}\n```'}}, {}),
        (lambda c: {"evidence": {"output": f'{{"p": [{c}]}}'}}, {"confidence": "output.p[0]"}),
    ],
)
def test_a_stated_confidence_is_scored_wherever_it_is(keys, release):
    records = [trial("a", failed, **keys(confidence)) for confidence, failed in STATED]
    block = summary(records, release=release)["predictability"]
    assert block["auroc"] == 0.75
    assert block["brier"] == pytest.approx((0.01 + 0.01 + 0.81 + 0.04) / 4)
    error = (3 * (0.9 - 2 / 3) + 0.2) / 4
    assert (block["calibration_error"], block["calibration"]) == pytest.approx((error, 1 - error))


def test_a_confidence_on_another_scale_is_left_out_with_a_warning():
    found = summary([trial(observed={"confidence": c}) for c in (0.5, 80, "high", "NaN", True)])
    assert found["predictability"]["trials"] == 1
    assert "4 trials" in warnings(found)["confidence_unreadable"]


def test_a_path_that_finds_nothing_is_pointed_out():
    found = summary([trial()], release={"confidence": "output.sure"})
    assert found["predictability"] is None
    assert "output.sure" in warnings(found)["confidence_unreadable"]


def test_unsupported_cases_are_declined_when_their_checks_pass():
    cases = {"a": {"tags": ["unsupported"]}, "b": {"metadata": {"unsupported": True}}, "c": {}}
    records = trials("a", 1, 4) + trials("b", 2, 4) + trials("c", 4, 4)
    block = summary(records, cases)["predictability"]
    assert (block["declining"]["declined"], block["declining"]["trials"]) == (3, 8)
    assert block["brier"] is None


def test_a_named_check_decides_what_declining_is():
    records = [trial("a", True, checks=[check("refuses", it)]) for it in (True, True, False)]
    release = {"unsupported_tag": "beyond", "decline_check": "refuses"}
    found = summary(records, {"a": {"tags": ["beyond"]}}, release=release)
    assert found["predictability"]["declining"]["rate"] == 2 / 3
