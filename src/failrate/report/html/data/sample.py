"""A sample of the trials that are most worth reading, within a budget of bytes."""

from __future__ import annotations

import heapq
from enum import IntEnum

TrialKey = int | str
"""A trial's number or, where a file uses one number twice, `NUMBER-POSITION`."""


class Interest(IntEnum):
    """Why a reader would open a trial. The larger is kept for longer."""

    PASS = 0
    TROUBLE = 1
    VIOLATION = 2
    FIRST_OF_ITS_KIND = 3
    """A case's first failure, violation or invalid trial, and a pass to read beside it."""
    CITED = 4


Worth = tuple[int, ...]


class Sample:
    """A priority queue of encoded trials. When it is full, those of least worth are dropped."""

    def __init__(self, room: int) -> None:
        self._room = room
        self._kept: list[tuple[Worth, TrialKey, bytes]] = []
        self._dropped: Worth = ()

    def wants(self, worth: Worth) -> bool:
        """Whether a trial of this worth would be kept. Asking first saves encoding most trials."""
        return worth > self._dropped

    def add(self, worth: Worth, key: TrialKey, data: bytes) -> None:
        """Keep a trial. No two trials may have the same worth."""
        # A copy, since orjson's bytes hold on to a buffer many times their length.
        heapq.heappush(self._kept, (worth, key, bytes(memoryview(data))))
        self._room -= len(data)
        while self._room < 0:
            self._dropped, _, dropped = heapq.heappop(self._kept)
            self._room += len(dropped)

    def trials(self) -> dict[TrialKey, bytes]:
        return {key: data for _, key, data in self._kept}
