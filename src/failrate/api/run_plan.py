"""What a launch will run, worked out from the spec, the options and any stored run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from failrate.api.files_read import FilesRead
from failrate.api.gate_settings import RunGate
from failrate.api.options import RunOptions
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.jsondata import JsonObject
from failrate.manifest import Manifest
from failrate.records import Notice, Planned, Source
from failrate.runner.seeds import random_seed
from failrate.runner.slots import Schedule
from failrate.spec.model import MAX_TRIALS
from failrate.store.folder import open_run, planned_in, records_in
from failrate.store.manifest import build_manifest
from failrate.store.resuming import continue_manifest
from failrate.text import suggest

if TYPE_CHECKING:
    from failrate.api.reuse import ReusedBaseline


class RunPlan:
    """A launch's gate, seed, manifest and schedule. Making one writes nothing.

    `stored` is the manifest of the run at `path` that is being resumed, or empty for a new run.
    """

    def __init__(
        self, design: Design, options: RunOptions, stored: Manifest, path: Path | None
    ) -> None:
        self.resumed = bool(stored)
        self.gate = RunGate(design, options, stored)
        earlier = stored.get("shard")
        shard = options.shard or ((earlier["index"], earlier["count"]) if earlier else None)
        sharded = shard is not None and shard[1] > 1
        asked = stored.get("seed") if options.seed is None else options.seed
        self.reused: ReusedBaseline | None = None
        if options.reuse or "reuse" in stored:
            from failrate.api.reuse import ReusedBaseline as Reused

            self.reused = Reused(self.gate.baseline, design, options, stored)
            asked = self.reused.seed
        self.seed = _new_seed(design, self.gate.baseline, sharded) if asked is None else asked
        before = planned_in(stored)
        if self.gate.until_decided:
            asked_for = _most_trials(design, options, self.gate, stored)
        else:
            asked_for = _fixed_trials(design, options, stored.get("spec", {}))
        planned = _plan_trials(design, options, before, asked_for)
        self.manifest = build_manifest(design, self.seed, planned, shard)
        self.notices: list[Notice] = []
        if stored and path is not None:
            self._continue(design, stored, path)
        if self.reused is not None:
            self.manifest["reuse"] = self.reused.stored
        self.gate.write_into(self.manifest)
        self.schedule = Schedule(design.conditions, planned, self.seed, shard)
        ended = None
        if path is not None and stored and planned == before:
            last = [launch.get("ended") for launch in stored.get("launches", [])[-1:]]
            ended = open_run(path) if last in (["complete"], ["early_stop"]) else None
        self.stop_rule = self.gate.stop_rule(self.manifest, planned, sharded, ended)

    def _continue(self, design: Design, stored: Manifest, path: Path) -> None:
        has_results = any(
            record.valid or record.execution.get("executed") for record in records_in(path)
        )
        try:
            self.manifest, self.notices = continue_manifest(stored, self.manifest, has_results)
            self.notices += FilesRead(design, self.manifest).check_resume(has_results)
        except BadInput as error:
            error.file = str(path)
            raise


def _new_seed(design: Design, baseline: Source | None, sharded: bool) -> int:
    """The spec's seed if it can be used, and otherwise a random one."""
    # The gate's error rate holds for independent runs, and one seed would tie them.
    tied = baseline is not None and design.seed == baseline.manifest.get("seed") and not sharded
    if design.seed is not None and not tied:
        return design.seed
    return random_seed(sharded)


def _fixed_trials(design: Design, options: RunOptions, stored_spec: JsonObject) -> dict[str, int]:
    # A plain resume keeps the run's size, unless the spec's own number has been changed since.
    unchanged = stored_spec.get("trial", {}).get("target_trials") == design.target_trials
    default = options.trials or (0 if unchanged else design.target_trials)
    return {item.id: item.case.trials or default for item in design.conditions}


def _most_trials(
    design: Design, options: RunOptions, gate: RunGate, stored: Manifest
) -> dict[str, int]:
    """The most trials that `--until-decided` may run of each condition."""
    if options.max_trials:
        return {item.id: options.max_trials for item in design.conditions}
    if stored.get("stopping", {}).get("until_decided"):
        return {item.id: 0 for item in design.conditions}
    usual, most = options.trials or design.target_trials, gate.most_trials()
    # A run of a fixed size that didn't decide needs room to grow.
    room = {plan.id: 2 * plan.trials for plan in planned_in(stored) if most.get(plan.id)}
    return {
        item.id: max(item.case.trials or usual, most.get(item.id, 0), room.get(item.id, 0))
        for item in design.conditions
    }


def _plan_trials(
    design: Design,
    options: RunOptions,
    stored: Sequence[Planned],
    asked_for: Mapping[str, int],
) -> list[Planned]:
    """How many trials each condition gets. A stored run can grow, but never shrink."""
    by_case = options.trials_for or {}
    cases = {condition.case.id for condition in design.conditions}
    for name in by_case.keys() - cases:
        raise BadInput(f"--trials-for names `{name}`, which isn't a case.", suggest(name, cases))
    before = {plan.id: plan for plan in stored}
    wanted = {
        condition.id: max(
            by_case.get(condition.case.id) or asked_for[condition.id],
            before[condition.id].trials if condition.id in before else 0,
        )
        for condition in design.conditions
    }
    if sum(wanted.values()) > MAX_TRIALS:
        raise BadInput(
            f"{sum(wanted.values()):,} trials are over the limit of {MAX_TRIALS:,} in one run.",
            f"Lower {'--max-trials' if options.until_decided else '--trials'}, "
            "or split the cases among several runs.",
        )
    extended = any(wanted.get(name, 0) > plan.trials for name, plan in before.items())
    planned = []
    for condition in design.conditions:
        old = before.get(condition.id)
        earlier = () if old is None else (*old.earlier, old.trials) if extended else old.earlier
        perturbation = condition.perturbation.id if condition.perturbation else None
        planned.append(
            Planned(condition.id, condition.case.id, wanted[condition.id], perturbation, earlier)
        )
    return planned
