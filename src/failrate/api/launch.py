"""`Launch` conducts a run, for the command line, the Python API and the probe alike."""

from __future__ import annotations

import contextlib
import os
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, Self

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import SummaryJson, with_gate
from failrate.api.adjusting import Prepared, prepare
from failrate.api.capturing import capturing, make_recorder
from failrate.api.ending import Ending, SlotCounts, Status
from failrate.api.files_read import FilesRead
from failrate.api.options import RunOptions
from failrate.api.run_plan import RunPlan
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.jsondata import pretty
from failrate.manifest import Ended, LaunchEntry, Manifest, StoredNotice
from failrate.records import Notice, Record, Source
from failrate.redaction import redact
from failrate.runner.blame import Blame
from failrate.runner.blocking import run_blocking
from failrate.runner.engine import Engine, Stop
from failrate.runner.limits import Limits, Spending
from failrate.runner.placement import LocalPlacement, Placement
from failrate.runner.services import CAN_FORK, Services
from failrate.runner.slots import Fill
from failrate.runner.trial_loop import Lane
from failrate.spec.code_hashes import edited_files
from failrate.spec.experiment import Experiment
from failrate.store import folder as store
from failrate.store.manifest import Observations, now
from failrate.store.writing import write_atomically
from failrate.text import listing

if TYPE_CHECKING:
    from failrate.capture.recorder import Recorder

_STATUS: dict[Ended, Status] = {
    "aborted": Status.ABORTED,
    "interrupted": Status.INTERRUPTED,
    "limit": Status.LIMIT_REACHED,
    "early_stop": Status.STOPPED_EARLY,
    "complete": Status.FINISHED,
}


class Watcher(Protocol):
    """A progress display."""

    def add(self, record: Record) -> None: ...

    def tick(self) -> None:
        """Called about twice a second."""

    def close(self) -> None:
        """Called when no more records will come, before they are analysed."""


