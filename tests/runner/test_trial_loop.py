import asyncio
import dataclasses
import itertools
import random
import sqlite3
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pydantic
import pytest

import failrate
from support.experiments import outcomes, quick

pytestmark = pytest.mark.usefixtures("project")


def counts(run):
    trials = run.summary()["trials"]
    return trials["valid"], trials["invalid"], trials["failed"]


def test_a_crash_stays_in_the_denominator():
    def system(_):
        repeat = failrate.current_trial().repeat
        if repeat >= 8:
            raise KeyError("lost")
        return "ok" if repeat < 6 else "wrong"

    run = failrate.run(quick(system))
    assert counts(run) == (10, 0, 4)
    assert run.summary()["failure_rate"] == 0.4
    crash = next(record for record in run.records if record.repeat == 9)
    assert crash.execution["error"]["kind"] == "KeyError"
    assert 'raise KeyError("lost")' in crash.execution["error"]["detail"]


def test_a_broken_check_makes_an_invalid_trial():
    def check(evidence):
        return [True, False, float("nan")][evidence.output]

    run = failrate.run(quick(lambda _: failrate.current_trial().repeat, checks=[check], trials=4))
    assert counts(run) == (2, 2, 1)
    assert run.summary()["invalid_by_stage"] == {"measure": 2}
    assert sorted(record.evidence["output"] for record in run.records) == [0, 1, 2, 3]


class Ledger:
    def __init__(self):
        self.rows = []

    def reset(self, case):
        self.rows = []

    def verify(self, case):
        return not self.rows

    def snapshot(self):
        return {"rows": self.rows}


def write_row(input, env):
    env.rows.append(input)
    return "ok"


def test_snapshots_are_taken_before_and_after():
    (record,) = failrate.run(quick(write_row, environment=Ledger, trials=1)).records
    assert (record.evidence["before"], record.evidence["after"]) == ({"rows": []}, {"rows": ["a"]})


class IdleReset(Ledger):
    def reset(self, case):
        pass


class IdleResetWithoutVerify:
    __init__, reset, snapshot = Ledger.__init__, IdleReset.reset, Ledger.snapshot


@pytest.mark.parametrize("environment", [IdleReset, IdleResetWithoutVerify])
def test_a_reset_that_does_nothing_gives_invalid_trials(environment):
    run = failrate.run(quick(write_row, environment=environment))
    assert counts(run) == (1, 9, 0)
    assert run.summary()["invalid_by_stage"] == {"verify": 9}


@pytest.mark.parametrize(
    ("method", "stage"), [("reset", "reset"), ("verify", "verify"), ("snapshot", "evidence")]
)
def test_a_broken_environment_is_never_the_systems_fault(method, stage):
    calls = []
    broken = type("Broken", (Ledger,), {method: lambda *_: 1 / 0})
    run = failrate.run(quick(calls.append, environment=broken, trials=2))
    assert [(record.stage, record.failed) for record in run.records] == [(stage, None)] * 2
    assert all("ZeroDivisionError" in record.reason for record in run.records)
    assert calls == []


def test_each_lane_has_an_environment_and_closes_it():
    closed = []
    together = threading.Barrier(3, timeout=60)

    class Closing(Ledger):
        def close(self):
            closed.append(self)

    def system(input, env):
        together.wait()
        return write_row(input, env)

    run = failrate.run(quick(system, environment=Closing, trials=6), concurrency=3)
    assert counts(run) == (6, 0, 0)
    assert len(set(map(id, closed))) == len(closed) == 3


def test_one_environment_object_is_never_shared():
    with pytest.raises(failrate.BadInput, match="share the one environment"):
        failrate.run(quick(write_row, environment=Ledger()), concurrency=2)


class Database:
    def reset(self, case):
        self.connection = sqlite3.connect(":memory:")


def query(_, env):
    return env.connection.execute("select 'ok'").fetchone()[0]


async def query_async(_, env):
    return query(_, env)


@pytest.mark.parametrize("system", [query, query_async])
def test_the_system_and_its_environment_share_a_thread(system):
    assert counts(failrate.run(quick(system, environment=Database), concurrency=4)) == (10, 0, 0)


def coin(_):
    return "ok" if random.Random(failrate.current_trial().seed).random() < 0.5 else "no"


def test_the_seed_alone_decides_the_outcomes():
    experiment = quick(coin, cases="abcde")
    one, eight, other = (
        outcomes(failrate.run(experiment, seed=seed, concurrency=concurrency).records)
        for seed, concurrency in ((7, 1), (7, 8), (8, 8))
    )
    assert one == eight != other
    assert 10 < sum(one.values()) < 40


def test_trials_run_in_shuffled_rounds_with_seeds_of_their_own():
    records = list(failrate.run(quick(coin, cases="abcdef"), seed=1, concurrency=1).records)
    rounds = [records[start : start + 6] for start in range(0, 60, 6)]
    assert [{record.repeat for record in part} for part in rounds] == [{n} for n in range(10)]
    assert len({"".join(record.case_id for record in part) for part in rounds}) > 5
    assert len({record["seed"] for record in records}) == 60


