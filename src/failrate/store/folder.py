"""A run folder: open one to read it, or hold it as its only writer."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Self, cast

from failrate.errors import BadInput
from failrate.files.text import read_bytes
from failrate.jsondata import JsonObject, TooDeep, load_json, pretty
from failrate.manifest import Manifest
from failrate.records import Planned, Record, Source
from failrate.store.manifest import with_battery_version
from failrate.store.record_file import RecordWriter, open_record_file, read_records
from failrate.store.record_shape import refuse_newer
from failrate.store.recordings import RecordingWriter
from failrate.store.snapshots import set_apart
from failrate.store.writing import write_atomically as write_atomically

MANIFEST = "manifest.json"
RECORDS = "trial_records.jsonl"
SUMMARY = "summary.json"
REPORT = "report.html"
RUN_FILES = (RECORDS, MANIFEST, SUMMARY, REPORT)
LOCK = ".lock"
RUNS = Path("runs")

_MAX_MANIFEST = 1_000_000_000
_OPTIONAL_BLOCKS = ("controlled", "observed", "hashes", "imported")
"""A run can be read without these, so one that isn't an object counts as missing."""
_UNFINISHED: dict[str | None, str] = {
    "limit": "the run was stopped by a limit",
    "interrupted": "the run was interrupted",
    "aborted": "the run was aborted",
    None: "the run is still going, or was killed",
}


def is_run_folder(path: Path) -> bool:
    return (path / RECORDS).is_file()


def is_whole_run(path: Path) -> bool:
    """Whether the folder has a manifest as well as records."""
    return is_run_folder(path) and (path / MANIFEST).is_file()


def records_in(path: Path) -> Iterable[Record]:
    """A folder's records so far, which are none if no run has started there."""
    return read_records(path / RECORDS) if is_run_folder(path) else ()


def new_run_path(experiment_id: str) -> Path:
    """Make a folder under runs/ that nobody else has."""
    stem = f"{_slug(experiment_id)}-{time.strftime('%Y%m%d-%H%M%S')}"
    path, number = RUNS / stem, 1
    while True:
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            number += 1
            path = RUNS / f"{stem}-{number}"
        except OSError as error:
            raise _unusable(path, error) from None
        else:
            return path


def runs_named(experiment_id: str) -> list[Path]:
    """The folders that `new_run_path` has made for an experiment."""
    name = re.compile(re.escape(_slug(experiment_id)) + r"-\d{8}-\d{6}(-\d+)?")
    return [path for path in RUNS.glob("*") if name.fullmatch(path.name)]


def latest_run_path(experiment_id: str) -> Path | None:
    runs = filter(is_run_folder, runs_named(experiment_id))
    return max(runs, key=lambda path: (path / RECORDS).stat().st_mtime_ns, default=None)


def _slug(experiment_id: str) -> str:
    return re.sub(r"[^\w.-]+", "-", experiment_id)[:60].strip("-.") or "run"


def _unusable(path: Path, error: OSError) -> BadInput:
    cause = f"this can't be used as a run folder: {error.strerror}."
    return BadInput(cause, "Choose another with --out.", file=path)


def read_manifest(folder: Path) -> Manifest:
    """Empty where the folder has only records."""
    path = folder / MANIFEST
    if not path.exists():
        return {}
    remedy = _how_to_restore(folder)
    try:
        data = read_bytes(path, _MAX_MANIFEST)
        manifest = load_json(data.decode(json.detect_encoding(data), "replace"))
    except (json.JSONDecodeError, TooDeep) as error:
        line = getattr(error, "lineno", None)
        raise BadInput("this isn't valid JSON.", remedy, file=path, line=line) from None
    if not isinstance(manifest, dict):
        raise BadInput("this isn't a manifest.", remedy, file=path)
    refuse_newer(manifest.get("format"), path)
    for key in _OPTIONAL_BLOCKS:
        if not isinstance(manifest.get(key, {}), dict):
            del manifest[key]
    if not isinstance(manifest.get("git", {}), dict):
        manifest["git"] = None
    return with_battery_version(cast(Manifest, manifest))


def _how_to_restore(folder: Path) -> str:
    return f"Restore it from a copy, or read the records alone: {folder / RECORDS}"


