"""A trial whose steps have deadlines and can be interrupted."""

from __future__ import annotations

import asyncio
import inspect
import time
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from failrate.errors import InvalidTrial
from failrate.experiment.case import Case
from failrate.experiment.exchange import Caller
from failrate.experiment.gaps import LateCall
from failrate.experiment.trial import Trial
from failrate.runner.opened_files import note_opened
from failrate.runner.services import Services
from failrate.runner.threads import CallThread, Outcome, call_user, settle

T = TypeVar("T")

_GRACE = 2.0
"""Seconds for a cancelled step to clean up, after which it is left behind."""
_STALLED = (
    "failrate was paused, or held up by a slow check or another trial, past some trials' timeouts. "
    "That time wasn't counted against them, so their durations may be too short."
)


class StepTimeout(Exception):
    """A step ran past its deadline. It is no `TimeoutError`, which user code may raise too."""

    def __init__(self, seconds: float) -> None:
        super().__init__(f"timed out after {seconds:g} s")


class TimedTrial(Trial):
    """The runner's `Trial`, which runs each step under a timeout and can be interrupted.

    Blocking functions go to `thread`, or run on the event loop if that is None.
    """

    def __init__(
        self,
        case: Case,
        repeat: int,
        seed: int,
        folder: str,
        services: Services,
        thread: CallThread | None,
    ) -> None:
        super().__init__(case, repeat, seed, folder)
        self.services = services
        self.thread = thread
        self.waited = 0.0
        """Seconds spent waiting for a turn, which count against no timeout."""
        self.elapsed = 0.0
        """Seconds that the last step took, less that waiting."""
        self.left_running = False
        self._blocked = 0.0
        """Seconds for which its own steps blocked the event loop."""
        self._waiting = 0
        self._waiting_since = 0.0
        self._outcome: asyncio.Future[Outcome] | None = None
        self._interruption: InvalidTrial | None = None

    def beside(self, caller: Caller, thread: CallThread) -> TimedTrial:
        """A trial for another caller, with its own clock, events and usage, and this recording."""
        folder = str(self.folder)
        other = TimedTrial(self.case, self.repeat, self.seed, folder, self.services, thread)
        other.caller, other.exchanges, other.session = caller, self.exchanges, self.session
        other.replayer, other.charged = self.replayer, self.charged
        return other

    async def step(self, work: Coroutine[Any, Any, T], seconds: float) -> T:
        """Run `work` in a task of its own, so that even one that ignores its cancellation ends."""
        if self._interruption:
            work.close()
            raise self._interruption
        loop = asyncio.get_running_loop()
        outcome = self._outcome = loop.create_future()
        self._limit, self._at_least, self._excused_before = seconds, 0.0, self._excused()
        self._started, self._charged_before = self._own_time(), self.charged
        task = loop.create_task(self._perform(work, outcome))
        self._timer = loop.call_later(seconds, self._expire, outcome)
        try:
            result, error = await outcome
        finally:
            self._timer.cancel()
            if not task.done():
                self.elapsed = self._clock()
                await self._stop(task)
                if inspect.getcoroutinestate(work) == inspect.CORO_CREATED:
                    work.close()
        if error is not None:
            raise error
        return result  # type: ignore[no-any-return]

    async def _perform(self, work: Coroutine[Any, Any, Any], outcome: asyncio.Future[Any]) -> None:
        self._started, began = self._own_time(), time.monotonic() - self.waited
        try:
            ending: Outcome = await self.services.stalls.noting(work, self._charge), None
        except BaseException as error:
            ending = None, error
        if not outcome.done():
            self.elapsed = self._clock()
            # Code that blocks the loop keeps the timer from firing, and is late all the same.
            late = self.elapsed > self._limit and ending[1] is None and not self._is_debugged()
            if self.elapsed <= self._limit < time.monotonic() - self.waited - began:
                self.warn("harness_stalled", _STALLED)
            outcome.set_result((None, StepTimeout(self._limit)) if late else ending)

    async def _stop(self, task: asyncio.Task[None]) -> None:
        task.cancel()
        await asyncio.wait([task], timeout=_GRACE)
        self.left_running = self.left_running or not task.done()

    def _charge(self, seconds: float) -> None:
        self._blocked += seconds

    def _own_time(self) -> float:
        """A clock that stops while this trial waits for a turn, or the harness is stalled."""
        stalls = self.services.stalls
        now = self._waiting_since if self._waiting else stalls.now()
        return now - self.waited - (stalls.blocked - self._blocked)

    def _clock(self) -> float:
        replayed = self.charged - self._charged_before
        return max(self._at_least, self._own_time() - self._started) + replayed

    def charge(self, seconds: float) -> None:
        """Bring the deadline nearer. The recorder's thread calls this too."""
        super().charge(seconds)
        if (outcome := self._outcome) is not None and not outcome.done():
            outcome.get_loop().call_soon_threadsafe(self._look_at_clock, outcome)

    def _look_at_clock(self, outcome: asyncio.Future[Outcome]) -> None:
        if not outcome.done():
            self._timer.cancel()
            self._expire(outcome)

    def took(self, seconds: float) -> None:
        """Take a worker's own timing of the step, since it went on while our loop was blocked."""
        self._at_least = max(0.0, seconds - (self._excused() - self._excused_before))

    def _excused(self) -> float:
        self.services.stalls.now()
        return self.waited + self.services.stalls.stopped

    def _expire(self, outcome: asyncio.Future[Outcome]) -> None:
        left = self._limit - self._clock()
        if left > 0:
            self._timer = outcome.get_loop().call_later(max(left, 0.01), self._expire, outcome)
        elif not self._is_debugged():
            settle(outcome, (None, StepTimeout(self._limit)))

    def _is_debugged(self) -> bool:
        return self.services.debugging is not None and self.services.debugging.has_paused

    def print(self, text: str) -> None:
        super().print(text)
        if self.services.debugging is not None:
            self.services.debugging.echo(text)

    def interrupt(self, why: InvalidTrial) -> None:
        """End the step under way, and every later one, with `why`."""
        self._interruption = why
        if self._outcome is not None:
            settle(self._outcome, (None, why))

    @property
    def is_interrupted(self) -> bool:
        return self._interruption is not None

    def resume(self) -> None:
        """Allow later steps again, after an interruption that came too late to matter."""
        self._interruption = None

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        if self.thread is None:
            return await super().call(function, *args, **kwargs)
        return await call_user(self, self.thread.run, function, args, kwargs)

    async def wait_turn(self, service: str) -> None:
        throttle = self.services.throttle
        if throttle.try_take(service):
            return
        if not self._waiting:
            self._waiting_since = self.services.stalls.now()
        self._waiting += 1
        try:
            await throttle.take(service)
        finally:
            self._waiting -= 1
            if not self._waiting:
                self.waited += self.services.stalls.now() - self._waiting_since

    def back_off(self, service: str, seconds: float) -> None:
        self.services.throttle.back_off(service, seconds)

    def warn(self, code: str, message: str) -> None:
        self.services.notify(code, message)

    def report_late(self, call: LateCall) -> None:
        self.services.late_calls.append(call)

    def opened(self, path: str, writing: bool) -> None:
        if not path.startswith(self.services.scratch):
            note_opened(self.services.opened, path, writing)

    def adopt(self, group: int) -> None:
        self.services.adopt(group)

    def release(self, group: int) -> None:
        self.services.release(group)
