"""Read and append JSON Lines records, so that a kill at any moment costs no finished one."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import orjson

from failrate.errors import BadInput
from failrate.files.text import encoding_of, read_text, unreadable
from failrate.jsondata import JsonObject, dump_json, load_json, load_json_at, to_json
from failrate.records import Record, Source
from failrate.store.record_shape import as_record
from failrate.store.snapshots import Snapshots
from failrate.store.writing import unwritable

MAX_LINE = 256_000_000
MAX_UNSTREAMED = 200_000_000
"""Bytes in a file that must be read whole: UTF-16, or JSON that is spread over many lines."""

_BLOCK = 1 << 16
_BETWEEN_RECORDS = re.compile(r"[\s,\[\]]*")
_NOT_A_LINE_EACH = re.compile(rb"\xff\xfe|\xfe\xff|\0?[\[{]\0|\s*(\[|\{\s*\n)")
_RESTORE = "Restore the line from a copy, or delete it: --resume then runs that trial again."


def open_record_file(path: Path) -> Source:
    """A file of records with no manifest beside it. Its order counts as that of execution."""
    with contextlib.closing(read_records(path)) as records:  # type: ignore[type-var]
        first = next(records, Record())
    source = Source(
        path=str(path),
        format="failrate-records",
        experiment_id=str(first.get("experiment_id") or path.stem),
        read=lambda: read_records(path, source),
        ordered=True,
    )
    return source


def read_records(path: Path, source: Source | None = None) -> Iterator[Record]:
    """Stream the records. A torn last line is a notice on `source`; other damage is an error."""
    snapshots = Snapshots(path.parent)
    for number, data in _read_objects(path, source):
        try:
            record = as_record(data)
        except BadInput as error:
            error.file, error.line = str(path), number
            raise
        if "snapshot" in (evidence := data.get("evidence") or {}):
            snapshots.restore(evidence)
        yield record


def _read_objects(path: Path, source: Source | None = None) -> Iterator[tuple[int, JsonObject]]:
    """Each JSON object of the file, with its line."""
    try:
        file = path.open("rb", buffering=_BLOCK * 4)
    except OSError as error:
        raise unreadable(path, error) from None
    with file:
        start = file.read(64).removeprefix(codecs.BOM_UTF8)
        file.seek(0)
        if _NOT_A_LINE_EACH.match(start):
            yield from _read_whole(path)
            return
        number, encoding = 0, ""
        while line := file.readline(MAX_LINE):
            number += 1
            try:
                data = load_json(line)
            except ValueError:
                if len(line) == MAX_LINE:
                    cause = f"this line is over the limit of {MAX_LINE // 10**6} MB."
                    raise BadInput(cause, _RESTORE, file=path, line=number) from None
                if not line.removeprefix(codecs.BOM_UTF8).strip():
                    continue
                # failrate didn't write this line as it stands, so its encoding isn't known.
                encoding = encoding or encoding_of(path)
                data = _lenient(line.decode(encoding, "replace"))
            if type(data) is dict:
                yield number, data
            elif line.endswith(b"\n"):
                cause = "this line is damaged: it isn't a JSON object."
                raise BadInput(cause, _RESTORE, file=path, line=number)
            elif source is not None:
                source.notify(
                    "torn_record",
                    f"Line {number} of {path.name}, the last, is cut short, as by a kill or a "
                    "full disk, and isn't counted. --resume runs that trial again.",
                )


def _lenient(line: str | bytes) -> Any:
    """A line's value, which may hold NaN or lone surrogates. None if it isn't JSON."""
    try:
        return load_json(line, lenient=True)
    except ValueError:
        return None


def _read_whole(path: Path) -> Iterator[tuple[int, JsonObject]]:
    text = read_text(path, MAX_UNSTREAMED)
    line, counted, end = 1, 0, 0
    while (start := _BETWEEN_RECORDS.match(text, end).end()) < len(text):  # type: ignore[union-attr]
        line, counted = line + text.count("\n", counted, start), start
        try:
            data, end = load_json_at(text, start)
        except ValueError as error:
            line, data = getattr(error, "lineno", line), None
        if not isinstance(data, dict):
            raise BadInput("this isn't a JSON object.", _RESTORE, file=path, line=line)
        yield line, data


class RecordWriter:
    """Appends one line a record. Each is handed to the system at once, so it survives a kill."""

    def __init__(self, path: Path) -> None:
        self.path = path
        flags = os.O_RDWR | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
        self._fd = os.open(path, flags, 0o666)
        self._unsynced = False
        self._size = os.fstat(self._fd).st_size
        self._mend_tail()

    def _mend_tail(self) -> None:
        """End a whole last record with its newline; move a torn one to a file of its own."""
        tail = b""
        with self.path.open("rb") as file:
            while len(tail) < self._size and b"\n" not in tail:
                file.seek(max(0, self._size - max(_BLOCK, 2 * len(tail))))
                tail = file.read()
        tail = tail.rpartition(b"\n")[2]
        if isinstance(_lenient(tail), dict):
            self._write(b"\n")
        elif tail:
            with self.path.with_suffix(".torn").open("ab") as torn:
                torn.write(tail + b"\n")
            self._size -= len(tail)
            os.ftruncate(self._fd, self._size)

    def append(self, record: JsonObject) -> None:
        try:
            line = dump_json(record, orjson.OPT_APPEND_NEWLINE)
        except TypeError:
            line = dump_json(to_json(record, MAX_LINE // 6), orjson.OPT_APPEND_NEWLINE)
        self._write(line)

    def _write(self, line: bytes) -> None:
        try:
            written = os.write(self._fd, line)
            while written < len(line):
                written += os.write(self._fd, line[written:])
        except OSError as error:
            with contextlib.suppress(OSError):
                os.ftruncate(self._fd, self._size)
            raise unwritable(self.path, error) from None
        self._size += written
        self._unsynced = True

    def sync(self) -> None:
        """Make what was written survive a power cut too."""
        if self._unsynced:
            self._unsynced = False
            with contextlib.suppress(OSError):
                os.fsync(self._fd)

    def close(self) -> None:
        if self._fd >= 0:
            self.sync()
            os.close(self._fd)
            self._fd = -1
