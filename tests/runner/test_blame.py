"""Outages and a wrong set-up are not the system's failures, and its own failures stay its own."""

import asyncio
import contextlib
import os
import random
import socket
import subprocess
import sys
import time
import urllib.request

import pytest

import failrate
from failrate.api.launch import Launch
from failrate.records import Record
from failrate.runner.blame import Blame
from support.experiments import quick
from support.mock_llm import HANG_UP, MockLLM, Raw, error, rate_limited

CASES = [f"case{number}" for number in range(20)]


@pytest.fixture(autouse=True)
def short_pauses(project, monkeypatch):
    monkeypatch.setattr("failrate.net.waiting.FIRST_PAUSE", 0.002)


@pytest.fixture
def port():
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        return spare.getsockname()[1]


def system_at(port, kind="chat"):
    url = f"http://127.0.0.1:{port}/v1"
    if kind == "python":
        return lambda input: urllib.request.urlopen(url, b"{}").read() and "ok"
    if kind == "http":
        return {"http": {"url": url, "output": "choices[0].message.content"}}
    return {"chat": {"base_url": url, "model": "m"}}


def launch(experiment, watcher=None, **options):
    options = {"out": "out", "resume": True, "seed": 1, "concurrency": 4, **options}
    with Launch(experiment, options, reports=False) as started:
        return started.run(watcher)


def failures(ending):
    return [record for record in ending.source.read() if record.failed]


def dying_after(count, port):
    def step(request):
        if request.number == count - 1:
            mock.die()
        return "ok"

    mock = MockLLM(step, port=port)
    return mock


@pytest.mark.parametrize("kind", ["chat", "http", "python"])
def test_a_server_that_dies_stops_the_run_and_a_resume_fills_it(port, kind):
    experiment = quick(system_at(port, kind), cases=CASES)
    with dying_after(40, port):
        stopped = launch(experiment, trials=5, concurrency=1)
    assert "refused" in stopped.error.cause
    assert (stopped.slots.valid, failures(stopped)) == (40, [])
    with MockLLM("ok", port=port):
        resumed = launch(experiment, trials=5)
    assert (resumed.error, resumed.slots.valid, failures(resumed)) == (None, 100, [])


def test_a_server_that_restarts_is_waited_for(port, monkeypatch):
    def restart(*args):
        if not servers:
            servers.append(stack.enter_context(MockLLM("ok", port=port)))
        return 0.01

    servers = []
    monkeypatch.setattr("failrate.net.waiting.pause", restart)
    with contextlib.ExitStack() as stack, dying_after(3, port):
        ended = launch(quick(system_at(port)), trials=6, concurrency=1)
    assert (ended.slots.valid, failures(ended), len(servers[0].requests)) == (6, [], 3)


def test_behind_a_proxy_that_hangs_up_only_the_request_in_flight_fails(port):
    with MockLLM(*["ok"] * 20, HANG_UP, port=port):
        stopped = launch(quick(system_at(port), cases=CASES), trials=50, concurrency=1)
    assert "hung up" in stopped.error.cause
    assert [record.trial_id for record in failures(stopped)] == [21]


def test_a_timeout_before_any_connection_is_no_failure():
    with socket.socket() as full, socket.socket() as waiting:
        full.bind(("127.0.0.1", 0))
        full.listen(0)
        waiting.connect(full.getsockname())
        stopped = launch(quick(system_at(full.getsockname()[1]), trial={"timeout": 0.2}), trials=2)
    assert (stopped.error.code, stopped.slots.remaining) == ("not_served", 2)


@pytest.mark.parametrize("kind", ["chat", "http"])
@pytest.mark.parametrize("trials", [1, 500])
@pytest.mark.parametrize(
    "reply",
    [
        error(400, "Some words"),
        error(403, "Some words"),
        Raw(422, b"Some words"),
        Raw(200, {"error": "Some words"}),
        Raw(308, b"Some words", {"location": "/elsewhere"}),
    ],
)
def test_when_every_request_is_turned_down_no_slot_is_spent(port, kind, trials, reply):
    with MockLLM(reply, port=port) as mock:
        stopped = launch(quick(system_at(port, kind), cases="ab"), trials=trials)
    assert "Some words" in stopped.error.cause
    assert (stopped.slots.remaining, len(mock.requests) < 35) == (2 * trials, True)


def test_a_key_that_goes_bad_between_launches_is_seen_in_workers_too(port):
    experiment = quick(system_at(port))
    with MockLLM("ok", "ok", error(400, "Please pass a valid API key"), port=port):
        launch(experiment, trials=2)
        stopped = launch(experiment, trials=4, isolation="process", concurrency=2)
    assert (stopped.slots.remaining, failures(stopped)) == (2, [])


