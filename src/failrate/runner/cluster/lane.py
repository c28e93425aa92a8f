"""A lane whose trials run on a cluster."""

from __future__ import annotations

import asyncio

from failrate.errors import InvalidTrial, RunAborted
from failrate.experiment.parts import Design
from failrate.records import Record, Stage
from failrate.runner.cluster.messages import BackOff, Ended, Follow, Interrupt
from failrate.runner.cluster.stations import StationLink, StationLost, Stations
from failrate.runner.draft import Costs, Draft
from failrate.runner.slots import Slot
from failrate.runner.timed_trial import TimedTrial

FORCED_GRACE = 3.0
"""Seconds that a station has to answer once the user insists on stopping."""


class ClusterLane:
    """Sends each trial to a station, and relays its rate-limit requests until it ends."""

    def __init__(self, design: Design, stations: Stations, costs: Costs) -> None:
        self.design = design
        self.stations = stations
        self.costs = costs
        self.forced = False
        self._trial_id = 0
        self._work: asyncio.Task[Ended] | None = None
        self._station: StationLink | None = None
        self._turn: asyncio.Task[None] | None = None
        self._why: InvalidTrial | None = None

    async def run(self, slot: Slot, trial_id: int) -> tuple[Record, RunAborted | None]:
        self._trial_id, self._station = trial_id, None
        trial = TimedTrial(
            slot.condition.case, slot.repeat, slot.seed, "", self.stations.services, None
        )
        draft, aborted = Draft(self.design, slot, trial_id, trial), None
        work = self._work = asyncio.create_task(self._place(slot))
        await asyncio.wait([work])
        self._work = None
        try:
            record, aborted = work.result()
            # Stations leave the costs to the driver, since they may lack its price list.
            self.costs.fill(record["execution_metadata"], record["measurement"])
            return record, aborted
        except RunAborted as error:
            draft.invalidate(InvalidTrial(error.cause, stage=Stage.ABORTED), error.code)
            aborted = error
        except (StationLost, asyncio.CancelledError):
            if self._station is not None and not self._station.open:
                _give_up(draft, self._station.worker)
            else:
                assert self._why is not None
                draft.invalidate(self._why)
        return draft.record(), aborted

    async def _place(self, slot: Slot) -> Ended:
        while True:
            station = self._station = await self.stations.take()
            try:
                return await self._follow(station, slot)
            except StationLost as error:
                if error.reached:
                    raise
                self._station = None
                if self._why is not None:
                    raise
            finally:
                station.under_way -= 1

    async def _follow(self, station: StationLink, slot: Slot) -> Ended:
        stations, seen = self.stations, 0
        trial = self._trial_id, slot.condition.id, slot.repeat, slot.seed
        while True:
            collected, station.collected = station.collected, []
            message = Follow(*trial, seen, stations.back_offs(), collected)
            try:
                updates = await stations.ask(station, message)
            except StationLost as error:
                error.reached = error.reached or seen > 0
                raise
            seen += len(updates)
            for item in updates:
                if isinstance(item, Ended):
                    station.collected.append(self._trial_id)
                    return item
                if isinstance(item, BackOff):
                    stations.back_off(*item)
                else:
                    self._turn = asyncio.create_task(stations.services.throttle.take(item.service))
                    await asyncio.wait([self._turn])

    def interrupt(self, why: InvalidTrial, force: bool) -> None:
        self.forced = self.forced or force
        if self._work is None:
            return
        self._why = why
        if self._station is None:
            self._work.cancel()
            return
        self.stations.in_background(
            self._tell(self._station, Interrupt(self._trial_id, why, force))
        )
        if force:
            asyncio.get_running_loop().call_later(FORCED_GRACE, self._work.cancel)

    async def _tell(self, station: StationLink, message: Interrupt) -> None:
        """The trial must hear of it before its wait for a turn is cut short."""
        try:
            await self.stations.ask(station, message)
        finally:
            if self._turn is not None:
                self._turn.cancel()

    async def close(self) -> None:
        """Stations belong to no one lane."""


def _give_up(draft: Draft, worker: str) -> None:
    """Neither a failure nor a slot to fill again, since nobody can tell what the system did.

    It may be a bystander. Or it may have brought the machine down, and a second roll could
    then turn that crash into a pass.
    """
    message = f"the trial was lost with its process on the Dask worker {worker}"
    draft.invalidate(InvalidTrial(message, stage=Stage.EXECUTE), "worker_lost")
    draft.executed = True
