"""Measure a stored run again: start a measurement, or continue one."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from failrate._version import __version__
from failrate.analysis.judges.study import study_measurement
from failrate.analysis.shapes.judges import StudyJson
from failrate.api.load import Run
from failrate.api.result import Result
from failrate.errors import BadInput, RunAborted
from failrate.experiment.defaults import DEFAULT_CONCURRENCY, DEFAULT_CURRENCY
from failrate.jsondata import JsonObject, pretty
from failrate.records import Notice, Record, Source, high_undecided
from failrate.redaction import register_environment_secrets
from failrate.runner.blocking import run_blocking
from failrate.runner.remeasure import Job, Remeasurer
from failrate.spec.check_set import CheckSet, load_check_set
from failrate.spec.model import MAX_CONCURRENCY, MAX_SEED
from failrate.store import measurements as store
from failrate.store.folder import open_run, write_atomically
from failrate.store.manifest import now
from failrate.store.variants import require_one_run
from failrate.text import listing, parse_rate

if TYPE_CHECKING:
    from failrate.api.launch import Watcher
    from failrate.store.record_file import RecordWriter

_MOST_REPEATS = 10_000


@dataclass(frozen=True)
class RemeasureOptions:
    """The flags of `failrate remeasure`. On resuming, those not given keep their first values."""

    spec: Path | None = None
    repeats: int | None = None
    name: str | None = None
    resume: bool = False
    threshold: float | None = None
    seed: int | None = None
    concurrency: int | None = None


class Study(Result[StudyJson]):
    """What `failrate remeasure --json` prints."""


def remeasure(
    run: Run | str | PathLike[str],
    spec: str | PathLike[str] | None = None,
    *,
    repeats: int | None = None,
    name: str | None = None,
    resume: bool = False,
    threshold: float | str | None = None,
    seed: int | None = None,
    concurrency: int | None = None,
) -> Study:
    """Apply checks again to a run's stored evidence, without running the system.

    The checks are those of the spec file `spec`, or else the run's own. The keywords are the
    flags of `failrate remeasure`. Read the new verdicts with `load(run, measurement=NAME)`.
    """
    if isinstance(run, Run) and len(run.sources) == 1:
        run = run.sources[0].path
    if not isinstance(run, (str, PathLike)):
        raise BadInput("only one run folder can be measured again.", "Give a Run or its path.")
    if not isinstance(spec, (str, PathLike, type(None))):
        raise BadInput(f"`spec` can't be a {type(spec).__name__}.", "Give a spec file's path.")
    for key, value, least, most in (
        ("repeats", repeats, 1, _MOST_REPEATS),
        ("seed", seed, 0, MAX_SEED),
        ("concurrency", concurrency, 1, MAX_CONCURRENCY),
    ):
        if value is not None and not (type(value) is int and least <= value <= most):
            remedy = f"Give a whole number from {least} to {most:,}."
            raise BadInput(f"`{key}` can't be {value!r}.", remedy)
    register_environment_secrets()
    rate = None if threshold is None else parse_rate(threshold)
    path = None if spec is None else Path(spec)
    options = RemeasureOptions(path, repeats, name, resume, rate, seed, concurrency)
    work = Remeasurement(Path(run), options)
    study = work.run()
    if study is None or work.interrupted:
        raise KeyboardInterrupt
    return Study(study)


class Remeasurement:
    """One `failrate remeasure`. Making one checks its input, before any judge is paid."""

    def __init__(self, run: Path, options: RemeasureOptions) -> None:
        self.options = options
        self.source = source = _open(run)
        earlier = store.open_measurement(run, options.name) if options.resume else None
        self.repeats = options.repeats or (earlier.repeats if earlier else 1)
        if options.threshold is not None and self.repeats < 2:
            cause = "--threshold needs repeated judgings, which show the judge's noise."
            raise BadInput(cause, "Add --repeats 10.")
        spec = options.spec or (earlier.manifest.get("spec_path") if earlier else None)
        self.check_set = load_check_set(Path(spec) if spec else None, source)
        _refuse_unmeasurable(source, self.check_set)
        if earlier:
            self._refuse_changes(earlier)
        self.measurement = earlier or store.create_measurement(run, options.name, self._manifest())
        self.interrupted = False

    def _manifest(self) -> JsonObject:
        seed, others = self.options.seed, self.check_set.other_inputs
        message = (
            f"The spec gives another input for {listing(others)} than the run had. "
            "The stored outputs answer the run's."
        )
        return {
            "created_at": now(),
            "failrate": __version__,
            "run_id": self.source.manifest.get("run_id"),
            "seed": random.SystemRandom().getrandbits(31) if seed is None else seed,
            "repeats": self.repeats,
            "currency": self.check_set.prices.get("currency") or DEFAULT_CURRENCY,
            "launches": 0,
            "covers_bytes": None,
            "warnings": [Notice("input_changed", message).to_dict()] if others else [],
            **self.check_set.description,
        }

    def _refuse_changes(self, earlier: store.Measurement) -> None:
        stored = earlier.manifest
        changes = {
            "its checks": stored["hashes"] != self.check_set.description["hashes"],
            "its seed": self.options.seed not in (None, stored["seed"]),
            f"its {earlier.repeats} repeats to fewer": self.repeats < earlier.repeats,
        }
        if changed := [what for what, differs in changes.items() if differs]:
            raise BadInput(
                f"this measurement can't be resumed: that would change {listing(changed)}.",
                "Undo the change, or leave out --resume to start another.",
                file=earlier.path,
            )

    def jobs(self) -> Iterator[Job]:
        """The judgings that are missing or broke. A verdict is never asked for again."""
        attempt = self.measurement.manifest.get("launches", 0)
        for record, made in self.measurement.beside(self.source):
            for judging in range(self.repeats if store.has_evidence(record) else 0):
                if judging not in made or not store.is_settled(made[judging]):
                    yield Job(record, judging, attempt if judging in made else 0)
            if store.left_evidence(record) and self._has_constraints_to_apply(record, made.get(0)):
                yield Job(record, 0, attempt if made else 0)

    def _has_constraints_to_apply(self, record: Record, made: JsonObject | None) -> bool:
        if made is not None:
            judged = Record(record, measurement=made)
            return bool(high_undecided(judged) and not judged.high_violations)
        condition = self.check_set.conditions.get(record.condition_id)
        return condition is not None and (
            bool(record.checks) or any(check.constraint for check in condition.checks)
        )

    def run(self, watcher: Watcher | None = None) -> StudyJson | None:
        """The study, or None if it was interrupted before any judging was made."""
        measurement = self.measurement
        with measurement.appending() as writer:
            launches = measurement.manifest.get("launches", 0) + 1
            spec_path = self.check_set.description["spec_path"]
            measurement.save(
                repeats=self.repeats, launches=launches, spec_path=spec_path, covers_bytes=None
            )
            size = store.records_size(measurement.run)
            try:
                self._measure(writer, watcher)
            except RunAborted as error:
                if not measurement.discard_if_empty():
                    remedy = f"{error.remedy} Then continue: {measurement.resume_command}"
                    raise RunAborted(error.code, error.cause, remedy.lstrip()) from None
                raise
            if measurement.discard_if_empty():
                return None
            if not self.interrupted:
                measurement.save(covers_bytes=size)
            study = study_measurement(self.source, measurement, self.options.threshold)
            write_atomically(measurement.path / "study.json", pretty(study))
        return study

    def _measure(self, writer: RecordWriter, watcher: Watcher | None) -> None:
        trial, prices = self.check_set.trial, self.check_set.prices
        seed, timeout = self.measurement.manifest["seed"], trial.step_timeout or trial.timeout
        remeasurer = Remeasurer(self.check_set.conditions, seed, timeout, prices)

        def keep(line: JsonObject) -> None:
            writer.append(line)
            broke = line["measurement"]["failure"] is None
            if watcher:
                watcher.add(Record(line, status="invalid" if broke else "valid"))

        def tick() -> None:
            writer.sync()
            if watcher:
                watcher.tick()

        concurrency = self.options.concurrency or trial.concurrency or DEFAULT_CONCURRENCY
        run_blocking(remeasurer.run(self.jobs(), concurrency, keep, tick), remeasurer.interrupt)
        self.interrupted = remeasurer.interrupted

    def too_broken(self, study: StudyJson) -> bool:
        """Whether more judgings broke than `trial.max_invalid` allows."""
        judgings = study["judgings"]
        return bool(judgings["broken"] > self.check_set.trial.max_invalid * judgings["made"] + 1e-9)


def _open(run: Path) -> Source:
    require_one_run(run, "the evidence")
    return open_run(run)


def _refuse_unmeasurable(source: Source, check_set: CheckSet) -> None:
    ids: set[int] = set()
    unknown: dict[str, None] = {}
    for record in filter(store.has_evidence, source.read()):
        number = record.trial_id
        if type(number) is not int or number in ids or "output" not in record.evidence:
            raise BadInput(
                "a record has no `evidence.output`, or no `trial_id` of its own.",
                "Only a folder that `failrate run` wrote can be measured again.",
                file=source.path,
            )
        ids.add(number)
        if record.condition_id not in check_set.conditions:
            unknown[record.condition_id] = None
    if unknown:
        raise BadInput(
            f"the spec has no checks for {listing(list(unknown))}, which the run has trials of.",
            "Add what is missing, or leave `cases` out of the spec to use the run's.",
            file=check_set.description["spec_path"],
        )
    if not ids:
        cause = "no trial of this run got as far as its checks."
        raise BadInput(cause, "Run its trials with `failrate run --resume`.", file=source.path)
