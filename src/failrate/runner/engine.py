"""Feed slots to lanes until they are all filled, or something says stop."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import Protocol

from failrate.errors import InvalidTrial, RunAborted
from failrate.manifest import Ended
from failrate.records import Record, Stage
from failrate.runner.slots import Schedule, Slot
from failrate.runner.trial_loop import Lane

_TICK = 0.5
_FIRST_LANES = 8
_ROUNDS_OF_A_LONG_RUN = 20
_FAST = 1000
"""Trials a second, at which the harness is the bottleneck and not the system."""


class StopRule(Protocol):
    """Ends a run as soon as its records settle the question."""

    @property
    def barriers(self) -> Container[int]:
        """Repeats that don't start until every earlier trial has ended."""

    def observe(self, record: Record) -> str | None: ...


@dataclass(frozen=True)
class Ending:
    how: Ended
    reason: str | None = None
    error: RunAborted | None = None


class Engine:
    """Each lane takes the next slot when it is free, so a slow trial holds up nobody else."""

    def __init__(
        self,
        schedule: Schedule,
        keep: Callable[[Record], None],
        limit_reached: Callable[[], str | None] | None = None,
        rule: StopRule | None = None,
    ) -> None:
        self.keep = keep
        self.limit_reached = limit_reached
        self.rule = rule
        self.ending: Ending | None = None
        self._slots = iter(schedule)
        self._schedule = schedule
        self._lanes: Sequence[Lane] = ()
        self._round = 0
        self._under_way = 0
        self._idle = asyncio.Event()
        self._dealing = asyncio.Lock()

    async def run(
        self, lanes: Sequence[Lane], tick: Callable[[], None], costly_lanes: bool = False
    ) -> Ending:
        """If this is cancelled, the trials under way are recorded as interrupted first.

        With `costly_lanes`, each of which starts a process, a long run begins with a few. It adds
        the rest as soon as it isn't going as fast as more lanes could make it go.
        """
        self._lanes = lanes
        is_long = self._schedule.remaining >= _ROUNDS_OF_A_LONG_RUN * len(lanes)
        reserve = lanes[_FIRST_LANES:] if costly_lanes and is_long else []
        working = self._start(lanes[: len(lanes) - len(reserve)])
        try:
            while working:
                started = self._schedule.last_trial_id
                done, working = await asyncio.wait(
                    working, timeout=_TICK, return_when=asyncio.FIRST_EXCEPTION
                )
                for task in done:
                    task.result()
                tick()
                if not working or self._schedule.last_trial_id - started < _FAST * _TICK:
                    working |= self._start(reserve)
                    reserve = []
        except BaseException:
            self.interrupt(force=True)
            await asyncio.gather(*working, return_exceptions=True)
            raise
        return self.ending or Ending("complete")

    def _start(self, lanes: Sequence[Lane]) -> set[asyncio.Task[None]]:
        return {asyncio.create_task(self._work(lane)) for lane in lanes}

    def interrupt(self, force: bool = False) -> None:
        if self.ending is None or self.ending.how != "aborted":
            self.ending = Ending("interrupted")
        for lane in self._lanes:
            lane.interrupt(InvalidTrial("the run was interrupted", stage=Stage.INTERRUPTED), force)

    def _abort(self, error: RunAborted) -> None:
        if self.ending is None or self.ending.error is None:
            self.ending = Ending("aborted", error.cause, error)
            for lane in self._lanes:
                lane.interrupt(InvalidTrial(error.cause, stage=Stage.ABORTED), False)

    async def _work(self, lane: Lane) -> None:
        try:
            while slot := (await self._next_in_order() if self.rule else self._next()):
                self._under_way += 1
                try:
                    await self._run_trial(lane, slot)
                finally:
                    self._under_way -= 1
                    if not self._under_way:
                        self._idle.set()
        finally:
            await lane.close()

    async def _run_trial(self, lane: Lane, slot: Slot) -> None:
        self._schedule.last_trial_id += 1
        record, aborted = await lane.run(slot, self._schedule.last_trial_id)
        try:
            self.keep(record)
        except RunAborted as error:
            aborted = error
        if aborted is not None:
            self._abort(aborted)
        elif self.rule and (reason := self.rule.observe(record)) and self.ending is None:
            self.ending = Ending("early_stop", reason)

    def _next(self) -> Slot | None:
        slot = None if self.ending else next(self._slots, None)
        if slot and self.limit_reached and (reason := self.limit_reached()):
            self.ending = Ending("limit", reason)
            return None
        return slot

    async def _next_in_order(self) -> Slot | None:
        assert self.rule is not None
        async with self._dealing:
            slot = self._next()
            if slot and slot.repeat > self._round:
                self._round = slot.repeat
                while slot.repeat in self.rule.barriers and self._under_way:
                    self._idle.clear()
                    await self._idle.wait()
            return None if self.ending else slot
