"""`VariantsLaunch` conducts a run with variants: one ordinary launch each, run in turns."""

from __future__ import annotations

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import SystemsJson
from failrate.api.adjusting import Prepared, prepare
from failrate.api.capturing import note_capture
from failrate.api.ending import Ending, Status
from failrate.api.launch import Launch, Watcher
from failrate.api.options import RunOptions
from failrate.api.variant_gates import baseline_variant, is_baseline_variant, with_gates
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.experiment.usercode import UserCode
from failrate.jsondata import pretty
from failrate.manifest import Variant
from failrate.records import FORMAT, Notice, Source
from failrate.runner.blocking import run_blocking
from failrate.runner.interleaving import Interleaving, in_turns
from failrate.runner.limits import Spending
from failrate.runner.seeds import random_seed, variant_seed
from failrate.runner.throttle import Throttle
from failrate.spec.experiment import Experiment
from failrate.store import folder as store
from failrate.store.variants import folder_name, latest_parent, runs_in, stored_variant
from failrate.store.writing import write_atomically
from failrate.text import clip, listing

if TYPE_CHECKING:
    from failrate.capture.recorder import Recorder


def launch_of(
    experiment: Experiment | str | PathLike[str], options: Mapping[str, object]
) -> Launch | VariantsLaunch:
    """The launch that suits an experiment, with or without variants."""
    prepared = prepare(experiment, options)
    return VariantsLaunch(prepared) if prepared.design is None else Launch(prepared, options)


@dataclass(frozen=True)
class VariantsEnding:
    """How each variant's launch ended, and the report on them all."""

    endings: Mapping[str, Ending]
    report: SystemsJson

    @property
    def trouble(self) -> str | None:
        """The variant whose ending best explains why the run has no result, if it has none."""
        endings = self.endings
        failed = self.report.get("outcome") == "fail"
        excused = (Status.LIMIT_REACHED, Status.TOO_MANY_INVALID) if failed else ()
        bad = [n for n, each in endings.items() if not each.measured and each.status not in excused]
        return min(
            bad,
            key=lambda name: (endings[name].error is None, endings[name].status.value),
            default=None,
        )


class _OneVariant(Launch):
    """The launch of one variant. `first` is an earlier one, whose fixed port it shares."""

    def __init__(
        self, prepared: Prepared, variant: Variant, first: Launch | None, isolate_python: bool
    ) -> None:
        design, options = prepared.experiment._variants[variant["name"]], prepared.options
        self.shares_port = bool(first and design.capture and design.capture.port)
        notices = _about_the_environment(design)
        if _needs_own_process(design):
            if options.isolation == "none":
                words = "The variants' code comes from several folders, so it ran in worker "
                words += "processes despite `--isolation none`. That keeps their modules apart."
                notices.append(Notice("isolation_forced", words))
            options = options.model_copy(update={"isolation": "process"})
        alone = replace(prepared, options=options, design=design)
        super().__init__(alone, {}, isolate_python=isolate_python)
        self._notices += notices
        self.plan.manifest["variant"] = variant

    def _make_recorder(self) -> Recorder | None:
        return None if self.shares_port else super()._make_recorder()

    def _decide(self, source: Source) -> DecisionJson | None:
        """The decision that `failrate gate` gives on the stored folder."""
        from failrate.api.gate import Request

        shard = source.manifest.get("shard")
        is_gated = self.plan.gate.is_set or baseline_variant(source)
        if not is_gated or is_baseline_variant(source) or (shard and shard["count"] > 1):
            return None
        return Request.of(source, None, None, None).decide()


