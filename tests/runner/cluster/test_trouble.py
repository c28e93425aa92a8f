"""Workers, drivers and schedulers that die, or were never fit."""

import asyncio
import contextlib
import os
import signal
import socket
import sys
from collections import Counter

import dask.config
import pytest

import failrate
from failrate.errors import BadInput, RunAborted
from support.cluster import Cluster
from support.experiments import count_lines, is_running, outcomes, quick, wait_until

APP = """
    import os, pathlib, signal, time
    import failrate

    HERE = pathlib.Path({here!r})

    def answer(input):
        repeat = failrate.current_trial().repeat
        with open(HERE / "started", "a") as file:
            file.write(f"{{repeat}} {{os.getpid()}} {{os.getcwd()}}\\n")
        while repeat >= int((HERE / "allowed").read_text()):
            time.sleep(0.01)
        return "no" if repeat % 3 == 0 else "ok"
"""


class Held:
    """A run of 16 trials, of which only so many are allowed to end."""

    def __init__(self, project, cluster):
        self.project = project
        self.arguments = ("run", "--out", "out", "--resume", "--dask", cluster.address)
        project.write("app.py", APP.format(here=str(project.path)))
        project.write(
            "experiment.yaml",
            """
            cases: [{id: a, input: a}]
            trial: {target_trials: 16, concurrency: 4}
            system: {python: "app.py:answer"}
            checks: [{equals: ok}]
            """,
        )
        self.allow(0)
        self.driver = project.start(*self.arguments)
        self.wait_for_starts(4)

    def allow(self, count):
        self.project.write("allowing", str(count)).replace(self.project.path / "allowed")

    def wait_for_starts(self, count):
        started = self.project.path / "started"
        wait_until(lambda: count_lines(started) >= count or self.driver.poll() is not None)
        assert self.driver.poll() is None, self.driver.communicate()

    def starts(self):
        lines = (self.project.path / "started").read_text().splitlines()
        return [(int(repeat), int(pid), home) for repeat, pid, home in map(str.split, lines)]

    def wait_until_nothing_runs(self):
        wait_until(lambda: not any(is_running(pid) for _, pid, _ in self.starts()), 45)


@pytest.fixture
def hold(project):
    runs = []
    yield lambda cluster: runs.append(Held(project, cluster)) or runs[-1]
    for run in runs:
        run.driver.kill()
        run.driver.communicate()


def test_a_worker_is_killed_then_the_driver_and_the_run_is_resumed(project, cluster, hold):
    run = hold(cluster)
    assert len({home for *_, home in run.starts()}) == 2
    cluster.add_workers(WORKER_KEY="sk-on-workers")
    cluster.kill(cluster.workers[0])
    run.allow(8)
    run.wait_for_starts(12)
    # The dead worker's trials were collected, not run again, and the new worker takes part.
    assert sorted(outcomes(project.records())) == [("a", repeat) for repeat in range(8)]
    assert Counter(repeat for repeat, *_ in run.starts()) == Counter(range(12))
    assert len({home for *_, home in run.starts()}) == 3

    run.driver.kill()
    held = [pid for repeat, pid, _ in run.starts() if repeat >= 8]
    wait_until(lambda: not any(map(is_running, held)), 45)

    run.allow(16)
    project.failrate(*run.arguments)
    assert len(project.records()) == 16
    assert outcomes(project.records()) == {("a", n): n % 3 == 0 for n in range(16)}


def test_ctrl_c_records_the_trials_under_way_and_ends_them(project, cluster, hold):
    run = hold(cluster)
    run.driver.send_signal(signal.SIGINT)
    _, errors = run.driver.communicate(timeout=90)
    assert run.driver.returncode == 130
    assert f"--resume --dask {cluster.address}" in errors and "Traceback" not in errors
    assert [record["execution_metadata"]["stage"] for record in project.records()] == [
        "interrupted"
    ] * 4
    run.wait_until_nothing_runs()


def crashes_once(project, crash):
    """A second roll of the slot would pass."""
    mark = str(project.path / "crashed")

    def system(input):
        if not os.path.exists(mark):
            open(mark, "x").close()
            crash()
        return "ok"

    return quick(system, trials=3)


