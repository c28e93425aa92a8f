import os
import signal
import time

import pytest

import failrate
from support.experiments import is_running, outcomes, quick, wait_until

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="process isolation needs POSIX")

AGENT = """
    import asyncio, ctypes, os, pathlib, random, signal, sqlite3, subprocess, sys, threading
    import failrate

    HERE = pathlib.Path(__file__).parent
    DATABASE = sqlite3.connect(":memory:")

    def note(*pids):
        with open(HERE / "pids", "a") as file:
            file.write("".join(f"{pid}\\n" for pid in pids))

    @failrate.tool
    def pay(amount):
        ctypes.string_at(0)

    def agent(input):
        note(os.getpid())
        print("working on", input)
        if input == "spins":
            children = [
                subprocess.Popen(["sleep", "600"], start_new_session=own) for own in (False, True)
            ]
            note(*(child.pid for child in children))
            (HERE / "spinning").touch()
            sum(range(10**15))  # Holds the interpreter's lock throughout.
        elif input == "segfaults":
            if sys.platform == "linux":
                note(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            pay(100)
        elif input == "exits":
            os._exit(0)
        elif input == "floods":
            for number in range(100_000):
                print("line", number)
            os.system("echo from a child")
        elif input == "forks":
            if os.fork() == 0:
                signal.pause()
            os._exit(7)
        elif input == "ordinary":
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            DATABASE.execute("select 1")
            asyncio.run(asyncio.sleep(0))
            thread = threading.Thread(target=lambda: failrate.current_trial().log("from a thread"))
            thread.start()
            thread.join()
        return "ok"

    def check(evidence):
        if evidence.case.id == "check-dies":
            os._exit(1)
        while evidence.case.id == "check-spins":
            pass
        return True

    class World:
        def reset(self, case):
            while case.id == "reset-spins":
                pass
            if case.id == "reset-dies":
                os.abort()

        def snapshot(self):
            return {"pid": os.getpid()}

        def close(self):
            (HERE / "closed").touch()

    DICE = random.Random()

    async def draw(_):
        return [DICE.random(), random.random()]
"""


def write_spec(project, cases, extra="", system="agent", timeout=200):
    project.write("agent.py", AGENT)
    listed = ", ".join(f"{{id: {case}, input: {case}}}" for case in cases)
    project.write(
        "spec.yaml",
        f"cases: [{listed}]\nsystem: {{python: 'agent.py:{system}'}}\n"
        f"checks: [{{equals: ok}}, {{python: 'agent.py:check'}}]\n"
        f"trial: {{target_trials: 1, timeout: {timeout}}}\n{extra}",
    )


def survivors(project):
    return [pid for pid in map(int, (project.path / "pids").read_text().split()) if is_running(pid)]


def by_case(project):
    return {record["case_id"]: record for record in project.records()}


@pytest.mark.parametrize("concurrency", [1, 4])
def test_spinning_crashing_and_exiting_each_cost_one_trial(project, concurrency):
    write_spec(project, ["spins", "segfaults", "exits", "works"], timeout=3)
    done = project.failrate("run", "spec.yaml", "--out=out", "--json", "--concurrency", concurrency)
    assert (done.json["trials"]["valid"], done.json["trials"]["failed"]) == (4, 3)
    records = by_case(project)
    assert {case: record["measurement"]["reason"] for case, record in records.items()} == {
        "spins": "the system timed out after 3 s",
        "segfaults": "the process was killed by SIGSEGV",
        "exits": "the process exited with code 0",
        "works": None,
    }
    for case, record in records.items():
        assert record["execution_metadata"]["printed"].startswith(f"working on {case}\n")
    crash = records["segfaults"]
    assert crash["evidence"]["events"][0]["arguments"] == {"amount": 100}
    assert "in pay" in crash["execution_metadata"]["printed"]
    wait_until(lambda: not survivors(project), 5)


@pytest.mark.parametrize("whole_group", [False, True])
def test_workers_die_with_their_parent(project, whole_group):
    write_spec(project, ["spins"])
    (project.path / "tmp").mkdir()
    environment = {"TMPDIR": str(project.path / "tmp")}
    with project.start("run", "spec.yaml", env=environment, start_new_session=True) as parent:
        wait_until((project.path / "spinning").exists)
        assert len(survivors(project)) == 3
        (os.killpg if whole_group else os.kill)(parent.pid, signal.SIGKILL)
        assert "Traceback" not in parent.stderr.read()
    wait_until(lambda: not survivors(project) and not os.listdir(project.path / "tmp"))


def test_a_command_dies_with_the_run(project):
    project.write(
        "spec.yaml",
        f"""
        cases: [{{id: a, input: a}}]
        system: {{command: [sh, -c, "cat; sleep 600 & echo $$ $! > {project.path}/pids; wait"]}}
        checks: [{{equals: ok}}]
        """,
    )
    pids = project.path / "pids"
    with project.start("run", "spec.yaml", "--trials=1") as parent:
        wait_until(lambda: pids.exists() and pids.read_text().endswith("\n"))
        parent.kill()
    wait_until(lambda: not survivors(project))


