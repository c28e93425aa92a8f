"""The run's side of its link to the warden process."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from failrate.errors import RunAborted
from failrate.runner.isolation.warden import ADOPT, MESSAGE, RELEASE, SPAWN, STARTED
from failrate.runner.threads import settle

_HOME = str(Path(__file__).parents[3])
_START = (
    "import sys; sys.path.append(sys.argv[3]); "
    "from failrate.runner.isolation.warden import main; main()"
)

OnExit = Callable[[int | None], None]
"""Told a worker's exit code, or None if the warden itself has gone."""


def no_worker(cause: str) -> RunAborted:
    remedy = "Lower --concurrency, or try --isolation none. Then continue with --resume."
    return RunAborted("worker", f"a worker process couldn't start: {cause}", remedy)


class WardenLink:
    """Starts the warden, and asks it to fork workers and to keep track of process groups."""

    def __init__(self, scratch: str) -> None:
        self._control, theirs = socket.socketpair()
        with theirs:
            # -P: a file such as random.py in the working folder must not shadow a module.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, str(theirs.fileno()), scratch, _HOME],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                start_new_session=True,
                # Workers inherit this, as commands get theirs, and so do all their descendants.
                env={**os.environ, "FAILRATE_WORKDIR": scratch},
            )
        self._loop: asyncio.AbstractEventLoop | None = None
        self._buffer = b""
        self._numbers = itertools.count()
        self._starting: dict[int, tuple[asyncio.Future[int], OnExit]] = {}
        self._running: dict[int, OnExit] = {}
        self._few_at_a_time = asyncio.Semaphore(16)

    def adopt(self, group: int) -> None:
        self._tell(ADOPT, group)

    def release(self, group: int) -> None:
        self._tell(RELEASE, group)

    def _tell(self, what: bytes, number: int) -> None:
        with contextlib.suppress(OSError):
            self._control.sendall(MESSAGE.pack(what, number, 0))

    async def spawn(self, channel: int, output: int, on_exit: OnExit) -> int:
        """Start a worker that talks on `channel` and prints to `output`, and give its pid."""
        if self._loop is None:
            self._loop = asyncio.get_running_loop()
            self._loop.add_reader(self._control, self._read)
        # Bounded, or both sides could block on full buffers.
        async with self._few_at_a_time:
            number, started = next(self._numbers), self._loop.create_future()
            self._starting[number] = started, on_exit
            try:
                socket.send_fds(self._control, [MESSAGE.pack(SPAWN, number, 0)], [channel, output])
            except OSError as error:
                raise no_worker(f"{error.strerror}.") from None
            pid: int = await started
        if pid <= 0:
            raise no_worker(
                f"{os.strerror(-pid)}." if pid else "the process that starts them died."
            )
        return pid

    def _read(self) -> None:
        try:
            data = self._control.recv(1 << 16)
        except ConnectionError:
            data = b""
        if not data:
            self._lost()
        self._buffer += data
        whole = len(self._buffer) // MESSAGE.size * MESSAGE.size
        messages, self._buffer = self._buffer[:whole], self._buffer[whole:]
        for what, pid, number in MESSAGE.iter_unpack(messages):
            if what == STARTED:
                started, self._running[pid] = self._starting.pop(number)
                settle(started, pid)
            elif pid in self._running:
                self._running.pop(pid)(number)

    def _lost(self) -> None:
        assert self._loop is not None
        self._loop.remove_reader(self._control)
        for started, _ in self._starting.values():
            settle(started, 0)
        while self._running:
            self._running.popitem()[1](None)

    def close(self) -> None:
        """The warden kills whatever is left, and ends."""
        if self._loop is not None and not self._loop.is_closed():
            self._loop.remove_reader(self._control)
        with contextlib.suppress(OSError):
            self._control.shutdown(socket.SHUT_RDWR)
        self._control.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(10)
