"""One launch of a run: its first start, or a resume."""

from __future__ import annotations

import contextlib
import os
import random
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from failrate.api.gate_settings import RunGate
from failrate.api.options import RunOptions
from failrate.api.sizing import plan_trials
from failrate.checks.judge.cost import judge_pricer
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.manifest import LaunchEntry, Manifest
from failrate.pricing import make_pricer
from failrate.records import Notice, Record
from failrate.redaction import redact
from failrate.runner.engine import Ending, Engine
from failrate.runner.limits import Limits, Spending
from failrate.runner.placement import LocalPlacement, Placement
from failrate.runner.services import Services
from failrate.runner.slots import Schedule
from failrate.spec.code_hashes import edited_files
from failrate.store import folder as store
from failrate.store.manifest import Observations, build_manifest, now
from failrate.store.record_file import read_records
from failrate.store.resuming import continue_manifest
from failrate.text import listing


class Watcher(Protocol):
    """Shows a run's progress."""

    def add(self, record: Record) -> None: ...

    def tick(self) -> None: ...


@dataclass
class _Stored:
    manifest: Manifest

    @property
    def seed(self) -> int | None:
        return self.manifest.get("seed")

    @property
    def shard(self) -> tuple[int, int] | None:
        shard = self.manifest.get("shard")
        return (shard["index"], shard["count"]) if shard else None


def _records_in(path: Path) -> Iterable[Record]:
    return read_records(path / store.RECORDS) if store.is_run_folder(path) else ()


def _place(design: Design, options: RunOptions, isolation: str) -> tuple[Placement, list[Notice]]:
    if options.dask is None:
        placed = LocalPlacement.choose(design, options.isolation or isolation, options.concurrency)
        return placed, []
    from failrate.api.cluster import place_on_cluster

    return place_on_cluster(design, options)


