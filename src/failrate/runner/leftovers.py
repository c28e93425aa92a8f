"""Threads, timers and tasks that outlive the trial that started them.

Their tool calls are never given to a later trial. One that keeps running after such a call may
be a service that works for later trials too, so those trials' events are marked as incomplete.
"""

from __future__ import annotations

import asyncio
import linecache
import re
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from types import FrameType
from typing import Any

from failrate.events import Event
from failrate.experiment.gaps import LateCall
from failrate.experiment.trial import CURRENT, Trial, own_trial

SETTLE_SECONDS = 0.05
"""How long a thread may take to finish what it was doing, before it counts as still at work."""

_WAITS_FOR_WORK = re.compile(r"\b(get|acquire|accept)\((block=True)?\)|\.(poll|select)\(")


@dataclass
class _Job:
    """A thread, or a function that was given to a thread pool."""

    running: bool
    of_system: bool = False
    """Whether the system started it, and not the environment or a check."""
    is_thread: bool = False
    """Whether it is a plain thread, which unlike a timer or a pool's job may serve any trial."""


@dataclass
class _LateCall:
    time: float
    tool: object
    job: _Job | None
    task: asyncio.Task[Any] | None

    @property
    def caller_is_running(self) -> bool:
        return bool(self.job and self.job.running) or bool(self.task and not self.task.done())


_SHARED = (
    "A thread that one trial started called a tool while other trials were running, and then went "
    "on. Its calls count as that trial's, though they may be the others'. Use process isolation, "
    "or give the work to a ThreadPoolExecutor."
)
_SYSTEM = _Job(running=False, of_system=True)
_JOB: ContextVar[_Job | None] = ContextVar("failrate_job", default=None)
_late: deque[_LateCall] = deque(maxlen=1000)
_started: dict[threading.Thread, Trial] = {}
"""Where trials run one at a time: the threads that are tied to one."""


@contextmanager
def following_threads(owner: Callable[[], Trial | None] = own_trial) -> Iterator[None]:
    """Pass the current trial on to the threads that it starts, as Python does only for tasks.

    Otherwise a tool that an agent calls from a thread would go unlogged, or to another trial.
    """
    plain_start, plain_submit = threading.Thread.start, ThreadPoolExecutor.submit

    def start(thread: threading.Thread) -> None:
        if (trial := owner()) is not None:
            vars(thread)["run"] = _tied(trial, thread.run, thread)
        plain_start(thread)
        if trial is not None and Trial.sole is not None:
            _started[thread] = trial

    def submit(pool: ThreadPoolExecutor, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        return plain_submit(pool, _tied(owner(), function), *args, **kwargs)

    swaps = [
        (threading.Thread, "start", plain_start, start),
        (ThreadPoolExecutor, "submit", plain_submit, submit),
    ]
    for kind, name, _, ours in swaps:
        setattr(kind, name, ours)
    try:
        yield
    finally:
        for kind, name, plain, ours in swaps:
            if getattr(kind, name) is ours:
                setattr(kind, name, plain)


def _tied(trial: Trial | None, function: Callable[..., Any], thread: object = None) -> Any:
    once, parent = isinstance(thread, threading.Timer), _JOB.get()
    own = _Job(not once, bool(parent and parent.of_system), thread is not None and not once)
    # What a leftover starts, such as a server's thread for one request, is part of that leftover.
    is_late = trial is not None and trial.follower is not None and trial.follower.answered
    job = parent if is_late and parent is not None and parent.running else own

    def run(*args: Any, **kwargs: Any) -> Any:
        tokens = CURRENT.set(trial), _JOB.set(job)
        try:
            return function(*args, **kwargs)
        finally:
            own.running = False
            CURRENT.reset(tokens[0])
            _JOB.reset(tokens[1])

    return run


class Follower:
    """Watches a trial's tool calls for those that its record can't be trusted to hold.

    The system runs within it, as a context manager. `is_last` is False for a turn that others
    may follow.
    """

    running = 0
    """How many trials' systems are running in this process."""

    def __init__(self, trial: Trial, is_last: bool = True) -> None:
        self.is_last = is_last  # It keeps no trial, since a cycle would hold each output in memory.
        self.answered = self.ended = False
        self.in_threads: list[tuple[_Job, Event]] = []
        """The calls that its threads made while other trials were running too."""
        trial.follower = self

    def __enter__(self) -> Follower:
        Follower.running += 1
        _JOB.set(_SYSTEM)  # Each step has a context of its own.
        return self

    def __exit__(self, *error: object) -> None:
        Follower.running -= 1
        self.answered = self.is_last

    def see(self, trial: Trial, event: Event) -> None:
        if event.get("type") != "tool_call":
            return
        job = _JOB.get()
        if self.ended or (self.answered and job is not None and job.of_system):
            _note_late(trial, event)
        elif Follower.running > 1 and job is not None and job.is_thread and job.of_system:
            self.in_threads.append((job, event))

    async def report_shared_threads(self, trial: Trial) -> None:
        """A thread that outlives the system's answer may have made its calls for other trials."""
        deadline = time.monotonic() + SETTLE_SECONDS
        while calls := [event for job, event in self.in_threads if job.running]:
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.002)
        for event in calls:
            trial.warn("shared_thread", _SHARED)
            trial.report_late(LateCall(None, [dict(event)], True))


def end_trial(trial: Trial) -> None:
    """From now on, treat the trial's tool calls as late.

    Where trials run one at a time, a thread of it that waits for work is handed on to later ones.
    """
    follower = trial.follower or Follower(trial)
    follower.answered = follower.ended = True
    if not _started:
        return
    deadline = time.monotonic() + SETTLE_SECONDS
    while True:
        frames = sys._current_frames()
        for thread, owner in list(_started.items()):
            if not thread.is_alive():
                del _started[thread]
            elif _waits_for_work(frames.get(thread.ident or 0)):
                owner.handed_on = (*owner.handed_on, thread)
                del _started[thread]
        if trial not in list(_started.values()) or time.monotonic() > deadline:
            return
        time.sleep(0.005)


def _waits_for_work(frame: FrameType | None) -> bool:
    if frame and _WAITS_FOR_WORK.search(
        linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    ):
        return True
    while frame and frame.f_code.co_qualname != "Queue.get":
        frame = frame.f_back
    return frame is not None


def _note_late(trial: Trial, event: Event) -> None:
    try:
        task = asyncio.current_task()
    except RuntimeError:
        task = None
    _late.append(_LateCall(time.monotonic(), tool := event.get("tool"), job := _JOB.get(), task))
    maybe_shared = task is not None or bool(job and job.is_thread)
    trial.report_late(LateCall(trial.case_id, [*trial.events, dict(event)], maybe_shared))
    trial.warn(
        "late_tool_call",
        f"A thread, timer or task left by a trial of `{trial.case_id}` called `{tool}` after that "
        "trial had ended, so the call is in no record. Have the system wait for its work.",
    )


def had_late_calls(since: float) -> bool:
    return bool(_late) and _late[-1].time >= since


def report_unowned_calls(trial: Trial, since: float) -> None:
    """Mark the trial's events as incomplete if a late call may have been made for it."""
    for call in list(_late):
        if call.time >= since and call.caller_is_running:
            trial.report_gap(
                "events",
                f"`{call.tool}` was called by a thread or task that an earlier trial started and "
                "that is still running, so the call may be either trial's",
            )
