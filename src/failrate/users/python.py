"""A simulated user that is a function of the case and the turns so far."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from failrate.errors import InvalidTrial
from failrate.experiment.capture import Capture
from failrate.experiment.conversation import Said, User
from failrate.experiment.trial import Trial
from failrate.experiment.usercode import UserCode
from failrate.jsondata import JsonObject, to_json_with_reprs
from failrate.text import clip

if TYPE_CHECKING:
    from failrate.capture.recorder import Recorder


@dataclass(kw_only=True, eq=False)
class PythonUser(User):
    code: UserCode
    capture: Capture | None = None
    """Set to record the function's own model calls, and count their tokens."""
    _recorder: Recorder | None = field(default=None, init=False)
    _serving: contextlib.ExitStack = field(default_factory=contextlib.ExitStack, init=False)

    async def speak(self, turns: list[JsonObject], trial: Trial) -> Said:
        async with self._recording(trial):
            result = await trial.call(self.code.target, copy.deepcopy(trial.case), turns)
        if result is None:
            return Said(ends=True)
        message, reprs = to_json_with_reprs(result)
        if reprs or isinstance(result, bool):
            raise InvalidTrial(f"it returned {clip(repr(result), 80)}, not a message or None")
        return Said(message)

    @contextlib.asynccontextmanager
    async def _recording(self, trial: Trial) -> AsyncIterator[None]:
        """Send its model calls through a recorder of its own, which the system's never reach."""
        if self.capture is None:
            yield
            return
        from failrate.capture.hooks import redirecting
        from failrate.capture.recorder import Recorder

        if self._recorder is None:
            self._recorder = Recorder(self.capture, "python")
            self._serving.enter_context(self._recorder.serving())
        watch = await self._recorder.watch(trial)
        assert trial.redirect is not None
        try:
            with redirecting(trial, trial.redirect):
                yield
        finally:
            if trouble := await self._recorder.release(watch, None):
                raise trouble

    async def close(self) -> None:
        self._recorder = None
        self._serving.close()
