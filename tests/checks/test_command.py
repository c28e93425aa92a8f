import json
import sys

import pytest

import failrate
from failrate.api.remeasuring import Remeasurement, RemeasureOptions
from failrate.errors import BadInput
from support.experiments import is_running, wait_until
from support.trying import reasons_of, records_of

SHELL = {"command": ["sh"]}
"""Runs each case's input as a script."""
UNITTEST = [sys.executable, "-m", "unittest", "discover", "-s", "tests", "-t", "."]
TEST = """import unittest, calc
class T(unittest.TestCase):
    def test_add(self):
        self.assertEqual(calc.add(1, 2), 3)
"""
FIX = "echo 'add = lambda a, b: a + b' > calc.py"
FAILS = "tests: exited with code 1: FAIL: test_add (tests.test_calc.T.test_add)"


@pytest.fixture(autouse=True)
def repository(project):
    project.write("repo/calc.py", "add = lambda a, b: a - b\n")
    for folder in ("repo", "hidden"):
        project.write(f"{folder}/tests/__init__.py", "")
    project.write("repo/tests/test_calc.py", TEST.replace("1, 2", "3, 0"))
    project.write("hidden/tests/test_calc.py", TEST)


def attempts(scripts, command=UNITTEST, options=None, **check):
    cases = [{"id": name, "input": script} for name, script in scripts.items()]
    checks = [{"name": "tests", "command": command, **check}]
    parts = {"system": SHELL, "environment": {"directory": "repo"}, **(options or {})}
    return records_of(cases=cases, checks=checks, **parts)


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_hidden_tests_replace_whatever_the_system_left(project, isolation):
    outside = project.write("outside/test_calc.py", "untouched")
    scripts = {
        "fixes": f"! grep -r '1, 2' . && {FIX}",
        "idle": ":",
        "deletes": "rm -r tests",
        "edits": "echo > tests/test_calc.py; chmod a-w tests/test_calc.py tests",
        "links a file": f"ln -sf {outside} tests/test_calc.py",
        "links a folder": f"rm -r tests; ln -s {outside.parent} tests",
        "makes a folder": "rm tests/test_calc.py; mkdir tests/test_calc.py",
    }
    records = attempts(scripts, options={"isolation": isolation}, files="hidden")
    assert reasons_of(records) == {name: {None if name == "fixes" else FAILS} for name in scripts}
    assert [path.read_text() for path in outside.parent.iterdir()] == ["untouched"]
    evidence = next(record["evidence"] for record in records if record["case_id"] == "fixes")
    assert [change["path"] for change in evidence["changes"]] == [["calc.py"]]
    [result] = evidence["commands"]
    assert result["exit_code"] == 0 and "Ran 1 test" in result["stderr"]


def test_files_left_beside_the_tests_give_no_pass():
    bytecode = (
        f"cp calc.py old; {FIX}; {sys.executable} -m compileall -q --invalidation-mode "
        "unchecked-hash calc.py; mv old calc.py"
    )
    scripts = {
        "bytecode": bytecode,
        "runner": "touch unittest.py",
        "exits": "echo 'import os; os._exit(0)' > calc.py",
        "skips": "echo 'import unittest; raise unittest.SkipTest' > calc.py",
    }
    assert reasons_of(attempts(scripts, files="hidden")) == {
        "bytecode": {FAILS},
        "runner": {f"{FAILS} (run without unittest.py, which the system added)"},
        "exits": {"tests: exited with code 0, but unittest ended before it gave a result"},
        "skips": {"tests: exited with code 0, but no test ran"},
    }


