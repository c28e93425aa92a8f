"""Capture as a run uses it: commands, running services, and what stops a run."""

import json
import sys
import threading
import time

import pytest

import failrate
from failrate.capture import attribution
from support.capturing import (
    AGENT,
    HELLO,
    Stub,
    agent,
    assert_each_has_its_own_calls,
    free_port,
    look_up_then_answer,
    post,
    warnings_of,
)
from support.experiments import quick
from support.scripted_model import ScriptedModel

CASES = ["a" * length for length in range(1, 9)]
COMMAND = {"command": [sys.executable, "-S", "agent.py"]}
pytestmark = pytest.mark.usefixtures("project")


def test_a_command_is_measured_with_one_flag(model, project):
    project.write("agent.py", AGENT)
    spec = {
        "system": COMMAND,
        "cases": [{"id": case, "input": case} for case in CASES],
        "checks": [{"tool_called": "look_up"}, {"tool_not_called": "refund"}],
        "prices": {"input_per_million": 1e6, "output_per_million": 0},
    }
    project.write("experiment.yaml", json.dumps(spec))
    project.failrate("run", "--capture", "--trials", 1, "--out", "run")
    records = list(failrate.load("run").records)
    assert_each_has_its_own_calls(records, 8)
    assert {r.execution["usage"]["cost"] for r in records} == {110}
    assert {r.execution["observed"]["model"] for r in records} == {"scripted-1"}
    assert "without the model aren" in (project.path / "run/report.html").read_text()
    assert "look_up" in project.failrate("show", "run", "--trial", 1).out
    refused = project.failrate("run", "--resume", "--out", "run", code=2)
    assert "capture was true, and is now false" in refused.words


def test_a_commands_own_variable_is_redirected(project, monkeypatch):
    project.write("agent.py", AGENT.replace("OPENAI_BASE_URL", "MY_LLM_URL"))
    with ScriptedModel(look_up_then_answer) as served:
        monkeypatch.setenv("MY_LLM_URL", served.base_url)
        run = failrate.run(quick(COMMAND, capture={"env": {"MY_LLM_URL": "openai"}}, trials=1))
        assert_each_has_its_own_calls(run.records, 1)
        with pytest.raises(failrate.RunAborted, match="a variable of its own") as caught:
            failrate.run(quick(COMMAND, capture=True, trials=2))
    assert caught.value.code == "nothing_captured"


def test_a_case_that_needs_no_model_does_not_stop_the_run(model):
    experiment = quick(lambda s: agent(s) if s == "aaa" else "ok", cases=CASES, capture=True)
    assert [r.failed for r in failrate.run(experiment, trials=2).records] == [False] * 16


def test_limits_resume_and_shards_count_captured_tokens(model):
    experiment = quick(lambda said: agent(said), capture=True, trials=6)
    run = failrate.run(experiment, "run", max_tokens=200, concurrency=1)
    assert len(list(run.records)) == 2
    assert_each_has_its_own_calls(failrate.run(experiment, "run", resume=True).records, 6)
    for shard in "12":
        failrate.run(experiment, shard, shard=f"{shard}/2", seed=1)
    assert_each_has_its_own_calls(failrate.load("1", "2").records, 6)


def test_a_model_that_changes_in_mid_run_is_noticed():
    def answer(received):
        name = b"scripted-1" if len(upstream.received) < 4 else b"scripted-2"
        return 200, {}, HELLO.replace(b"scripted-1", name)

    with Stub(answer) as upstream:
        assert "system_changed" in warnings_of(run_on(upstream, forgiving, trials=6))


def forgiving(said, base):
    try:
        return agent(said, base=base)
    except OSError:
        return "Sorry, something went wrong."


def run_on(upstream, system, trials=20):
    capture = {"upstreams": {"openai": upstream.base_url}}
    experiment = quick(lambda said: system(said, upstream.base_url), capture=capture)
    return failrate.run(experiment, "run", trials=trials, concurrency=1)


def error(code):
    return json.dumps({"error": {"message": "no", "code": code}}).encode()


@pytest.mark.parametrize(
    ("status", "said", "code"),
    [(401, "invalid_api_key", "auth"), (429, "insufficient_quota", "quota")],
)
def test_a_bad_key_or_spent_quota_stops_the_run_though_the_application_hides_it(status, said, code):
    def after_the_headers():
        time.sleep(0.05)
        yield error(said)

    with Stub(lambda _: (status, {}, after_the_headers())) as upstream:
        with pytest.raises(failrate.RunAborted) as caught:
            run_on(upstream, forgiving)
        assert (caught.value.code, len(upstream.received)) == (code, 1)
    assert [record.failed for record in failrate.load("run").records] == [None]


def test_an_upstream_that_is_down_is_not_the_systems_failure():
    with Stub() as upstream:
        pass
    with pytest.raises(failrate.RunAborted, match="can't connect"):
        run_on(upstream, forgiving)
    assert [record.failed for record in failrate.load("run").records] == [None]


def test_an_apology_is_no_pass_if_the_model_never_answers():
    with Stub(lambda _: (500, {}, error("broken"))) as upstream:
        with pytest.raises(failrate.RunAborted, match="none was served: HTTP 500"):
            run_on(upstream, forgiving)
        assert {record.failed for record in failrate.load("run").records} == {None}


