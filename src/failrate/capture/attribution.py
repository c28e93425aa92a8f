"""Decide which trial a call belongs to, and how many trials may run while that can be told.

A program or a Python system calls an address that is its trial's alone. A running service has
one address for all trials, so its calls are matched by the W3C trace context that it passes on.
Until it has shown that it does, or once a call comes without, one trial runs at a time.
"""

from __future__ import annotations

import asyncio
import os
import time
from typing import Any

from failrate.capture.watch import Watch
from failrate.experiment.case import Case
from failrate.experiment.gaps import LateCall
from failrate.experiment.trial import Trial

_QUIET = 2.0
"""Seconds without a call, after which a service is taken to have given up an abandoned request."""
_LONGEST_WAIT = 30.0


class Attribution:
    """The trials whose systems are running. Only the recorder's thread uses it."""

    def __init__(self, shared: bool) -> None:
        self.shared = shared
        """Whether calls may come to the fixed port, with no trial's address."""
        self._prefix = os.urandom(8).hex()
        self.nobody = self._new_token()
        """The token for calls that a Python system's hook can't attribute."""
        self.running: dict[str, Watch] = {}
        self.unattributed = 0
        self.late_calls: list[LateCall] | None = None
        """Where to put the tool calls that the model asks for in unattributed calls."""
        self.untraced = False
        """Whether a call has come that didn't say whose it is."""
        self.queued = False
        """Whether a trial has had to wait for another."""
        self._traced = False
        self._turn = asyncio.Lock()
        self._ended = asyncio.Event()
        self._abandoned_at: float | None = None
        """When a trial ended while the service may still have been working on it."""
        self._refused_at = 0.0
        self._doubted: Watch | None = None

    def _new_token(self) -> str:
        """It is a trace id too. Its first half shows that it is this run's."""
        return self._prefix + os.urandom(8).hex()

    def is_ours(self, token: str) -> bool:
        return token.startswith(self._prefix)

    async def open(self, trial: Trial, fault: Any) -> Watch:
        """Wait until the trial's calls could be told from those of others, and take them."""
        watch = Watch(self._new_token(), trial, fault)
        async with self._turn:
            while self.shared and self.running and (self.untraced or not self._traced):
                self.queued = True
                self._ended.clear()
                await self._ended.wait()
            if self._abandoned_at is not None and not await self._settle(self._abandoned_at):
                self._doubted = watch
            self._abandoned_at = None
            for other in self.running.values():
                other.alone = watch.alone = False
            self.running[watch.token] = watch
        return watch

    async def _settle(self, since: float) -> bool:
        """Refuse an abandoned request's calls until they stop. False if none was seen."""
        while (left := max(since, self._refused_at) + _QUIET - time.monotonic()) > 0:
            if time.monotonic() - since > _LONGEST_WAIT:
                return False
            await asyncio.sleep(left)
        return self._refused_at > since

    async def close(self, watch: Watch, answered: bool) -> None:
        del self.running[watch.token]
        await watch.close()
        self._traced = self._traced or watch.identified
        if self.shared and not answered and (self.untraced or not self._traced):
            self._abandoned_at = time.monotonic()
        self._ended.set()

    def by_token(self, token: str) -> Watch | None:
        """The trial that a call names. None if it has ended, and then the call is refused."""
        if watch := self.running.get(token):
            watch.identified = True
            return watch
        self.unattributed += 1
        return self._nobodys() if token == self.nobody else None

    def by_elimination(self) -> Watch | None:
        """The trial that a call must belong to, though it names none. None to refuse it."""
        if self._abandoned_at is not None:
            self.unattributed += 1
            self._refused_at = time.monotonic()
            return None
        watches = list(self.running.values())
        self.untraced = self.untraced or bool(watches)
        if len(watches) == 1 and watches[0].alone and watches[0] is not self._doubted:
            return watches[0]
        self.unattributed += 1
        for watch in watches:
            watch.transcript.gap("a model call came that couldn't be matched to a trial")
        return self._nobodys()

    def _nobodys(self) -> Watch:
        """A watch whose trial is thrown away: the call is passed on, and is in no record."""
        return Watch("", _NoTrial(self.late_calls))


class _NoTrial(Trial):
    def __init__(self, late_calls: list[LateCall] | None) -> None:
        super().__init__(Case("unattributed"))
        self._late_calls = late_calls

    def note(self, what: str, value: Any) -> None:
        super().note(what, value)
        if what == "event" and value[1].get("type") == "tool_call" and self._late_calls is not None:
            self._late_calls.append(LateCall(None, [dict(value[1])], maybe_shared=True))
