"""Pace requests across all trials: a steady rate, and a back-off that they share."""

from __future__ import annotations

import asyncio
import time


class Throttle:
    """A rate limiter, with a separate schedule for each service."""

    def __init__(self, per_second: float | None = None) -> None:
        self._gap = 1 / per_second if per_second else 0.0
        self._free_at: dict[str, float] = {}
        self.paces = bool(per_second)

    def back_off(self, service: str, seconds: float) -> None:
        self._free_at[service] = max(self._free_at.get(service, 0), time.monotonic() + seconds)

    def try_take(self, service: str) -> bool:
        """Take the next turn if it has come."""
        now = time.monotonic()
        if self._free_at.get(service, 0) > now:
            return False
        if self._gap:
            self._free_at[service] = now + self._gap
        return True

    async def take(self, service: str) -> None:
        while not self.try_take(service):
            await asyncio.sleep(self._free_at[service] - time.monotonic())