class VariantsLaunch:
    """One launch of a run with variants. It is used as a `Launch` is."""

    def __init__(self, prepared: Prepared, *, isolate_python: bool = False) -> None:
        self.options, self.design = prepared.options, prepared.experiment.design
        designs = prepared.experiment._variants
        _refuse_what_cannot_take_turns(self.options, designs)
        self.launches: dict[str, _OneVariant] = {}
        with contextlib.chdir(prepared.home), contextlib.ExitStack() as on_error:
            path, stored = self._find_folder(list(designs))
            self._seed = self._choose_seed(stored)
            is_new = path is None or not path.exists()
            self.path = path or store.new_run_path(self.design.experiment_id)
            on_error.callback(_remove_if_empty, self.path if is_new else None)
            for name in designs:
                out = self.path / folder_name(name)
                on_error.callback(_remove_if_empty, None if out.exists() else out)
                own = {"out": out, "seed": variant_seed(self._seed, name)}
                launch = self.launches[name] = _OneVariant(
                    replace(prepared, options=self.options.model_copy(update=own)),
                    {"name": name, "names": list(designs), "seed": self._seed},
                    next(iter(self.launches.values()), None),
                    isolate_python,
                )
                on_error.callback(launch.close)
            on_error.pop_all()
        self.first, *_ = launches = list(self.launches.values())
        self._total = Spending(self.first._spending.limits)
        self._interleaving = Interleaving(
            [launch._engine for launch in launches],
            in_turns([launch.plan.schedule for launch in launches], self._seed),
            self._limit_reached if self.first._engine.limit_reached else None,
        )

    def run(self, watcher: Watcher | None = None) -> VariantsEnding:
        with contextlib.closing(watcher) if watcher else contextlib.nullcontext():
            run_blocking(self._run_trials(watcher), self._interleaving.interrupt)
        return self._conclude()

    async def arun(self) -> VariantsEnding:
        await self._run_trials(None)
        return self._conclude()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        for launch in self.launches.values():
            launch.close()

    def _find_folder(self, names: list[str]) -> tuple[Path | None, Variant | None]:
        """The folder for all the variants, and what a run that it holds says of them."""
        name, path, resume = self.design.experiment_id, self.options.out, self.options.resume
        if resume and path is None and (path := latest_parent(name)) is None:
            cause = f"there is no run of {name} with variants under {store.RUNS}/ to resume."
            raise BadInput(cause, "Name its folder with --out.")
        if path is None:
            return None, None
        stored = stored_variant(path).get("variant")
        if stored and not resume:
            raise BadInput(
                "this folder already holds a run, and runs are never overwritten.",
                "Choose another folder with --out, or continue that run with --resume.",
                file=path,
            )
        if not stored and any((path / file).exists() for file in store.RUN_FILES):
            cause = "this folder already holds a run without variants."
            raise BadInput(cause, "Choose another folder with --out.", file=path)
        started = [run for run in runs_in(path) if (run / store.RECORDS).stat().st_size]
        missing = [name for name in names if not store.is_run_folder(path / folder_name(name))]
        if stored and (set(stored["names"]) != set(names) or (started and missing)):
            what = f"its variants were {listing([clip(each, 60) for each in stored['names']])}"
            if set(stored["names"]) == set(names):
                what = f"the folder of `{clip(missing[0], 60)}` is missing"
            raise BadInput(
                f"this run can't be resumed, because {what}.",
                "Variants are compared fairly only if they run together. Start a new run.",
                file=path,
            )
        return path, stored

    def _choose_seed(self, stored: Variant | None) -> int:
        given = self.options.seed, stored["seed"] if stored else None, self.design.seed
        if (seed := next((each for each in given if each is not None), None)) is not None:
            return seed
        return random_seed(sharded=bool(self.options.shard and self.options.shard[1] > 1))

    def _limit_reached(self) -> str | None:
        """The limits hold for all the variants together, and each one's spending must be known."""
        each = [launch._spending for launch in self.launches.values()]
        self._total.cost = sum(spending.cost or 0 for spending in each)
        self._total.tokens = sum(spending.tokens or 0 for spending in each)
        return self._total.reached() or next(filter(None, (s.reached() for s in each)), None)

    async def _run_trials(self, watcher: Watcher | None) -> None:
        launches, throttle = list(self.launches.values()), Throttle(self.options.max_rate)
        async with contextlib.AsyncExitStack() as stack:
            opened = [await stack.enter_async_context(launch._opened()) for launch in launches]
            for launch, (_, services) in zip(launches, opened, strict=True):
                launch._watcher, services.throttle = watcher, throttle
                if launch.shares_port:
                    services.recorder = self.first._recorder
                    stack.callback(note_capture, services, launch.design)

            def tick() -> None:
                for launch, (_, services) in zip(launches, opened, strict=True):
                    launch._tick(services)

            lanes = [own for own, _ in opened]
            await self._interleaving.run(lanes, self.first.placement.concurrency, tick)

    def _conclude(self) -> VariantsEnding:
        from failrate.analysis.ranking import ranking
        from failrate.report.html.pages import run_page

        endings = {name: launch._conclude() for name, launch in self.launches.items()}
        sources = {name: ending.source for name, ending in endings.items()}
        systems = {name: ending.summary for name, ending in endings.items()}
        report = with_gates(
            {"format": FORMAT, "systems": systems, "ranking": ranking(sources, systems)},
            {name: ending.decision for name, ending in endings.items() if ending.decision},
        )
        # A full disk may be what aborted the run, and a second error must not hide the first.
        with contextlib.suppress(*[OSError] * any(each.error for each in endings.values())):
            write_atomically(self.path / store.SUMMARY, pretty(report))
            page = run_page(list(sources.values()), report)
            write_atomically(self.path / store.REPORT, page.encode())
        return VariantsEnding(endings, report)


