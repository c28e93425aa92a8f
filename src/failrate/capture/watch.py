"""`Watch`: what the recorder holds for one trial while its system runs."""

from __future__ import annotations

import asyncio
import time
from typing import Any

from failrate.capture.transcript import Transcript
from failrate.errors import FailrateError, InvalidTrial, RunAborted
from failrate.experiment.trial import Trial

_STOPS_THE_RUN = ("auth", "quota")


class Watch:
    """One trial's calls. Only the recorder's thread uses it, until it is closed."""

    def __init__(self, token: str, trial: Trial, fault: Any = None) -> None:
        self.token = token
        self.trial = trial
        self.transcript = Transcript(trial, fault)
        self.has_fault = fault is not None
        self.alone = True
        """Whether no other trial's system has run at the same time."""
        self.identified = False
        """Whether a call has come with its own address or trace context."""
        self.under_way: set[asyncio.Task[Any]] = set()
        self.trouble: InvalidTrial | RunAborted | None = None
        """An upstream's error that the system never got past, and isn't to blame for."""
        self.closing = False
        self._trouble_at = 0.0
        self._fatal = False

    def note_outcome(self, error: FailrateError | None, started_s: float, of_a_model: bool) -> None:
        """Take how an upstream answered. Injected faults never come here.

        A bad key or a spent quota stops the run even if the application hides it. Any other
        trouble is over once a later request is answered, as by a retry or another provider.
        """
        if self._fatal:
            return
        if isinstance(error, (InvalidTrial, RunAborted)):
            code = error.code if isinstance(error, RunAborted) else None
            if of_a_model or code != "unknown_model":  # Clients try paths that may not exist.
                self.trouble, self._trouble_at = error, time.monotonic()
                self._fatal = of_a_model and code in _STOPS_THE_RUN
        elif error is None and started_s >= self._trouble_at:
            self.trouble = None

    async def close(self) -> None:
        """Drop the calls that are still under way, and finish the transcript."""
        self.closing = True
        if self.under_way:
            for task in self.under_way:
                task.cancel()
            await asyncio.wait(self.under_way)
        self.transcript.close()
