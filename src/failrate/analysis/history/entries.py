"""History entries: the little that a history keeps of a run, and the file that holds them."""

from __future__ import annotations

import contextlib
import datetime
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Final, cast

from failrate.analysis.completeness import why_incomplete
from failrate.analysis.counts import count_trials
from failrate.analysis.gate.differences import setup_of
from failrate.analysis.repeats import independent_counts
from failrate.analysis.shapes.history import HistoryEntry
from failrate.errors import BadInput
from failrate.files.tables.datafile import DataFile
from failrate.files.text import read_start
from failrate.importers.fields import moment
from failrate.jsondata import Json, JsonObject, digest, mapping
from failrate.records import FORMAT, Record, Source
from failrate.redaction import redact_json
from failrate.store.record_file import RecordWriter
from failrate.text import clip

KIND: Final = "failrate-history"
_LONGEST_VALUE = 80
_MOST_TRIALS = 10**9
_TEXTS = ("id", "path", "experiment_id")
_OPTIONAL_TEXTS = ("started_at", "system", "incomplete")


class _Start:
    """Collects the earliest start, and the labels of a source that has no manifest."""

    def __init__(self) -> None:
        self.time: datetime.datetime | None = None
        self.labels: JsonObject = {}

    def add(self, record: Record) -> None:
        self.labels = self.labels or mapping(record.get("system_metadata"))
        time = moment(record.execution.get("started_at"))
        if time and (self.time is None or time < self.time):
            self.time = time


def entry_of(source: Source) -> HistoryEntry:
    start, manifest = _Start(), source.manifest
    counts = count_trials(source, [start])
    plain = [each for each in independent_counts(source, counts).values() if not each.perturbation]
    cases = {each.case_id: [each.valid, each.failed] for each in plain if each.valid}
    created = manifest.get("created_at") or manifest.get("imported", {}).get("created")
    time = start.time or moment(created)
    started_at = time.astimezone(datetime.UTC).isoformat() if time else None
    setup = setup_of(source, start.labels)
    if cases_hash := manifest.get("hashes", {}).get("cases"):
        setup["cases"] = cases_hash
    # A file with no date may be written anew each night, with the very same verdicts.
    when = started_at or (os.path.basename(source.path), _modified(source))
    return {
        "format": FORMAT,
        "kind": KIND,
        "id": str(manifest.get("run_id") or digest([when, source.system, cases])),
        "started_at": started_at,
        "path": source.path,
        "experiment_id": source.experiment_id,
        "system": source.system,
        "invalid": sum(each.invalid for each in plain),
        "incomplete": why_incomplete(source, list(counts.values())),
        "setup": _shortened(redact_json(setup)),
        "cases": cases,
    }


def _modified(source: Source) -> list[str]:
    return [f"{os.stat(leaf.path).st_mtime_ns} {leaf.path}" for leaf in source.leaves]


def _shortened(value: Json) -> Json:
    """A long text, such as a prompt, becomes its start and a hash, so that an edit still shows."""
    if isinstance(value, dict):
        return {key: _shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_shortened(item) for item in value]
    if isinstance(value, str) and len(value) > _LONGEST_VALUE:
        return f"{clip(value, _LONGEST_VALUE // 2)} #{digest(value)[:8]}"
    return value


def is_history_file(path: Path) -> bool:
    """Whether this is a history file. An empty `.jsonl` file is one with no runs yet."""
    if not path.is_file():
        return False
    start = read_start(path, 1000).replace(b"\0", b"")
    return f'"{KIND}"'.encode() in start or (path.suffix == ".jsonl" and not start.strip())


def read_entries(path: Path) -> Iterator[HistoryEntry]:
    if not read_start(path, 1000).strip():
        return
    file = DataFile(path)
    for line, row in file.objects() if file.kind == "jsonl" else [(1, file.document)]:
        if isinstance(row, dict) and type(row.get("format")) is int and row["format"] > FORMAT:
            cause = f"this line is in format {row['format']}, which is newer than this failrate."
            raise BadInput(cause, "Upgrade failrate.", file=path, line=line)
        if not _is_entry(row):
            cause = "this line isn't a run as `history --append` writes it."
            raise BadInput(cause, "Restore or remove the line.", file=path, line=line)
        yield cast(HistoryEntry, row)


def _is_entry(row: Json) -> bool:
    return (
        isinstance(row, dict)
        and row.keys() >= HistoryEntry.__required_keys__
        and all(isinstance(row[key], str) for key in _TEXTS)
        and all(isinstance(row[key], str | None) for key in _OPTIONAL_TEXTS)
        and type(row["invalid"]) is int
        and isinstance(row["setup"], dict)
        and isinstance(row["cases"], dict)
        and all(map(_is_count, row["cases"].values()))
    )


def _is_count(pair: Json) -> bool:
    whole = isinstance(pair, list) and [*map(type, pair)] == [int, int]
    return whole and 0 <= pair[1] <= pair[0] <= _MOST_TRIALS and pair[0] > 0


def append_entries(path: Path, entries: Sequence[HistoryEntry]) -> int:
    """Add the runs that the file lacks, and give their number.

    A run that has grown since is added again, and its later line is the one that counts.
    """
    if path.exists() and path.stat().st_size and not is_history_file(path):
        cause = "it exists, and isn't a history file."
        raise BadInput(cause, "Give --append another name.", file=path)
    stored = {each["id"]: each["cases"] for each in (read_entries(path) if path.exists() else ())}
    new = [entry for entry in entries if stored.get(entry["id"]) != entry["cases"]]
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(RecordWriter(path)) as writer:
        for entry in new:
            writer.append(dict(entry))
    return len(new)
