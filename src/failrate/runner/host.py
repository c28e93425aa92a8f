"""Where the user's code runs. The trial loop is the same for this process and for a worker."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, Protocol

from failrate.errors import (
    FailrateError,
    InvalidTrial,
    MeasurementError,
    RunAborted,
    SystemFailure,
)
from failrate.experiment.case import Evidence, Verdict
from failrate.experiment.conversation import Turn
from failrate.experiment.parts import Check, Environment, EnvironmentKind, System
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import describe_error, user_traceback
from failrate.jsondata import MAX_DEPTH, MAX_SIZE, Json, copy_json, to_json, to_json_whole
from failrate.runner.leftovers import (
    SETTLE_SECONDS,
    Follower,
    end_trial,
    had_late_calls,
    report_unowned_calls,
)
from failrate.runner.opened_files import Listening
from failrate.runner.resources import full_disk, shortage


class Host(Protocol):
    """Runs the steps of a trial that call user code, in this process or in a worker.

    Each step returns strict JSON, and turns the user's exceptions into failrate's.
    """

    intact: bool
    """False from the moment that the environment's state is lost or can't be trusted."""

    async def prepare(self, trial: Any) -> None:
        """Prepare the host for a trial. The step timeout doesn't apply."""

    async def reset(self, trial: Any) -> None: ...

    async def verify(self, trial: Any) -> None: ...

    async def before(self, trial: Any) -> Json: ...

    async def start_servers(self, trial: Any) -> None: ...

    async def stop_servers(self, trial: Any) -> None: ...

    async def execute(self, trial: Any, input: Json | Turn) -> Json:
        """Run the system on a case's input, or have it answer one turn."""

    async def after(self, trial: Any) -> tuple[Json, Json]:
        """The state, and what changed."""

    async def check(self, trial: Any, check: Check, evidence: Evidence) -> Verdict: ...

    async def close(self, trial: Any) -> None: ...


def as_system_failure(error: BaseException) -> SystemFailure:
    names = [kind.__name__ for kind in type(error).__mro__[:-1]]
    qualified = f"{type(error).__module__.partition('.')[0]}.{names[0]}"
    message, detail = describe_error(error), user_traceback(error)
    return SystemFailure(names[0], message, detail=detail, also=[*names[1:], qualified])


def as_invalid_trial(error: BaseException) -> InvalidTrial:
    return InvalidTrial(describe_error(error), detail=user_traceback(error))


def as_measurement_error(error: BaseException) -> MeasurementError:
    if isinstance(error, FailrateError):
        return MeasurementError(str(error))
    return MeasurementError(describe_error(error), {"traceback": user_traceback(error)})


@contextmanager
def blaming(
    convert: Callable[[BaseException], FailrateError],
    *known: type[FailrateError],
    folder: str | None = None,
) -> Iterator[None]:
    """Convert whatever is raised, SystemExit too, but not our own cancellation of the step.

    Running out of open files, or of space for the trial's `folder`, stops the run instead.
    """
    try:
        yield
    except BaseException as error:
        if isinstance(error, Exception) and (stop := shortage(error, folder)):
            raise stop from None
        if isinstance(error, (RunAborted, GeneratorExit, *known)):
            raise
        if isinstance(error, asyncio.CancelledError):
            task = asyncio.current_task()
            if task is not None and task.cancelling():
                raise
        raise convert(error) from None


def _captured(trial: Trial) -> AbstractContextManager[None]:
    """Redirect a Python system's HTTP clients, if the run has capture."""
    if trial.redirect is None or not trial.redirect.addresses:
        return nullcontext()
    from failrate.capture import clients, hooks

    if trial is Trial.sole:
        clients.patch_for_good()
    return hooks.redirecting(trial, trial.redirect)


async def run_check(check: Check, evidence: Evidence, trial: Trial) -> Verdict:
    with blaming(as_measurement_error, MeasurementError):
        return await check.measure(evidence, trial)


