"""`Rerun`: a stored trial, run again on today's code. `replay` and `explain` are built on it."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
from collections.abc import AsyncIterator, Callable, Coroutine
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from failrate.analysis.shapes.replay import DifferenceJson, Verdict
from failrate.api.adjusting import design_of_run
from failrate.api.browsing import Selection, find_trials
from failrate.api.capturing import make_recorder
from failrate.api.load import Run
from failrate.api.options import RunOptions
from failrate.errors import BadInput, InvalidTrial
from failrate.experiment.capture import Capture
from failrate.experiment.parts import Design
from failrate.jsondata import as_list, dig, objects
from failrate.records import Notice, Record, Source, Stage
from failrate.replaying.difference import first_difference
from failrate.replaying.replayer import Recording, Replayer
from failrate.runner.blocking import run_blocking
from failrate.runner.placement import LocalPlacement
from failrate.runner.services import CAN_FORK, Services
from failrate.runner.slots import Slot
from failrate.runner.trial_loop import Lane, LocalLane
from failrate.spec.experiment import Experiment, open_spec
from failrate.store.folder import open_run
from failrate.store.variants import require_one_run
from failrate.text import clip

T = TypeVar("T")
RunLike = Run | str | PathLike[str]
SpecLike = Experiment | str | PathLike[str] | None


@dataclass(frozen=True)
class StoredTrial:
    """One trial of a run, and its recording."""

    source: Source
    number: int
    record: Record
    recording: Recording

    @classmethod
    def find(cls, run: RunLike, trial: int) -> StoredTrial:
        folder = run.path if isinstance(run, Run) else Path(run).expanduser()
        require_one_run(folder, "the recordings")
        source = open_run(folder)
        found = next(find_trials([source], Selection(trials=frozenset([str(trial)]))))
        recording = Recording.of(folder, found.record)
        if not source.sees_its_model:
            why = "the run didn't see the system's model calls"
            remedy = "Run again with --capture."
        elif not recording.calls:
            why = "it made no model call, or the run kept none"
            remedy = "Choose another trial, or run again without `record: false`."
        else:
            return cls(source, found.number, found.record, recording)
        raise BadInput(f"trial {found.number} has no recording: {why}.", remedy, file=folder)

    @property
    def verdict(self) -> Verdict:
        return {"failure": self.record.failed, "reason": self.record.reason}

    @property
    def was_isolated(self) -> bool:
        return bool(dig(self.source.manifest, "launches", -1, "isolation") == "process")

    def design(self, spec: SpecLike) -> Design:
        """What the spec gives today. It is the one that the run names, unless another is given."""
        manifest = self.source.manifest
        if spec is None and not os.path.exists(manifest.get("spec_path") or ""):
            spec = manifest.get("spec_path")
            cause = (
                f"its spec, {spec}, isn't there." if spec else "it was made without a spec file."
            )
            remedy = "Name one with --spec F. In Python, spec= also takes an Experiment."
            raise BadInput(cause, remedy, file=self.source.path)
        if isinstance(spec, Experiment):
            design = spec.design
        else:
            design = design_of_run(manifest, open_spec(Path(spec or manifest["spec_path"] or "")))
        if design.capture is None and design.system.kind != "chat":  # The run had --capture.
            design = replace(design, capture=Capture())
        return design


class Rerun:
    """Runs a stored trial's case and seed, as often as asked. It stores nothing."""

    def __init__(
        self, stored: StoredTrial, design: Design, concurrency: int | None, isolated: bool
    ) -> None:
        """Only a Python system is `isolated`, since its model calls still pass this process."""
        self.stored, self.design = stored, design
        record = stored.record
        condition = next((c for c in design.conditions if c.id == record.condition_id), None)
        if condition is None:
            cause = f"the spec has no case `{clip(record.condition_id)}` now."
            raise BadInput(cause, "Name one that has it with --spec.", file=design.spec_path)
        self.slot = Slot(condition, record.repeat or 0, record.get("seed") or 0)
        if isolated and not (design.system.kind == "python" and CAN_FORK):
            isolated, concurrency = False, 1
        self.placement = LocalPlacement.choose(
            design, "process" if isolated else "none", concurrency
        )
        self.notices: list[Notice] = []
        self._lanes: list[Lane] = []
        self._free: asyncio.Queue[Lane] = asyncio.Queue()
        self._numbers = itertools.count(stored.number)
        self._replayers: dict[object, Replayer] = {}
        self._interrupted = False

    def conduct(self, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Run `work`, which opens this. Ctrl-C ends the trials under way, and is then raised."""
        with contextlib.suppress(_Interrupted):
            return run_blocking(work(), self._interrupt)
        raise KeyboardInterrupt

    @contextlib.asynccontextmanager
    async def opened(self, offline: bool, max_rate: float | None = None) -> AsyncIterator[Services]:
        """With `offline`, a captured call that belongs to no trial is refused too."""
        async with contextlib.AsyncExitStack() as stack:
            services = stack.enter_context(contextlib.closing(Services(max_rate)))
            services.replayer_for = lambda slot: self._replayers.pop(asyncio.current_task())
            self.notices = services.notices
            stack.callback(os.chdir, os.getcwd())
            if recorder := make_recorder(self.design, RunOptions.model_validate({})):
                services.recorder = recorder
                stack.callback(lambda: self.notices.extend(recorder.notices()))
                stack.enter_context(recorder.serving(offline=offline))
            opening = self.placement.open(services, self.placement.concurrency)
            self._lanes += await stack.enter_async_context(opening)
            for lane in self._lanes:
                stack.push_async_callback(lane.close)
                self._free.put_nowait(lane)
            yield services

    async def trial(self, **mode: Any) -> tuple[Record, Replayer]:
        """One trial, when a lane is free. `mode` is the keywords of `Replayer`."""
        lane, loop = await self._free.get(), asyncio.get_running_loop()
        assert isinstance(lane, LocalLane)

        def stop() -> None:
            if lane.draft is not None and lane.draft.trial.replayer is replayer:
                lane.interrupt(InvalidTrial("a request isn't in the recording"), False)

        replayer = self._replayers[asyncio.current_task()] = Replayer(
            self.stored.recording,
            self.design.replay_ignore,
            on_stop=lambda: loop.call_soon_threadsafe(stop),
            **mode,
        )
        try:
            if not self._interrupted:
                record, aborted = await lane.run(self.slot, next(self._numbers))
        finally:
            self._free.put_nowait(lane)
        if self._interrupted:
            raise _Interrupted
        if aborted is not None and not replayer.stopped:
            raise aborted
        self._note_unseen_calls(record)
        return record, replayer

    def _note_unseen_calls(self, record: Record) -> None:
        from failrate.capture.hooks import UNLISTED

        for gap in objects(as_list(record.evidence.get("gaps") or [])):
            message = f"A call wasn't replayed: {gap['reason']}. List it under capture.upstreams."
            notice = Notice("not_captured", message)
            if gap["reason"].startswith(UNLISTED) and notice not in self.notices:
                self.notices.append(notice)

    def _interrupt(self, force: bool) -> None:
        self._interrupted = True
        for lane in self._lanes:
            lane.interrupt(InvalidTrial("it was interrupted", stage=Stage.INTERRUPTED), force)


class _Interrupted(Exception):
    """Ctrl-C, on its way out of the event loop."""


def difference_of(replayer: Replayer) -> DifferenceJson | None:
    if (divergence := replayer.divergence) is None:
        return None
    found = first_difference(divergence.sent, divergence.unused)
    return {
        "call": divergence.call,
        "by": divergence.by,
        "where": found.where,
        "recorded": found.recorded,
        "sent": found.sent,
        "ignore": list(found.ignore),
    }