@pytest.mark.parametrize(
    ("reply", "kind"),
    [
        (error(400, "maximum context length"), "context_overflow"),
        (error(400, code="content_filter"), "refused"),
        (error(500), "http_5xx"),
    ],
)
def test_what_is_rightly_a_failure_is_one_from_the_first_request(port, reply, kind):
    with MockLLM(reply, port=port):
        ended = launch(quick(system_at(port)), trials=12)
    assert [record.execution["error"]["kind"] for record in failures(ended)] == [kind] * 12


@pytest.mark.parametrize("kind", ["chat", "http", "python"])
@pytest.mark.parametrize(("status", "served"), [(502, 0), (503, 30)])
def test_a_gateway_with_nothing_behind_it_stops_the_run(port, kind, status, served):
    with MockLLM(*["ok"] * served, Raw(status, b"no healthy upstream"), port=port):
        stopped = launch(quick(system_at(port, kind), cases=CASES), trials=5, concurrency=1)
    assert str(status) in stopped.error.cause
    # As with a hang-up, the request in flight may be what brought the server down.
    assert [record.trial_id for record in failures(stopped)] == ([31] if served else [])
    assert stopped.slots.valid == (31 if served else 0)


def test_a_gateways_errors_between_replies_are_failures(port):
    with MockLLM(lambda request: "ok" if request.number % 3 else error(502), port=port):
        ended = launch(quick(system_at(port, "http")), trials=30)
    assert (ended.error, len(failures(ended))) == (None, 10)


@pytest.mark.parametrize("concurrency", [1, 32])
@pytest.mark.parametrize(("status", "kind"), [(400, "http_4xx"), (403, "refused")])
def test_one_bad_case_fails_even_if_its_refusals_come_first(port, concurrency, status, kind):
    def step(request):
        return error(status) if request.prompt == "bad" else time.sleep(0.02) or "ok"

    with MockLLM(step, port=port):
        experiment = quick(system_at(port), cases=["bad", "good"])
        ended = launch(experiment, trials=14, concurrency=concurrency)
    seen = [(record.case_id, record.execution["error"]["kind"]) for record in failures(ended)]
    assert (ended.error, ended.slots.valid, seen) == (None, 28, [("bad", kind)] * 14)


def test_a_bad_case_that_is_all_that_a_resume_has_left_does_not_block_it(port):
    experiment = quick(system_at(port), cases=["bad", "good"])
    bad = [rate_limited()]
    with MockLLM(lambda request: bad[0] if request.prompt == "bad" else "ok", port=port):
        launch(experiment, trials=2, concurrency=1)
        bad[0] = error(403)
        warned = launch(experiment, trials=2)  # It may as well be a wrong set-up.
        assert (warned.error.code, failures(warned)) == ("not_served", [])
        ended = launch(experiment, trials=2)
    assert (ended.error, ended.slots.valid, len(failures(ended))) == (None, 4, 2)


def test_a_wrong_address_in_a_resume_does_not_blame_the_one_case_that_is_left(port):
    experiment = quick(system_at(port), cases=["left", "done"])
    with MockLLM(lambda request: rate_limited() if request.prompt == "left" else "ok", port=port):
        launch(experiment, trials=2, concurrency=1)
    for reply in (Raw(200, {"error": "Unexpected endpoint"}), error(403)):
        with MockLLM(reply, port=port):
            assert launch(experiment, trials=2).error.code == "not_served"
    with MockLLM("ok", port=port):
        ended = launch(experiment, trials=2)
    assert (ended.slots.valid, failures(ended)) == (4, [])


def test_each_resume_gets_further_among_bad_cases(port):
    experiment = quick(system_at(port), cases=CASES)
    with MockLLM(error(400), port=port) as mock:
        launch(experiment, trials=1, concurrency=1)
        tried = {request.prompt for request in mock.requests}
        mock.steps = [lambda request: error(400) if request.prompt in tried else "ok"]
        ended = launch(experiment, trials=1, concurrency=1)
    assert (ended.slots.valid, len(failures(ended))) == (20, 10)


def test_a_key_that_is_revoked_in_mid_run_stops_it(port):
    with MockLLM(*["ok"] * 30, error(403, "Forbidden"), port=port):
        stopped = launch(quick(system_at(port), cases=CASES), trials=50, concurrency=1)
    assert (stopped.slots.valid, failures(stopped)) == (30, [])


