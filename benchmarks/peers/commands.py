"""Run each harness on the same work, in a scratch folder, and say what it used."""

import contextlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import work

HERE = Path(__file__).resolve().parent
FAILRATE = Path(sys.executable).with_name("failrate")

SPEC = """\
experiment_id: bench
trial: {{concurrency: {concurrency}}}
system: {system}
checks:
  - {check}: "{{{{ case.expected }}}}"
cases:
{cases}"""


class Used(NamedTuple):
    seconds: float
    """Of CPU, user and system, in the process and all its descendants."""
    megabytes: float
    """The peak resident memory of the largest of those processes."""


class Commands:
    def __init__(self, folder, peers_python):
        self.folder = Path(folder)
        self.peers_python = peers_python
        # Without the caller's variables, no peer finds a telemetry hook, a token or a proxy.
        self.environment = {"PATH": os.environ["PATH"], "HOME": folder, "LANG": "C.UTF-8"}
        shutil.copy(HERE / "work.py", folder)

    def measure(self, *command):
        done = subprocess.run(
            [sys.executable, HERE / "measure.py", *map(str, command)],
            cwd=self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        if done.returncode:
            sys.exit(f"{' '.join(map(str, command))} failed:\n{done.stderr}")
        return Used(*map(float, done.stdout.split()))

    def run(self, trials, system="echo", isolation="none", check="equals"):
        """`failrate run` into a folder named `run`. `system` is a function's name or a URL."""
        block = {"python": f"work.py:{system}"}
        if system.startswith("http"):
            block = {"chat": {"base_url": system, "model": "mock"}}
        cases = "".join(
            f"  - id: {name}\n    input: {text}\n    expected: {text}\n"
            for name, text in work.CASES.items()
        )
        (self.folder / "experiment.yaml").write_text(
            SPEC.format(
                concurrency=work.CONCURRENCY, system=json.dumps(block), check=check, cases=cases
            )
        )
        out = self.folder / "run"
        shutil.rmtree(out, ignore_errors=True)
        options = ["--trials", trials // len(work.CASES), "--isolation", isolation, "--out", out]
        used = self.measure(FAILRATE, "run", "experiment.yaml", *options)
        counts = json.loads((out / "summary.json").read_text())["trials"]
        assert counts["valid"] == trials and bool(counts["failed"]) == (system == "flaky"), counts
        assert (out / "report.html").stat().st_size
        return used

    def report(self):
        """Report the last run again, page included."""
        return self.measure(FAILRATE, "report", "run", "--html", "report.html")

    def help(self):
        return self.measure(FAILRATE, "--help")

    def click(self):
        return self.measure(sys.executable, "-c", "import click")

    def pydantic_evals(self, trials, system="echo"):
        return self.measure(self.peers_python, HERE / "with_pydantic_evals.py", trials, system)

    def inspect(self, trials):
        return self.measure(self.peers_python, HERE / "with_inspect.py", trials)

    def aiohttp(self, trials, url):
        return self.measure(sys.executable, HERE / "with_aiohttp.py", trials, url)


@contextlib.contextmanager
def mock_server(seconds=0.05):
    """Its base URL. It runs in a process of its own, so its CPU counts for neither side."""
    command = [sys.executable, HERE / "mock_server.py", str(seconds)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        yield server.stdout.readline().decode().strip()