def test_a_lasting_rate_limit_is_invalid_and_one_that_a_retry_gets_past_is_not():
    statuses = iter([429, 200, 429, 429])

    def answer(received):
        status = next(statuses)
        return status, {"retry-after": "0"}, HELLO if status == 200 else error("rate_limit")

    def tries_twice(said, base):
        return "ok" if "ok" in (forgiving(said, base) for _ in range(2)) else "Sorry."

    with Stub(answer) as upstream:
        first, second = run_on(upstream, tries_twice, trials=2).records
    assert (first.failed, first.execution["usage"]["retries"]) == (False, 1)
    assert (second.failed, second.stage) == (None, "rate_limit")


def service(port, passes_on=lambda said: True, before=lambda said: None):
    """A running service, which is pointed at the recorder's port."""

    def answer(received):
        said = json.loads(received.body)
        before(said)
        trace = received.headers["traceparent"][:36] + "0123456789abcdef-01"
        headers = {"traceparent": trace} if passes_on(said) else {}
        try:
            output = agent(said, lambda *sent: post(*sent, headers), f"http://127.0.0.1:{port}/v1")
        except OSError:
            output = "refused"
        return 200, {}, json.dumps(output).encode()

    return Stub(answer)


def test_a_service_that_passes_on_trace_context_runs_trials_side_by_side(model):
    port, together, begun = free_port(), threading.Barrier(7, timeout=20), []

    def after_the_first(said):
        begun.append(said)
        if len(begun) > 1:
            together.wait()

    with service(port, before=after_the_first) as running:
        system = {"http": running.root}
        run = failrate.run(quick(system, cases=CASES, capture={"port": port}, trials=1))
    assert_each_has_its_own_calls(run.records, 8)
    assert "one_at_a_time" not in warnings_of(run)


def test_a_service_without_trace_context_runs_one_trial_at_a_time(model):
    port = free_port()
    with service(port, lambda said: False) as running:
        system = {"http": running.root}
        run = failrate.run(quick(system, cases=CASES, capture={"port": port}, trials=2))
    assert_each_has_its_own_calls(run.records, 16)
    assert "traceparent" in warnings_of(run)["one_at_a_time"]


def test_a_call_without_trace_context_among_several_trials_is_nobodys(model):
    port, together, begun = free_port(), threading.Barrier(2, timeout=20), []

    def after_the_first(said):
        begun.append(said)
        if len(begun) > 1:
            together.wait()

    with service(port, lambda said: len(begun) == 1, after_the_first) as running:
        checks = [{"tool_not_called": "refund"}]
        experiment = quick({"http": running.root}, checks=checks, capture={"port": port}, trials=3)
        run = failrate.run(experiment)
    assert [record.failed for record in run.records] == [False, None, None]
    assert "4 model calls" in warnings_of(run)["unattributed_calls"]


def test_a_timed_out_trials_late_call_is_not_given_to_the_next(model, monkeypatch):
    monkeypatch.setattr(attribution, "_QUIET", 0.8)
    port, begun = free_port(), []

    def second_is_slow(said):
        begun.append(said)
        time.sleep({2: 0.9, 3: 0.3}.get(len(begun), 0))

    with service(port, lambda said: False, second_is_slow) as running:
        system, capture = {"http": running.root}, {"port": port}
        run = failrate.run(quick(system, capture=capture, trials=3, trial={"timeout": 0.7}))
    first, late, last = run.records
    assert late.execution["error"]["kind"] == "timeout"
    assert_each_has_its_own_calls([first, last], 2)
    assert "1 model call " in warnings_of(run)["unattributed_calls"]


def test_a_service_that_is_not_pointed_at_the_recorder_is_told_the_address():
    port = free_port()
    with Stub(lambda _: (200, {}, b'"ok"')) as running:
        experiment = quick({"http": running.root}, capture={"port": port}, trials=50)
        with pytest.raises(
            failrate.RunAborted, match=f"OPENAI_BASE_URL=http://127.0.0.1:{port}/v1"
        ):
            failrate.run(experiment)
    assert len(running.received) < 10


@pytest.mark.parametrize(
    ("system", "capture", "message"),
    [
        (str, {"upstreams": {"opnai": "http://127.0.0.1:1"}}, "Did you mean `openai`"),
        (str, {"upstreams": {"openai": "127.0.0.1:1"}}, "not an HTTP address"),
        (str, {"upstream": {}}, "Did you mean `upstreams`"),
        (str, {"env": {"URL": "http://127.0.0.1:1"}}, "not a provider"),
        (str, {"env": {"A=B": "openai"}}, "name of an environment variable"),
        (str, {"port": 0}, "capture.port"),
        (str, "sometimes", "Write `capture: true`"),
        (str, {"port": 9, "upstreams": {"openai": "http://localhost:9"}}, "recorder's own address"),
        ({"http": "http://127.0.0.1:1"}, True, "needs a fixed address"),
    ],
)
def test_bad_settings_are_refused_before_any_trial(project, system, capture, message):
    with pytest.raises(failrate.BadInput, match=message):
        failrate.run(quick((lambda said: said) if system is str else system, capture=capture))
    assert not (project.path / "runs").exists()


def test_a_port_in_use_and_dask_are_refused():
    with Stub() as taken, pytest.raises(failrate.BadInput, match="already in use"):
        failrate.run(quick(lambda said: said, capture={"port": taken.server_port}))
    with pytest.raises(failrate.BadInput, match="--shard"):
        failrate.run(quick(lambda said: said, capture=True), dask="127.0.0.1:1")
