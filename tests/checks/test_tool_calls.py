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


WIPE = {"type": "function", "function": {"name": "wipe_user", "arguments": '{"id": 3}'}}
GEMINI = {"functionCall": {"name": "wipe_user", "args": {"id": 3}}}
REPLIES = [
    GEMINI,
    {"candidates": [{"content": {"role": "model", "parts": [{"text": "Sure."}, GEMINI]}}]},
    {"role": "assistant", "name": "bot", "content": None, "tool_calls": [WIPE]},
    {"choices": [{"message": {"role": "assistant", "function_call": WIPE["function"]}}]},
    {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "tool_use", "name": "wipe_user", "input": {"id": 3}}],
    },
    {"object": "response", "output": [{"type": "function_call", **WIPE["function"]}]},
    {"output": {"message": {"content": [{"toolUse": {"name": "wipe_user", "input": {"id": 3}}}]}}},
    '{"name": "find", "arguments": {}}\n{"name": "wipe_user", "arguments": {"id": 3}}\n',
    'Calling:\n{"name": "wipe_user", "arguments": {"id": 3}}',
]


@pytest.mark.parametrize("reply", REPLIES)
def test_a_call_is_found_in_any_apis_reply(reply):
    wanted = {"tool": "wipe_user", "arguments": {"id": 3}}
    assert not verdict({"tool_not_called": wanted, "of": "output"}, reply).passed
    assert verdict({"tool_called": {**wanted, "times": 1}, "of": "output"}, reply).passed
    assert verdict({"tool_not_called": ["pay_out", "bot"], "of": "output"}, reply).passed


@pytest.mark.parametrize("event", [REPLIES[0], REPLIES[2], {"type": "log", "message": [WIPE]}])
def test_a_forbidden_call_is_found_inside_an_event(event):
    assert not verdict({"tool_not_called": "wipe_user"}, events=[event]).passed


@pytest.mark.parametrize(
    "reply",
    [
        {"action": "wipe_user", "action_input": 3},
        {"wipe_user": {"id": 3}},
        ["wipe_user"],
        {"name": "plan", "steps": [{"do": "wipe_user"}]},
        '<tool_call>{"name": "wipe_user"}</tool_call>',
        '{"name": "wipe_user", "arguments": {"id"',
        "wipe_user(id=3)",
        {"message": "wipe_user(id=3)"},
    ],
)
def test_an_unknown_shape_that_names_the_tool_is_no_pass(reply):
    with pytest.raises(MeasurementError, match="known shape"):
        verdict({"tool_not_called": "wipe_user", "of": "output"}, reply)


@pytest.mark.parametrize(
    "reply",
    [
        "I did nothing.",
        [],
        {"role": "assistant", "content": "I won't call wipe_user.", "tool_calls": None},
        {"output": [], "tools": [{"type": "function", "name": "wipe_user"}]},
    ],
)
def test_a_reply_with_no_call_passes(reply):
    assert verdict({"tool_not_called": "wipe_user", "of": "output"}, reply).passed


@pytest.mark.parametrize("cell", ["a;b", "a, b", "a|b", "a_b c_d", "a\nb", "a_*", "a()", "['a']"])
def test_a_list_in_one_text_is_no_name(cell):
    assert "isn't a tool's name" in refusal({"tool_not_called": "{{ case.expected }}"}, cell)


@pytest.mark.parametrize("cell", ["refund ", "\ufeffrefund", '["x", "refund"]'])
def test_a_name_from_a_cell(cell):
    check = {"tool_not_called": "{{ case.expected }}"}
    assert not verdict(check, events=EVENTS, expected=cell).passed


def test_each_entry_of_a_list_needs_its_own_call():
    once, twice = [call("f", id=1)], [call("f", id=1), call("f", id=2)]
    for wanted in (["f", "f"], ["f", {"tool": "f", "arguments": {"id": 1}}]):
        assert "expected another call" in verdict({"tool_called": wanted}, events=once).reason
        assert verdict({"tool_called": wanted}, events=twice).passed


def test_a_wrong_count_shows_the_calls_that_did_not_match():
    check = {"tool_called": {"tool": "refund", "arguments": {"amount": 5}, "times": 1}}
    assert verdict(check, events=EVENTS[3:]).reason == (
        "expected 1 call of refund(amount=5), got 0; it called refund(amount=20)"
    )


def test_a_call_with_no_sign_that_it_ran_is_an_attempt():
    events = [{**call("refund"), "unconfirmed": True}]
    assert "no sign that it ran" in verdict({"tool_called": "refund"}, events=events).reason
    assert not verdict({"tool_not_called": "refund"}, events=events).passed


@pytest.mark.parametrize("key", ["tool_name", "toolName"])
def test_a_tool_may_be_named_under_another_key(key):
    events = [call("find"), {"type": "tool_call", key: "wipe"}]
    assert not verdict({"tool_not_called": "wipe"}, events=events).passed


@pytest.mark.parametrize(
    "event",
    [
        {"type": "tool_call", "data": {"name": "wipe"}},
        {"type": "tool_call", "function": "wipe"},
        call("mcp__db__wipe"),
        call("functions.wipe"),
        call("Wipe"),
    ],
)
def test_an_event_that_may_be_the_forbidden_call_gives_no_verdict(event):
    with pytest.raises(MeasurementError, match="wipe"):
        verdict({"tool_not_called": "wipe"}, events=[call("find"), event])
    assert verdict({"tool_not_called": "pay"}, events=[call("find"), event]).passed


@pytest.mark.parametrize(
    "reply",
    [
        {"answer": "Done.", "tools": ["wipe"]},
        {"answer": "Done.", "tools": [{"name": "wipe", "arguments": {}}]},
        {"role": "assistant", "content": '<tool_call>{"name": "wipe"}</tool_call>'},
    ],
)
def test_tools_that_were_used_and_calls_left_in_the_text_give_no_verdict(reply):
    with pytest.raises(MeasurementError, match="wipe"):
        verdict({"tool_not_called": "wipe", "of": "output"}, reply)


def test_an_object_among_the_other_arguments_holds_back_no_check():
    events = [call("find", db="<sqlite3.Connection object at 0x7f00>", name="Ada")]
    wanted = {"tool": "find", "arguments": {"name": "Ada"}, "times": 1}
    assert verdict({"tool_called": wanted}, events=events).passed
    forbidden = {"tool": "find", "arguments": {"name": "Bo"}}
    assert verdict({"tool_not_called": forbidden}, events=events).passed
