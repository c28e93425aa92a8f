"""The functions that run as Dask tasks: start a station, and carry messages to it."""

from __future__ import annotations

import contextlib
import os
import signal
import socket
import subprocess
import sys
import tempfile
import threading
from typing import Any

from distributed import get_worker, secede

from failrate.programs.scratch import remove_tree

Address = tuple[str, int, str]
"""A station's socket, its process, and the id of the worker process that started it."""

_TICK = 0.25
_LONGEST_FOLDER = 70
"""With our own names added, the path of a socket must fit in about 100 bytes."""
_START = (
    "import sys; sys.path[:] = sys.argv[5:]; from pkgutil import resolve_name; "
    "resolve_name(sys.argv[1])(int(sys.argv[2]), sys.argv[3], float(sys.argv[4]))"
)


def start(entry: str, lease: float) -> Address:
    """Start a station. It ends by itself once no task has waited on it for `lease` seconds."""
    fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
    folder = os.path.realpath(tempfile.mkdtemp(prefix="failrate-", dir=None if fits else "/tmp"))
    path = os.path.join(folder, "socket")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen(socket.SOMAXCONN)
        arguments = [entry, str(listener.fileno()), path, str(lease)]
        process = subprocess.Popen(
            [sys.executable, "-P", "-c", _START, *arguments, *map(os.path.abspath, sys.path)],
            pass_fds=[listener.fileno()],
            stdin=subprocess.DEVNULL,
            # What is printed outside a trial isn't masked, so it stays out of the worker's log.
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    threading.Thread(target=_clean_up_after, args=(process, folder), daemon=True).start()
    return path, process.pid, get_worker().id


def _clean_up_after(process: subprocess.Popen[bytes], folder: str) -> None:
    process.wait()
    _kill(process.pid)
    remove_tree(folder)


def _kill(group: int) -> None:
    """Not the whole tree: the station's warden must live to clean up after it."""
    with contextlib.suppress(OSError):
        os.killpg(group, signal.SIGKILL)


def exchange(address: Address, message: bytes) -> bytes | None:
    """The reply. It is empty if the station died, and None if it surely never got the message."""
    path, pid, starter = address
    worker = get_worker()
    key = worker.get_current_task()
    # Waiting takes no thread of the worker's, so the run's own concurrency is the only bound.
    secede()  # type: ignore[no-untyped-call]
    with socket.socket(socket.AF_UNIX) as channel:
        try:
            channel.connect(path)
        except OSError:
            # In another process, this may be Dask's second try at a task that did get through.
            return None if worker.id == starter else b""
        try:
            channel.sendall(message)
            channel.shutdown(socket.SHUT_WR)
            return _await_reply(channel, path, pid, worker, key)
        except OSError:
            return b""


def _await_reply(channel: socket.socket, path: str, pid: int, worker: Any, key: object) -> bytes:
    channel.settimeout(_TICK)
    chunks: list[bytes] = []
    while True:
        try:
            if not (chunk := channel.recv(1 << 20)):
                return b"".join(chunks)
            chunks.append(chunk)
        except TimeoutError:
            os.utime(path)  # This renews the station's lease.
            if worker.status.name in ("closing", "closed", "failed"):
                raise RuntimeError("the worker is closing") from None
            if getattr(worker.state.tasks.get(key), "state", None) == "cancelled":
                # Dask says so when the driver has gone, by any signal, but stops nothing itself.
                _kill(pid)
                remove_tree(os.path.dirname(path))
                return b""