def _refuse_what_cannot_take_turns(options: RunOptions, designs: Mapping[str, Design]) -> None:
    design = next(iter(designs.values()))
    gate = design.spec.get("gate", {})
    if options.dask is not None:
        raise BadInput("variants don't work with --dask.", "Split the run with --shard instead.")
    if options.until_decided or options.max_trials or options.early_stop or gate.get("early_stop"):
        raise BadInput(
            "variants run a fixed number of trials, so they can't use --until-decided or "
            "--early-stop.",
            "Give --trials. If a gate is then inconclusive, it says how to extend the run.",
        )
    if gate.get("baseline_variant") is not None and (options.baseline or gate.get("baseline")):
        raise BadInput(
            "there are two baselines: `gate.baseline_variant`, and a stored run.",
            "Keep one. To drop the first for this run, add --set gate.baseline_variant=null.",
        )
    kinds = {each.system.kind for each in designs.values()}
    if design.capture and design.capture.port and len(kinds) > 1:
        raise BadInput(
            "variants can share `capture.port` only if their systems are of one kind.",
            "Remove the port, or run them separately.",
        )


def _code_in(design: Design, section: str) -> list[UserCode]:
    sources = design.recipe[1].sources if design.recipe else []
    return [c for name, c in sources if name == section and isinstance(c, UserCode) and c.reference]


def _needs_own_process(design: Design) -> bool:
    """Whether its system is Python code, beside other variants' code from other folders."""
    return design.checkouts is not None and bool(_code_in(design, "system"))


def _about_the_environment(design: Design) -> list[Notice]:
    """A reset that clears a module's state clears that of its own checkout."""
    if not (design.system_base and _needs_own_process(design) and _code_in(design, "environment")):
        return []
    both = design.code.get("system", {}).keys() & design.code.get("environment", {}).keys()
    words = (
        f"This variant has its own copy of {listing(sorted(both))}, which the environment uses "
        "too. State that it keeps in those modules, and not in `env`, is never reset or seen."
    )
    return [Notice("environment_not_shared", words)] if both else []


def _remove_if_empty(folder: Path | None) -> None:
    """A refused run leaves no folder behind."""
    if folder is not None:
        with contextlib.suppress(OSError):
            (folder / store.LOCK).unlink(missing_ok=True)
            folder.rmdir()