class Launch:
    """One launch of a run: its first start, or a resume.

    Making one checks all that can be checked before a trial, and locks the run's folder until
    it is closed. `run` or `arun` does the rest, once, and says how it ended.

    `options` are the keys of `RunOptions`. With `isolate_python`, a Python system gets process
    isolation by default. Without `reports`, neither summary.json nor report.html is written.
    """

    def __init__(
        self,
        experiment: Experiment | str | PathLike[str] | Prepared,
        options: Mapping[str, object],
        *,
        isolate_python: bool = False,
        reports: bool = True,
    ) -> None:
        ready = experiment if isinstance(experiment, Prepared) else prepare(experiment, options)
        if ready.design is None:
            raise BadInput(
                "the spec has variants, and this command needs one system.",
                "Run them with `failrate run`. Each variant's folder is then an ordinary run.",
            )
        self._home, self.options = ready.home, ready.options
        self.design = ready.adjustments.narrowed(ready.design)
        self._reports = reports
        self._folder: store.RunFolder | None = None
        self._watcher: Watcher | None = None
        self._recorder = self._make_recorder()
        # The options' paths are relative to where we started, even if an import has moved away.
        with contextlib.chdir(self._home), contextlib.ExitStack() as on_error:
            on_error.callback(self.close)
            self.placement, self._notices = _place(self.design, self.options, isolate_python)
            self._open_folder()
            ready.adjustments.write_into(self.plan.manifest, len(ready.experiment.cases))
            self._set_up_engine()
            on_error.pop_all()

    def run(self, watcher: Watcher | None = None) -> Ending:
        """Ctrl-C or SIGTERM during the trials gives an interrupted ending, and doesn't raise."""
        with self._watched_by(watcher):
            run_blocking(self._run_trials(), self._engine.interrupt)
        return self._conclude()

    async def arun(self, watcher: Watcher | None = None) -> Ending:
        """`run` on the caller's event loop. If cancelled, it saves the run as interrupted."""
        with self._watched_by(watcher):
            await self._run_trials()
        return self._conclude()

    def close(self) -> None:
        if self._recorder is not None:
            self._recorder.close()
        if self._folder is not None:
            self._folder.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def _make_recorder(self) -> Recorder | None:
        return make_recorder(self.design, self.options)

    def _open_folder(self) -> None:
        """A new folder is made last, so that a refused run leaves none behind."""
        name, path = self.design.experiment_id, self.options.out
        if self.options.resume and path is None and (path := store.latest_run_path(name)) is None:
            cause = f"there is no run of {name} under {store.RUNS}/ to resume."
            raise BadInput(cause, "Name its folder with --out.")
        stored = self._lock(path) if path is not None and path.exists() else {}
        self.plan = RunPlan(self.design, self.options, stored, path)
        self._files_read = FilesRead(self.design, self.plan.manifest)
        self.path = path or store.new_run_path(name)
        if self._folder is None:
            self._lock(self.path)

    def _lock(self, path: Path) -> Manifest:
        """Lock the folder, and give the manifest of the run in it that is to be continued."""
        self._folder = store.RunFolder(path)
        manifest = store.read_manifest(path) if self.options.resume else {}
        if not manifest:
            self._folder.refuse_if_used()
        return manifest

    def _set_up_engine(self) -> None:
        """Earlier launches' records count towards the slots, the limits and the stop rule."""
        options, schedule, rule = self.options, self.plan.schedule, self.plan.stop_rule
        self._spending = Spending(Limits(options.max_cost, options.max_tokens, options.max_time))
        self._observations = Observations()
        settled, blame = None, Blame(schedule.remaining)
        for record in store.records_in(self.path):
            schedule.add(record)
            blame.recall(record)
            self._observations.add(record)
            self._spending.add(record, stored=True)
            settled = rule.observe(record) if rule else None
        limited = options.max_cost or options.max_tokens or options.max_time
        self._engine = Engine(
            schedule, self._store, self._spending.reached if limited else None, rule, blame
        )
        if settled:
            self._engine.stop = Stop("early_stop", settled)

    def _watched_by(self, watcher: Watcher | None) -> contextlib.AbstractContextManager[object]:
        self._watcher = watcher
        return contextlib.closing(watcher) if watcher else contextlib.nullcontext()

    async def _run_trials(self) -> None:
        async with self._opened() as (lanes, services):
            await self._engine.run(lanes, lambda: self._tick(services))

    @contextlib.asynccontextmanager
    async def _opened(self) -> AsyncIterator[tuple[Sequence[Lane], Services]]:
        """Whatever lives as long as the trials is opened here, and closed in reverse order."""
        async with contextlib.AsyncExitStack() as stack:
            entry = self._record_start()
            services = Services(self.options.max_rate)
            if self.design.record and self._folder is not None:
                services.recordings = self._folder.recordings
            if self.plan.reused is not None:
                services.replayer_for = self.plan.reused.replayer_for
            stack.callback(self._record_end, entry, services)
            stack.callback(services.close)
            stack.callback(os.chdir, self._home)  # User code in this process may move elsewhere.
            if self._recorder is not None:
                left, seen = (
                    self.plan.schedule.remaining,
                    bool(self._observations.distinct["model"]),
                )
                stack.enter_context(capturing(self._recorder, self.design, services, left, seen))
            lanes = await stack.enter_async_context(
                self.placement.open(services, self.plan.schedule.remaining)
            )
            yield lanes, services

    def _record_start(self) -> LaunchEntry:
        assert self._folder is not None
        entry: LaunchEntry = {
            "started_at": now(),
            "ended_at": None,
            "ended": None,
            "reason": None,
            "isolation": self.placement.isolation,
            "concurrency": self.placement.concurrency,
            "dask": self.options.dask is not None,
            "early_stop": self.plan.stop_rule is not None,
            "warnings": _as_stored([*self._notices, *self.plan.notices]),
        }
        self.plan.manifest["launches"].append(entry)
        self._folder.save_manifest(self.plan.manifest)
        return entry

    def _store(self, record: Record) -> None:
        assert self._folder is not None
        self._folder.append(record)
        self.plan.schedule.add(record)
        self._observations.add(record)
        if self._engine.limit_reached:
            self._spending.add(record)
        if self._watcher is not None:
            self._watcher.add(record)

    def _tick(self, services: Services) -> None:
        assert self._folder is not None
        if self._files_read.update(services.opened):
            with contextlib.suppress(OSError):  # It is saved again at the end.
                self._folder.save_manifest(self.plan.manifest)
        self._folder.sync()
        if self._watcher is not None:
            self._watcher.tick()

    @property
    def _stop(self) -> Stop:
        return self._engine.stop or Stop("complete")

    def _record_end(self, entry: LaunchEntry, services: Services) -> None:
        assert self._folder is not None
        if edited := edited_files(self.design) + self._files_read.finish(services.opened):
            services.notify(
                "system_changed",
                f"{listing(edited)} changed during the run, so later trials may have run "
                "other code. If so, don't read them as repeats of the earlier ones.",
            )
        stop = self._stop
        self._folder.sync()
        self._observations.ended_at = entry["ended_at"] = now()
        entry["ended"] = stop.how
        entry["reason"] = stop.reason and redact(stop.reason)
        entry["warnings"] += _as_stored(services.notices)
        self.plan.manifest["observed"] = self._observations.to_dict()
        with _tolerating_a_full_disk(stop):
            self._folder.save_manifest(self.plan.manifest)

    def _decide(self, source: Source) -> DecisionJson | None:
        return self.plan.gate.decide(source)

    def _conclude(self) -> Ending:
        stop, schedule = self._stop, self.plan.schedule
        slots = SlotCounts(
            valid=schedule.count(Fill.VALID),
            invalid=schedule.count(Fill.INVALID, Fill.UNMEASURED),
            unmeasured=schedule.count(Fill.UNMEASURED),
            remaining=schedule.remaining,
        )
        status = _STATUS[stop.how]
        allowed = self.design.max_invalid * (slots.valid + slots.invalid) + 1e-9
        if status in (Status.FINISHED, Status.STOPPED_EARLY) and slots.invalid > allowed:
            status = Status.TOO_MANY_INVALID
        source = store.open_run(self.path)
        decision = self._decide(source)
        ending = Ending(status, stop.reason, stop.error, slots, source, decision)
        if self._reports:
            summary = ending.summary
            with _tolerating_a_full_disk(stop):
                write_reports(source, summary, decision)
        return ending