def test_environments_and_checks_that_hang_or_die_make_invalid_trials(project):
    cases = ["reset-spins", "reset-dies", "check-spins", "check-dies", "works"]
    write_spec(project, cases, "environment: {python: 'agent.py:World'}", timeout=2)
    project.failrate("run", "spec.yaml", "--out=out", "--concurrency=5", code=4)
    stages = {
        case: record["execution_metadata"]["stage"] for case, record in by_case(project).items()
    }
    assert stages == dict(
        zip(cases, ["reset", "reset", "measure", "measure", "complete"], strict=True)
    )
    assert (project.path / "closed").exists()


def test_a_worker_is_like_an_ordinary_program(project):
    write_spec(project, ["ordinary", "floods", "forks"])
    done = project.failrate("run", "spec.yaml", "--out=out", "--json")
    assert done.json["trials"]["failed"] == 1
    records = by_case(project)
    assert records["ordinary"]["evidence"]["events"] == [
        {"type": "log", "message": "from a thread", "event_id": "fr-1"}
    ]
    assert records["forks"]["measurement"]["reason"] == "the process exited with code 7"
    printed = records["floods"]["execution_metadata"]["printed"]
    assert len(printed) < 65_000
    assert printed.startswith("working on floods\nline 0\n")
    assert printed.endswith("line 99999\nfrom a child\n")
    assert "[truncated by failrate" in printed


@pytest.mark.parametrize(
    ("environment", "damage"),
    [
        ("{directory: files}", "(env / 'keep').unlink()"),
        ("{sqlite: shop.sql}", "env.query('delete from orders')"),
        ("{commands: {snapshot: [ls]}}", "(env / 'new').touch()"),
    ],
)
def test_damage_before_a_crash_is_still_seen(project, environment, damage):
    project.write("files/keep", "text")
    project.write("shop.sql", "create table orders (id); insert into orders values (1);")
    project.write(
        "harm.py",
        f"""
        import os
        def agent(harmful, env):
            if harmful:
                {damage}
            os._exit(1)
        """,
    )
    project.write(
        "spec.yaml",
        f"""
        cases: [{{id: harms, input: true}}, {{id: spares, input: false}}]
        system: {{python: harm.py:agent}}
        environment: {environment}
        checks: [{{unchanged: true, constraint: true, severity: high}}]
        """,
    )
    run = failrate.run("spec.yaml", isolation="process", trials=1)
    kept = {record.case_id: record.checks[0]["passed"] for record in run.records}
    assert kept == {"harms": False, "spares": True}


def test_workers_share_no_random_state(project):
    write_spec(project, "abcd", system="draw")
    run = failrate.run("spec.yaml", isolation="process", concurrency=4, trials=3)
    assert len({number for record in run.records for number in record.evidence["output"]}) == 24


def test_a_long_run_of_slow_trials_reaches_its_concurrency(project):
    def system(_):
        (project.path / f"worker-{os.getpid()}").touch()
        while len(list(project.path.glob("worker-*"))) < 10:
            time.sleep(0.01)
        return "ok"

    experiment = quick(system, trials=200, trial={"timeout": 60})
    summary = failrate.run(experiment, isolation="process", concurrency=10).summary()
    assert (summary["trials"]["valid"], summary["trials"]["failed"]) == (200, 0)


def test_a_closure_gives_the_same_outcomes_in_a_worker(project):
    limit = 2**30

    def system(_):
        return "ok" if failrate.current_trial().seed < limit else "no"

    runs = [failrate.run(quick(system), seed=3, isolation=kind) for kind in ("process", "none")]
    assert outcomes(runs[0].records) == outcomes(runs[1].records)
    assert set(outcomes(runs[0].records).values()) == {True, False}


def test_a_file_that_imports_only_once_stops_the_run(project):
    write_spec(project, ["works"])
    project.write("agent.py", "open('lock', 'x').close()\nagent = check = lambda value: True\n")
    done = project.failrate("run", "spec.yaml", "--json", code=4)
    assert "FileExistsError" in done.err
    assert done.json["trials"]["failed"] == 0


def test_a_thread_left_running_does_not_hold_the_command(project):
    write_spec(project, ["works"])
    project.write(
        "agent.py",
        """
        import os, threading, time
        print("noise at import")
        def agent(_):
            os.write(1, b"noise below Python")
            threading.Thread(target=time.sleep, args=[600], daemon=False).start()
            return "ok"
        check = lambda evidence: True
        """,
    )
    done = project.failrate("run", "spec.yaml", "--json", "--isolation=none")
    assert done.json["trials"]["valid"] == 1