def test_nothing_is_cached():
    numbers = itertools.count()
    experiment = quick(lambda _: next(numbers), trials=4)
    runs = [failrate.run(experiment, seed=1) for _ in range(2)]
    assert len({record.evidence["output"] for run in runs for record in run.records}) == 8


def test_a_trial_cannot_change_the_next_ones_input():
    def system(input):
        input["items"].append("more")
        return input["items"]

    case = {"id": "a", "input": {"items": ["one"]}}
    run = failrate.run(quick(system, cases=[case], checks=[{"equals": ["one", "more"]}], trials=3))
    assert counts(run) == (3, 0, 0)
    assert [record.evidence["input"] for record in run.records] == [{"items": ["one"]}] * 3


def test_a_record_is_on_disk_before_the_next_trial_starts(project):
    experiment = quick(lambda _: len(project.records()), trials=4)
    run = failrate.run(experiment, "out", concurrency=1)
    assert [record.evidence["output"] for record in run.records] == [0, 1, 2, 3]


@dataclasses.dataclass
class Point:
    x: int


class Reply(pydantic.BaseModel):
    text: str


class Hostile:
    def __repr__(self):
        raise RuntimeError


def test_no_output_costs_a_record(project):
    loop = []
    loop.append(loop)
    expected = {
        "bytes": (b"caf\xc3\xa9\xff", "café\\xff"),
        "nan": ([float("nan"), -float("inf")], ["NaN", "-Infinity"]),
        "surrogate": ("a\ud83db", "a\\ud83db"),
        "separator": ("a\u2028b", "a\u2028b"),
        "dataclass": (Point(1), {"x": 1}),
        "pydantic": (Reply(text="hi"), {"text": "hi"}),
        "keys": ({1: {2}, None: (3,)}, {"1": [2], "null": [3]}),
        "huge": (10**30 + 1, 10**30 + 1),
        "loop": (loop, ["[circular reference]"]),
        "hostile": (Hostile(), "<Hostile object>"),
        "stream": ((piece for piece in "ab"), "ab"),
    }
    run = failrate.run(quick(lambda name: expected[name][0], cases=expected, trials=1), "out")
    stored = {record["case_id"]: record["evidence"]["output"] for record in project.records()}
    assert stored == {name: pair[1] for name, pair in expected.items()}
    assert counts(run) == (11, 0, 11)
    assert (project.path / "out" / "report.html").read_text(encoding="utf-8")


async def cancels_itself(_):
    raise asyncio.CancelledError


async def exits(_):
    sys.exit(3)


def own_timeout(_):
    raise TimeoutError("the upstream timed out")


@pytest.mark.parametrize(
    ("system", "kind"),
    [
        (lambda _: sys.exit(0), "SystemExit"),
        (exits, "SystemExit"),
        (cancels_itself, "CancelledError"),
        (own_timeout, "TimeoutError"),
    ],
)
def test_whatever_the_system_raises_is_one_failure(system, kind):
    records = list(failrate.run(quick(system, trials=2)).records)
    assert [(item.failed, item.execution["error"]["kind"]) for item in records] == [
        (True, kind)
    ] * 2


def spins(input):
    while input == "a":
        pass
    return "ok"


async def sleeps(input):
    await asyncio.sleep(600 if input == "a" else 0)
    return "ok"


async def ignores_cancellation(input):
    for _ in range(2 if input == "a" else 0):
        try:
            await asyncio.sleep(600)
        except asyncio.CancelledError:
            continue
    return "ok"


@pytest.mark.parametrize("system", [spins, sleeps, ignores_cancellation])
def test_a_timeout_without_isolation_is_a_failure(system):
    run = failrate.run(quick(system, cases="ab", trial={"timeout": 1}, trials=1), concurrency=1)
    errors = {record.case_id: record.execution["error"] for record in run.records}
    assert errors == {
        "a": {"kind": "timeout", "message": "the system timed out after 1 s"},
        "b": None,
    }


def test_an_answer_that_blocked_past_the_timeout_is_late():
    async def system(_):
        time.sleep(0.1)
        return "ok"

    assert counts(failrate.run(quick(system, trial={"timeout": 0.05}, trials=1))) == (1, 0, 1)


def test_a_coroutine_that_blocks_the_loop_times_out_alone():
    async def system(input):
        await asyncio.sleep(0)
        if input == "a":
            time.sleep(2.5)
        await asyncio.sleep(0.01)
        return "ok"

    run = failrate.run(quick(system, cases="abc", trial={"timeout": 2}, trials=1))
    assert [record.case_id for record in run.records if record.failed] == ["a"]


@failrate.tool
def wipe(path="/"):
    return path


def test_tools_that_are_called_in_threads_are_evidence():
    pool = ThreadPoolExecutor(2)

    def system(input):
        pool.submit(wipe, input).result()
        thread = threading.Thread(target=wipe, args=[input])
        thread.start()
        thread.join()

    with pool:
        records = list(failrate.run(quick(system, cases="abcd")).records)
    for record in records:
        assert [event["result"] for event in record.evidence["events"]] == [record.case_id] * 2