def open_run(path: Path) -> Source:
    manifest = read_manifest(path)
    if not manifest:
        return open_record_file(path / RECORDS)
    try:
        source = Source(
            path=str(path),
            format="failrate",
            experiment_id=str(manifest.get("experiment_id") or path.name),
            read=lambda: read_records(path / RECORDS, source),
            system=str(manifest["variant"]["name"]) if "variant" in manifest else None,
            planned=planned_in(manifest),
            cases={case["id"]: case for case in manifest.get("spec", {}).get("cases", [])},
            manifest=manifest,
            ordered=True,
            incomplete=_why_incomplete(manifest),
        )
        for launch in manifest.get("launches", []):
            for warning in launch.get("warnings", []):
                source.notify(warning["code"], warning["message"])
    except (KeyError, TypeError, AttributeError, ValueError):
        remedy = _how_to_restore(path)
        raise BadInput("this manifest is damaged.", remedy, file=path / MANIFEST) from None
    return source


def planned_in(manifest: Manifest) -> list[Planned]:
    return [
        Planned(
            item["id"],
            item["case_id"],
            int(item["trials"]),
            item.get("perturbation"),
            tuple(item.get("earlier", ())),
        )
        for item in manifest.get("conditions", [])
    ]


def why_only_a_part(manifest: Manifest) -> str | None:
    """What keeps a run under `--case` or `--tag` from passing a gate."""
    if not (part := manifest.get("part")):
        return None
    flags = " and ".join(f"--{flag}" for flag in ("case", "tag") if part.get(flag))
    return (
        f"it is only a part of the suite, the {part['cases']:,} of its {part['of']:,} cases that "
        f"{flags} chose"
    )


def _why_incomplete(manifest: Manifest) -> str | None:
    reasons = _why_unfinished(manifest), why_only_a_part(manifest)
    return "; ".join(filter(None, reasons)) or None


def _why_unfinished(manifest: Manifest) -> str | None:
    shard = manifest.get("shard")
    part = f"shard {shard['index']} of {shard['count']}" if shard and shard["count"] > 1 else None
    for launch in manifest.get("launches", [])[-1:]:
        if why := _UNFINISHED.get(launch.get("ended")):
            reason = launch.get("reason")
            return f"{why} ({reason.rstrip('.')})" if reason else why
    return part and f"it is only {part}"


class RunFolder:
    """The one writer of a run folder. The lock is the system's, so a kill releases it."""

    def __init__(self, path: Path) -> None:
        from filelock import FileLock, Timeout

        self.path = path
        self._anchored = path.absolute()  # User code may change the working folder.
        self._writer: RecordWriter | None = None
        self.recordings = RecordingWriter(self._anchored)
        self._lock = FileLock(self._anchored / LOCK, thread_local=False)
        try:
            path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire(timeout=0)
        except Timeout:
            raise BadInput(
                "another failrate process is writing to this folder.",
                "Wait for it to end, or choose another folder with --out.",
                file=path,
            ) from None
        except OSError as error:
            raise _unusable(path, error) from None

    @classmethod
    def create(cls, path: Path, manifest: Manifest) -> Self:
        folder = cls(path)
        try:
            folder.refuse_if_used()
            folder.save_manifest(manifest)
        except BaseException:
            folder.close()
            raise
        return folder

    def refuse_if_used(self) -> None:
        for name in RUN_FILES:
            if (self.path / name).exists():
                raise BadInput(
                    f"this folder already holds a run ({name}), and runs are never overwritten.",
                    "Choose another folder with --out, or continue that run with --resume.",
                    file=self.path,
                )

    def save_manifest(self, manifest: Manifest) -> None:
        write_atomically(self._anchored / MANIFEST, pretty(manifest))
        if self._writer is None:
            self._writer = RecordWriter(self._anchored / RECORDS)

    def append(self, record: JsonObject) -> None:
        assert self._writer is not None, "the manifest is saved first"
        self._writer.append(set_apart(record, self._anchored))

    def sync(self) -> None:
        self.recordings.sync()
        if self._writer is not None:
            self._writer.sync()

    def close(self) -> None:
        self.recordings.close()
        if self._writer is not None:
            self._writer.close()
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
