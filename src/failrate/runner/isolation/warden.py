"""The process that starts workers, and kills all that a run started once its parent has gone.

It runs none of the user's code and no threads, so it is safe to fork and can't hang. It sits in
a session of its own and learns of its parent's death, by any signal, from a closed socket.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import struct
import sys

from failrate.programs.processes import kill_marked, kill_tree
from failrate.programs.scratch import remove_tree

MESSAGE = struct.Struct("<cqq")
SPAWN, ADOPT, RELEASE, STARTED, ENDED = b"s", b"a", b"r", b"p", b"x"


def main() -> None:
    control = socket.socket(fileno=int(sys.argv[1]))
    woken, wake = socket.socketpair()
    groups: set[int] = set()
    try:
        with contextlib.suppress(ConnectionError):
            _serve(control, woken, wake, groups)
    finally:
        for group in groups:
            kill_tree(group)
        kill_marked(f"FAILRATE_WORKDIR={sys.argv[2]}")
        with contextlib.suppress(ChildProcessError):
            while True:
                os.wait()
        remove_tree(sys.argv[2])
    os._exit(0)


def _serve(
    control: socket.socket, woken: socket.socket, wake: socket.socket, groups: set[int]
) -> None:
    wake.setblocking(False)
    signal.set_wakeup_fd(wake.fileno(), warn_on_full_buffer=False)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    poller = select.poll()
    for channel in (control, woken):
        poller.register(channel, select.POLLIN)
    while True:
        for ready, _ in poller.poll():
            if ready == woken.fileno():
                woken.recv(4096)
                _reap(control, groups)
                continue
            data, fds, _, _ = socket.recv_fds(control, MESSAGE.size, 2)
            if len(data) < MESSAGE.size:
                return
            what, number, _ = MESSAGE.unpack(data)
            if what == ADOPT:
                groups.add(number)
            elif what == RELEASE:
                groups.discard(number)
            else:
                pid = _fork_worker(fds, (control, woken, wake))
                if pid > 0:
                    groups.add(pid)
                control.sendall(MESSAGE.pack(STARTED, pid, number))


def _fork_worker(fds: list[int], ours: tuple[socket.socket, ...]) -> int:
    """The worker's pid, or minus the error number."""
    from failrate.runner.isolation.worker import prepare_to_fork, run_worker

    prepare_to_fork()
    try:
        pid = os.fork()
    except OSError as error:
        pid = -(error.errno or 1)
    if pid == 0:
        try:
            os.setsid()
            signal.set_wakeup_fd(-1)
            for number in (signal.SIGCHLD, signal.SIGTERM):
                signal.signal(number, signal.SIG_DFL)
            for channel in ours:
                channel.close()
            run_worker(*fds)
        finally:
            os._exit(1)
    for fd in fds:
        os.close(fd)
    return pid


def _reap(control: socket.socket, groups: set[int]) -> None:
    with contextlib.suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            pid, status = ended
            kill_tree(pid)
            groups.discard(pid)
            control.sendall(MESSAGE.pack(ENDED, pid, os.waitstatus_to_exitcode(status)))
