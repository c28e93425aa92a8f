import pytest

import failrate
from support.experiments import quick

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
