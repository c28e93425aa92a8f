"""Without process isolation, attribute printed text and new threads to the trial that made them.

Both patch the standard library for the length of a run.
"""

from __future__ import annotations

import functools
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from failrate.experiment.trial import CURRENT, Trial


def _within(trial: Trial | None, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    token = CURRENT.set(trial)
    try:
        return function(*args, **kwargs)
    finally:
        CURRENT.reset(token)


@contextmanager
def following_threads() -> Iterator[None]:
    """Pass the current trial on to the threads that it starts, as Python does only for tasks.

    Otherwise a tool that an agent calls from a thread pool would go unlogged, and
    `tool_not_called` would pass.
    """
    plain_start, plain_submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start(thread: threading.Thread) -> None:
        if (trial := CURRENT.get()) is not None:
            vars(thread)["run"] = functools.partial(_within, trial, thread.run)
        plain_start(thread)

    def submit(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return plain_submit(pool, _within, CURRENT.get(), function, *args, **kwargs)

    swaps = [
        (threading.Thread, "start", plain_start, start),
        (ThreadPoolExecutor, "submit", plain_submit, submit),
    ]
    for owner, name, _, ours in swaps:
        setattr(owner, name, ours)
    try:
        yield
    finally:
        for owner, name, plain, ours in swaps:
            if getattr(owner, name) is ours:
                setattr(owner, name, plain)


class _Router:
    """A stand-in for stdout or stderr, which writes to the current trial if there is one."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        trial = CURRENT.get()
        if trial is None:
            return self._stream.write(text)  # type: ignore[no-any-return]
        trial.print(text)
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def routing_prints() -> Iterator[None]:
    """Send what a trial's Python code prints to that trial's record."""
    routers = {name: _Router(getattr(sys, name)) for name in ("stdout", "stderr")}
    for name, router in routers.items():
        setattr(sys, name, router)
    try:
        yield
    finally:
        for name, router in routers.items():
            if getattr(sys, name) is router:
                setattr(sys, name, router._stream)
