"""Events that reach a trial through a file, from a command or a system's child process."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from failrate.experiment.case import Case
from failrate.experiment.trial import MAX_EVENTS_SIZE, Trial
from failrate.jsondata import Json, dump_json, load_json

_VARIABLE = "FAILRATE_CHILD_EVENTS"
_POOL_WORKER = re.compile(r"PoolWorker|(Fork|Spawn|ForkServer)Process")
_DATA = re.compile(rb'[{\[\0]|"\s*:')


def read_events(path: str, trial: Trial, start: int = 0) -> Iterator[Json]:
    """Each line of a file as JSON, or else as text. What can't be read is reported as a gap."""
    if not os.path.lexists(path):
        return
    try:
        if not os.path.isfile(path):
            raise OSError(0, "it isn't a file")
        with open(path, "rb") as file:
            file.seek(start)
            data = file.read(MAX_EVENTS_SIZE + 1)
    except OSError as error:
        trial.report_gap("events", f"the events file can't be read: {error.strerror}")
        return
    if len(data) > MAX_EVENTS_SIZE:
        limit = MAX_EVENTS_SIZE // 10**6
        trial.report_gap("events", f"the events file was cut at the limit of {limit} MB")
        data = data[: data.rfind(b"\n") + 1]
    for number, line in enumerate(data.split(b"\n"), 1):
        if line.strip():
            try:
                yield load_json(line, lenient=True)
            except ValueError:
                if _DATA.search(line.lstrip().removeprefix(b"[")):
                    trial.report_gap("events", f"line {number:,} of the events file isn't JSON")
                yield line


@dataclass(eq=False)
class ChildEvents:
    """Where the processes that a Python system starts write their events during one trial.

    A pool's workers outlive a trial, so there is one file for each process that runs trials.
    """

    path: str
    start: int
    shared: bool = False
    """Whether another trial ran in that process meanwhile, and so may own any of the events."""

    def collect(self, trial: Trial) -> None:
        """Add them to the trial. The parent does this, so that they outlast a worker's crash."""
        _following.discard(self)
        ids: dict[tuple[int, str], str] = {}
        for entry in read_events(self.path, trial, self.start):
            if self.shared:
                why = "a child process logged an event while several trials were running. Use "
                trial.report_gap("events", why + "process isolation, or a concurrency of 1")
            elif isinstance(entry, list):
                process, what, value = entry
                if what == "event":
                    event = {**value[1], "process": process}
                    if event["event_id"] == value[0]:
                        del event["event_id"]
                    ids[process, value[0]] = trial.add_event(event)  # type: ignore[arg-type]
                elif what == "amend":
                    trial.note(what, (ids.get((process, value[0])), value[1]))
                else:
                    trial.note(what, value)


_following: set[ChildEvents] = set()
_out_of_reach: list[Any] = []


def follow_children(trial: Trial) -> None:
    """Have the events of this process's children, from now on, end up in `trial`."""
    if trial.folder is None:
        return
    path = os.path.join(os.path.dirname(trial.folder), f"children-{os.getpid()}.jsonl")
    if os.environ.get(_VARIABLE) != path:
        os.environ[_VARIABLE] = path
        open(path, "ab").close()
        pools = sys.modules.get("multiprocessing")
        children = pools.active_children() if pools else []
        _out_of_reach[:] = [child for child in children if _POOL_WORKER.search(child.name)]
    if _out_of_reach:
        why = "a process pool was started before the first trial, and its tool calls can't be "
        trial.report_gap("events", why + "seen. Start it on first use")
    own = ChildEvents(path, os.stat(path).st_size)
    if trial is not Trial.sole:
        _following.difference_update([other for other in _following if other.path != path])
        for other in _following:
            other.shared = own.shared = True
        _following.add(own)
    trial.note("children", own)


class _ChildTrial(Trial):
    """Stands in for the trial in a child process, and writes all that it is told to the file."""

    def __init__(self, path: str) -> None:
        super().__init__(Case(""))
        self.path = path

    def note(self, what: str, value: Any) -> None:
        if what in ("event", "amend", "usage"):
            # One write, so that no other process's line gets into the middle of it.
            with contextlib.suppress(FileNotFoundError):  # The run has ended.
                file = os.open(self.path, os.O_WRONLY | os.O_APPEND)
                try:
                    os.write(file, dump_json([self.pid, what, value]) + b"\n")
                finally:
                    os.close(file)


_stand_in: _ChildTrial | None = None


def stand_in(inherited: Trial | None) -> Trial | None:
    """What to log to, in a process that has no trial of its own. It may have inherited a copy."""
    global _stand_in
    path = os.environ.get(_VARIABLE)
    if path is None or path.endswith(f"-{os.getpid()}.jsonl"):
        return inherited
    if _stand_in is None or _stand_in.pid != os.getpid():
        _stand_in = _ChildTrial(path)
    return _stand_in
