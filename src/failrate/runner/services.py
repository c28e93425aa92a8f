"""What all the trials of a run share."""

from __future__ import annotations

import contextlib
import os
import tempfile
from collections.abc import Callable
from typing import TYPE_CHECKING

from failrate.programs.scratch import remove_tree
from failrate.records import Notice
from failrate.runner.stalls import Stalls
from failrate.runner.throttle import Throttle

if TYPE_CHECKING:
    from failrate.capture.recorder import Recorder
    from failrate.experiment.gaps import LateCall
    from failrate.replaying.replayer import Replayer
    from failrate.runner.debugging import Debugging
    from failrate.runner.isolation.warden_link import WardenLink
    from failrate.runner.slots import Slot
    from failrate.store.recordings import RecordingWriter

CAN_FORK = hasattr(os, "fork")
_SPARE_FILES = 8
"""Held until the trials end, so that a run that reaches the limit on open files can be saved."""


class Services:
    """A run's shared resources: the rate limiter, the scratch folder, the warden and warnings."""

    def __init__(self, requests_per_second: float | None = None) -> None:
        self.throttle = Throttle(requests_per_second)
        self.scratch = os.path.realpath(tempfile.mkdtemp(prefix="failrate-"))
        """The trials' working folders are made in this one."""
        self.notices: list[Notice] = []
        self.late_calls: list[LateCall] = []
        """Tool calls that no check saw, until they are judged."""
        self.stalls = Stalls()
        self.opened: dict[str, bool] = {}
        """The text files that the system has opened, and whether it wrote to each."""
        self._spare_files = [os.open(os.devnull, os.O_RDONLY) for _ in range(_SPARE_FILES)]
        self.recorder: Recorder | None = None
        self.recordings: RecordingWriter | None = None
        self.replayer_for: Callable[[Slot], Replayer | None] | None = None
        """Gives each trial what answers its model requests from a recording."""
        self.debugging: Debugging | None = None
        self._warden: WardenLink | None = None

    @property
    def warden(self) -> WardenLink:
        """Started on first need: most runs without isolation never start a process."""
        if self._warden is None:
            from failrate.runner.isolation.warden_link import WardenLink

            self._warden = WardenLink(self.scratch)
        return self._warden

    def adopt(self, group: int) -> None:
        if CAN_FORK:
            with contextlib.suppress(OSError):  # Without a warden, the trial still kills it.
                self.warden.adopt(group)

    def release(self, group: int) -> None:
        if self._warden is not None:
            self._warden.release(group)

    def notify(self, code: str, message: str) -> None:
        if all(notice.code != code for notice in self.notices):
            self.notices.append(Notice(code, message))

    def close(self) -> None:
        self.stalls.close()
        while self._spare_files:
            os.close(self._spare_files.pop())
        if self._warden is not None:
            self._warden.close()
        with contextlib.suppress(OSError):
            os.rmdir(self.scratch)
        remove_tree(self.scratch)
