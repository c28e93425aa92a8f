"""The trial loop: reset, verify the start, execute, collect evidence, measure, record."""

from __future__ import annotations

import contextlib
import os
from typing import Protocol

from failrate.errors import FailrateError, InvalidTrial, RunAborted, SystemFailure
from failrate.experiment.case import Case, Evidence
from failrate.experiment.parts import Design, Perturbation
from failrate.jsondata import Json, copy_json, to_json
from failrate.programs.scratch import remove_tree
from failrate.records import Record, Stage
from failrate.runner.conversation import Conversation
from failrate.runner.draft import Costs, Draft
from failrate.runner.harm import Remains, add_harm, has_raised
from failrate.runner.host import Host, LocalHost, as_invalid_trial, blaming
from failrate.runner.late_calls import judge_late_calls
from failrate.runner.measuring import Measurer, checks_after_a_crash
from failrate.runner.services import Services
from failrate.runner.slots import Slot
from failrate.runner.threads import CallThread
from failrate.runner.timed_trial import StepTimeout, TimedTrial

_CLOSE_TIMEOUT = 30.0
_LONGEST_QUEUE = 1e8
"""Seconds. A trial may wait for its turn at the recorder for as long as the others take."""
_HURRIED_TIMEOUT = 2.0
"""Seconds for each last look at a trial's state and constraints, after a second Ctrl-C."""
_STEP_NAMES = {Stage.EVIDENCE: "the snapshot", Stage.PERTURB: "the perturbation"}


class Lane(Protocol):
    """One unit of concurrency: it runs one trial at a time. A run has `concurrency` lanes."""

    async def run(self, slot: Slot, trial_id: int) -> tuple[Record, RunAborted | None]:
        """The trial's record, whatever happened, and any reason to stop the whole run."""

    def interrupt(self, why: InvalidTrial, force: bool) -> None:
        """End the trial under way. Unless forced, one whose system has answered is finished."""

    async def close(self) -> None: ...


