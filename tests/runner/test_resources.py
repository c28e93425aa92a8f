import shlex
import subprocess

import pytest

from support.experiments import outcomes
from support.shell import FAILRATE, environment

AGENT = """
    import os, sqlite3
    import failrate

    kept = []

    def leaks(input):
        if os.environ.get("SHORT"):
            kept.extend(open(os.devnull) for _ in range(40))
        return "ok"

    def hides_the_cause(input):
        try:
            leaks(input)
        except OSError:
            pass
        sqlite3.connect(os.path.join(os.path.dirname(__file__), "db")).close()
        return "ok"

    def writes(input):
        (failrate.current_trial().workdir / "big").write_bytes(bytes(3_000_000))
        return "ok"
"""


def stops_and_resumes(project, system, limit, words, *, flags="", within=()):
    project.write("agent.py", AGENT)
    project.write(
        "experiment.yaml",
        f"""
        cases: [{{id: a, input: a}}]
        trial: {{target_trials: 8, concurrency: 1}}
        system: {system}
        checks: [{{contains: ok}}]
        """,
    )
    script = f"{limit} && exec {shlex.join(FAILRATE)} run --out out --max-failure-rate 50% {flags}"
    done = subprocess.run(
        [*within, "sh", "-c", script], env=environment(SHORT="1"), capture_output=True, text=True
    )
    assert done.returncode == 4, done.stderr
    assert words in done.stderr
    assert "--resume" in done.stderr
    project.failrate("run", "--out", "out", "--resume")
    assert outcomes(project.records()) == {("a", repeat): False for repeat in range(8)}


@pytest.mark.parametrize(
    ("function", "isolation"), [("leaks", "none"), ("hides_the_cause", "process")]
)
def test_the_limit_on_open_files(project, function, isolation):
    system = f"{{python: 'agent.py:{function}'}}"
    flags = f"--isolation {isolation}"
    stops_and_resumes(project, system, "ulimit -n 128", "ulimit -n", flags=flags)


def test_a_write_that_is_refused_for_its_size(project):
    stops_and_resumes(project, "{python: 'agent.py:writes'}", "ulimit -f 2000", "Free some space")


def test_a_command_that_fills_the_temporary_folder(project):
    within = ["unshare", "--map-root-user", "--mount"]
    mount = "mkdir -p small && mount -t tmpfs -o size=1m none small && export TMPDIR=$PWD/small"
    if subprocess.run(f"{shlex.join(within)} sh -c '{mount}'", shell=True).returncode:
        pytest.skip("a private tmpfs can't be mounted here")
    system = "{command: [sh, -c, 'head -c 2000000 /dev/zero > big && echo ok']}"
    stops_and_resumes(project, system, mount, "small is full", within=within)
