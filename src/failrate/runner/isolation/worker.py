"""A worker process: it runs the user's code, one step of one trial at a time.

All of that code runs on the main thread, and blocking functions run while the event loop is
stopped, so that signals, thread-bound objects and `asyncio.run` work as in the user's program.
"""

from __future__ import annotations

import asyncio
import atexit
import contextlib
import contextvars
import faulthandler
import functools
import gc
import importlib
import os
import pickle
import signal
import socket
import struct
import sys
import threading
import time
from collections.abc import Callable, Coroutine
from types import FrameType
from typing import Any

from failrate.checks import CHECKS
from failrate.environments import ENVIRONMENTS
from failrate.errors import FailrateError
from failrate.experiment.checkouts import at_home
from failrate.experiment.gaps import LateCall
from failrate.experiment.parts import Check
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import describe_error
from failrate.jsondata import to_json
from failrate.programs.leaving import after_clean_up_time
from failrate.redaction import register_environment_secrets, register_new_environment_secrets
from failrate.runner.host import LocalHost
from failrate.runner.leftovers import following_threads
from failrate.runner.threads import Outcome, attempt, call_user, settle
from failrate.systems import SYSTEMS

LENGTH = struct.Struct("<Q")
STOP = signal.SIGUSR2
"""The signal that asks a worker to end its step."""
_PR_SET_PDEATHSIG = 1
_USUAL_MODULES = (
    "failrate.experiment.tools",
    "random",  # It seeds itself again in each forked process.
)

_prctl: Any = None
if sys.platform == "linux":
    with contextlib.suppress(ImportError, OSError, AttributeError):
        import ctypes

        _prctl = ctypes.CDLL(None).prctl


def frame(*message: object) -> bytes:
    data = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(data)) + data


@functools.cache
def prepare_to_fork() -> None:
    """Do once, in the warden, what every worker would otherwise do for itself."""
    for kinds in (CHECKS, ENVIRONMENTS, SYSTEMS):
        kinds["python"]  # Other kinds are imported by the workers that are sent one.
    for name in _USUAL_MODULES:
        importlib.import_module(name)
    importlib.invalidate_caches()  # From Python 3.11.9, its first call imports some 50 modules.
    register_environment_secrets()
    # A worker's collector would write to every object that it inherits, and so copy its page.
    gc.freeze()


def run_worker(channel: int, output: int) -> None:
    if _prctl is not None:
        # The warden kills workers when the run dies. This covers the warden's own death.
        _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    for fd in (1, 2):
        os.dup2(output, fd)
    os.close(output)
    os.set_inheritable(channel, False)
    sys.stdout, sys.stderr = (
        open(fd, "w", 1, "utf-8", "backslashreplace", closefd=False)  # noqa: SIM115
        for fd in (1, 2)
    )
    faulthandler.enable()
    with following_threads():
        _Worker(socket.socket(fileno=channel)).serve()


