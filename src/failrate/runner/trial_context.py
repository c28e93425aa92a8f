"""Without process isolation, send printed text to the record of the trial that printed it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from failrate.experiment.trial import CURRENT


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
