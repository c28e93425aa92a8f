"""The command as a process: its streams, its exit code, and that it does exit."""

import os
import shlex
import subprocess

import pytest

from support.experiments import is_running, wait_until
from support.shell import FAILRATE, environment

KEY = "sk-live-0123456789abcdefghij"
SPEC = """
    cases: [{id: a, input: a}]
    trial: {target_trials: 1}
    system: {python: "agent.py:agent"}
    checks: [{equals: ok}]
"""


@pytest.fixture
def run(project):
    def run(agent, *flags, **options):
        project.write("experiment.yaml", SPEC)
        project.write("agent.py", agent)
        return project.failrate("run", "--out", "out", *flags, **options)

    return run


@pytest.mark.parametrize("place", ["def agent(input): _exit(0)", "_exit(0)"])
def test_os_exit_is_not_a_gate_that_passed(run, place):
    flags = "--isolation", "none", "--max-failure-rate", "50%"
    assert "os._exit(0)" in run(f"from os import _exit\n{place}", *flags, code=4).err


def test_keys_are_masked_in_what_an_import_prints_logs_and_raises(run):
    done = run(
        f"""
        import logging, os, sys
        print("known", os.environ["OPENAI_API_KEY"])
        os.environ["OTHER_API_KEY"] = key = "loaded-{KEY[::-1]}"
        logging.warning("logged %s", key)
        sys.stdout.buffer.write(b"bytes " + key.encode())
        os.environ["LAST_TOKEN"] = "last-9876543210-zyxwvu"
        raise ValueError("bad key " + os.environ["LAST_TOKEN"])
        """,
        "--json",
        env={"OPENAI_API_KEY": KEY},
        code=2,
    )
    for word in ("known", "logged", "bytes", "bad key"):
        assert f"{word} [redacted]" in done.err
    assert "bad key [redacted]" in done.json["error"]["message"]


def test_it_exits_whatever_was_left_running(run, project):
    done = run(
        """
        import atexit, concurrent.futures, multiprocessing, subprocess, time

        forked = multiprocessing.Process(target=time.sleep, args=(300,))
        forked.start()
        started = subprocess.Popen(["sleep", "300"])
        open("pids", "w").write(f"{forked.pid} {started.pid}")
        atexit.register(time.sleep, 300)

        def agent(input):
            concurrent.futures.ThreadPoolExecutor().submit(time.sleep, 300)
            return "no"
        """,
        *("--isolation", "none", "--max-failure-rate", "1%"),
        code=1,
    )
    assert "didn't end" in done.err
    pids = map(int, (project.path / "pids").read_text().split())
    for pid in pids:
        wait_until(lambda pid=pid: not is_running(pid))


def test_atexit_functions_run_and_a_process_from_an_import_is_ended(run, project):
    run("""
        import atexit, pathlib, subprocess
        subprocess.Popen(["sleep", "300"])  # It would hold the command's output open.
        atexit.register(pathlib.Path("flushed").touch)
        def agent(input): return "ok"
        """)
    assert (project.path / "flushed").exists()


@pytest.mark.parametrize("streams", [">&-", "<&- >&- 2>&-", "2>&1"])
def test_closed_or_broken_streams_leave_the_exit_code(project, streams):
    project.write("experiment.yaml", SPEC.replace("ok}", "ok}, {python: 'agent.py:check'}"))
    project.write("agent.py", "print('hi')\ndef agent(x): return 'ok'\ndef check(x): 1 / 0")
    unread, broken = os.pipe()
    os.close(unread)
    done = subprocess.run(
        f"exec {shlex.join(FAILRATE)} run {streams}",
        shell=True,
        env=environment(),
        stdout=broken,
        stderr=subprocess.PIPE,
        text=True,
    )
    os.close(broken)
    assert done.returncode == 4
    assert "Traceback" not in done.stderr
