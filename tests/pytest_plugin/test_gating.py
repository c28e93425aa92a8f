import json
import subprocess
import sys
import xml.etree.ElementTree as ET

import pytest

import failrate
from support.shell import environment

SUITE = """
import os, threading
import pytest, failrate

MODE = os.environ.get("MODE")

@pytest.mark.failrate(trials=30)
@pytest.mark.parametrize("n", range(4))
def test_flaky(n):
    if MODE == "crash" and n == 1:
        os._exit(1)
    if not failrate.current_trial().repeat % 15 or (MODE == "broken" and n == 2):
        pytest.fail("wrong", pytrace=False)

@pytest.mark.failrate(trials=3)
def test_hopeless():
    pytest.fail("wrong", pytrace=False)

def test_plain():
    assert MODE != "plain"

if MODE in ("new", "new_broken"):
    @pytest.mark.failrate(trials=4)
    def test_new():
        assert failrate.current_trial().repeat and MODE == "new"

if MODE == "late":
    called = threading.Event()
    pay = failrate.tool(lambda: called.set(), name="pay")

    @pytest.mark.failrate(trials=2)
    def test_leaves_a_timer():
        if failrate.current_trial().repeat == 0:
            threading.Timer(0.2, pay).start()
        else:
            assert called.wait(10)
"""


def run_pytest(folder, *arguments, mode=""):
    plugins = ["-pfailrate.pytest_plugin", "-pxdist.plugin", "-pno:cacheprovider"]
    env = {key: value for key, value in environment().items() if not key.startswith("PYTEST")}
    return subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *plugins, "--tb=native", *arguments],
        cwd=folder,
        env={**env, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "MODE": mode},
        capture_output=True,
        text=True,
        check=False,
    )


def gated(folder, *arguments, mode=""):
    return run_pytest(folder, "--failrate-baseline", "baseline.json", *arguments, mode=mode)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    """A suite with the baseline that the message for a missing one says how to make."""
    folder = tmp_path_factory.mktemp("suite")
    (folder / "test_suite.py").write_text(SUITE)
    missing = gated(folder)
    assert missing.returncode == pytest.ExitCode.USAGE_ERROR
    commands = [line.split() for line in missing.stderr.splitlines() if line.startswith("  ")]
    assert run_pytest(folder, *commands[0][1:]).returncode == 1
    subprocess.run([sys.executable, "-m", *commands[1]], cwd=folder, env=environment(), check=True)
    cases = json.loads((folder / "baseline.json").read_text())["cases"]
    assert [case["valid"] for case in cases] == [40] * 5
    return folder


def test_flaky_tests_that_are_no_worse_are_green_and_a_new_one_is_named(suite):
    result = gated(suite, "--failrate-trials=40", mode="new")
    assert result.returncode == 0, result.stdout
    assert "7 passed in" in result.stdout
    assert "pass: Success " in result.stdout
    assert "not compared: test_suite.py::test_new" in result.stdout


def test_a_broken_test_fails_the_gate_under_xdist_and_in_the_junit_file(suite):
    result = gated(suite, "-n2", "--junitxml=junit.xml", mode="broken")
    assert result.returncode == 1
    assert "1 failed, 6 passed" in result.stdout
    (failure,) = ET.parse(suite / "junit.xml").iter("failure")
    assert "test_flaky[2]: 3 of 40 failed before, 30 of 30 now (regressed)" in failure.text


@pytest.mark.parametrize(
    ("mode", "arguments", "words"),
    [
        ("plain", ["--failrate-trials=40"], "pass: Success "),
        ("new_broken", ["--failrate-trials=40"], "These tests never passed"),
        ("", ["--failrate-trials=40", "-k", "not hopeless"], "of the baseline didn't run"),
        ("", ["-k", "nothing_at_all"], "inconclusive"),
        ("", ["--failrate-trials=2", "--failrate-margin=1%"], "failrate-baseline"),
        ("crash", ["-n1"], "the run is incomplete"),
    ],
)
def test_what_is_never_green(suite, mode, arguments, words):
    result = gated(suite, *arguments, mode=mode)
    assert result.returncode == 1
    assert words.lower() in result.stdout.lower()


def test_a_late_tool_call_gives_the_warning_that_a_run_gives(suite):
    result = run_pytest(suite, "-n1", "-k", "timer", "--failrate-out=late", mode="late")
    assert "called `pay` after that trial had ended" in result.stdout
    warnings = failrate.load(suite / "late").summary().warnings
    assert "late_tool_call" in [warning["code"] for warning in warnings]