def test_a_system_that_takes_its_dask_worker_down_has_failed(project, cluster):
    cluster.kill(cluster.workers[0])
    victim = cluster.workers[0]

    def crash(pid=victim.pid):
        os.kill(pid, signal.SIGKILL)
        os._exit(1)

    async def replace_the_worker():
        running = asyncio.create_task(
            failrate.arun(crashes_once(project, crash), dask=cluster.address, concurrency=1)
        )
        await asyncio.to_thread(victim.wait, 90)
        await asyncio.to_thread(cluster.kill, victim)
        await asyncio.to_thread(cluster.add_workers, WORKER_KEY="sk-on-workers")
        return await running

    run = asyncio.run(replace_the_worker())
    assert [(record.repeat, record.failed) for record in run.records] == [
        (0, True),
        (1, False),
        (2, False),
    ]
    assert "worker_lost" in [warning["code"] for warning in run.summary().to_dict()["warnings"]]


@pytest.mark.parametrize(
    ("isolation", "crash"),
    [("none", lambda: os._exit(1)), ("process", lambda: os.kill(os.getppid(), 9) or os._exit(1))],
    ids=["the station", "the warden"],
)
def test_a_trial_that_is_lost_is_never_rolled_again(project, cluster, isolation, crash):
    experiment = crashes_once(project, crash)
    options = {"dask": cluster.address, "concurrency": 1, "isolation": isolation}
    failrate.run(experiment, "out", **options)
    run = failrate.run(experiment, "out", resume=True, max_failure_rate=0.9, **options)
    lost, *others = run.records
    assert (lost.repeat, lost.status) == (0, "invalid")
    assert lost.execution["error"]["kind"] == "worker_lost"
    assert [(record.repeat, record.failed) for record in others] == [(1, False), (2, False)]


def test_unfit_workers_are_named_and_a_lost_scheduler_stops_the_run(
    project, tmp_path_factory, hold
):
    experiment = quick(lambda input: "ok", trials=1)
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        with (
            dask.config.set({"distributed.comm.timeouts.connect": "1s"}),
            pytest.raises(RunAborted, match=r"has had no workers for 1.*\n.*dask worker"),
        ):
            failrate.run(experiment, dask=cluster.address)

        shadow = project.write("shadow/failrate/__init__.py", "raise ImportError('not here')")
        cluster.add_workers(PYTHONPATH=str(shadow.parents[1]), PYTHONDONTWRITEBYTECODE="1")
        with pytest.raises(RunAborted, match=r"can't be imported: not here.*\nInstall"):
            failrate.run(experiment, dask=cluster.address)
        shadow.write_text("__version__ = '0.0.1'")
        with pytest.raises(RunAborted, match=r"failrate is version 0\.0\.1, not"):
            failrate.run(experiment, dask=cluster.address)

        cluster.add_workers()
        run = hold(cluster)
        cluster.scheduler.kill()
        output, errors = run.driver.communicate(timeout=90)
        assert run.driver.returncode == 4
        assert "went away" in errors and "Traceback" not in errors
        assert "Not every Dask worker could be used" in " ".join(output.split())
        assert {record["execution_metadata"]["stage"] for record in project.records()} == {
            "aborted"
        }


def test_a_scheduler_that_isnt_there_leaves_no_run(project):
    with socket.socket() as closed, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(RunAborted, match=f"no Dask scheduler answers at {address}"):
            failrate.run(quick(lambda input: "ok"), "out", dask=address)
    assert not (project.path / "out").exists()


@pytest.mark.parametrize("address", ["", "127.0.0.1", "tcp://127.0.0.1:port", "http://127.0.0.1:1"])
def test_an_address_that_cant_be_one_is_bad_input(project, address):
    with pytest.raises(BadInput, match="--dask can't use"):
        failrate.run(quick(lambda input: "ok"), dask=address)


def test_without_the_extra_it_says_what_to_install(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(BadInput, match=r"pip install \"dask\[distributed\]\""):
        failrate.run(quick(lambda input: "ok"), dask="tcp://127.0.0.1:1")
