"""Measurements that were made after a run, stored beside its records and never in them.

    measurements/NAME/measurement.json   what was applied, and how much of the run it covers
    measurements/NAME/judgings.jsonl     append-only: a line each time that a trial is measured
    measurements/NAME/study.json         what `remeasure` printed; it can be worked out again

A line is `{"format", "trial_id", "judging" (from 0), "seed", "measurement"}`, whose
`measurement` has the shape of a record's.
"""

from __future__ import annotations

import re
import shlex
import shutil
from array import array
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from failrate.errors import BadInput
from failrate.jsondata import JsonObject, load_json, pretty
from failrate.records import FORMAT, Record, Source, Stage
from failrate.store.folder import RECORDS
from failrate.store.manifest import with_battery_version
from failrate.store.record_file import RecordWriter
from failrate.store.record_shape import refuse_newer
from failrate.store.writing import write_atomically
from failrate.text import clip, plural, suggest

_FOLDER = "measurements"
_MANIFEST = "measurement.json"
_NAME = re.compile(r"\w([\w.+-]{0,62}\w)?")


@dataclass(frozen=True)
class Measurement:
    """One set of checks, applied to a run's stored evidence `repeats` times."""

    run: Path
    name: str
    manifest: JsonObject

    @property
    def path(self) -> Path:
        return self.run / _FOLDER / self.name

    @property
    def judgings_path(self) -> Path:
        return self.path / "judgings.jsonl"

    @property
    def repeats(self) -> int:
        return int(self.manifest["repeats"])

    @property
    def resume_command(self) -> str:
        return shlex.join(["failrate", "remeasure", str(self.run), "--name", self.name, "--resume"])

    def save(self, **changes: object) -> None:
        self.manifest.update(changes)
        write_atomically(self.path / _MANIFEST, pretty(self.manifest))

    @contextmanager
    def appending(self) -> Iterator[RecordWriter]:
        """Be its only writer. The lock is the system's, so a kill releases it."""
        from filelock import FileLock, Timeout

        lock = FileLock(self.path / ".lock", thread_local=False)
        try:
            lock.acquire(timeout=0)
        except Timeout:
            cause = "another failrate process is writing this measurement."
            raise BadInput(cause, "Wait for it to end.", file=self.path) from None
        try:
            with closing(RecordWriter(self.judgings_path)) as writer:
                yield writer
        finally:
            lock.release()

    def discard_if_empty(self) -> bool:
        """One that never got going, for a bad key say, shouldn't keep its name taken."""
        if empty := not self.judgings_path.stat().st_size:
            shutil.rmtree(self.path, ignore_errors=True)
        return empty

    def beside(self, source: Source) -> Iterator[tuple[Record, dict[int, JsonObject]]]:
        """Each of the run's records, with its measurements by the number of the judging.

        Only the lines' places are held in memory. Where a judging broke and was made again on
        resuming, the later line counts.
        """
        index = _Index(self.judgings_path)
        with self.judgings_path.open("rb") as file:
            for record in source.read():
                judgings = {}
                for offset in index.offsets(record.trial_id):
                    file.seek(offset)
                    line = load_json(file.readline())
                    judgings[line["judging"]] = line["measurement"]
                yield record, dict(sorted(judgings.items()))


def create_measurement(run: Path, name: str | None, manifest: JsonObject) -> Measurement:
    """Without a name it takes the next free one. An existing one is never overwritten."""
    names = [_checked(name)] if name is not None else (f"m{number}" for number in count(1))
    (run / _FOLDER).mkdir(exist_ok=True)
    for candidate in names:
        measurement = Measurement(run, candidate, {"format": FORMAT, "name": candidate, **manifest})
        try:
            measurement.path.mkdir()
        except FileExistsError:
            continue
        measurement.judgings_path.touch()
        measurement.save()
        return measurement
    raise BadInput(
        f"it already has a measurement named `{name}`.",
        "Choose another --name, or add --resume to continue that one.",
        file=run,
    )


def open_measurement(run: Path, name: str | None) -> Measurement:
    """Without a name it is the one that was started last."""
    known = [path.parent.name for path in (run / _FOLDER).glob(f"*/{_MANIFEST}")]
    if name is not None and _checked(name) in known:
        return _read(run, name)
    if name is None and known:
        return max((_read(run, each) for each in known), key=lambda m: m.manifest["created_at"])
    named = "" if name is None else f" named `{name}`"
    remedy = suggest(name or "", known) or f"Make one: failrate remeasure {shlex.quote(str(run))}"
    raise BadInput(f"it has no measurement{named}.", remedy, file=run)


