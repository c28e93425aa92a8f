"""Choose where a run's trials execute, and open the lanes for them."""

from __future__ import annotations

import contextlib
from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import Protocol

from failrate.errors import BadInput
from failrate.experiment.defaults import DEFAULT_CONCURRENCY
from failrate.experiment.parts import Design
from failrate.programs.leaving import guarding_exit_code
from failrate.runner.draft import Costs
from failrate.runner.leftovers import following_threads
from failrate.runner.services import CAN_FORK, Services
from failrate.runner.trial_context import routing_prints
from failrate.runner.trial_loop import Lane, LocalLane

_FILES_FOR_A_LANE = 8


class Placement(Protocol):
    """Where a run's trials execute."""

    isolation: str
    concurrency: int

    def open(self, services: Services, most: int) -> AbstractAsyncContextManager[Sequence[Lane]]:
        """At most `most` lanes. Whoever runs a lane closes it."""


def choose_concurrency(design: Design, asked: int | None, usual: int = DEFAULT_CONCURRENCY) -> int:
    shares_state = design.environment is not None and design.environment.may_share_state
    return asked or design.concurrency or (1 if shares_state else usual)


@dataclass
class LocalPlacement:
    """Trials on this machine, with or without process isolation."""

    design: Design
    isolation: str
    concurrency: int

    @classmethod
    def choose(cls, design: Design, isolation: str, concurrency: int | None) -> LocalPlacement:
        environment = design.environment
        concurrency = choose_concurrency(design, concurrency)
        if isolation == "process" and not CAN_FORK:
            raise BadInput(
                "process isolation needs a POSIX system.", "Use --isolation none, or run in WSL."
            )
        if environment and environment.single_instance and concurrency > 1 and isolation == "none":
            raise BadInput(
                f"{concurrency} trials at once would share the one environment object.",
                "Pass its class, so that each gets an instance, or use a concurrency of 1.",
            )
        return cls(design, isolation, concurrency)

    def __post_init__(self) -> None:
        self._shipment = None
        if self.isolation == "process":
            from failrate.runner.isolation.host import Shipment

            self._shipment = Shipment(self.design)

    def lane(self, services: Services, costs: Costs | None = None) -> Lane:
        if self._shipment is None:
            return LocalLane(self.design, services, costs)
        from failrate.runner.isolation.host import WorkerHost

        return LocalLane(self.design, services, costs, WorkerHost(self._shipment, services))

    @contextlib.asynccontextmanager
    async def open(self, services: Services, most: int) -> AsyncIterator[Sequence[Lane]]:
        costs = Costs(self.design)
        async with self.hosting():
            yield [self.lane(services, costs) for _ in range(min(self.concurrency, most))]

    @contextlib.asynccontextmanager
    async def hosting(self) -> AsyncIterator[None]:
        """Make this process fit to run lanes, and release the parts' connections afterwards."""
        _allow_open_files(self.concurrency * _FILES_FOR_A_LANE + 256)
        try:
            with routing_prints(), following_threads(), guarding_exit_code():
                yield
        finally:
            await self.design.system.close()
            if self.design.user is not None:
                await self.design.user.close()
            for check in {check for item in self.design.conditions for check in item.checks}:
                await check.close()


def _allow_open_files(count: int) -> None:
    """Running out of them would stop the run."""
    with contextlib.suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        if 0 <= soft < count:
            resource.setrlimit(
                resource.RLIMIT_NOFILE, (min(count, hard) if hard > 0 else count, hard)
            )
