"""Run the user's blocking functions off the event loop, in a thread that can be given up."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import functools
import inspect
import queue
import threading
from collections.abc import Callable, Coroutine
from typing import Any

from failrate.experiment.trial import CURRENT, Trial

Outcome = tuple[Any, BaseException | None]


class _Abandoned(BaseException):
    """Raised inside a thread whose call has timed out."""


def attempt(function: Callable[[], Any]) -> Outcome:
    try:
        return function(), None
    except BaseException as error:
        return None, error


def settle(future: asyncio.Future[Any], result: object) -> None:
    if not future.done():
        future.set_result(result)


async def call_user(
    trial: Trial,
    off_loop: Callable[[Callable[[], Any]], Coroutine[Any, Any, Outcome]],
    function: Callable[..., Any],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> Any:
    """Call `function` as part of `trial`: through `off_loop`, unless it is a coroutine function."""
    token = CURRENT.set(trial)
    try:
        if inspect.iscoroutinefunction(function):
            return await function(*args, **kwargs)
        result, error = await off_loop(functools.partial(function, *args, **kwargs))
        if error is not None:
            raise error
        return await result if inspect.isawaitable(result) else result
    finally:
        CURRENT.reset(token)


class CallThread:
    """One thread for all of a lane's calls, since objects such as SQLite's are tied to one."""

    def __init__(self) -> None:
        self._calls: queue.SimpleQueue[Any] | None = None
        self._ident = 0
        self.abandoned = 0
        """How many threads were left behind, perhaps still working on the environment."""

    async def run(self, function: Callable[[], Any]) -> Outcome:
        if self._calls is None:
            self._calls = queue.SimpleQueue()
            thread = threading.Thread(target=_serve, args=(self._calls,), daemon=True)
            contextvars.Context().run(thread.start)
            self._ident = thread.ident or 0
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._calls.put((contextvars.copy_context(), function, future))
        try:
            return await future
        except asyncio.CancelledError:
            self.abandoned += 1
            _raise_in(self._ident)
            self.close()
            raise

    def close(self) -> None:
        if self._calls is not None:
            self._calls.put(None)
            self._calls = None


def _serve(calls: queue.SimpleQueue[Any]) -> None:
    with contextlib.suppress(_Abandoned, RuntimeError):  # RuntimeError: the loop has closed.
        while (call := calls.get()) is not None:
            context, function, future = call
            outcome = context.run(attempt, function)
            future.get_loop().call_soon_threadsafe(settle, future, outcome)


def _raise_in(thread_ident: int) -> None:
    """End a Python loop that would otherwise spin for ever. It can't reach a call into C."""
    with contextlib.suppress(ImportError, AttributeError):
        import ctypes

        ctypes.pythonapi.PyThreadState_SetAsyncExc(
            ctypes.c_ulong(thread_ident), ctypes.py_object(_Abandoned)
        )
