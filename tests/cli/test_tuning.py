"""Imports are most of a short run's CPU, so what each process loads is pinned here."""

import re

import pytest

FOR_A_RUN = {"asyncio", "chardet", "filelock", "pydantic", "rich", "yaml"}
ON_DEMAND = {
    *("aiohttp", "cloudpickle", "dask", "distributed", "genai_prices"),
    *("jinja2", "jmespath", "jsonschema", "numpy", "python_calamine", "regex", "scipy"),
    *("ruamel", "xlsxwriter", "zstandard"),
}


def write_experiment(project, code):
    project.write("app.py", code)
    project.write(
        "experiment.yaml",
        """
        experiment_id: idle
        cases: [{id: a, input: hi, expected: hi}, {id: b, input: hi, expected: hi}]
        trial: {target_trials: 12, concurrency: 2}
        system: {python: "app.py:answer"}
        checks: [{equals: "{{ case.expected }}"}]
        """,
    )


def imported(project, *arguments):
    """The packages that a command loads, as Python's own log of imports gives them."""
    log = project.failrate(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}).err
    return set(re.findall(r"^import time:.*\| +(\w+)", log, re.MULTILINE))


@pytest.mark.parametrize("command", [[], ["run"]])
def test_help_loads_no_heavy_library(project, command):
    packages = imported(project, *command, "--help")
    assert "click" in packages
    assert not packages & (FOR_A_RUN | ON_DEMAND)


def test_a_run_without_failures_loads_only_what_every_run_needs(project):
    write_experiment(project, "async def answer(text): return text")
    packages = imported(project, "run", "--isolation", "none")
    assert packages >= FOR_A_RUN
    assert not packages & ON_DEMAND


def test_a_worker_loads_no_heavy_library(project):
    write_experiment(project, "import sys\ndef answer(text): return list(sys.modules)")
    project.failrate("run", "--out", "out", "--trials", 1)
    packages = {name.partition(".")[0] for name in project.records()[0]["evidence"]["output"]}
    assert packages & (FOR_A_RUN | ON_DEMAND) == {"asyncio"}


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_the_users_code_keeps_its_thread_and_collector_settings(project, monkeypatch, isolation):
    monkeypatch.delenv("OPENBLAS_NUM_THREADS", raising=False)
    write_experiment(
        project,
        """
        import gc, os
        def answer(text):
            threads = os.environ.get("OPENBLAS_NUM_THREADS")
            return [threads, gc.isenabled(), gc.get_threshold()[0] <= 2000]
        """,
    )
    project.failrate("run", "--out", "out", "--trials", 1, "--isolation", isolation)
    assert [record["evidence"]["output"] for record in project.records()] == [
        [None, True, True]
    ] * 2


def test_workers_draw_different_random_numbers(project):
    """They are forked from a process that has already loaded `random`."""
    write_experiment(project, "import random\ndef answer(text): return random.getrandbits(62)")
    project.failrate("run", "--out", "out")
    assert len({record["evidence"]["output"] for record in project.records()}) == 24


def test_a_file_that_the_users_code_left_open_is_flushed_at_exit(project):
    write_experiment(project, "log = open('log', 'w')\nasync def answer(text): log.write(text)")
    project.failrate("run", "--trials", 1, "--isolation", "none")
    assert (project.path / "log").read_text() == "hihi"
