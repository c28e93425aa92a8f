"""`failrate(capture=True)`: capture the model calls that a marked test's body makes."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from failrate.capture.recorder import Recorder
from failrate.errors import BadInput, FailrateError, RunAborted
from failrate.experiment.capture import Capture
from failrate.experiment.trial import Trial

_PATIENCE = 5


class Capturing:
    """Capture for the trials of one test."""

    def __init__(self, settings: Capture, trials: int) -> None:
        self.settings = settings
        self.trouble: FailrateError | None = None
        """Why the latest trial didn't test the system. `RunAborted` ends the test's trials."""
        self._chances = min(trials, _PATIENCE)
        self._captured = False

    @contextlib.contextmanager
    def around(self, trial: Trial) -> Iterator[None]:
        """Each trial has a recorder of its own, since a fixture may set the model's address."""
        self._chances -= 1
        last_chance = not self._captured and self._chances <= 0
        try:
            recorder = Recorder(self.settings, "python")
        except BadInput as error:
            self.trouble = RunAborted("capture", error.cause, error.remedy)
            raise
        trial.exchanges = []
        with recorder.serving(patience=int(last_chance)), recorder.watching(trial) as watch:
            yield
        self.trouble = watch.trouble
        self._captured = self._captured or recorder.captured
