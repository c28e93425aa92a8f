"""A program that runs beside a trial, and talks over its standard input and output."""

from __future__ import annotations

import asyncio
import contextlib
from typing import Any, Self

from failrate.experiment.trial import MAX_PRINTED, Trial
from failrate.jsondata import MAX_SIZE
from failrate.programs.processes import group_is_alive, kill_tree
from failrate.programs.running import Finished, Program

_GRACE = 2.0
"""Seconds for a server to save its state and exit, once its input is closed."""


class Server(asyncio.SubprocessProtocol):
    """A running program, whose output is read as `lines`."""

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.lines = asyncio.StreamReader(limit=4 * MAX_SIZE)
        self._transport: Any = None
        self._exited = asyncio.Event()
        self._errors = bytearray()

    async def start(self, program: Program, names: dict[str, str], env: dict[str, str]) -> Self:
        await program.start(self, self.trial, names, env, "server")
        return self

    def send(self, line: bytes) -> None:
        if not (pipe := self._transport.get_pipe_transport(0)).is_closing():
            pipe.write(line)

    async def ending(self) -> str | None:
        """How it ended, if it has or is about to."""
        if self._transport is None or not await self._exits_within(0.5):
            return None
        await asyncio.sleep(0.05)  # For the last of its error output.
        errors = self._errors.decode(errors="backslashreplace")
        return Finished(self._transport.get_returncode(), "", False, errors).describe()

    async def stop(self, grace: float = _GRACE) -> None:
        """Close its input, let it exit, and kill all that is left of it."""
        if (transport := self._transport) is None:
            return
        pid = transport.get_pid()
        try:
            transport.get_pipe_transport(0).close()
            await self._exits_within(grace)
        finally:
            if not self._exited.is_set() or group_is_alive(pid):
                kill_tree(pid)
            await self._exits_within(_GRACE)
            transport.close()
            self.trial.release(pid)
            if self._errors:
                self.trial.print(self._errors.decode(errors="backslashreplace"))

    async def _exits_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._exited.wait(), seconds)
        return self._exited.is_set()

    def connection_made(self, transport: Any) -> None:
        self._transport = transport
        self.trial.adopt(transport.get_pid())

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd != 1:
            self._errors += data
            del self._errors[4 * MAX_PRINTED : -4 * MAX_PRINTED]
        else:
            self.lines.feed_data(data)

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self.lines.feed_eof()

    def process_exited(self) -> None:
        self._exited.set()
        if group_is_alive(pid := self._transport.get_pid()):
            kill_tree(pid)  # A child that holds its output open would hide that it has ended.
