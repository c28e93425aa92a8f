import subprocess
import sys

import pytest

import failrate
from support.shell import environment

HEAD = """
import os, threading, time, pytest, failrate

@pytest.mark.failrate(trials=30)
def test_fine(): pass
"""


def run_pytest(project, suite, *flags):
    project.write("test_it.py", HEAD + suite)
    command = [sys.executable, "-m", "pytest", "-q", "--failrate-out", "out", *flags]
    return subprocess.run(command, env=environment(), capture_output=True, text=True, timeout=100)


@pytest.mark.parametrize(
    ("marker", "ending", "flags", "why"),
    [
        ("trials=60", "os._exit(1)", ["-n", "1"], "test_dies killed its process"),
        ("trials=60", "pytest.exit('enough', 0)", [], "pytest was stopped"),
        ("trails=60", "pass", [], "marker of test_it.py::test_dies is wrong"),
    ],
)
def test_a_folder_that_lost_a_test_is_incomplete(project, marker, ending, flags, why):
    suite = f"""
@pytest.mark.failrate({marker})
def test_dies():
    assert failrate.current_trial().repeat >= 5
    {ending}
"""
    assert why in run_pytest(project, suite, *flags).stdout
    assert failrate.gate("out", max_failure_rate=0.5).outcome != "pass"


def test_pytest_timeout_times_each_trial(project):
    suite = """
@pytest.mark.timeout(1)
@pytest.mark.failrate(trials=6)
def test_quick(): time.sleep(0.2)

@pytest.mark.timeout(0.2)
@pytest.mark.failrate(trials=3)
def test_hangs(): time.sleep(5)
"""
    out = run_pytest(project, suite).stdout
    assert "test_quick: 0 of 6 trials failed" in out
    assert "test_hangs: 3 of 3 trials failed" in out


def test_a_late_tool_call_is_not_in_the_next_trial(project):
    suite = """
called = threading.Event()
pay = failrate.tool(lambda: called.set(), name="pay")

@pytest.mark.failrate(trials=2)
def test_leaves_a_timer():
    if failrate.current_trial().repeat == 0:
        threading.Timer(0.3, pay).start()
    else:
        assert called.wait(10)
"""
    assert run_pytest(project, suite).returncode == 0
    assert not [record for record in project.records() if record["evidence"]["events"]]