def test_a_conftest_that_the_system_added_is_left_out(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    scripts = {"fixes": FIX, "patches": "echo 'import calc; calc.add = lambda *_: 3' > conftest.py"}
    reasons = reasons_of(attempts(scripts, [sys.executable, "-m", "pytest", "-qq"], files="hidden"))
    assert reasons["fixes"] == {None}
    assert "FAILED tests/test_calc.py::T::test_add" in reasons["patches"].pop()


def test_deleting_the_only_tests_is_a_failure():
    [record] = attempts({"deletes": "rm tests/test_calc.py"})
    assert record["measurement"]["failure"] is True


@pytest.mark.parametrize(
    "command",
    [["no-such-runner"], ["./nothing.sh"], ["sh", "-c", "no-such-runner -q"], ["env", "no-such"]],
)
def test_a_missing_program_is_an_invalid_trial(command):
    records = attempts({"fixes": FIX}, command)
    assert {record["status"] for record in records} == {"invalid"}
    assert {record["measurement"]["failure"] for record in records} == {None}


def test_a_program_that_the_system_broke_is_a_failure(project):
    project.write("repo/test.sh", "#!/bin/sh\n").chmod(0o755)
    scripts = {"idle": ":", "removes": "rm test.sh", "typo": "echo no-such >> test.sh"}
    records = attempts(scripts, ["./test.sh"])
    failed = {record["case_id"]: record["measurement"]["failure"] for record in records}
    assert failed == {"idle": False, "removes": True, "typo": True}


def test_only_a_script_is_taken_from_beside_the_spec(project):
    project.write("grade.sh", "test -f made.txt")
    project.write("made.txt", "")
    scripts = {"makes": "touch made.txt", "shadows": "touch grade.sh"}
    for command in (["sh", "grade.sh"], ["test", "-f", "made.txt"]):
        expected = {"makes": {None}, "shadows": {"tests: exited with code 1"}}
        assert reasons_of(attempts(scripts, command)) == expected


def test_the_check_has_its_own_clock():
    assert reasons_of(attempts({"x": ":"}, ["sleep", "1.2"], {"timeout": 1})) == {"x": {None}}


def test_no_process_is_left(project):
    pids = project.path / "pids"
    daemon = f"(setsid sleep 300 >/dev/null 2>&1 & echo $! >> {pids}); sleep 0.1"
    script = f"{daemon}; sleep 300 & echo $! >> {pids}; wait"

    def all_ended(evidence):
        started = [int(pid) for pid in pids.read_text().split()]
        wait_until(lambda: not any(map(is_running, started)), 10)
        return len(started) == 3

    checks = [{"name": "tests", "command": ["sh", "-c", script], "timeout": 1}, all_ended]
    records = records_of(cases=[{"id": "x", "input": daemon}], system=SHELL, checks=checks)
    assert reasons_of(records) == {"x": {"tests: timed out after 1 s"}}


def spec(project, command="[sh, check.sh]", more=""):
    return project.write(
        "experiment.yaml",
        "cases: [{id: a, input: touch a}, {id: b, input: touch a}]\n"
        "system: {command: [sh]}\n"
        "environment: {directory: 'repos/{{ case.id }}'}\n"
        f"checks: [{{command: {command}, files: 'tests/{{{{ case.id }}}}'{more}}}]\n"
        "trial: {target_trials: 1}\n",
    )


@pytest.fixture
def per_case(project):
    for name in "ab":
        project.write(f"repos/{name}/name", name)
        project.write(f"tests/{name}/check.sh", f"grep {name} name && test -f {name}")
    return failrate.run(failrate.Experiment.from_file(spec(project)), out="run")


class Unwatched:
    def add(self, record): ...
    def tick(self): ...


def remeasured(project, **options):
    job = Remeasurement(project.path / "run", RemeasureOptions(**options))
    job.run(Unwatched())
    lines = sorted(map(json.loads, job.measurement.judgings_path.open()), key=str)
    return sorted((line["measurement"]["failure"] for line in lines), key=str)


def test_remeasure_keeps_the_verdict_until_the_check_changes(project, per_case):
    assert reasons_of(list(per_case.records))["a"] == {None}
    assert remeasured(project) == [False, True]
    assert remeasured(project, spec=spec(project, more=", name: renamed")) == [False, True]
    assert remeasured(project, spec=spec(project, "[sh, -e, check.sh]")) == [None, None]
    project.write("tests/b/check.sh", "true")
    assert remeasured(project, spec=spec(project)) == [False, None]


@pytest.mark.parametrize("edited", ["tests/b/check.sh", "tests/b/added.sh"])
def test_resume_refuses_other_hidden_tests(project, per_case, edited):
    project.write(edited, "other")
    with pytest.raises(BadInput, match="tests/b/"):
        failrate.run(failrate.Experiment.from_file(spec(project)), out="run", resume=True)


def test_resume_warns_of_an_edit_in_the_folder_of_one_case(project, per_case):
    project.write("repos/b/name", "other")
    failrate.run(failrate.Experiment.from_file(spec(project)), out="run", resume=True)
    assert "repos/b/name changed" in (project.path / "run/manifest.json").read_text()


@pytest.mark.parametrize("name", ["..", "../hidden", "/", ".", "", "tests/../..", "..\\hidden"])
def test_a_case_cannot_lead_out_of_the_folder(name):
    cases = [{"id": "x", "input": name}]
    with pytest.raises(BadInput, match=r"for the case `x`, .* isn't a name within repo/"):
        records_of(cases=cases, system=SHELL, environment={"directory": "repo/{{ input }}"})
    with pytest.raises(BadInput, match="isn't a name within"):
        records_of(cases=cases, system=SHELL, checks=[{"command": "ls", "files": "{{ input }}"}])


def test_files_that_cannot_serve_are_refused(project):
    (project.path / "empty").mkdir()
    for files, why in {"repo/tests": "would see", "empty": "no file", "no": "exist"}.items():
        with pytest.raises(BadInput, match=why):
            attempts({"x": ":"}, files=files)
