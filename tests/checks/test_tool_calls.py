import pytest

from failrate.errors import MeasurementError
from failrate.jsondata import TRUNCATED
from support.checking import call, refusal, verdict

EVENTS = [
    {"type": "message", "role": "tool", "name": "delete"},
    call("find", query={"name": "Ada", "limit": 5}),
    {**call("refund", amount=10, rush=True), "error": "RuntimeError: down"},
    call("refund", amount=20),
]


@pytest.mark.parametrize(
    ("wanted", "called"),
    [
        ("refund", True),
        ("delete", False),
        ("ref", False),
        ({"tool": "refund", "arguments": {"amount": 10}}, True),
        ({"tool": "refund", "arguments": {"amount": "{{ case.expected }}"}}, True),
        ({"tool": "refund", "arguments": {"amount": 20, "rush": True}}, False),
        ({"tool": "refund", "arguments": {"rush": 1}}, False),
        ({"tool": "refund", "arguments": {"note": None}}, False),
        ({"tool": "refund", "arguments": {"amount": 10}, "succeeded": True}, False),
        ({"tool": "find", "arguments": {"query": {"name": "Ada"}}}, True),
    ],
)
def test_called_or_not(wanted, called):
    assert verdict({"tool_called": wanted}, events=EVENTS, expected="20").passed is called
    assert verdict({"tool_not_called": wanted}, events=EVENTS, expected="20").passed is not called


def test_reasons_name_the_calls_that_were_made():
    def reason(check, events=EVENTS):
        return verdict(check, events=events).reason

    assert reason({"tool_called": "refund"}, []) == "expected a call of refund; no tool was called"
    assert reason({"tool_called": {"tool": "refund", "arguments": {"amount": 5}}}, EVENTS[3:]) == (
        "expected a call of refund(amount=5); got refund(amount=20)"
    )
    assert reason({"tool_called": {"tool": "refund", "times": 1}}) == (
        "expected 1 call of refund, got 2"
    )
    assert reason({"tool_not_called": ["x", "refund"]}, EVENTS[3:]) == "called refund(amount=20)"


def test_a_rejected_call_is_an_attempt_and_no_more():
    events = [{**call("refund"), "error": "not JSON", "rejected": "bad_arguments"}]
    assert "was rejected" in verdict({"tool_called": "refund"}, events=events).reason
    assert not verdict({"tool_not_called": "refund"}, events=events).passed


def test_calls_in_a_reply_are_read_through_of():
    reply = {
        "tool_calls": [{"type": "function", "function": {"name": "f", "arguments": '{"a":1}'}}]
    }
    check = {"tool_called": {"tool": "f", "arguments": {"a": 1}}, "of": "output.tool_calls"}
    assert verdict(check, reply).passed


def test_no_call_among_dropped_events_is_unknown():
    with pytest.raises(MeasurementError, match="dropped"):
        verdict({"tool_not_called": "x"}, events=[{"message": f"{TRUNCATED}: 5 events]"}])


@pytest.mark.parametrize(
    ("made", "passes"),
    [("ab", True), ("xaxxbx", True), ("aaba", True), ("ba", False), ("bab", False), ("a", False)],
)
def test_order(made, passes):
    events = [call(name) for name in made]
    assert verdict({"tool_order": ["a", "b"]}, events=events).passed is passes


@pytest.mark.parametrize(
    ("check", "words"),
    [
        ({"tool_called": {"tool": "a", "argument": {}}}, "Did you mean `arguments`"),
        ({"tool_called": {"arguments": {}}}, "no tool's name"),
        ({"tool_called": {"tool": "a", "arguments": [1]}}, "mapping"),
        ({"tool_not_called": {"tool": "a", "times": 2}}, "only with `tool_called`"),
        ({"tool_not_called": []}, "empty"),
        ({"tool_order": "a, b"}, "two tools"),
    ],
)
def test_refusals(check, words):
    assert words in refusal(check)
