"""A run's output fits a terminal of 24 lines by 80 columns, and its commands can be pasted."""

import re
import subprocess
import sys

import pytest

from support.shell import environment, rows

# Of every 10 repeats of the 3 cases, $FAILURES trials fail, in three ways.
APP = """
    import os
    import failrate

    def answer(question):
        call = (3 * failrate.current_trial().repeat + "abc".index(question)) * 13 % 30
        if call >= int(os.environ["FAILURES"]):
            return "ok"
        if call % 3 == 0:
            raise ValueError("there is no order with that number in the shop's database")
        return "I can't help with that" if call % 3 == 1 else "ok, sorry"
"""
SPEC = """
    experiment_id: support
    system: {python: "app.py:answer"}
    cases:
      - {id: a late order, input: a}
      - {id: refund, input: b}
      - {id: new address, input: c}
    checks: [{contains: ok}, {not_contains: sorry}]
    trial: {target_trials: 10, concurrency: 1}
    metadata: {seed: 1}
"""
SUGGESTION = re.compile(r"^([A-Z][\w' ]+): (\S*(?:failrate|python\S* -m failrate) .*)$", re.M)


@pytest.fixture
def shell(project):
    """Run a line in a real shell, in a project whose spec has an awkward path."""
    project.write("my agent's/app.py", APP)
    project.write("my agent's/the spec.yaml", SPEC)

    def run(line, failures=8, code=0, **env):
        done = subprocess.run(
            ["/bin/sh", "-c", line.replace("SPEC", '''"my agent's/the spec.yaml"''')],
            env=environment(COLUMNS="80", FAILURES=str(failures), **env),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert done.returncode == code, done.stdout
        return done.stdout

    return run


def words(text):
    return " ".join(text.split())


def suggested(text):
    return dict(SUGGESTION.findall(text))


def test_a_run_gives_the_rate_once_and_commands_that_do_what_they_say(shell, project):
    text = shell("failrate run SPEC --out 'my run $1'")
    assert rows(text) <= 24
    assert text.count("26.7%") == text.count("8 of 30") == 1
    assert "ValueError: there is no order" in text
    assert (project.path / re.search("Open in a browser: (.*)", text)[1]).is_file()
    commands = suggested(text)
    assert list(commands) == ["See every figure", "Gate on a limit", "Read the failures"]
    assert "pass^" not in text and "pass^" in shell(commands["See every figure"])
    assert "over the limit of 5%" in words(shell(commands["Gate on a limit"], code=1))
    assert "I can't help with that" in shell(commands["Read the failures"])


def test_a_fall_that_could_be_chance_is_called_a_fall_and_its_commands_decide(shell):
    shell("failrate run SPEC --out 'old run'", failures=2)
    text = shell("failrate run SPEC --out 'new run' --baseline 'old run' --seed 2", code=3)
    assert rows(text) <= 24
    assert "success fell from 93.3% in the baseline to 73.3%, but there are too few" in words(text)
    assert not re.search("no regression|p =|--json", words(text))
    assert "p = 0.0" in words(shell("failrate gate 'new run' --full", code=3))
    commands = suggested(text)
    assert "Wrote the baseline" in shell(commands["On the baseline's code"], failures=2)
    assert "Fail: " in shell(commands["Next"], code=1)


def test_the_next_command_decides_a_limit(shell):
    text = shell("failrate run SPEC --out=-run --max-failure-rate 12%", failures=1, code=3)
    assert rows(text) <= 24
    assert text.count("3.3%") == 1
    assert "within the limit of 12%" in words(shell(suggested(text)["Next"], failures=1))


def test_a_baseline_suggests_the_run_that_it_gates(shell):
    text = shell("failrate baseline SPEC --out 'my baseline.json' --margin 30%", failures=2)
    assert rows(text) <= 24
    gated = shell(suggested(text)["Gate each change"], failures=2)
    assert rows(gated) <= 24
    assert "Pass: " in gated and "the margin is 30 points" in words(gated)


def test_commands_work_where_failrate_is_not_on_the_path(shell):
    text = shell(f"'{sys.executable}' -m failrate run SPEC", PATH="/usr/bin:/bin")
    command = suggested(text)["Read the failures"]
    assert "I can't help with that" in shell(command, PATH="/usr/bin:/bin")
