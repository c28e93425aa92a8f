"""The updates that a trial on a station sends the driver: turn requests, back-offs and its end."""

from __future__ import annotations

import asyncio
from contextvars import ContextVar

from failrate.jsondata import digest
from failrate.runner.cluster.messages import BackOff, Turn, Update
from failrate.runner.throttle import Throttle


class Feed:
    """The updates of the trial in one lane. They are kept, for a message that is repeated."""

    def __init__(self) -> None:
        self._changed = asyncio.Event()
        self.restart()

    def restart(self) -> list[Update]:
        self._updates: list[Update] = []
        self._seen = 0
        return self._updates

    def post(self, item: Update) -> None:
        self._updates.append(item)
        self._wake()

    async def wait_beyond(self, seen: int, updates: list[Update]) -> None:
        self._seen = max(self._seen, seen)
        self._wake()
        while len(updates) <= seen:
            await self._changed.wait()

    async def ask(self, turn: Turn) -> None:
        self.post(turn)
        position = len(self._updates)
        while self._seen < position:
            await self._changed.wait()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()


FEED: ContextVar[Feed] = ContextVar("failrate_feed")
"""One for each lane, not each trial: a worker process's link keeps the context it started in."""


class RelayedThrottle(Throttle):
    """A rate limiter that defers to the driver's.

    Services go by digest, since an address may be a secret.
    """

    def __init__(self, paced: bool) -> None:
        super().__init__()
        self.paces = paced
        self.here = Throttle()

    def back_off(self, service: str, seconds: float) -> None:
        self.here.back_off(digest(service), seconds)
        FEED.get().post(BackOff(digest(service), seconds))

    def try_take(self, service: str) -> bool:
        return not self.paces and self.here.try_take(digest(service))

    async def take(self, service: str) -> None:
        if self.paces:
            await FEED.get().ask(Turn(digest(service)))
        else:
            await self.here.take(digest(service))
