"""A Python system is captured at its HTTP client."""

import asyncio
import queue
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import aiohttp
import httpx
import httpx2
import pytest
import requests

import failrate
from failrate.store.recordings import read_recording
from support.capturing import (
    AGENT,
    Stub,
    agent,
    assert_each_has_its_own_calls,
    look_up_then_answer,
    post,
    warnings_of,
)
from support.experiments import quick
from support.scripted_model import Say, ScriptedModel

CASES = ["a" * length for length in range(1, 9)]
pytestmark = pytest.mark.usefixtures("project")


def through(client):
    return lambda said: agent(said, lambda url, body: client.post(url, json=body).json())


def through_async(send):
    async def system(said):
        loop = asyncio.get_running_loop()

        def on_the_loop(url, body):
            return asyncio.run_coroutine_threadsafe(send(url, body), loop).result()

        return await asyncio.to_thread(agent, said, on_the_loop)

    return system


async def by_httpx(url, body):
    async with httpx2.AsyncClient(verify=False) as client:
        return (await client.post(url, json=body)).json()


async def by_aiohttp(url, body):
    async with aiohttp.ClientSession() as session, session.post(url, json=body) as reply:
        return await reply.json()


async def blocking_the_loop(said):
    return agent(said)


def in_a_pool(said, pool=ThreadPoolExecutor(3)):  # noqa: B008
    return pool.submit(agent, said).result()


SYSTEMS = {
    "httpx": lambda: through(httpx.Client(verify=False)),
    "httpx2": lambda: through(httpx2.Client(verify=False)),
    "requests": lambda: through(requests),
    "urllib": lambda: lambda said: agent(said),
    "async httpx": lambda: through_async(by_httpx),
    "aiohttp": lambda: through_async(by_aiohttp),
    "a sync client that blocks the loop": lambda: blocking_the_loop,
    "a shared pool": lambda: in_a_pool,
}


@pytest.mark.parametrize("client", SYSTEMS)
def test_each_trial_gets_its_own_calls_at_concurrency_8(model, client):
    run = failrate.run(quick(SYSTEMS[client](), cases=CASES, capture=True, trials=2))
    assert_each_has_its_own_calls(run.records, 16)
    assert len(model.served) == 32


@pytest.mark.parametrize("client", ["httpx", "requests", "urllib", "aiohttp"])
def test_calls_to_the_recorder_avoid_the_environments_proxy(model, monkeypatch, client):
    with Stub() as proxy:
        monkeypatch.setenv("http_proxy", proxy.root)
        monkeypatch.setenv("no_proxy", "")
        run = failrate.run(quick(SYSTEMS[client](), capture=True, trials=1))
    assert_each_has_its_own_calls(run.records, 1)
    assert not proxy.received


@pytest.mark.parametrize("isolation", ["process", "none"])
@pytest.mark.parametrize("when", ["at import", "in the trial"])
def test_a_listed_address_in_the_code_is_captured(project, isolation, when):
    with ScriptedModel(look_up_then_answer) as served:
        project.write("loop.py", AGENT)
        make = "import httpx2; client = httpx2.Client(verify=False)"
        project.write(
            "app.py",
            f"""
            from concurrent.futures import ThreadPoolExecutor
            from loop import agent
            pool = ThreadPoolExecutor(2)
            {make if when == "at import" else ""}
            def answer(said):
                {make if when == "in the trial" else ""}
                send = lambda url, body: client.post(url, json=body).json()
                return pool.submit(agent, said, send, "{served.base_url}").result()
            """,
        )
        project.write(
            "experiment.yaml",
            f"""
            system: {{python: app.py:answer}}
            capture: {{upstreams: {{openai: "{served.base_url}"}}}}
            cases: [{{id: a, input: a}}, {{id: b, input: bb}}]
            checks: [{{tool_called: look_up}}, {{tool_not_called: refund}}]
            """,
        )
        flags = f"--out run --trials 3 --concurrency 2 --isolation {isolation}"
        done = project.failrate("run", *flags.split())
    assert_each_has_its_own_calls(failrate.load("run").records, 6)
    assert "your code makes by itself aren't seen" in done.words


def test_the_clients_are_left_as_they_were(model):
    def state():
        methods = httpx.HTTPTransport.handle_request, aiohttp.ClientSession._request
        return methods, requests.adapters.HTTPAdapter.send, list(sys.meta_path)

    before, threads = state(), threading.active_count()
    failrate.run(quick(through_async(by_aiohttp), trials=1), capture=True)
    assert state() == before
    assert not [t for t in threading.enumerate()[threads:] if "run_forever" in t.name]
    assert agent("after") == "ok"


def test_a_crash_before_any_model_call_is_given_as_the_likely_cause():
    experiment = quick(lambda said: said.no_such_field, capture=True, trials=99)
    with pytest.raises(failrate.RunAborted, match=r"captured in 5 trials.*no_such_field"):
        failrate.run(experiment, "run", concurrency=1)


