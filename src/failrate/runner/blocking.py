"""Run a coroutine from synchronous code, in a script or a notebook, with signal handling."""

from __future__ import annotations

import asyncio
import contextlib
import contextvars
import signal
import threading
from collections.abc import Callable, Coroutine, Iterator
from typing import Any, TypeVar

from failrate.runner.threads import Outcome, attempt

T = TypeVar("T")

_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]


def run_blocking(work: Coroutine[Any, Any, T], interrupt: Callable[[bool], None]) -> T:
    """Run `work` on a new event loop, and return its result.

    `interrupt(force)` is called on the loop at Ctrl-C or SIGTERM, with force the second time.

    Unlike `asyncio.run`, this doesn't wait for ever on tasks and threads that user code left.
    """
    loop = asyncio.new_event_loop()
    with _catching_signals(lambda force: loop.call_soon_threadsafe(interrupt, force)):
        try:
            asyncio.get_running_loop()
        except RuntimeError:
            pass
        else:
            return _in_a_thread(lambda: _drive(loop, work))
        return _drive(loop, work)


def run_until_done(task: asyncio.Task[Any]) -> None:
    """Run the task's event loop, which must not be running yet, until the task is done."""
    while not task.done():
        # sys.exit() in a task of the user's own escapes the loop; their await sees it too.
        with contextlib.suppress(SystemExit):
            task.get_loop().run_until_complete(task)


def _drive(loop: asyncio.AbstractEventLoop, work: Coroutine[Any, Any, T]) -> T:
    try:
        task = loop.create_task(work)
        run_until_done(task)
        return task.result()
    finally:
        if left := asyncio.all_tasks(loop):
            for other in left:
                other.cancel()
            loop.run_until_complete(asyncio.wait(left, timeout=1))
        loop.set_exception_handler(lambda loop, context: None)
        loop.close()


def _in_a_thread(function: Callable[[], T]) -> T:
    outcomes: list[Outcome] = []
    context = contextvars.copy_context()
    thread = threading.Thread(
        target=lambda: outcomes.append(context.run(attempt, function)), daemon=True
    )
    thread.start()
    thread.join()
    result, error = outcomes[0]
    if error is not None:
        raise error
    return result  # type: ignore[no-any-return]


@contextlib.contextmanager
def _catching_signals(interrupt: Callable[[bool], object]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = {number: signal.getsignal(number) for number in _SIGNALS}
    # Under nohup, a hang-up is meant to be ignored.
    caught = [
        number
        for number, handler in previous.items()
        if handler is not None and (handler != signal.SIG_IGN or number.name != "SIGHUP")
    ]
    count = 0

    def restore() -> None:
        for number in caught:
            signal.signal(number, previous[number])

    def handle(number: int, frame: object) -> None:
        nonlocal count
        count += 1
        with contextlib.suppress(RuntimeError):
            interrupt(count > 1)
        if count > 1:
            # A third one then gets through even if user code has blocked the loop.
            restore()

    for number in caught:
        signal.signal(number, handle)
    try:
        yield
    finally:
        restore()
