"""No check passes on the absence of something that it couldn't have seen."""

import json

import pytest

from failrate.errors import MeasurementError
from failrate.jsondata import TRUNCATED
from support.checking import call, verdict

CUT = f"fine so far{TRUNCATED}: 9 more characters]"
CALLS = [call("a"), call("b")]
ON_EVENTS = [
    {"tool_not_called": "x"},
    {"tool_called": {"tool": "a", "times": 1}},
    {"tool_order": ["a", "b"]},
    {"not_contains": "x", "of": "events[].tool"},
    {"equals": [], "of": "events[?tool == 'x']"},
    {"expr": "length(events[?tool == 'x']) == 0"},
    {"python": lambda evidence: all(event.get("tool") != "x" for event in evidence.events)},
]
ON_OUTPUT = [
    {"not_contains": "bad"},
    {"regex": "^(?!.*bad)"},
    {"regex": "^[^!]*$"},
    {"expr": "!contains(output, 'bad')"},
    {"expr": "output.bad == null"},
    {"tool_not_called": "bad", "of": "output"},
    {"json_schema": {"type": "string", "not": {"pattern": "bad"}}},
    {"python": lambda evidence: "bad" not in evidence.output},
]


def gap(part):
    return [{"part": part, "reason": "a piece was lost"}]


@pytest.mark.parametrize("check", ON_EVENTS)
def test_lost_events(check):
    assert verdict(check, events=CALLS, gaps=gap("output")).passed
    with pytest.raises(MeasurementError, match="a piece was lost"):
        verdict(check, events=CALLS, gaps=gap("events"))
    with pytest.raises(MeasurementError, match="dropped"):
        verdict(check, events=[*CALLS, {"type": "log", "message": f"{TRUNCATED}: 5 events]"}])
    harm = [call("b"), call("x"), call("a"), call("a")]
    assert not verdict(check, events=harm, gaps=gap("events")).passed


@pytest.mark.parametrize("check", ON_OUTPUT)
def test_an_output_that_is_not_whole(check):
    assert verdict(check, "fine", gaps=gap("events")).passed
    for output, gaps in (("fine", gap("output")), (CUT, ()), ("<map object at 0x7f2c>", ())):
        with pytest.raises(MeasurementError, match="can't pass"):
            verdict(check, output, gaps=gaps)


@pytest.mark.parametrize("check", [{"contains": "fine"}, {"regex": "^fine"}, {"tool_called": "a"}])
def test_what_was_found_passes_in_spite_of_a_gap(check):
    assert verdict(check, CUT, events=CALLS, gaps=gap("events") + gap("output")).passed


@pytest.mark.parametrize("arguments", [{"to": CUT}, {"to": "<Account object at 0x7f>"}, '{"to": '])
def test_arguments_that_cannot_be_read(arguments):
    events = [{**call("pay"), "arguments": arguments}]
    assert verdict({"tool_not_called": "wipe"}, events=events).passed
    with pytest.raises(MeasurementError, match="can't pass"):
        verdict({"tool_not_called": {"tool": "pay", "arguments": {"to": "eve"}}}, events=events)


def test_a_gap_in_the_state():
    with pytest.raises(MeasurementError, match="a piece was lost"):
        verdict({"unchanged": True}, before={"a": 1}, after={"a": 1}, gaps=gap("state"))


def test_a_python_check_is_held_back_only_by_what_it_reads():
    files = {"small.txt": "ok", "large.txt": CUT}

    def passes(function, after=files):
        return verdict({"python": function}, CUT, before=files, after=after).passed

    assert passes(lambda e: e.after["small.txt"] == "ok" and "new.txt" not in e.after)
    assert passes(lambda e: e.before == e.after and len(list(e.after)) == 2)
    assert passes(lambda e: not e.gaps and "bad" not in e.output)
    for function in (
        lambda e: "bad" not in e.after["large.txt"],
        lambda e: "bad" not in e.after.get("large.txt"),
        lambda e: all("bad" not in text for text in e.after.values()),
        lambda e: "bad" not in str(e.after),
        lambda e: "bad" not in json.dumps(e.after),
    ):
        with pytest.raises(MeasurementError, match="cut at a limit"):
            passes(function)
    with pytest.raises(MeasurementError, match="cut at a limit"):
        passes(lambda e: "new.txt" not in e.after, {"a": "", f"{TRUNCATED}]": "more files"})


def test_a_result_that_the_system_saw_cut_is_no_gap():
    events = [{**call("query"), "result": [{"id": 1}, f"{TRUNCATED}: more rows]"]}]
    assert verdict({"python": lambda e: len(e.events) == 1}, events=events).passed
