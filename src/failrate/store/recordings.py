"""Recordings: the model calls of each trial, kept under `recordings/` in the run folder.

Each launch appends to a file of its own, one Zstandard frame for each trial. Compressing a
trial's calls together stores a conversation once, though every request repeats it. The trial's
record says where its frame is, so one is read without the rest, and a frame that a kill cut
short belongs to no record.

Within a frame, each call is a line of JSON, the request's body and the reply's. A line break
follows each body, and the JSON gives their lengths.
"""

from __future__ import annotations

import contextlib
import functools
import io
import itertools
import os
import threading
from collections.abc import Iterator, Sequence
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING

from failrate.errors import BadInput, RunAborted
from failrate.experiment.exchange import Exchange
from failrate.jsondata import JsonObject, dump_json, load_json
from failrate.net.stream_edits import without_keys
from failrate.records import Record
from failrate.redaction import redact_bytes

if TYPE_CHECKING:
    from zstandard import ZstdCompressor

RECORDINGS = "recordings"

_LONG = 1 << 17
"""Bytes in a trial's calls, above which repeats are looked for far back."""
_WINDOW_LOG = 27
_FIELDS = frozenset(field.name for field in fields(Exchange))


def pack(exchanges: Sequence[Exchange]) -> bytes:
    """A trial's frame: its calls in order of starting, with keys masked."""
    ordered = sorted(exchanges, key=lambda exchange: exchange.started_s)
    parts = []
    for exchange in ordered:
        request = redact_bytes(exchange.request)
        reply = without_keys(exchange.reply, thorough=request != exchange.request)
        facts = {
            "by": exchange.by,
            "upstream": exchange.upstream,
            "method": exchange.method,
            "path": _encodable(exchange.path),
            "status": exchange.status,
            "headers": {name: _encodable(value) for name, value in exchange.headers.items()},
            "error": exchange.error,
            "fault": exchange.fault,
            "whole": exchange.whole,
            "started_s": round(exchange.started_s - ordered[0].started_s, 6),
            "first_byte_s": exchange.first_byte_s and round(exchange.first_byte_s, 6),
            "duration_s": round(exchange.duration_s, 6),
            "request": len(request),
            "reply": len(reply),
        }
        parts += [redact_bytes(dump_json(facts)), b"\n", request, b"\n", reply, b"\n"]
    data = b"".join(parts)
    return _compressor(len(data) > _LONG, threading.get_ident()).compress(data)


@functools.lru_cache(maxsize=4)
def _compressor(long: bool, thread: int) -> ZstdCompressor:
    """One is slow to make, and can't be shared between threads."""
    from zstandard import ZstdCompressionParameters, ZstdCompressor

    far = {"window_log": _WINDOW_LOG, "enable_ldm": True} if long else {}
    settings = ZstdCompressionParameters(compression_level=3, write_checksum=True, **far)
    return ZstdCompressor(compression_params=settings)


def _encodable(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()


class RecordingWriter:
    """Appends trials' recordings to a new file, which is made when the first one comes."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder / RECORDINGS
        self._file: io.BufferedWriter | None = None
        self._name = ""
        self._unsynced = False

    def append(self, exchanges: Sequence[Exchange]) -> JsonObject:
        """Store a trial's calls, and say where they are. They are handed to the system at once."""
        return self.append_packed(pack(exchanges))

    def append_packed(self, frame: bytes) -> JsonObject:
        try:
            file = self._file or self._open()
            offset = file.tell()
            file.write(frame)
            file.flush()
        except OSError as error:
            raise RunAborted(
                "disk",
                f"{self._folder} can't be written: {error.strerror}.",
                "Free some space, then continue with --resume.",
            ) from None
        self._unsynced = True
        return {"file": self._name, "offset": offset, "size": len(frame)}

    def _open(self) -> io.BufferedWriter:
        self._folder.mkdir(exist_ok=True)
        names = (f"calls-{number}.zst" for number in itertools.count(1))
        self._name = next(name for name in names if not (self._folder / name).exists())
        self._file = (self._folder / self._name).open("xb")
        return self._file

    def sync(self) -> None:
        """Make what was written survive a power cut too."""
        if self._unsynced and self._file is not None:
            self._unsynced = False
            with contextlib.suppress(OSError):
                os.fsync(self._file.fileno())

    def close(self) -> None:
        self.sync()
        if self._file is not None:
            with contextlib.suppress(OSError):  # A full disk has been reported already.
                self._file.close()
            self._file = None


def read_recording(folder: Path, record: Record) -> list[Exchange] | None:
    """The calls of one trial of the run in `folder`, in order. None if none were recorded."""
    import zstandard

    if not (place := record.execution.get("recording")):
        return None
    path = folder / RECORDINGS
    try:
        path /= Path(place["file"]).name
        with path.open("rb") as file:
            file.seek(place["offset"])
            frame = file.read(place["size"])
        unpacker = zstandard.ZstdDecompressor().decompressobj()
        data = unpacker.decompress(frame)
        if not unpacker.eof:
            raise ValueError
        return list(_unpack(io.BytesIO(data)))
    except OSError as error:
        why = f"can't be read: {error.strerror}"
    except (zstandard.ZstdError, ValueError, LookupError, TypeError):
        why = "is damaged"
    cause = f"the recording of trial {record.get('trial_id')} {why}."
    raise BadInput(cause, f"Restore the run's {RECORDINGS}/ folder from a copy.", file=path)


def _unpack(data: io.BytesIO) -> Iterator[Exchange]:
    while line := data.readline():
        facts = load_json(line)
        for body in ("request", "reply"):
            facts[body] = data.read(facts[body] + 1)[:-1]
        yield Exchange(**{name: facts[name] for name in facts.keys() & _FIELDS})
