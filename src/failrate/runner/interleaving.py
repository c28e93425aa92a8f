"""Run several systems' trials in turns, so that whatever changes with time affects all alike."""

from __future__ import annotations

import asyncio
import heapq
import itertools
import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from failrate.runner.engine import Engine, Stop, until_done
from failrate.runner.slots import Schedule, Slot
from failrate.runner.trial_loop import Lane


def in_turns(schedules: Sequence[Schedule], seed: int) -> Iterator[tuple[int, Slot]]:
    """Every schedule's open slots, each with the schedule's position.

    A repeat of a condition is run by all the systems in a row. Over any block of as many repeats
    as there are systems, each takes each place in that row once.
    """
    shuffle, count = random.Random(seed).shuffle, len(schedules)
    rows: defaultdict[str, list[int]] = defaultdict(lambda: list(range(count)))
    blocks: dict[str, int] = {}
    numbered = (zip(itertools.repeat(place), each) for place, each in enumerate(schedules))
    merged = heapq.merge(*numbered, key=lambda turn: turn[1].repeat)
    for repeat, turns in itertools.groupby(merged, key=lambda turn: turn[1].repeat):
        slots: defaultdict[str, dict[int, Slot]] = defaultdict(dict)
        for place, slot in turns:
            slots[slot.condition.id][place] = slot
        conditions = sorted(slots)
        shuffle(conditions)
        block, shift = divmod(repeat, count)
        for condition in conditions:
            row, open_slots = rows[condition], slots[condition]
            if blocks.get(condition) != block:
                blocks[condition] = block
                shuffle(row)
            for place in (*row[shift:], *row[:shift]):
                if place in open_slots:
                    yield place, open_slots[place]


class Interleaving:
    """Hands the slots of several engines to their lanes in turns. What stops one stops all."""

    def __init__(
        self,
        engines: Sequence[Engine],
        turns: Iterator[tuple[int, Slot]],
        limit_reached: Callable[[], str | None] | None,
    ) -> None:
        self._engines, self._turns, self._limit_reached = engines, turns, limit_reached

    async def run(
        self, lanes: Sequence[Sequence[Lane]], concurrency: int, tick: Callable[[], None]
    ) -> None:
        """Run `concurrency` trials at once in all. `lanes` has those of each engine."""
        for engine, own in zip(self._engines, lanes, strict=True):
            engine.lanes = own
        free = [list(own) for own in lanes]
        working = {asyncio.create_task(self._work(free)) for _ in range(concurrency)}
        try:
            await until_done(working, tick, self.interrupt)
        finally:
            for engine in self._engines:
                engine.settle(cut_short=engine.stop is not None)
            await asyncio.gather(*(lane.close() for own in lanes for lane in own))

    def interrupt(self, force: bool = False) -> None:
        for engine in self._engines:
            engine.interrupt(force)

    async def _work(self, free: list[list[Lane]]) -> None:
        for place, slot in self._turns:
            if not self._may_go_on():
                return
            lane, engine = free[place].pop(), self._engines[place]
            await engine.fill(slot, lane)
            free[place].append(lane)
            if engine.stop is not None and engine.stop.error is not None:
                self._stop_the_rest()

    def _may_go_on(self) -> bool:
        stop = next((engine.stop for engine in self._engines if engine.stop), None)
        if stop is None and self._limit_reached and (reason := self._limit_reached()):
            for engine in self._engines:
                stop = engine.stop = Stop("limit", reason)
        return stop is None

    def _stop_the_rest(self) -> None:
        """Their trials under way are finished, since nothing is wrong with those."""
        for engine in self._engines:
            engine.stop = engine.stop or Stop("aborted", "another variant was aborted")
