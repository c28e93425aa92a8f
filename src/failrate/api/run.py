"""`failrate.run` and `failrate.arun`."""

from __future__ import annotations

from os import PathLike
from typing import Unpack

from failrate.api.ending import Ending, Status
from failrate.api.launch import Launch
from failrate.api.load import Run
from failrate.api.options import RunKeywords
from failrate.api.result import Decision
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
    with Launch(experiment, {"out": out, **options}) as launch:
        return run_or_raise(launch.run())


async def arun(
    experiment: Experiment | StrPath, out: StrPath | None = None, **options: Unpack[RunKeywords]
) -> Run:
    """`run` on the caller's event loop, which an async system then shares."""
    with Launch(experiment, {"out": out, **options}) as launch:
        return run_or_raise(await launch.arun())


def run_or_raise(ending: Ending) -> Run:
    resume = f"The trials so far are in {ending.source.path}; continue with resume=True."
    if (error := ending.error) is not None:
        raise RunAborted(error.code, error.cause, f"{error.remedy}\n{resume}".strip())
    if ending.status is Status.INTERRUPTED:
        raise KeyboardInterrupt(resume)
    if ending.decision is None:
        return Run([ending.source])
    return Run([ending.source], Decision(ending.decision))
