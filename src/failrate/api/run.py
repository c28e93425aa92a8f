"""`failrate.run` and `failrate.arun`."""

from __future__ import annotations

from os import PathLike
from typing import Unpack

from failrate.api.ending import Ending, Status
from failrate.api.load import Run
from failrate.api.options import RunKeywords
from failrate.api.result import Decision, variants_decision
from failrate.api.variants import VariantsEnding, launch_of
from failrate.errors import RunAborted
from failrate.spec.experiment import Experiment

StrPath = str | PathLike[str]


def run(
    experiment: Experiment | StrPath, out: StrPath | None = None, **options: Unpack[RunKeywords]
) -> Run:
    """Run an experiment, or the spec at a path, into `out` or a new folder under runs/.

    The options are the flags of `failrate run`. It raises `BadInput` before any trial, and
    `RunAborted` or `KeyboardInterrupt` only after saving the run, which can then be resumed.
    """
    with launch_of(experiment, {"out": out, **options}) as launch:
        return run_or_raise(launch.run())


async def arun(
    experiment: Experiment | StrPath, out: StrPath | None = None, **options: Unpack[RunKeywords]
) -> Run:
    """`run` on the caller's event loop, which an async system then shares."""
    with launch_of(experiment, {"out": out, **options}) as launch:
        return run_or_raise(await launch.arun())


def run_or_raise(ending: Ending | VariantsEnding) -> Run:
    if isinstance(ending, VariantsEnding):
        sources = [each.source for each in ending.endings.values()]
        run = Run(sources, variants_decision(ending.report))
        if ending.trouble is not None:
            _raise_if_stopped(ending.endings[ending.trouble], run.path)
        return run
    _raise_if_stopped(ending, ending.source.path)
    return Run([ending.source], None if ending.decision is None else Decision(ending.decision))


def _raise_if_stopped(ending: Ending, folder: StrPath) -> None:
    resume = f"The trials so far are in {folder}; continue with resume=True."
    if (error := ending.error) is not None:
        raise RunAborted(error.code, error.cause, f"{error.remedy}\n{resume}".strip())
    if ending.status is Status.INTERRUPTED:
        raise KeyboardInterrupt(resume)