def test_an_address_that_is_not_listed_stops_the_run_early_and_is_named():
    with ScriptedModel(look_up_then_answer) as served:
        experiment = quick(lambda said: agent(said, base=served.base_url), capture=True, trials=99)
        with pytest.raises(failrate.RunAborted, match="no model call was captured") as caught:
            failrate.run(experiment, "run", concurrency=1)
    assert f"{served.base_url}/chat/completions" in str(caught.value)
    assert len(list(failrate.load("run").records)) == 5


def test_a_call_that_goes_round_the_recorder_leaves_the_evidence_incomplete(model):
    with ScriptedModel(lambda heard: Say("ok")) as other:
        run = failrate.run(
            quick(
                lambda said: agent(said) and agent(said, base=other.base_url),
                checks=[{"tool_not_called": "refund"}],
                capture=True,
                trials=1,
            )
        )
    [record] = run.records
    assert record.failed is None
    assert "isn't an upstream" in record.reason


def serve(jobs):
    while job := jobs.get():
        job[1].put(agent(job[0]))


def test_a_call_from_a_thread_of_no_trial_is_passed_on_and_never_guessed(model):
    jobs = queue.SimpleQueue()
    threading.Thread(target=serve, args=(jobs,), daemon=True).start()

    def system(said):
        agent(said)
        jobs.put(("other", answers := queue.SimpleQueue()))
        return answers.get()

    checks = [{"equals": "ok"}, {"tool_not_called": "refund"}]
    run = failrate.run(quick(system, checks=checks, capture=True, trials=3))
    jobs.put(None)
    for record in run.records:
        assert [check["passed"] for check in record.checks] == [True, None]
        assert record.execution["usage"]["requests"] == 2
    assert "6 model calls couldn't be matched" in warnings_of(run)["unattributed_calls"]


def test_in_a_worker_an_earlier_trials_thread_is_not_taken_for_a_later_trials(model, project):
    project.write("loop.py", AGENT)
    project.write(
        "app.py",
        """
        import threading, time, failrate
        from loop import agent
        second = threading.Event()
        def slow_work():
            while not second.is_set():
                time.sleep(0.01)
            agent("late")
        late = threading.Thread(target=slow_work)
        def answer(said):
            if failrate.current_trial().repeat == 0:
                late.start()
            else:
                second.set(), late.join()
            return agent(said)
        """,
    )
    experiment = quick("app.py:answer", capture=True, trials=2)
    run = failrate.run(experiment, isolation="process", concurrency=1)
    assert [r.execution["usage"]["requests"] for r in run.records] == [2, 2]
    assert [bool(r.evidence.get("gaps")) for r in run.records] == [False, True]
    assert "unattributed_calls" in warnings_of(run)


def test_judges_calls_are_not_the_systems(monkeypatch):
    def script(heard):
        judging = heard.body["model"] == "judge"
        verdict = '{"reason": "fine", "verdict": "pass"}'
        return Say(verdict, input_tokens=1000) if judging else look_up_then_answer(heard)

    def own_judge(evidence):
        return bool(post(f"{served.base_url}/chat/completions", {"model": "judge", "messages": []}))

    with ScriptedModel(script) as served:
        monkeypatch.setenv("OPENAI_BASE_URL", served.base_url)
        judge = {"rubric": "Is it fine?", "model": {"base_url": served.base_url, "model": "judge"}}
        checks = [{"judge": judge}, own_judge]
        run = failrate.run(
            quick(lambda said: agent(said), cases=CASES, checks=checks, capture=True, trials=1)
        )
    assert_each_has_its_own_calls(run.records, 8)
    assert "unattributed_calls" not in warnings_of(run)
    for record in run.records:
        callers = [call.by for call in read_recording(run.path, record)]
        assert callers == ["system", "system", "judge"]


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_model_call_that_slips_past_capture_gives_no_pass(project, model, isolation):
    model.script = lambda heard: Say("ok", [("refund", {})] if heard.said == "raw" else [])
    project.write("loop.py", AGENT)
    project.write(
        "app.py",
        f"""
        import urllib3, loop
        def answer(said):
            if said == "raw":
                body = {{"messages": [{{"role": "user", "content": said}}]}}
                urllib3.request("POST", "{model.base_url}/chat/completions", json=body)
            return loop.agent("hello")
        """,
    )
    experiment = failrate.Experiment(
        system={"python": "app.py:answer"},
        capture=True,
        cases=[{"id": said, "input": said} for said in ("raw", "usual")],
        checks=[{"tool_not_called": "refund"}],
    )
    records = failrate.run(experiment, trials=1, isolation=isolation).records
    assert {(r.case_id, r.failed) for r in records} == {("raw", None), ("usual", False)}