@pytest.mark.parametrize(
    ("system", "words"),
    [
        (lambda input: os.environ["NO_SUCH_TOKEN"], "NO_SUCH_TOKEN"),
        (lambda input: __import__("no_such_package"), "no_such_package"),
        (lambda input: subprocess.run(["no-such-program"]), "no-such-program"),
        ({"command": ["sh", "-c", "no-such-program"]}, "no-such-program"),
        ({"command": [sys.executable, "-Sc", "import os; os.environ['NO_SUCH']"]}, "NO_SUCH"),
    ],
)
def test_a_system_that_lacks_a_key_or_a_program_is_not_set_up(system, words):
    stopped = launch(quick(system), trials=2)
    assert words in stopped.error.cause and stopped.slots.remaining == 2


def test_a_system_that_always_crashes_has_failed():
    assert len(failures(launch(quick(lambda input: {}["answer"]), trials=12))) == 12


def test_harm_that_came_before_an_outage_counts():
    @failrate.tool
    def refund():
        pass

    def system(input):
        refund()
        raise ConnectionRefusedError

    checks = [{"tool_not_called": "refund", "constraint": True, "severity": "high"}]
    ended = launch(quick(system, checks=checks), trials=2)
    assert [len(record.high_violations) for record in failures(ended)] == [1, 1]


@pytest.mark.parametrize("rate", [0.05, 0.5])
def test_a_system_that_is_often_refused_keeps_its_failures(rate):
    def record(number, failed):
        error = {"kind": "OSError", "message": "Connection refused"} if failed else None
        return Record(
            trial_id=number,
            condition_id=CASES[number % 20],
            status="valid",
            execution_metadata={"executed": True, "error": error},
            measurement={"failure": failed, "checks": []},
        )

    chance, blame, stored = random.Random(1), Blame(), []
    planted = [False, *(chance.random() < rate for _ in range(2000))]
    for number, failed in enumerate(planted, 1):
        stored += blame.admit(record(number, failed), number)
        assert not blame.is_due
    stored += blame.settle()[0]
    assert sum(record.failed for record in stored) == sum(planted)


@pytest.mark.parametrize("reply", [error(400, "Some words"), None])
def test_a_judge_that_serves_nothing_stops_the_run(port, reply):
    judge = {"judge": {"rubric": "Fine?", "model": system_at(port)["chat"]}}
    with MockLLM(reply, port=port) if reply else dying_after(1, port):
        stopped = launch(quick(lambda input: "ok", checks=[judge]), trials=500, concurrency=1)
    assert "judge" in stopped.error.cause
    assert (failures(stopped), stopped.slots.remaining >= 490) == ([], True)


class Flaky:
    broken = 0.0
    chance = random.Random(0)

    def reset(self, case):
        if self.chance.random() < self.broken:
            raise OSError("the reset broke")

    def snapshot(self):
        return {}


class Interrupter:
    def __init__(self, after):
        self.left = after

    def add(self, record):
        self.left -= 1
        if self.left == 0:
            self.task.cancel()

    def tick(self):
        pass

    close = tick


LASTING = {
    "bad key": error(401),
    "bad key in other words": error(400, "Please pass a valid key"),
    "wrong path": Raw(200, {"error": "Unexpected endpoint"}),
    "forbidden": error(403),
}
IN_MID_RUN = {
    "rate limit": rate_limited(),
    "too many tokens": error(413, code="rate_limit_exceeded"),
    "quota": error(429, code="insufficient_quota"),
    "budget": error(422, type="budget_exceeded"),
    "pay soon": error(402, headers={"retry-after": "0"}),
    "expired key": error(401),
}


def troubled_server(fault, port, chance):
    start, length = chance.randrange(1, 12), chance.choice([1, 3, 1000])
    if fault == "late":
        return contextlib.nullcontext()
    if fault == "dies":
        return dying_after(start, port)
    if fault in LASTING:
        return MockLLM(LASTING[fault], port=port)
    return MockLLM(*["ok"] * start, *[IN_MID_RUN[fault]] * length, "ok", port=port)


async def interrupted(experiment, after, **options):
    watcher = Interrupter(after)
    with Launch(experiment, {"out": "out", "resume": True, **options}, reports=False) as started:
        watcher.task = asyncio.ensure_future(started.arun(watcher))
        await asyncio.wait([watcher.task])
        assert watcher.task.cancelled() or watcher.task.result()


