"""Without process isolation, let the threads that a trial starts know which trial they are in.

Otherwise a tool that an agent calls from a thread pool would go unlogged, and `tool_not_called`
would pass. Python hands a context on to tasks, but not to threads.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator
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
