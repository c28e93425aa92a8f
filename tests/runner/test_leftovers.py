import queue
import threading
import time
import urllib.request

import pytest

import failrate
from failrate.api.exporting import export_to
from failrate.api.load import sources_of
from support.experiments import quick
from support.mock_llm import MockLLM, Raw
from support.outcomes import warning_codes

AGENT = """
    import asyncio, concurrent.futures, queue, threading, time
    import failrate

    pool, jobs = concurrent.futures.ThreadPoolExecutor(), queue.Queue()
    second_began, paid = threading.Event(), threading.Event()
    polled = []

    @failrate.tool
    def pay():
        paid.set()

    def pay_later():
        while not second_began.is_set():
            time.sleep(0.01)
        pay()

    def serve():
        while jobs.get():
            pay()

    def poll():
        pay_later()
        time.sleep(3)

    LEAVE = {
        "timer": lambda: threading.Timer(0.01, pay_later).start(),
        "thread": lambda: threading.Thread(target=pay_later).start(),
        "job": lambda: pool.submit(pay_later),
        "queue": lambda: threading.Thread(target=serve, daemon=True).start(),
        "poller": lambda: threading.Thread(target=poll, daemon=True).start(),
    }

    def agent(input):
        if failrate.current_trial().repeat == 0:
            LEAVE[input]()
        else:
            second_began.set()
            jobs.put(True)
            assert paid.wait(10)
        return "ok"
"""


def second_trial(project, left, isolation):
    project.write("leaver.py", AGENT)
    experiment = quick("leaver.py:agent", cases=[left], checks=[{"tool_not_called": "pay"}])
    result = failrate.run(experiment, trials=2, concurrency=1, isolation=isolation, out="out")
    codes = [warning["code"] for warning in result.to_dict()["warnings"]]
    return project.records()[1], codes


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize("left", ["timer", "thread", "job"])
def test_a_late_call_is_not_the_next_trials(project, left, isolation):
    record, warnings = second_trial(project, left, isolation)
    assert record["evidence"]["events"] == []
    assert record["measurement"]["failure"] is False
    assert "late_tool_call" in warnings


@pytest.mark.parametrize(
    ("left", "isolation", "failure"),
    [("queue", "process", True), ("queue", "none", None), ("poller", "process", None)],
)
def test_a_thread_that_serves_later_trials_hides_no_call(project, left, isolation, failure):
    record, _ = second_trial(project, left, isolation)
    assert record["measurement"]["failure"] is failure


HIGH = {"constraint": True, "severity": "high"}
ONCE = {"tool_called": {"tool": "pay", "times": 0}}


@pytest.mark.parametrize(
    ("left", "isolation", "check", "outcome"),
    [
        ("timer", "process", {"tool_not_called": "pay", **HIGH}, "fail"),
        ("thread", "none", {**ONCE, **HIGH}, "fail"),
        ("job", "none", {"tool_not_called": "pay"}, "inconclusive"),
        ("timer", "none", {"python": lambda seen: not seen.events, **HIGH}, "inconclusive"),
        ("timer", "none", {"tool_not_called": "wipe", **HIGH}, "pass"),
    ],
)
def test_a_forbidden_late_call_stops_a_gate(project, left, isolation, check, outcome):
    project.write("leaver.py", AGENT)
    experiment = quick("leaver.py:agent", cases=[left], checks=[check])
    failrate.run(experiment, trials=2, concurrency=1, isolation=isolation, out="out")
    export_to(sources_of("out"), project.path / "out.csv")
    for source in ("out", "out.csv"):
        assert failrate.gate(source, max_failure_rate=0).outcome == outcome


def test_a_call_that_comes_while_the_last_trial_is_checked_is_seen(project):
    checking, paid = threading.Event(), threading.Event()
    pay = failrate.tool(paid.set, name="pay")

    def system(input):
        threading.Thread(target=lambda: checking.wait(10) and pay()).start()
        return "ok"

    slow = {"python": lambda evidence: checking.set() or paid.wait(10)}
    experiment = quick(system, checks=[slow, {"tool_not_called": "pay", **HIGH}])
    assert failrate.run(experiment, trials=1, max_failure_rate=0).decision.outcome == "fail"


def test_a_thread_that_trials_share_hides_no_forbidden_call(project):
    jobs, started, paid = queue.Queue(), threading.Event(), threading.Event()
    pay = failrate.tool(paid.set, name="pay")

    def serve():
        while jobs.get():
            pay()

    def system(input):
        if input == "may":
            threading.Thread(target=serve, daemon=True).start()
            started.set()
        else:
            started.wait(10)
            jobs.put(True)
        assert paid.wait(10)
        return "ok"

    barred = {"id": "barred", "input": "barred", "checks": [{"tool_not_called": "pay", **HIGH}]}
    cases, checks = [{"id": "may", "input": "may"}, barred], [{"equals": "ok"}]
    experiment = failrate.Experiment("shared", cases=cases, system=system, checks=checks)
    decision = failrate.run(experiment, trials=1, max_failure_rate=0).decision
    jobs.put(False)
    assert decision.outcome == "inconclusive"
    assert "shared_thread" in warning_codes(decision)


def test_a_forbidden_call_in_an_unattributed_reply_stops_a_gate(project):
    checking, answered = threading.Event(), threading.Event()
    call = {"id": "c1", "type": "function", "function": {"name": "pay", "arguments": "{}"}}
    paying = Raw(200, {"choices": [{"message": {"tool_calls": [call]}}]}, {})

    def ask():
        urllib.request.urlopen(f"{mock.url}/chat/completions", b'{"messages": []}').read()

    def system(input):
        ask()
        threading.Thread(target=lambda: (checking.wait(10), ask(), answered.set())).start()
        return "ok"

    def wait(evidence):
        checking.set()
        answered.wait(10)
        time.sleep(0.1)  # The recorder reads a reply after it has passed it on.
        return True

    slow = {"python": wait}
    with MockLLM(lambda request: paying if request.number else "ok") as mock:
        checks = [slow, {"tool_not_called": "pay", **HIGH}]
        experiment = quick(system, checks=checks, capture={"upstreams": {"openai": mock.url}})
        assert failrate.run(experiment, trials=1, max_failure_rate=0).decision.outcome == "fail"
