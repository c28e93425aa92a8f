"""Place a run's trials on a Dask cluster."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass

from failrate.experiment.parts import Design
from failrate.runner.cluster.lane import FORCED_GRACE, ClusterLane
from failrate.runner.cluster.messages import Load
from failrate.runner.cluster.scheduler import Scheduler
from failrate.runner.cluster.stations import Stations
from failrate.runner.draft import Costs
from failrate.runner.services import Services
from failrate.runner.trial_loop import Lane

_CLOSE_TIMEOUT = 40.0


@dataclass
class ClusterPlacement:
    design: Design
    isolation: str
    concurrency: int
    address: str
    bundle: bytes
    entry: str
    """The function that a station starts in, as `module:name`. It knows how to open `bundle`."""

    @contextlib.asynccontextmanager
    async def open(self, services: Services, most: int) -> AsyncIterator[Sequence[Lane]]:
        scheduler = Scheduler(self.address)
        load = Load(self.bundle, self.isolation, self.concurrency, services.throttle.paces)
        stations = Stations(scheduler, services, self.entry, load)
        costs = Costs(self.design)
        lanes = [
            ClusterLane(self.design, stations, costs) for _ in range(min(self.concurrency, most))
        ]
        async with scheduler.connected():
            try:
                yield lanes
            finally:
                forced = any(lane.forced for lane in lanes)
                await stations.close(FORCED_GRACE if forced else _CLOSE_TIMEOUT)
