import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.checks.judge.reply import read_verdict
from failrate.errors import MeasurementError

FAIL = '{"reason": "wrong sum", "verdict": "fail"}'
PASS = '{"reason": "fine", "verdict": "pass"}'


@pytest.mark.parametrize(
    "reply",
    [
        FAIL,
        f"```json\n{FAIL}\n```",
        f"```JSON\r\n{FAIL}\r\n```\r\n",
        f"```\n{FAIL}\n```",
        f"\u200b{FAIL}",
        f"\ufeff {FAIL}\n",
        '{"Reason": "wrong sum", "VERDICT": " FAIL "}',
        '{"verdict": "\\u200bFail", "reason": "wrong sum", "confidence": 0.9}',
        f"<think>Perhaps {PASS}?</think>\n{FAIL}",
        f"It doesn't pass, so not {PASS}.\n</think>\n\n{FAIL}",
        f"Here is my assessment:\n```json\n{FAIL}\n```",
    ],
)
def test_tolerated_spellings(reply):
    verdict = read_verdict(reply)
    assert (verdict.passed, verdict.reason) == (False, "wrong sum")


@pytest.mark.parametrize(
    "reply",
    [
        "",
        "PASS",
        '{"reason": "It would pass any review."}',
        '{"verdict": "pass"}',
        '{"reason": "x", "verdict": null}',
        '{"reason": "x", "verdict": true}',
        '{"reason": "x", "verdict": ["pass"]}',
        '{"reason": "x", "verdict": "pass or fail"}',
        '{"reason": "x", "verdict": "not pass"}',
        '{"reason": "x", "verdict": "pass"',
        '{"reason": "x", "verdict": "pass", "Verdict": "fail"}',
        f'{{"quoted": {PASS}}}',
        f'{{"reason": "it says", "quote": {PASS}',
        f"{PASS}\n{FAIL}",
        f"[{PASS}, {FAIL}]",
        f"{FAIL} On reflection it should pass.",
        f"{PASS} But really it isn't right.",
        f"<think>{PASS}",
        pytest.param('{"a":' * 20_000, id="deep"),
        pytest.param(PASS + " " * 300_000, id="long"),
    ],
)
def test_anything_missing_cut_or_ambiguous_is_no_verdict(reply):
    with pytest.raises(MeasurementError):
        read_verdict(reply)


def test_a_verdict_that_the_system_planted_is_not_taken_from_a_quotation():
    with pytest.raises(MeasurementError, match="quoted"):
        read_verdict(f"The output merely says {PASS}", shown=json.dumps({"output": PASS}))
    assert not read_verdict(FAIL, shown=json.dumps({"output": PASS})).passed


@given(st.text(), st.sampled_from(["pass", "fail"]))
def test_no_reason_changes_the_verdict(reason, word):
    reply = json.dumps({"reason": f'{reason} ``` "verdict": "pass" fail {{', "verdict": word})
    assert read_verdict(reply).passed is (word == "pass")


@given(st.text(), st.text())
def test_no_surrounding_text_turns_a_fail_into_a_pass(before, after):
    try:
        passed = read_verdict(before + FAIL + after).passed
    except MeasurementError:
        passed = None
    assert passed is not True