class Launch:
    """Checks everything that can be checked, then holds the run's folder until it is closed."""

    def __init__(self, design: Design, options: RunOptions, isolation: str) -> None:
        self.design = design
        self.options = options
        self._home = Path.cwd()
        self.placement, self._notices = _place(design, options, isolation)
        self.ending: Ending | None = None
        self._folder: store.RunFolder | None = None
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def _prepare(self) -> None:
        design, options = self.design, self.options
        path = options.out
        if options.resume and path is None:
            path = store.latest_run_path(design.experiment_id)
            if path is None:
                cause = f"there is no run of {design.experiment_id} under {store.RUNS}/ to resume."
                raise BadInput(cause, "Name its folder with --out.")
        stored = _Stored(self._hold(path) if path is not None and path.exists() else {})
        self.resumed = bool(stored.manifest)
        self.gate = RunGate(design, options, stored.manifest)
        shard = options.shard or stored.shard
        sharded = shard is not None and shard[1] > 1
        seed = self._choose_seed(stored.seed, sharded)
        planned = plan_trials(
            design, options, store.planned_in(stored.manifest), stored.manifest.get("spec", {})
        )
        self.manifest = build_manifest(design, seed, planned, shard)
        if path is not None and self.resumed:
            has_results = any(
                record.valid or record.execution.get("executed") for record in _records_in(path)
            )
            try:
                self.manifest, changes = continue_manifest(
                    stored.manifest, self.manifest, has_results
                )
            except BadInput as error:
                error.file = str(path)
                raise
            self._notices += changes
        self.gate.write_into(self.manifest)
        self.schedule = Schedule(design.conditions, planned, seed, shard)
        self._spending = Spending(Limits(options.max_cost, options.max_tokens, options.max_time))
        self._observations = Observations()
        rule = self.gate.stop_rule(planned, sharded)
        limited = options.max_cost or options.max_tokens or options.max_time
        self._engine = Engine(
            self.schedule, self._keep, self._spending.reached if limited else None, rule
        )
        self.path = path or store.new_run_path(design.experiment_id)
        if self._folder is None:
            self._hold(self.path)
        self._replay()

    def _choose_seed(self, stored: int | None, sharded: bool) -> int:
        in_spec, baseline = self.design.seed, self.gate.baseline
        if baseline and in_spec == baseline.manifest.get("seed") and not sharded:
            # The gate's error rate holds for independent runs, and one seed would tie them.
            in_spec = None
        for seed in (self.options.seed, stored, in_spec):
            if seed is not None:
                return seed
        if sharded:
            raise BadInput("shards need a common seed.", "Give each of them the same --seed.")
        return random.SystemRandom().getrandbits(31)

    def _hold(self, path: Path) -> Manifest:
        """Lock the folder, and give the manifest of the run in it that is to be continued."""
        self._folder = store.RunFolder(path)
        manifest = store.read_manifest(path) if self.options.resume else {}
        if not manifest:
            self._folder.refuse_if_used()
        return manifest

    def _replay(self) -> None:
        rule, settled = self._engine.rule, None
        for record in _records_in(self.path):
            self.schedule.add(record)
            self._observations.add(record)
            self._spending.add(record, stored=True)
            settled = rule.observe(record) if rule else None
        if settled:
            self._engine.ending = Ending("early_stop", settled)

    async def run(self, watcher: Watcher | None = None) -> Ending:
        assert self._folder is not None
        self._watcher = watcher
        controlled = self.manifest["controlled"]["system"]
        self._price = make_pricer(
            self.design.spec.get("prices"), controlled.get("model"), controlled.get("base_url")
        )
        self._price_judges = judge_pricer(self.design.spec.get("prices"))
        launch: LaunchEntry = {
            "started_at": now(),
            "ended_at": None,
            "ended": None,
            "reason": None,
            "isolation": self.placement.isolation,
            "concurrency": self.placement.concurrency,
            "dask": self.options.dask is not None,
            "early_stop": self._engine.rule is not None,
            "warnings": [{"code": n.code, "message": n.message} for n in self._notices],
        }
        self.manifest["launches"].append(launch)
        self._folder.save_manifest(self.manifest)
        services = Services(self.options.max_rate)
        try:
            async with self.placement.open(services, self.schedule.remaining) as lanes:
                forks = self.placement.isolation == "process" and self.options.dask is None
                await self._engine.run(lanes, self._tick, costly_lanes=forks)
        finally:
            os.chdir(self._home)  # User code in this process may have moved elsewhere.
            services.close()
            if edited := edited_files(self.design):
                services.notify(
                    "system_changed",
                    f"{listing(edited)} changed during the run, so later trials may have run "
                    "other code. If so, don't read them as repeats of the earlier ones.",
                )
            self._conclude(launch, services.notices)
        assert self.ending is not None
        return self.ending

    def _conclude(self, launch: LaunchEntry, notices: list[Notice]) -> None:
        assert self._folder is not None
        ending = self.ending = self._engine.ending or Ending("complete")
        self._folder.sync()
        self._observations.ended_at = now()
        launch.update(
            {
                "ended_at": now(),
                "ended": ending.how,
                "reason": ending.reason and redact(ending.reason),
            }
        )
        launch["warnings"] += [
            {"code": item.code, "message": redact(item.message)} for item in notices
        ]
        self.manifest["observed"] = self._observations.to_dict()
        with contextlib.suppress(OSError) if ending.error else contextlib.nullcontext():
            self._folder.save_manifest(self.manifest)

    def interrupt(self, force: bool) -> None:
        self._engine.interrupt(force)

    def _keep(self, record: Record) -> None:
        assert self._folder is not None
        execution = record["execution_metadata"]
        usage = execution["usage"]
        if usage and "cost" not in usage:
            cost = self._price(usage, execution["observed"].get("model"))
            if cost is not None:
                usage["cost"] = cost
        self._price_judges(record["measurement"])
        self._folder.append(record)
        self.schedule.add(record)
        self._observations.add(record)
        if self._engine.limit_reached:
            self._spending.add(record)
        if self._watcher is not None:
            self._watcher.add(record)

    def _tick(self) -> None:
        assert self._folder is not None
        self._folder.sync()
        if self._watcher is not None:
            self._watcher.tick()

    def close(self) -> None:
        if self._folder is not None:
            self._folder.close()
