"""Measure the time that the harness itself loses, so that it counts against no trial's timeout."""

from __future__ import annotations

import threading
import time
import types
from collections.abc import Callable, Coroutine, Generator
from typing import Any, TypeVar

T = TypeVar("T")

_BEAT = 0.1
_A_STOP = 0.4
"""A longer gap between heartbeats, with less CPU time than this, means the process was stopped."""
_A_BLOCK = 0.02


class Stalls:
    """Seconds for which the process was stopped, as by Ctrl-Z, or its event loop was blocked."""

    def __init__(self) -> None:
        self.stopped = 0.0
        self.blocked = 0.0
        self._last, self._cpu = time.monotonic(), time.process_time()
        self._lock = threading.Lock()
        self._closed = threading.Event()
        threading.Thread(target=self._keep_beating, daemon=True).start()

    def now(self) -> float:
        """A clock that stands still while the process is stopped."""
        now = time.monotonic()
        if now - self._last > _A_STOP:  # After a stop, this thread may be the first to wake.
            self._beat()
        return now - self.stopped

    def _keep_beating(self) -> None:
        while not self._closed.wait(_BEAT):
            self._beat()

    def _beat(self) -> None:
        with self._lock:
            now, cpu = time.monotonic(), time.process_time()
            # Code that holds the interpreter's lock delays a beat too, but uses CPU time.
            if now - self._last > _A_STOP > (used := cpu - self._cpu):
                self.stopped += now - self._last - used
            self._last, self._cpu = now, cpu

    @types.coroutine
    def noting(
        self, work: Coroutine[Any, Any, T], charge: Callable[[float], None] | None = None
    ) -> Generator[Any, Any, T]:
        """Await `work`. Add the time for which it blocks the loop to `blocked`, and `charge` it."""
        resume: Callable[[Any], Any] = work.send
        value = None
        while True:
            began = self.now()
            try:
                awaited = resume(value)
            except StopIteration as end:
                return end.value  # type: ignore[no-any-return]
            finally:
                if (held := self.now() - began) > _A_BLOCK:
                    self.blocked += held
                    if charge is not None:
                        charge(held)
            try:
                resume, value = work.send, (yield awaited)
            except BaseException as error:
                resume, value = work.throw, error

    def close(self) -> None:
        self._closed.set()
