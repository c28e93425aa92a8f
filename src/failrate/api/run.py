"""Run an experiment."""

from __future__ import annotations

import contextlib
from os import PathLike
from pathlib import Path
from typing import Unpack

from failrate.api.launch import Launch
from failrate.api.load import Run
from failrate.api.options import RunKeywords, RunOptions
from failrate.blocks import Where
from failrate.errors import RunAborted
from failrate.jsondata import JsonObject, pretty
from failrate.net.variables import keys_elsewhere
from failrate.records import Source
from failrate.runner.blocking import run_blocking
from failrate.runner.services import CAN_FORK
from failrate.spec.experiment import Experiment
from failrate.store import folder as store

StrPath = str | PathLike[str]


def run(
    experiment: Experiment | StrPath, out: StrPath | None = None, **options: Unpack[RunKeywords]
) -> Run:
    """Run an experiment, or the spec at a path, into `out` or a new folder under runs/.

    The options are the flags of `failrate run`. It raises `BadInput` before any trial, and
    `RunAborted` or `KeyboardInterrupt` only after saving the run, which can then be resumed.
    """
    with contextlib.closing(prepare(experiment, out=out, **options)) as launch:
        run_blocking(launch.run(), launch.interrupt)
        return _finished(launch)


async def arun(
    experiment: Experiment | StrPath, out: StrPath | None = None, **options: Unpack[RunKeywords]
) -> Run:
    """`run` on the caller's event loop, which an async system then shares."""
    with contextlib.closing(prepare(experiment, out=out, **options)) as launch:
        await launch.run()
        return _finished(launch)


def prepare(
    experiment: Experiment | StrPath, *, isolate_python: bool = False, **options: object
) -> Launch:
    home = Path.cwd()
    checked = Where(home, keys=("run",)).parse(RunOptions, options)
    if not isinstance(experiment, Experiment):
        with keys_elsewhere(checked.dask is not None):
            experiment = Experiment.from_file(experiment)
    isolated = isolate_python and experiment.design.system.kind == "python" and CAN_FORK
    # The options' paths are relative to where we started, even if an import has moved away.
    with contextlib.chdir(home):
        return Launch(experiment.design, checked, "process" if isolated else "none")


def conclude(launch: Launch) -> tuple[Source, JsonObject]:
    """The stored run and its summary, which holds any gate's decision under `gate`."""
    assert launch.ending is not None
    source = store.open_run(launch.path)
    decision = launch.gate.decide(source)
    return source, write_reports(source, decision, best_effort=launch.ending.error is not None)


def write_reports(
    source: Source, decision: JsonObject | None = None, *, best_effort: bool = False
) -> JsonObject:
    """With `best_effort`, as on a full disk, a summary that can't be saved is still returned."""
    from failrate.analysis.summary import summarise
    from failrate.report.html.pages import run_page

    summary = summarise(source)
    stored = summary if decision is None else {**summary, "gate": decision}
    folder = Path(source.path)
    with contextlib.suppress(OSError) if best_effort else contextlib.nullcontext():
        store.write_atomically(folder / store.SUMMARY, pretty(stored))
        store.write_atomically(
            folder / store.REPORT, run_page([source], summary, decision).encode()
        )
    return stored


def _finished(launch: Launch) -> Run:
    source, summary = conclude(launch)
    assert launch.ending is not None
    resume = f"The trials so far are in {launch.path}; continue with resume=True."
    if (error := launch.ending.error) is not None:
        raise RunAborted(error.code, error.cause, f"{error.remedy}\n{resume}".strip())
    if launch.ending.how == "interrupted":
        raise KeyboardInterrupt(resume)
    if "gate" not in summary:
        return Run([source])
    from failrate.api.gate import Decision

    return Run([source], Decision(summary["gate"]))
