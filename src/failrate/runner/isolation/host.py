"""Process isolation: a host whose worker can be killed, and is then replaced."""

from __future__ import annotations

import asyncio
import contextlib
import sys
from typing import Any

from failrate.errors import BadInput, FailrateError, InvalidTrial, RunAborted, SystemFailure
from failrate.experiment.case import Evidence, Verdict
from failrate.experiment.parts import Check, Design
from failrate.experiment.usercode import describe_error
from failrate.jsondata import Json
from failrate.programs.running import kill_strays
from failrate.runner.isolation.worker_link import WorkerDied, WorkerLink
from failrate.runner.services import Services
from failrate.runner.timed_trial import StepTimeout, TimedTrial

_LOAD_TIMEOUT = 300.0


class Shipment:
    """The parts of an experiment that run the user's code, pickled once for all workers."""

    def __init__(self, design: Design) -> None:
        import cloudpickle

        checks = {
            check: None
            for condition in design.conditions
            for check in condition.checks
            if check.runs_user_code
        }
        self.checkouts = design.checkouts, design.checkout
        self.positions = {check: position for position, check in enumerate(checks)}
        constraints = (c for each in design.conditions for c in each.checks if c.constraint)
        self.holds_state = design.environment is not None and any(constraints)
        try:
            self.data: bytes = cloudpickle.dumps((design.system, design.environment, list(checks)))
        except Exception as error:
            raise BadInput(
                f"the experiment can't be sent to a worker process: {describe_error(error)}",
                'Name its functions as "file.py:name", or run with isolation "none".',
            ) from None


class WorkerHost:
    """The host that runs user code in a worker process, and replaces a worker that has died."""

    def __init__(self, shipment: Shipment, services: Services) -> None:
        self.shipment = shipment
        self.services = services
        self._link: WorkerLink | None = None
        self._trusted = True

    @property
    def intact(self) -> bool:
        return self._trusted and self._link is not None and self._link.alive

    @intact.setter
    def intact(self, value: bool) -> None:
        self._trusted = value

    async def prepare(self, trial: TimedTrial) -> None:
        if self.intact:
            return
        self._trusted = False
        try:
            await trial.step(self._replace_worker(trial), _LOAD_TIMEOUT)
        except (InvalidTrial, RunAborted):
            raise
        except (FailrateError, WorkerDied, StepTimeout) as error:
            raise RunAborted(
                "worker",
                f"a worker process couldn't load the experiment: {error}",
                'Each worker imports your files afresh. Name functions as "file.py:name", make '
                "the import safe to repeat, or use --isolation none.",
            ) from None
        self._trusted = True

    async def _replace_worker(self, trial: TimedTrial) -> None:
        if self._link is not None:
            await self._link.kill()
        self._link = WorkerLink(self.services)
        self._link.holds_state = self.shipment.holds_state
        await self._link.start()
        shipment = self.shipment
        await self._link.ask("load", trial, sys.path, sys.argv, shipment.data, *shipment.checkouts)

    async def _ask(self, step: str, trial: TimedTrial, *arguments: object) -> Any:
        assert self._link is not None
        try:
            return await self._link.ask(step, trial, *arguments)
        except WorkerDied as death:
            if step == "execute":
                raise SystemFailure(death.kind, str(death), also=["crash"]) from None
            raise InvalidTrial(str(death)) from None
        except FailrateError as error:
            if type(error) is FailrateError:
                raise InvalidTrial(str(error)) from None
            raise

    async def reset(self, trial: TimedTrial) -> None:
        await self._ask("reset", trial)

    async def verify(self, trial: TimedTrial) -> None:
        await self._ask("verify", trial)

    async def before(self, trial: TimedTrial) -> Json:
        return await self._ask("before", trial)

    async def start_servers(self, trial: TimedTrial) -> None:
        await self._ask("start_servers", trial)

    async def stop_servers(self, trial: TimedTrial) -> None:
        if self._link is not None and self._link.alive:
            with contextlib.suppress(FailrateError, TimeoutError):
                await asyncio.wait_for(self._ask("stop_servers", trial), _LOAD_TIMEOUT)
        kill_strays("server", trial)  # Those of a worker that was killed.

    async def execute(self, trial: TimedTrial, input: Json) -> Json:
        return await self._ask("execute", trial, input)

    async def after(self, trial: TimedTrial) -> tuple[Json, Json]:
        state, changes = await self._ask("after", trial)
        return state, changes

    async def check(self, trial: TimedTrial, check: Check, evidence: Evidence) -> Verdict:
        position = self.shipment.positions[check]
        passed, reason, details, score = await self._ask("check", trial, position, evidence)
        return Verdict(passed, reason, details=details, score=score)

    async def close(self, trial: TimedTrial) -> None:
        if self._link is not None:
            try:
                if self.intact:
                    await self._ask("close", trial)
            finally:
                await self._link.kill()