def write_reports(
    source: Source, summary: SummaryJson, decision: DecisionJson | None = None
) -> None:
    """Write summary.json and report.html into a run's folder."""
    from failrate.report.html.pages import run_page

    folder = Path(source.path)
    stored = with_gate(summary, decision)
    write_atomically(folder / store.SUMMARY, pretty(stored))
    write_atomically(folder / store.REPORT, run_page([source], summary, decision).encode())


def _place(
    design: Design, options: RunOptions, isolate_python: bool
) -> tuple[Placement, list[Notice]]:
    if options.dask is not None:
        from failrate.api.cluster import place_on_cluster

        return place_on_cluster(design, options)
    isolated = isolate_python and design.system.kind == "python" and CAN_FORK
    isolation = options.isolation or ("process" if isolated else "none")
    return LocalPlacement.choose(design, isolation, options.concurrency), []


def _as_stored(notices: Iterable[Notice]) -> list[StoredNotice]:
    return [{"code": notice.code, "message": redact(notice.message)} for notice in notices]


def _tolerating_a_full_disk(stop: Stop) -> contextlib.AbstractContextManager[None]:
    """A full disk may be what aborted the run, and a second error must not hide the first."""
    return contextlib.suppress(OSError) if stop.error else contextlib.nullcontext()
