"""A spool: temporary storage on disk for parsed rows, so that they needn't stay in memory."""

from __future__ import annotations

import tempfile
import threading
import weakref
from array import array
from collections.abc import Iterator

from failrate.jsondata import Json, dump_json, load_json

_IN_MEMORY = 1_000_000


class Spool:
    """JSON values by number, in a temporary file that vanishes with this object.

    A file is thus parsed and checked once, when it is opened, however many systems it holds and
    however often its records are read.
    """

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY)  # noqa: SIM115
        self._ends = array("q", [0])
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def put(self, value: Json) -> int:
        with self._lock:
            self._file.seek(self._ends[-1])
            self._ends.append(self._ends[-1] + self._file.write(dump_json(value)))
            return len(self._ends) - 2

    def get(self, number: int) -> Json:
        with self._lock:
            self._file.seek(self._ends[number])
            return load_json(self._file.read(self._ends[number + 1] - self._ends[number]))


class Batches:
    """One system's rows, spooled many at a time because that is several times quicker."""

    def __init__(self, spool: Spool) -> None:
        self.waiting: list[Json] = []
        self._spool = spool
        self._stored = array("q")

    def flush(self) -> None:
        if self.waiting:
            self._stored.append(self._spool.put(self.waiting))
            self.waiting.clear()

    def __iter__(self) -> Iterator[Json]:
        for number in self._stored:
            yield from self._spool.get(number)