class LocalHost:
    """The host that calls user code in the current process."""

    def __init__(self, system: System, kind: EnvironmentKind | None) -> None:
        self.system = system
        self.kind = kind
        self.environment: Environment | None = None
        self.intact = True
        self._before: Json = None
        self._home = os.getcwd()
        self._last: Trial | None = None

    async def prepare(self, trial: Trial) -> None:
        if self._last is not None and self._last is not trial:
            end_trial(self._last)
        self._last = trial
        try:
            os.getcwd()
        except FileNotFoundError:  # The last trial moved into its own folder, which is gone.
            os.chdir(self._home)
        if self.kind is not None and (self.environment is None or not self.intact):
            self.environment = self.kind.open()
        self.intact = True

    async def reset(self, trial: Trial) -> None:
        assert self.environment is not None
        with blaming(as_invalid_trial, InvalidTrial, folder=trial.folder):
            await self.environment.reset(trial.case, trial)

    async def verify(self, trial: Trial) -> None:
        assert self.environment is not None
        with blaming(as_invalid_trial, InvalidTrial):
            await self.environment.verify(trial.case, trial)

    async def before(self, trial: Trial) -> Json:
        self._before = await self._snapshot(trial)
        return self._before

    async def start_servers(self, trial: Trial) -> None:
        with blaming(as_invalid_trial, InvalidTrial):
            await self.system.start_servers(trial, self.environment and self.environment.handle)

    async def stop_servers(self, trial: Trial) -> None:
        await self.system.stop_servers(trial)

    async def execute(self, trial: Trial, input: Json | Turn) -> Json:
        handle = self.environment.handle if self.environment else None
        began = time.monotonic()
        # Only a system that has a folder, or runs the user's code here, could have needed space.
        folder = trial.folder if self.system.kind != "http" else None
        with (
            Follower(trial, is_last=not isinstance(input, Turn)) as follower,
            _captured(trial),
            Listening(trial.opened if self.system.kind == "python" else None),
            blaming(as_system_failure, SystemFailure, InvalidTrial, folder=folder),
        ):
            if isinstance(input, Turn):
                trial.turn = len(input.earlier)
                turn = Turn(*copy_json([input.message, input.earlier]))
                output = to_json(await self.system.take_turn(turn, trial, handle))
            else:
                output = to_json(await self.system.run(copy_json(input), trial, handle))
        if trial.made_workdir and (stop := full_disk(trial.folder)):
            raise stop  # Its files or events may be missing, though it didn't say so.
        if follower.in_threads:
            await follower.report_shared_threads(trial)
        if had_late_calls(began):
            await asyncio.sleep(SETTLE_SECONDS)
            report_unowned_calls(trial, began)
        return output

    async def after(self, trial: Trial) -> tuple[Json, Json]:
        assert self.environment is not None
        state = await self._snapshot(trial)
        with blaming(as_invalid_trial, InvalidTrial):
            return state, to_json(self.environment.changes(self._before, state))

    async def salvage(self, trial: Trial, spare: Trial, before: Json) -> tuple[Json, Json] | None:
        """`after`, for a trial whose own host was lost, if the state outlived that."""
        await self.prepare(spare)
        assert self.environment is not None
        self._before = before
        try:
            with blaming(as_invalid_trial, InvalidTrial):
                survived = await self.environment.take_over(spare)
            return await self.after(trial) if survived else None
        finally:
            await self.close(spare)

    async def _snapshot(self, trial: Trial) -> Json:
        assert self.environment is not None
        with blaming(as_invalid_trial, InvalidTrial):
            state, whole = to_json_whole(await self.environment.snapshot(trial))
        if not whole:
            # Cutting it would hide a change beyond the cut.
            raise InvalidTrial(
                f"the snapshot is over the limit of {MAX_SIZE:,} characters or {MAX_DEPTH} "
                "levels: return only the state that the checks need"
            )
        return state

    async def check(self, trial: Trial, check: Check, evidence: Evidence) -> Verdict:
        return await run_check(check, evidence, trial)

    async def close(self, trial: Trial) -> None:
        environment, self.environment = self.environment, None
        if environment is not None:
            with blaming(as_invalid_trial, InvalidTrial):
                await environment.close(trial)
