import pytest

import failrate
from failrate.analysis.resources import used_by
from failrate.events import message, tool_call, tool_calls
from failrate.experiment.case import Case
from failrate.experiment.trial import Trial

APP = """
import failrate

@failrate.tool
def refund(order):
    return "done"

def answer(question):
    trial = failrate.current_trial()
    trial.log({"type": "booked", "id": 7})
    trial.log({"type": "booked", "event_id": 12})
    trial.log("thinking")
    return refund(4412)
"""


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_records_have_ids_and_checks_see_what_was_logged(project, isolation):
    logged = [
        {"type": "booked", "id": 7},
        {"type": "booked", "event_id": 12},
        {"type": "log", "message": "thinking"},
    ]
    project.write("app.py", APP)
    checks = [{"equals": logged, "of": "events[:3]"}]
    experiment = failrate.Experiment(
        "ids",
        cases=[{"id": "a", "input": "x"}],
        system={"python": "app.py:answer"},
        checks=checks,
        trials=1,
    )
    [record] = failrate.run(experiment, "out", isolation=isolation).records
    assert record.failed is False
    events = record.evidence["events"]
    assert [event["event_id"] for event in events] == ["fr-1", 12, "fr-3", "fr-4"]
    assert events[0]["id"] == 7 and events[3]["result"] == "done"


def test_a_result_finds_its_call_when_another_writer_adds_events():
    worker, parent = Trial(Case("a")), Trial(Case("a"))
    worker.note = parent.note
    parent.note("event", ("elsewhere", message("user", "hello")))
    worker.amend(worker.add_event(tool_call("refund", {})), {"result": "done"})
    assert [event.get("result") for event in parent.events] == [None, "done"]


@pytest.mark.parametrize(
    "event",
    [
        {"type": "tool_call", "tool": "refund", "arguments": {"order": 1}},
        {"type": "tool_use", "name": "refund", "input": {"order": 1}},
        {"type": "function", "function": {"name": "refund", "arguments": {"order": 1}}},
        {"name": "refund", "args": {"order": 1}},
    ],
)
def test_checks_and_figures_agree_on_what_a_tool_call_is(project, event):
    [call] = tool_calls([event, message("user", "refund"), "refund", None])
    assert (call["tool"], call["arguments"]) == ("refund", {"order": 1})

    def system(question):
        failrate.current_trial().log(event)

    checks = [{"tool_called": "refund"}]
    experiment = failrate.Experiment(
        "calls", cases=[{"id": "a", "input": "x"}], system=system, checks=checks, trials=1
    )
    run = failrate.run(experiment, "out", isolation="none")
    [record] = run.records
    assert record.failed is False
    assert used_by(record)[2] == ["refund"]
