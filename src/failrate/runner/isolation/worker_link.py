"""The run's side of its link to one worker process."""

from __future__ import annotations

import asyncio
import codecs
import contextlib
import os
import pickle
import signal
import socket
from typing import Any

from failrate.programs.processes import describe_exit, kill_tree
from failrate.redaction import register_secret
from failrate.runner.isolation.warden_link import no_worker
from failrate.runner.isolation.worker import LENGTH, STOP, frame
from failrate.runner.services import Services
from failrate.runner.threads import Outcome, settle
from failrate.runner.timed_trial import TimedTrial

_CHUNK = 1 << 16
_TIME_TO_STOP = 1.5


class WorkerDied(Exception):
    def __init__(self, code: int) -> None:
        super().__init__(f"the process {describe_exit(code)}")
        self.kind = "signal" if code < 0 else "exit"


class WorkerLink:
    """The connection to one worker: it sends steps, and receives results and events."""

    def __init__(self, services: Services) -> None:
        self.services = services
        self.alive = True
        self.holds_state = False
        """Whether a constraint may need an environment that only the worker can read."""
        self._loop = asyncio.get_running_loop()
        self._pid: int | None = None
        self._answered = False
        self._trial: TimedTrial | None = None
        self._reply: asyncio.Future[Outcome] = self._loop.create_future()
        self._ended: asyncio.Future[None] = self._loop.create_future()
        self._groups: set[int] = set()
        self._waiting: asyncio.Task[None] | None = None
        self._buffer = bytearray()
        self._decode = codecs.getincrementaldecoder("utf-8")("backslashreplace").decode

    async def start(self) -> None:
        try:
            self._channel, theirs = socket.socketpair()
            self._output, their_output = os.pipe()
        except OSError as error:
            raise no_worker(f"{error.strerror}.") from None
        self._channel.setblocking(False)
        os.set_blocking(self._output, False)
        self._loop.add_reader(self._channel.fileno(), self._read_messages)
        self._loop.add_reader(self._output, self._read_output)
        try:
            self._pid = await self.services.warden.spawn(
                theirs.fileno(), their_output, self._exited
            )
        except BaseException as error:
            self._exited(0)
            if isinstance(error, OSError):
                raise no_worker(f"{error.strerror}.") from None
            raise
        finally:
            theirs.close()
            os.close(their_output)

    async def ask(self, step: str, trial: TimedTrial, *arguments: object) -> Any:
        """Have the worker perform a step. If this is cancelled, the step is ended."""
        if not self.alive:
            raise WorkerDied(-signal.SIGKILL)
        start = None
        if trial is not self._trial:
            place = (trial.case, trial.repeat, trial.seed, trial.folder)
            start = (trial.replayer, trial.session, *place)
        self._trial, self._answered = trial, False
        self._reply = reply = self._loop.create_future()
        try:
            with contextlib.suppress(OSError):
                await self._loop.sock_sendall(
                    self._channel, frame(step, start, trial.fault, trial.redirect, arguments)
                )
            result, error = await reply
        except asyncio.CancelledError:
            spare = self.holds_state and step == "execute" and trial.is_interrupted
            if not (spare and await self._stop_step(reply)):
                await self.kill()
            raise
        if error is not None:
            raise error
        return result

    async def _stop_step(self, reply: asyncio.Future[Outcome]) -> bool:
        """Whether the worker ends its step when it is asked to."""
        if reply.cancelled() and self.alive and self._pid and not self._answered:
            self._reply = self._loop.create_future()
            with contextlib.suppress(OSError):
                os.kill(self._pid, STOP)
            await asyncio.wait([self._reply], timeout=_TIME_TO_STOP)
        return self._answered

    async def kill(self) -> None:
        was_alive, self.alive = self.alive, False
        if was_alive and self._pid:
            kill_tree(self._pid)
            await asyncio.shield(self._ended)

    def _exited(self, code: int | None) -> None:
        """Told by the warden, since a closed socket proves nothing: a child may hold it open."""
        if self._ended.done():
            return
        self.alive = False
        while self._read_messages():
            pass
        self._read_output()
        if code is None and self._pid:
            self._groups.add(self._pid)
        for group in self._groups:
            kill_tree(group)
            self.services.release(group)
        if self._waiting is not None:
            self._waiting.cancel()
        for fd in (self._channel.fileno(), self._output):
            self._loop.remove_reader(fd)
        self._loop.remove_writer(self._channel.fileno())
        self._channel.close()
        os.close(self._output)
        lost = no_worker("the process that starts them died.")
        settle(self._reply, (None, lost if code is None else WorkerDied(code)))
        self._ended.set_result(None)

    def _read_output(self) -> None:
        try:
            data = os.read(self._output, _CHUNK)
        except BlockingIOError:
            return
        if not data:
            self._loop.remove_reader(self._output)
        elif self._trial is not None:
            self._trial.print(self._decode(data))

    def _read_messages(self) -> bool:
        try:
            data = self._channel.recv(_CHUNK)
        except BlockingIOError:
            return False
        except ConnectionError:
            data = b""
        if not data:
            self._loop.remove_reader(self._channel.fileno())
            return False
        buffer = self._buffer
        buffer += data
        while len(buffer) >= LENGTH.size:
            end = LENGTH.size + LENGTH.unpack_from(buffer)[0]
            if len(buffer) < end:
                break
            message = pickle.loads(buffer[LENGTH.size : end])
            del buffer[:end]
            self._handle(*message)
        return True

    def _handle(self, what: str, *values: Any) -> None:
        trial = self._trial
        assert trial is not None
        if what == "done":
            self._answered = True
            self._read_output()
            trial.took(values[1])
            settle(self._reply, values[0])
        elif what == "secrets":
            for secret in values[0]:
                register_secret(secret)
        elif what == "wait_turn":
            self._waiting = self._loop.create_task(self._grant_turn(trial, *values))
        else:
            if what == "adopt":
                self._groups.add(*values)
            elif what == "release":
                self._groups.discard(*values)
            getattr(trial, what)(*values)

    async def _grant_turn(self, trial: TimedTrial, service: str) -> None:
        await trial.wait_turn(service)
        with contextlib.suppress(OSError):
            await self._loop.sock_sendall(self._channel, frame())
