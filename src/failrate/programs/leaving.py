"""See that this process ends when it should, and with a true exit code, whatever user code did."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from typing import Any

from failrate.programs.processes import children, kill_tree

CLEAN_UP_SECONDS = 5.0
"""How long the user's threads, processes and `atexit` functions may delay an exit."""

_NOT_MEASURED = 4
_exit = os._exit


@contextlib.contextmanager
def guarding_exit_code() -> Iterator[None]:
    """Make `os._exit` in this process exit with 4, since 0 would read as a gate that passed."""
    plain, pid, active = os._exit, os.getpid(), True

    def leave(status: int) -> None:
        if active and os.getpid() == pid:
            _say(
                f"your code called os._exit({status}), which ended the run before its result.\n"
                "Use --isolation process, where that fails only its own trial."
            )
            _exit(_NOT_MEASURED)
        plain(status)

    vars(os)["_exit"] = leave
    try:
        yield
    finally:
        active = False
        vars(os)["_exit"] = plain


def end_with_children() -> Callable[[int], None]:
    """Have the processes that this one starts from now on killed when it exits.

    Call the result with the exit code just before exiting, to put a time limit on the exit.
    """
    pid, inherited = os.getpid(), children()

    def kill_children() -> None:
        if os.getpid() == pid:
            for child in children() - inherited:
                kill_tree(child)

    def give_up(code: int) -> None:
        _say("a thread, process or atexit function of your code didn't end, and was stopped.")
        with contextlib.suppress(OSError):
            kill_children()
        _exit(code)

    atexit.register(kill_children)  # Registered before any of the user's, so it runs after them.
    return lambda code: after_clean_up_time(give_up, code)


def after_clean_up_time(function: Callable[..., object], *args: Any) -> None:
    timer = threading.Timer(CLEAN_UP_SECONDS, function, args)
    timer.daemon = True
    timer.start()


def _say(message: str) -> None:
    with contextlib.suppress(OSError):
        os.write(2, f"failrate: {message}\n".encode(sys.getfilesystemencoding()))