def apply_measurement(source: Source, name: str) -> Source:
    """The run as if the named measurement had been its own.

    Two measurements are never mixed: a trial that this one hasn't reached, because it was
    interrupted or the run was extended since, is invalid, and no gate may pass.
    """
    measurement = open_measurement(Path(source.path), name)
    stored = measurement.manifest
    cases = {id: _corrected(case, stored["cases"].get(id, {})) for id, case in source.cases.items()}
    hashes = source.manifest.get("hashes", {})
    manifest = with_battery_version(
        {
            **source.manifest,
            "measurement": name,
            "spec": {**source.spec, **stored["spec"], "cases": [*cases.values()]},
            "hashes": {**hashes, "checks": stored["hashes"]["checks"]},
        }
    )
    # Other checks from the run's own spec or code mean that the run can no longer be resumed.
    in_place = stored.get("spec_path") in (None, source.manifest.get("spec_path"))
    manifest["edited"] = in_place and manifest["hashes"]["checks"] != hashes.get("checks")
    applied = replace(
        source,
        read=lambda: (remeasured(*pair) for pair in measurement.beside(source)),
        cases=cases,
        manifest=manifest,
    )
    if stored.get("covers_bytes") == records_size(measurement.run):
        return applied
    missing = sum(not done and has_evidence(record) for record, done in measurement.beside(source))
    if not missing:
        return applied
    gap = f"measurement `{name}` hasn't reached {plural(missing, 'trial')}"
    applied.notify(
        "measurement_incomplete",
        f"The {gap}, which count as invalid. Complete it: {measurement.resume_command}",
    )
    return replace(applied, incomplete=source.incomplete or gap)


def records_size(run: Path) -> int:
    """Records are only ever appended, so an unchanged size means that no trial was added."""
    return (run / RECORDS).stat().st_size


def has_evidence(record: Record) -> bool:
    """Whether a trial got as far as its checks, and so can be measured again."""
    return record.valid or record.stage == Stage.MEASURE


def left_evidence(record: Record) -> bool:
    """Whether the system ran in a trial that never reached its checks. Constraints still apply."""
    return not has_evidence(record) and record.execution.get("duration_s") is not None


def is_settled(measurement: JsonObject) -> bool:
    """Whether a judging gave a verdict, or found a violation that no later one may undo."""
    violations = Record(measurement=measurement).high_violations
    return measurement["failure"] is not None or bool(violations)


def remeasured(record: Record, judgings: dict[int, JsonObject]) -> Record:
    """The record under the first judging that gave a verdict.

    Not the majority of the judgings: that would be a steadier judge than the spec describes,
    and no longer comparable with another run's.
    """
    if not has_evidence(record):
        return Record(record, measurement=judgings[0]) if 0 in judgings else record
    if not judgings and record.crashed:
        return Record(record, measurement={**record.measurement, "checks": []})
    unreached = "not reached by this measurement"
    found = list(judgings.values()) or [{"failure": None, "reason": unreached, "checks": []}]
    measurement = next(filter(is_settled, found), found[0])
    valid = measurement["failure"] is not None
    execution = {**record.execution, "stage": str(Stage.COMPLETE if valid else Stage.MEASURE)}
    if not record.crashed:
        execution["error"] = None if valid else {"kind": None, "message": measurement["reason"]}
    return Record(
        record,
        status="valid" if valid else "invalid",
        execution_metadata=execution,
        measurement=measurement,
    )


def _corrected(case: JsonObject, corrections: JsonObject) -> JsonObject:
    return {key: value for key, value in {**case, **corrections}.items() if value is not None}


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise BadInput(
            f"`{clip(name, 70)}` can't name a measurement.",
            "Use up to 64 letters, digits and underscores, with `.`, `+` or `-` between them.",
        )
    return name


def _read(run: Path, name: str) -> Measurement:
    path = run / _FOLDER / name / _MANIFEST
    again = "Restore the file, or run `failrate remeasure` again under another name."
    try:
        manifest = load_json(path.read_bytes())
        refuse_newer(manifest["format"], path)
        whole = manifest.keys() >= {"created_at", "seed", "repeats", "hashes", "spec", "cases"}
    except (ValueError, TypeError, KeyError):
        whole = False
    measurement = Measurement(run, name, manifest) if whole else None
    if measurement is None or not measurement.judgings_path.is_file():
        raise BadInput("this measurement is damaged.", again, file=path.parent)
    return measurement


class _Index:
    """Where each trial's lines start. A line links to the trial's line before it."""

    def __init__(self, path: Path) -> None:
        self._last: dict[int | None, int] = {}
        self._starts, self._earlier = array("q"), array("q")
        offset = 0
        with path.open("rb") as file:
            for line in file:
                if (trial_id := _trial_of(line)) is not None:
                    self._earlier.append(self._last.get(trial_id, -1))
                    self._last[trial_id] = len(self._starts)
                    self._starts.append(offset)
                offset += len(line)

    def offsets(self, trial_id: int | None) -> list[int]:
        found = []
        line = self._last.get(trial_id, -1)
        while line >= 0:
            found.append(self._starts[line])
            line = self._earlier[line]
        return found[::-1]


def _trial_of(line: bytes) -> int | None:
    """None for a torn or damaged line. Its judging is then missing, and resuming makes it."""
    try:
        entry = load_json(line)
        measurement = entry["measurement"]
        sound = isinstance(entry["judging"], int) and isinstance(entry["trial_id"], int)
        if sound and isinstance(measurement["failure"], bool | None) and "reason" in measurement:
            return int(entry["trial_id"])
    except (ValueError, TypeError, KeyError):
        pass
    return None