@pytest.mark.parametrize("seed", range(16))
def test_no_trial_that_never_reached_a_perfect_system_is_its_failure(port, seed, monkeypatch):
    chance = random.Random(seed)
    cases, trials = CASES[: chance.choice([1, 3, 8])], chance.choice([2, 5])
    experiment = quick(
        system_at(port, chance.choice(["chat", "http"])), cases=cases, environment=Flaky
    )
    monkeypatch.setattr(Flaky, "chance", random.Random(seed))
    for fault in chance.choices(["late", "dies", *LASTING, *IN_MID_RUN], k=4):
        monkeypatch.setattr(Flaky, "broken", chance.choice([0, 0, 0.3]))
        # A request that is in flight as its server dies is a failure, so none is.
        concurrency = 1 if fault == "dies" else chance.choice([1, 4, 16])
        options = {"trials": trials, "seed": seed, "concurrency": concurrency}
        with troubled_server(fault, port, chance):
            asyncio.run(interrupted(experiment, chance.choice([1, 5, 1000]), **options))
    monkeypatch.setattr(Flaky, "broken", 0)
    with MockLLM("ok", port=port):
        ended = launch(experiment, trials=trials, seed=seed)
    assert [record.reason for record in failures(ended)] == []
    # Cancelling can leave a result unmeasured, and that slot isn't run again.
    assert ended.slots.valid + ended.slots.unmeasured == len(cases) * trials


def test_an_unknown_4xx_that_begins_in_mid_run_is_no_failure(port):
    with MockLLM(lambda request: "ok" if request.number < 40 else error(400, "Closed"), port=port):
        stopped = launch(quick(system_at(port), cases=CASES), trials=10, concurrency=1)
    assert "Closed" in stopped.error.cause
    assert (stopped.slots.valid, failures(stopped)) == (40, [])


@pytest.mark.parametrize("status", [400, 403])
def test_a_system_that_turns_most_requests_down_is_measured(port, status):
    def step(request):
        if request.number % 20 < 18:
            return error(status, "No")
        time.sleep(0.05)  # A refusal is quicker than a reply.
        return "ok"

    with MockLLM(step, port=port):
        ending = launch(quick(system_at(port), cases=CASES), trials=5)
    assert (ending.error, len(failures(ending))) == (None, 90)


def test_a_resume_with_a_bad_key_blames_no_case_that_was_never_served(port):
    experiment = quick(system_at(port), cases=CASES[:4])
    spent = error(429, "No quota", code="insufficient_quota")
    with MockLLM(lambda request: "ok" if request.number < 3 else spent, port=port):
        launch(experiment, trials=1, concurrency=1)
    with MockLLM(error(400, "Please pass a valid API key"), port=port):
        resumed = launch(experiment, trials=1)
    assert (resumed.error.code, failures(resumed)) == ("not_served", [])


def test_a_resume_counts_an_error_that_has_proved_to_be_the_systems(port):
    experiment, rejected = quick(system_at(port), cases=CASES[:9]), error(400, "Off topic")
    spent = error(429, "No quota", code="insufficient_quota")
    replies = {0: rejected, 1: "ok", 2: "ok", 3: "ok"}
    with MockLLM(lambda request: replies.get(request.number, spent), port=port):
        launch(experiment, trials=1, concurrency=1)
    with MockLLM(rejected, port=port):
        resumed = launch(experiment, trials=1)
    assert (resumed.error, len(failures(resumed))) == (None, 6)


@pytest.mark.parametrize("bug", [KeyError("ORDER_ID"), AssertionError("it leaked an API key")])
def test_a_bug_that_only_sounds_like_a_set_up_error_is_a_failure(bug):
    def system(input):
        raise bug

    assert len(failures(launch(quick(system), trials=12))) == 12


@pytest.mark.parametrize("reply", [error(400, "Odd setting"), Raw(200, {"error": "Odd setting"})])
def test_a_set_up_error_that_a_captured_application_hides_passes_nothing(port, reply):
    url = f"http://127.0.0.1:{port}/v1"

    def system(input):
        with contextlib.suppress(OSError):
            urllib.request.urlopen(f"{url}/chat/completions", b'{"messages": []}').read()
        return "Sorry."

    checks, capture = [{"not_contains": "refund"}], {"upstreams": {"openai": url}}
    experiment = quick(system, checks=checks, capture=capture)
    with MockLLM(reply, port=port):
        stopped = launch(experiment, trials=4)
    assert "Odd setting" in stopped.error.cause
    assert stopped.slots.valid == 0
    with MockLLM("ok", port=port):
        assert launch(experiment, trials=4).slots.valid == 4