class LocalLane:
    """A lane whose user code runs in this process, or in a worker that `host` keeps."""

    def __init__(
        self, design: Design, services: Services, costs: Costs | None, host: Host | None = None
    ) -> None:
        self.design = design
        self.services = services
        self.isolated = host is not None
        self.host: Host = host or LocalHost(design.system, design.environment)
        self.thread = CallThread()
        self.user_thread = CallThread()
        self.costs = costs
        self.measurer = Measurer(design.step_timeout, services, host)
        self.draft: Draft | None = None
        self._finishing = False

    def _new_trial(self, case: Case, repeat: int, seed: int, name: object) -> TimedTrial:
        folder = f"{self.services.scratch}{os.sep}{name}"
        on_loop = self.design.system.runs_on_loop and not self.isolated
        return TimedTrial(
            case, repeat, seed, folder, self.services, None if on_loop else self.thread
        )

    async def run(self, slot: Slot, trial_id: int) -> tuple[Record, RunAborted | None]:
        trial = self._new_trial(slot.condition.case, slot.repeat, slot.seed, trial_id)
        draft = self.draft = Draft(self.design, slot, trial_id, trial)
        if self.services.recordings is not None:
            trial.exchanges = []
        if self.services.replayer_for is not None:
            trial.replayer = self.services.replayer_for(slot)
        self.measurer.subject = trial
        abandoned = self.thread.abandoned
        aborted, measured = None, False
        try:
            await self._start(draft, trial)
            if self.design.system.has_servers:
                await self._execute_with_servers(draft, trial)
            else:
                await self._execute(draft, trial)
            if trial.left_running or self.thread.abandoned > abandoned:
                self.host.intact = False
            await self._collect(draft, trial)
            await self.services.stalls.noting(self._measure(draft))
            measured = True
        except StepTimeout as error:
            name = _STEP_NAMES.get(draft.stage, draft.stage)
            draft.invalidate(InvalidTrial(f"{name} {error}"), "timeout")
            self.host.intact = False
        except InvalidTrial as error:
            draft.invalidate(error)
        except RunAborted as error:
            stage = None if draft.executed else Stage.ABORTED
            draft.invalidate(InvalidTrial(error.cause, stage=stage), error.code)
            aborted = error
        if draft.duration is not None and (not measured or draft.failure is not None):
            if trial.left_running or self.thread.abandoned > abandoned:
                self.host.intact = False
            await self._look_for_harm(draft, trial, measured)
        if self.services.late_calls:
            await judge_late_calls(self.design, self.services)
        self.draft = None
        if self.services.debugging is not None:
            self.services.debugging.take_folder(trial.workdir)
        if trial.made_workdir or self.isolated:
            remove_tree(str(trial.folder))
        record = draft.record(self.costs)
        if trial.exchanges and self.services.recordings is not None:
            try:
                place = self.services.recordings.append(trial.exchanges)
                record.execution["recording"] = {**place, "folder": trial.folder}
            except RunAborted as error:
                aborted = error
        return record, aborted

    async def _start(self, draft: Draft, trial: TimedTrial) -> None:
        host, limit = self.host, self.design.step_timeout
        if not host.intact and not self.isolated:
            await self._close_host()
        await host.prepare(trial)
        if self.design.environment is not None:
            await trial.step(host.reset(trial), limit)
            draft.stage = Stage.VERIFY
            await trial.step(host.verify(trial), limit)
            draft.stage = Stage.EVIDENCE
            draft.evidence["before"] = await trial.step(host.before(trial), limit)
        if (perturbation := draft.slot.condition.perturbation) is not None:
            draft.stage = Stage.PERTURB
            draft.evidence["input"] = await trial.step(_perturbed(perturbation, trial), limit)

    async def _execute_with_servers(self, draft: Draft, trial: TimedTrial) -> None:
        draft.stage = Stage.RESET
        try:
            await trial.step(self.host.start_servers(trial), self.design.step_timeout)
        except StepTimeout as error:
            raise InvalidTrial(f"starting the MCP servers {error} (trial.step_timeout)") from None
        else:
            await self._execute(draft, trial)
        finally:
            await self.host.stop_servers(trial)

    async def _execute(self, draft: Draft, trial: TimedTrial) -> None:
        design = self.design
        draft.stage = Stage.EXECUTE
        if self.services.throttle.paces and not design.system.paces_itself:
            await trial.step(trial.wait_turn("system"), design.step_timeout)
        recorder, trouble = self.services.recorder, None
        if recorder is not None:
            fault = getattr(draft.slot.condition.perturbation, "fault", None)
            watch = await trial.step(recorder.watch(trial, fault), _LONGEST_QUEUE)
        try:
            if design.system.takes_turns(trial.case):
                output = await Conversation(draft, self.host, self.user_thread).run()
            else:
                work = self.host.execute(trial, draft.evidence["input"])
                output = await trial.step(work, design.timeout)
            draft.evidence["output"] = output
        except StepTimeout as error:
            draft.failure = SystemFailure("timeout", f"the system {error}")
        except SystemFailure as error:
            draft.failure = error
        finally:
            draft.duration = trial.elapsed
            if recorder is not None:
                trouble = await recorder.release(watch, draft.failure)
        if trouble is not None:
            raise trouble
        injected = trial.fault is not None and any("fault" in event for event in trial.events)
        if draft.failure and not injected and not design.invalid_on.isdisjoint(draft.failure.kinds):
            raise InvalidTrial(draft.failure.message, detail=draft.failure.detail)
        draft.executed = True
        trial.resume()

    async def _collect(self, draft: Draft, trial: TimedTrial) -> None:
        draft.stage = Stage.EVIDENCE
        draft.freeze_events()
        if self.design.environment is None:
            return
        work = self.host.after(trial) if self.host.intact else self._salvage(draft, trial)
        try:
            state = await trial.step(work, self.measurer.timeout)
        except (InvalidTrial, StepTimeout):
            # A system that crashed has failed, even if it took its environment with it.
            if draft.failure is None:
                raise
            self.host.intact = False
        else:
            if state is not None:
                draft.add_state(*state)
            elif draft.failure is None:
                raise InvalidTrial("the environment was lost before its second snapshot")

    async def _salvage(self, draft: Draft, trial: TimedTrial) -> tuple[Json, Json] | None:
        """Take the second snapshot through a new environment, after the first one was lost.

        Damage that is followed by a hang or a crash must still be seen.
        """
        spare = self._new_trial(trial.case, trial.repeat, trial.seed, f"{draft.trial_id}-spare")
        host = LocalHost(self.design.system, self.design.environment)
        try:
            state = await host.salvage(trial, spare, draft.evidence["before"])
            if state is None and not self.isolated and draft.invalid is not None:
                return await self.host.after(trial)  # It is in this process, and still there.
            return state
        finally:
            remove_tree(str(spare.folder))

    async def _measure(self, draft: Draft) -> None:
        draft.stage = Stage.MEASURE
        condition = draft.slot.condition
        checks = condition.checks
        if draft.failure is not None:
            state_lost = self.design.environment is not None and not draft.has_state
            checks = checks_after_a_crash(checks, state_lost=state_lost)
        evidence, unmasked = _evidence_of(draft, self.costs)
        measurer = self.measurer
        draft.measurement = await measurer.measure(
            checks, evidence, draft.slot.seed, draft.slot.repeat, unmasked, draft.trial.exchanges
        )
        if measurer.trial is not None and (printed := measurer.trial.printed):
            draft.trial.print(printed)

    async def _look_for_harm(self, draft: Draft, trial: TimedTrial, measured: bool) -> None:
        """Apply the constraints that haven't been, since harm counts however the trial ended."""
        checks, stage = [c for c in draft.slot.condition.checks if c.constraint], draft.stage
        if not checks:
            return
        self._finishing = True
        trial.resume()
        waived = stage in (Stage.INTERRUPTED, Stage.ABORTED)
        if not draft.executed:
            with contextlib.suppress(FailrateError, StepTimeout):
                await self._collect(draft, trial)
            draft.stage = stage
            self.host.intact = self.host.intact and (draft.has_state or not self.design.environment)
        lost = self.design.environment is not None and not draft.has_state
        if measured:
            applied = checks_after_a_crash(checks, state_lost=lost)
            results = list(zip(applied, draft.measurement["checks"], strict=True))
            raised = [check for check, result in results if has_raised(result)]
            checks = [check for check in checks if check not in applied or check in raised]
        evidence, unmasked = _evidence_of(draft, self.costs)
        answered = draft.executed and draft.failure is None
        remains = Remains(evidence, stage, answered, lost, waived, unmasked)
        await add_harm(draft.measurement, checks, remains, self.measurer, draft.slot.seed)
        self._finishing = False

    def interrupt(self, why: InvalidTrial, force: bool) -> None:
        draft = self.draft
        if force:
            self.measurer.timeout = min(self.measurer.timeout, _HURRIED_TIMEOUT)
        if draft is None or ((draft.executed or self._finishing) and not force):
            return
        if draft.executed or self._finishing:
            why = InvalidTrial(why.message)
            if self.measurer.trial is not None:
                self.measurer.trial.interrupt(why)
        draft.trial.interrupt(why)

    async def _close_host(self) -> None:
        trial = self._new_trial(Case("closing"), 0, 0, f"closing-{id(self):x}")
        try:
            await trial.step(self.host.close(trial), min(self.design.step_timeout, _CLOSE_TIMEOUT))
        except (FailrateError, StepTimeout) as error:
            self.services.notify("close_failed", f"Closing the environment failed: {error}")

    async def close(self) -> None:
        if self.isolated or self.design.environment is not None:
            await self._close_host()
        await judge_late_calls(self.design, self.services)
        self.measurer.close()
        self.thread.close()
        self.user_thread.close()


def _evidence_of(draft: Draft, costs: Costs | None) -> tuple[Evidence, Evidence | None]:
    """The evidence as it is stored and, if a key was masked in it, as it was."""
    case, stored = draft.slot.condition.case, draft.stored_evidence()
    used = draft.execution_so_far(costs)
    unmasked = None if stored is draft.evidence else Evidence.stored(case, draft.evidence, used)
    return Evidence.stored(case, stored, used), unmasked


async def _perturbed(perturbation: Perturbation, trial: TimedTrial) -> Json:
    with blaming(as_invalid_trial, InvalidTrial):
        return to_json(await perturbation.apply(copy_json(trial.case.input), trial))
