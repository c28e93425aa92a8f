"""Kill a process and all its descendants. It is light to import, since watchdogs use it."""

from __future__ import annotations

import contextlib
import os
import signal
import sys

_MAX_SWEEPS = 20


def kill_tree(pid: int) -> None:
    """Kill a group leader's process group and, where /proc shows them, those that left it.

    Each process is stopped as it is found, so that none can fork or be orphaned unseen.
    """
    if pid <= 1:
        raise ValueError(f"{pid} is not a process of ours")
    if sys.platform == "win32":
        import subprocess

        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
        return
    stopped: set[int] = set()
    for _ in range(_MAX_SWEEPS):
        found = _family(pid) - stopped - {os.getpid()}
        if not found:
            break
        for member in found:
            _send(member, signal.SIGSTOP)
        stopped |= found
    for member in stopped:
        _send(member, signal.SIGKILL)
    _send(-pid, signal.SIGKILL)


def kill_marked(mark: str) -> None:
    """Kill what left its group and lost its parent, known by `mark` in its environment (Linux)."""
    wanted = os.fsencode(mark)
    for pid in _everyone():
        with contextlib.suppress(OSError), open(f"/proc/{pid}/environ", "rb", buffering=0) as file:
            if pid != os.getpid() and wanted in file.read():
                _send(pid, signal.SIGKILL)


def group_is_alive(pid: int) -> bool:
    """Whether any process is left in the group that `pid` led."""
    if sys.platform == "win32":
        return False
    try:
        os.killpg(pid, 0)
    except OSError:
        return False
    return True


def children() -> set[int]:
    """This process's children, where /proc shows them."""
    pid = os.getpid()
    with contextlib.suppress(OSError):
        return set() if _is_childless(pid) else set(_by_parent(_everyone()).get(pid, []))
    return set()


def describe_exit(code: int) -> str:
    """How a process ended, to follow its name. A negative code is a signal's."""
    if code >= 0:
        return f"exited with code {code}"
    name = next((item.name for item in signal.Signals if item == -code), f"signal {-code}")
    return f"was killed by {name}"


def _send(target: int, number: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.kill(target, number)


def _everyone() -> list[int]:
    names = os.listdir("/proc") if os.path.isdir("/proc") else []
    return [int(name) for name in names if name.isdigit()]


def _family(leader: int) -> set[int]:
    """The leader, the members of its group and session, and all their descendants."""
    everyone = _everyone()
    waiting = [pid for pid in everyone if _follows(pid, leader)]
    # Reading every process's parent is slow, and most that are killed have started nothing.
    children = {} if all(map(_is_childless, waiting)) else _by_parent(everyone)
    family = set()
    while waiting:
        family.add(pid := waiting.pop())
        waiting += children.pop(pid, [])
    return family


def _follows(pid: int, leader: int) -> bool:
    try:
        return leader in (pid, os.getpgid(pid), os.getsid(pid))
    except OSError:
        return False


def _is_childless(pid: int) -> bool:
    """Whether a process has no children. False also where the kernel doesn't say."""
    try:
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children", "rb", buffering=0) as file:
                if file.read(1):
                    return False
    except OSError:
        return False
    return True


def _by_parent(pids: list[int]) -> dict[int, list[int]]:
    children: dict[int, list[int]] = {}
    for pid in pids:
        with (
            contextlib.suppress(OSError, ValueError, IndexError),
            open(f"/proc/{pid}/stat", "rb", buffering=0) as file,
        ):
            parent = int(file.read().rpartition(b")")[2].split()[1])
            children.setdefault(parent, []).append(pid)
    return children
