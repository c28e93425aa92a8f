"""The scheduler: it hands slots to lanes until all are filled, or something stops the run."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from failrate.errors import InvalidTrial, RunAborted
from failrate.manifest import Ended
from failrate.records import Record, Stage
from failrate.runner.blame import Blame
from failrate.runner.slots import Fill, Schedule, Slot
from failrate.runner.trial_loop import Lane

_TICK = 0.5


class StopRule(Protocol):
    """Chooses a run's trials, and ends it as soon as its records settle the question."""

    def observe(self, record: Record) -> str | None:
        """A reason to start no more trials."""

    def next_batch(self) -> Mapping[str, range] | str:
        """The repeats to run next, by condition, or why there are none. No trial is under way."""


@dataclass(frozen=True)
class Stop:
    """Why no more trials are started."""

    how: Ended
    reason: str | None = None
    error: RunAborted | None = None


async def until_done(
    working: set[asyncio.Task[None]], tick: Callable[[], None], interrupt: Callable[[bool], None]
) -> None:
    """Wait for the tasks. On an error or a cancellation, interrupt them and wait again."""
    try:
        while working:
            done, working = await asyncio.wait(
                working, timeout=_TICK, return_when=asyncio.FIRST_EXCEPTION
            )
            for task in done:
                task.result()
            tick()
    except BaseException:
        interrupt(True)
        await asyncio.gather(*working, return_exceptions=True)
        raise


class Engine:
    """Runs a schedule's trials, and passes each finished record to `keep`.

    Each lane takes the next slot when it is free, so a slow trial holds up nobody else.
    """

    def __init__(
        self,
        schedule: Schedule,
        keep: Callable[[Record], None],
        limit_reached: Callable[[], str | None] | None = None,
        rule: StopRule | None = None,
        blame: Blame | None = None,
    ) -> None:
        self._blame = blame or Blame()
        self.keep = keep
        self.limit_reached = limit_reached
        self.rule = rule
        self.stop: Stop | None = None
        """None unless something stopped it before its last slot."""
        self._slots: Iterator[Slot] = iter(() if rule else schedule)
        self._schedule = schedule
        self.lanes: Sequence[Lane] = ()
        self._dealt_all = False
        self._under_way = 0
        self._trial_ended = asyncio.Event()
        self._dealing = asyncio.Lock()

    async def run(self, lanes: Sequence[Lane], tick: Callable[[], None]) -> None:
        """Run the slots on `lanes`, and call `tick` about twice a second.

        If this is cancelled, the trials under way are recorded as interrupted first.
        """
        self.lanes = lanes
        working = {asyncio.create_task(self._work(lane)) for lane in lanes}
        try:
            await until_done(working, tick, self.interrupt)
        finally:
            self.settle(cut_short=self.stop is not None)

    def interrupt(self, force: bool = False) -> None:
        if self.stop is None or self.stop.how != "aborted":
            self.stop = Stop("interrupted")
        for lane in self.lanes:
            lane.interrupt(InvalidTrial("the run was interrupted", stage=Stage.INTERRUPTED), force)

    def _abort(self, error: RunAborted) -> None:
        if self.stop is None or self.stop.error is None:
            self.stop = Stop("aborted", error.cause, error)
            for lane in self.lanes:
                lane.interrupt(InvalidTrial(error.cause, stage=Stage.ABORTED), False)

    async def _work(self, lane: Lane) -> None:
        try:
            while slot := (await self._next_in_order() if self.rule else self._next()):
                await self.fill(slot, lane)
        finally:
            await lane.close()

    async def fill(self, slot: Slot, lane: Lane) -> None:
        """Run one trial. If an outage may have begun, wait until the others have settled that."""
        self._under_way += 1
        self._schedule.last_trial_id += 1
        try:
            record, aborted = await lane.run(slot, self._schedule.last_trial_id)
            self._store(self._blame.admit(record, self._schedule.last_trial_id), aborted)
        finally:
            self._under_way -= 1
            self._trial_ended.set()
        while self._blame.is_due and not self.stop:
            if self._under_way:
                self._trial_ended.clear()
                await self._trial_ended.wait()
            else:
                self.settle(cut_short=False)

    def settle(self, *, cut_short: bool) -> None:
        """Store the records that were held back. An earlier reason to stop is the one given."""
        records, aborted = self._blame.settle(cut_short=cut_short)
        self._store(records, None if cut_short else aborted)

    def _store(self, records: Sequence[Record], aborted: RunAborted | None) -> None:
        settled = None
        for record in records:
            try:
                self.keep(record)
            except RunAborted as error:
                aborted = error
            if self.rule and aborted is None:
                settled = self.rule.observe(record)
        if aborted is not None:
            self._abort(aborted)
        elif settled and self.stop is None:
            self.stop = Stop("early_stop", settled)

    def _next(self) -> Slot | None:
        slot = None if self.stop else next(self._slots, None)
        if slot and self.limit_reached and (reason := self.limit_reached()):
            self.stop = Stop("limit", reason)
            return None
        return slot

    async def _next_in_order(self) -> Slot | None:
        async with self._dealing:
            while not (slot := self._next()) and not self.stop and not self._dealt_all:
                if self._under_way:
                    self._trial_ended.clear()
                    await self._trial_ended.wait()
                else:
                    self._deal()
            return slot

    def _deal(self) -> None:
        assert self.rule is not None
        batch = self.rule.next_batch()
        if isinstance(batch, str):  # The records that were held back may change that.
            self.settle(cut_short=False)
            batch = self.rule.next_batch()
        if not isinstance(batch, str):
            self._slots = self._schedule.among(batch)
        elif self._schedule.count(Fill.EMPTY):
            self.stop = self.stop or Stop("early_stop", batch)
        else:
            self._dealt_all = True