class _Worker:
    def __init__(self, channel: socket.socket) -> None:
        channel.setblocking(True)
        self.channel = channel
        self.incoming = open(channel.fileno(), "rb", closefd=False)  # noqa: SIM115
        self.sending = threading.RLock()
        self.pid = os.getpid()
        self.loop = asyncio.new_event_loop()
        self.blocking: list[tuple[contextvars.Context, Callable[[], Any], Any]] = []
        self.checks: list[Check] = []
        self.task: asyncio.Task[object] | None = None
        asyncio.set_event_loop(self.loop)
        signal.signal(STOP, self.stop_step)

    def stop_step(self, number: int, at: FrameType | None) -> None:
        """End the step under way, and stay alive so that the state it left can be read."""
        if self.task is None or self.task.done():
            return
        self.loop.call_soon_threadsafe(self.task.cancel)
        if not self.loop.is_running() and at is not None and at.f_globals is not globals():
            raise KeyboardInterrupt

    def send(self, *message: object) -> None:
        if os.getpid() == self.pid:
            with self.sending:
                self.channel.sendall(frame(*message))

    def receive(self) -> Any:
        header = self.incoming.read(LENGTH.size)
        if len(header) < LENGTH.size:
            os._exit(0)
        return pickle.loads(self.incoming.read(LENGTH.unpack(header)[0]))

    def serve(self) -> None:
        while os.getpid() == self.pid:
            step, start, fault, redirect, arguments = self.receive()
            if start is not None:
                Trial.sole = _WorkerTrial(self, *start)
            trial = Trial.sole
            assert trial is not None
            trial.fault, trial.redirect = fault, redirect
            began = time.monotonic()
            if step == "load":
                result, error = attempt(lambda: self.load(*arguments))  # noqa: B023
            else:
                result, error = self.drive(self.perform(step, trial, arguments))
            seconds = time.monotonic() - began
            # An import or a trial may have loaded a .env file, whose keys the parent must mask.
            scan = (
                register_environment_secrets if step == "load" else register_new_environment_secrets
            )
            if secrets := scan():
                self.send("secrets", secrets)
            if step == "close":
                after_clean_up_time(self.send, "done", (result, None), seconds)
                attempt(atexit._run_exitfuncs)
            if error is not None and not isinstance(error, FailrateError):
                error = FailrateError(describe_error(error))
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):
                    stream.flush()
            self.send("done", (result, error), seconds)

    def load(self, path: list[str], argv: list[str], parts: bytes, copies: Any, own: Any) -> None:
        sys.path[:], sys.argv[:] = path, argv
        with copies.in_worker(own) if copies else contextlib.nullcontext():
            system, environment, self.checks = pickle.loads(parts)
        self.host = LocalHost(system, environment)

    async def perform(self, step: str, trial: Trial, arguments: tuple[Any, ...]) -> object:
        await self.host.prepare(trial)
        if step == "check":
            index, evidence = arguments
            with at_home():
                verdict = await self.host.check(trial, self.checks[index], evidence)
            reason, details = to_json(verdict.reason), to_json(verdict.details)
            return bool(verdict.passed), reason, details, verdict.score
        if step == "close":
            await self.host.system.close()
        return await getattr(self.host, step)(trial, *arguments)

    def drive(self, work: Coroutine[Any, Any, object]) -> Outcome:
        task = self.task = self.loop.create_task(work)
        task.add_done_callback(lambda _: self.loop.stop())
        while not task.done():
            self.loop.run_forever()
            while self.blocking:
                context, function, future = self.blocking.pop(0)
                settle(future, context.run(attempt, function))
                asyncio.set_event_loop(self.loop)
        return attempt(task.result)

    async def off_loop(self, function: Callable[[], Any]) -> Outcome:
        future: asyncio.Future[Outcome] = self.loop.create_future()
        self.blocking.append((contextvars.copy_context(), function, future))
        self.loop.stop()
        return await future


class _WorkerTrial(Trial):
    """Tells the parent of everything as it happens, so that a crash loses none of it."""

    def __init__(self, worker: _Worker, replayer: object, session: str, *start: Any) -> None:
        super().__init__(*start)
        self.worker, self.replayer, self.session = worker, replayer, session

    def note(self, what: str, value: Any) -> None:
        with self.worker.sending:
            if self is Trial.sole:
                self.worker.send("note", what, value)
            super().note(what, value)

    def print(self, text: str) -> None:
        self.worker.send("print", text)

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return await call_user(self, self.worker.off_loop, function, args, kwargs)

    async def wait_turn(self, service: str) -> None:
        self.worker.send("wait_turn", service)
        self.worker.receive()

    def back_off(self, service: str, seconds: float) -> None:
        self.worker.send("back_off", service, seconds)

    def warn(self, code: str, message: str) -> None:
        self.worker.send("warn", code, message)

    def report_late(self, call: LateCall) -> None:
        self.worker.send("report_late", call)

    def opened(self, path: str, writing: bool) -> None:
        self.worker.send("opened", path, writing)

    def adopt(self, group: int) -> None:
        self.worker.send("adopt", group)

    def release(self, group: int) -> None:
        self.worker.send("release", group)
