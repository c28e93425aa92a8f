"""`failrate.baseline`: a run that is large enough to gate against, and its baseline file."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Literal

from failrate.api.ending import Ending, Status
from failrate.api.exporting import export_to
from failrate.api.launch import Launch
from failrate.api.load import Run
from failrate.api.run import StrPath, run_or_raise
from failrate.errors import BadInput, RunAborted
from failrate.files.text import read_start
from failrate.importers.baseline import KIND
from failrate.manifest import Manifest
from failrate.spec.experiment import Experiment
from failrate.stats.gate import DEFAULT_MARGIN
from failrate.stats.sizing import baseline_repeats
from failrate.text import parse_rate


def baseline(
    experiment: Experiment | StrPath,
    out: StrPath = "baseline.json",
    *,
    run: StrPath | None = None,
    trials: int | None = None,
    margin: float | str | None = None,
    seed: int | None = None,
    resume: bool = False,
    concurrency: int | None = None,
    isolation: Literal["process", "none"] | None = None,
    max_cost: float | None = None,
    max_tokens: int | None = None,
    max_time: float | None = None,
    max_rate: float | None = None,
) -> Run:
    """Run as many repeats as later gates will need, or `trials`, and write the baseline file `out`.

    The run is kept in the folder `run`, or in a new one under runs/. If it is cut short, or too
    many trials are invalid, this raises `RunAborted` and leaves `out` as it was.
    """
    options = {
        "out": run,
        "trials": trials,
        "margin": margin,
        "seed": seed,
        "resume": resume,
        "concurrency": concurrency,
        "isolation": isolation,
        "max_rate": max_rate,
        "max_cost": max_cost,
        "max_tokens": max_tokens,
        "max_time": max_time,
    }
    with BaselineLaunch(experiment, out, options) as launch:
        ending = launch.run()
    result = run_or_raise(ending)
    if not launch.write(ending):
        cause = ending.reason or "too many trials could not be measured"
        remedy = f"No baseline was written. Continue with run={str(launch.path)!r}, resume=True."
        raise RunAborted("incomplete", f"{cause}.", remedy)
    return result


class BaselineLaunch(Launch):
    """The launch of a baseline's run. The spec's `gate:` block gives it only the margin."""

    def __init__(
        self,
        experiment: Experiment | str | PathLike[str],
        file: StrPath,
        options: Mapping[str, object],
        *,
        isolate_python: bool = False,
    ) -> None:
        self.file = Path(file).expanduser()
        self._target = self.file.absolute()
        _check_target(self.file)
        super().__init__(experiment, options, isolate_python=isolate_python)

    def write(self, ending: Ending) -> bool:
        """Write the file, unless the run has gaps. Gives whether it did."""
        if ending.status is Status.FINISHED:
            export_to([ending.source], self._target, "baseline")
        return ending.status is Status.FINISHED

    def _open_folder(self) -> None:
        design, options = self.design, self.options
        in_spec = design.spec.get("gate", {}).get("margin", DEFAULT_MARGIN)
        self.margin = parse_rate(in_spec) if options.margin is None else options.margin
        if self.margin == 0:
            raise BadInput(
                "no number of trials can rule out every drop, so the margin can't be 0.",
                "Give the smallest drop that matters, such as 2%.",
            )
        self.deciding = sum(not item.case.advisory for item in design.conditions)
        self.repeats = options.trials or baseline_repeats(self.deciding, self.margin)
        trials_for = {}
        if not options.trials:
            trials_for = {
                case.id: max(case.trials or 0, self.repeats)
                for case in (item.case for item in design.conditions)
                if not case.advisory
            }
        self.design = replace(design, spec={k: v for k, v in design.spec.items() if k != "gate"})
        self.options = options.model_copy(update={"margin": None, "trials_for": trials_for})
        super()._open_folder()

    def _lock(self, path: Path) -> Manifest:
        """A gated run may be extended into a baseline, and then no longer stops early."""
        stored = super()._lock(path)
        stored.pop("stopping", None)
        stored.get("spec", {}).pop("gate", None)
        return stored


def _check_target(file: Path) -> None:
    """Refuse before any trial a file that couldn't be written at the end, or shouldn't be."""
    if file.suffix.lower() != ".json":
        raise BadInput("a baseline is a JSON file.", "End its name with .json.", file=file)
    folder = next(parent for parent in file.absolute().parents if parent.exists())
    if file.is_dir() or not folder.is_dir() or not os.access(folder, os.W_OK):
        raise BadInput("it can't be written.", "Choose another place.", file=file)
    if file.exists() and file.stat().st_size and KIND.encode() not in _start_of(file):
        raise BadInput(
            "it exists, and isn't a baseline file.", "Choose another name, or delete it.", file=file
        )


def _start_of(file: Path) -> bytes:
    """Its first bytes, less the zeros that UTF-16 puts between letters."""
    return read_start(file, 1_000_000).replace(b"\0", b"")