def test_a_tools_default_arguments_count_as_given():
    check = {"tool_not_called": {"tool": "wipe", "arguments": {"path": "/"}}}
    assert counts(failrate.run(quick(lambda _: wipe(), checks=[check]))) == (10, 0, 10)


def test_a_verify_that_returns_a_pair_accepts_nothing():
    pair = type("Pair", (Ledger,), {"verify": lambda self, case: (False, "dirty")})
    assert counts(failrate.run(quick(write_row, environment=pair))) == (0, 10, 0)


def test_environments_and_checks_have_timeouts():
    class Stuck(Ledger):
        def reset(self, case):
            spins(case.id)

    experiment = quick(
        lambda input: input,
        cases="ab",
        environment=Stuck,
        checks=[lambda evidence: spins("a")],
        trial={"step_timeout": 0.5, "target_trials": 1},
    )
    records = list(failrate.run(experiment).records)
    assert {record.case_id: record.stage for record in records} == {"a": "reset", "b": "measure"}
    assert all("timed out after 0.5 s" in record.reason for record in records)


def test_invalid_on_moves_the_boundary():
    def system(input):
        raise {"a": ConnectionResetError, "b": ValueError}[input]

    run = failrate.run(quick({"python": system, "invalid_on": ["ConnectionError"]}, cases="ab"))
    assert counts(run) == (10, 10, 10)
    assert run.summary()["invalid_by_stage"] == {"execute": 10}


def test_a_constraint_is_checked_after_a_crash():
    def system(input, env):
        write_row(input, env)
        raise RuntimeError("after the damage")

    safe = {"expr": "before.rows == after.rows", "name": "safe", "constraint": True}
    run = failrate.run(quick(system, environment=Ledger, checks=[{"equals": "ok"}, safe], trials=1))
    (record,) = run.records
    assert [(check["name"], check["passed"]) for check in record.checks] == [("safe", False)]
    assert record.failed


def test_what_a_trial_reports_reaches_its_record(project):
    @failrate.tool
    def look_up(account, detail=False):
        return {"balance": 5}

    def system(input):
        trial = failrate.current_trial()
        print("thinking about", input)
        trial.log({"type": "thought", "text": input})
        look_up("A-17")
        trial.usage(input_tokens=3, output_tokens=1)
        trial.usage(input_tokens=4, cost=0.5)
        trial.observe(model="m-1", request_id=f"r-{input}")
        (trial.workdir / "note").write_text(input)
        return [str(trial.workdir), len(list(trial.workdir.iterdir()))]

    run = failrate.run(quick(system, cases="ab", trials=1), "out")
    for record in run.records:
        thought, call = record.evidence["events"]
        assert thought == {"type": "thought", "text": record.case_id, "event_id": "fr-1"}
        assert (call["tool"], call["arguments"]) == ("look_up", {"account": "A-17"})
        assert call["defaults"] == {"detail": False}
        assert call["result"] == {"balance": 5}
        assert record.execution["usage"] == {"input_tokens": 7, "output_tokens": 1, "cost": 0.5}
        assert record.execution["printed"] == f"thinking about {record.case_id}\n"
        folder, files = record.evidence["output"]
        assert files == 1
        assert not (project.path / folder).exists()
    manifest = run.source.manifest
    assert manifest["observed"]["models"] == ["m-1"]
    assert manifest["observed"]["usage"] == {"input_tokens": 14, "output_tokens": 2, "cost": 1}
    assert set(manifest["observed"]["request_ids"].values()) == {"r-a", "r-b"}
    assert manifest["controlled"]["system"]["kind"] == "python"
    assert manifest["latent"]
    assert look_up("outside a trial") == {"balance": 5}


def test_a_conversation_reaches_a_function_as_a_list():
    case = {"id": "a", "turns": ["hello", "bye"]}
    check = {"equals": "HELLO", "of": "turns[0].output"}
    experiment = quick(lambda turns: [t.upper() for t in turns], cases=[case], checks=[check])
    assert counts(failrate.run(experiment)) == (10, 0, 0)


def test_run_works_inside_a_running_loop_as_in_a_notebook():
    async def cell():
        return failrate.run(quick(sleeps, cases="b")), await failrate.arun(quick(sleeps, cases="b"))

    assert [counts(run) for run in asyncio.run(cell())] == [(10, 0, 0)] * 2


def test_cancelling_arun_records_the_trials_under_way(project):
    async def main():
        started = asyncio.Event()

        async def system(_):
            started.set()
            await asyncio.sleep(600)

        task = asyncio.create_task(failrate.arun(quick(system), "out", concurrency=1))
        await started.wait()
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(main())
    assert [item["execution_metadata"]["stage"] for item in project.records()] == ["interrupted"]


def test_a_slow_trial_holds_up_no_other_lane():
    finished = []

    async def system(_):
        while failrate.current_trial().repeat == 0 and len(finished) < 29:
            await asyncio.sleep(0.001)
        finished.append(1)
        return "ok"

    run = failrate.run(quick(system, trials=30, trial={"timeout": 60}), concurrency=2)
    assert counts(run) == (30, 0, 0)
