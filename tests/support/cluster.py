"""A real Dask scheduler and workers on loopback, started as a user would start them."""

import json
import subprocess
import sys

from distributed import Client

from support.experiments import wait_until
from support.shell import environment

_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


class Cluster:
    """Its processes run in `folder`, so they can't see a project's files by accident."""

    def __init__(self, folder):
        self.folder = folder
        self.scratch = folder / "tmp"
        self.scratch.mkdir()
        self.workers = []
        file = folder / "scheduler.json"
        (bare := folder / "bare").mkdir()
        (bare / "failrate.py").write_text("raise ImportError('a scheduler needs no failrate')")
        options = ["--port", "0", "--scheduler-file", file]
        self.scheduler = self._start("scheduler", *options, PYTHONPATH=str(bare))
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        self.address = json.loads(file.read_text())["address"]
        self.client = Client(self.address, set_as_default=False)

    def _start(self, *arguments, **variables):
        with open(self.folder / "log", "a") as log:
            return subprocess.Popen(
                [sys.executable, "-m", "dask", *map(str, arguments), *_LOOPBACK],
                cwd=self.folder,
                env=environment(TMPDIR=str(self.scratch), **variables),
                stdout=log,
                stderr=log,
            )

    def add_workers(self, count=1, threads=2, **variables):
        options = ["--no-nanny", "--nthreads", threads]
        added = [self._start("worker", self.address, *options, **variables) for _ in range(count)]
        self.workers += added
        self._settle()
        return added

    def kill(self, *workers):
        for worker in workers:
            worker.kill()
            worker.wait()
            self.workers.remove(worker)
        self._settle()

    def _settle(self):
        wait_until(lambda: len(self.client.nthreads()) == len(self.workers))

    def leftovers(self):
        return list(self.scratch.glob("failrate-*"))

    def close(self):
        self.client.close(timeout=2)
        for process in (*self.workers, self.scheduler):
            process.kill()
            process.wait()
