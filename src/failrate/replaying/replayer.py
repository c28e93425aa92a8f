"""`Replayer`: it answers one trial's model requests from the recording of an earlier trial.

A run supplies one for each trial by setting `Services.replayer_for`:

    def replayer_for(slot: Slot) -> Replayer | None:
        record = ...  # the earlier trial, whose seed the slot must have
        return Replayer(Recording.of(folder, record), design.replay_ignore, live=True)

The lane hands it to the trial and to its judges, and `Trial.exchange` asks it for every reply.
The trial's record then has `execution_metadata.replay`, which is `Replayer.tally()`. Give an
empty `Recording()` to have a trial's calls counted though none can be replayed.
"""

from __future__ import annotations

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from failrate.experiment.exchange import Caller, Exchange, Send
from failrate.experiment.trial import Trial
from failrate.jsondata import JsonObject, dig, dump_json
from failrate.records import Record
from failrate.redaction import MASK, secrets_in
from failrate.replaying.actions import is_model_call, is_step, reply_of
from failrate.replaying.matching import Matcher, Request
from failrate.replaying.rewriting import with_fresh_seed, with_values
from failrate.store.recordings import read_recording

_GAVE_UP = ("cancelled", "the application hung up")
_GRACE = 2.0
"""Seconds past the time when the caller once gave up on a reply, before it is taken as lacking."""
_FOR_ORDER = 0.25
"""Seconds that a reply waits for the parallel calls that ended before it in the recording."""
_FOR_STOPPING = 0.5
_REFUSAL = dump_json({"error": {"message": "failrate's replay ends here: it has no such call."}})
_MASKED = "a replayed reply held a key, which the recording has masked"


@dataclass(frozen=True)
class Recording:
    """A trial's model calls, in order of starting, and what replay needs of its record."""

    calls: Sequence[Exchange] = ()
    folder: str | None = None
    timed_out: bool = False

    @classmethod
    def of(cls, run: Path, record: Record) -> Recording:
        """That of a record of the run in the folder `run`. It is empty if none was kept."""
        calls = read_recording(run, record) or ()
        timed_out = dig(record.execution, "error", "kind") == "timeout"
        return cls(calls, dig(record.execution, "recording", "folder"), timed_out)

    @property
    def steps(self) -> list[int]:
        """Where the system's own model calls are in `calls`."""
        return [n for n, call in enumerate(self.calls) if is_step(call)]


@dataclass(frozen=True)
class Divergence:
    """The first request that the recording has no reply to."""

    by: Caller
    call: int
    """Which of that caller's model calls it is, from 1."""
    sent: Request
    unused: Sequence[Request]
    """That caller's recorded requests that hadn't come yet, in order."""


class Replayer:
    """Matches requests by caller, upstream, path and body, and gives each reply at most once.

    Equal requests get their replies in the recorded order, errors and injected faults included.
    The trial's folder and whatever the patterns of `ignore` match may differ, and this trial's
    values then replace the recorded ones in a reply. The trial's clock is charged the recorded
    time, once for calls that overlapped.

    What happens to a request that the recording lacks:

    - By default it is refused with HTTP 400, as is every later one, and `on_stop` is called.
    - With `live`, it goes to the model. Later requests may still be replayed.
    - With `hold=k`, only the recording up to the system's k-th model call is used. Once that has
      been replayed, all requests go to the model. One that differs sooner is refused.

    `salt` gives each live request that has a seed another seed.
    """

    def __init__(
        self,
        recording: Recording,
        ignore: Sequence[str] = (),
        *,
        live: bool = False,
        hold: int | None = None,
        salt: int | None = None,
        on_stop: Callable[[], object] | None = None,
    ) -> None:
        self.recording = recording
        self.divergence: Divergence | None = None
        self.stopped = False
        self.replayed = 0
        self.live = 0
        self.calls: list[Exchange] = []
        """This trial's own calls that have ended."""
        self.folder: str | None = None
        self._ignore, self._goes_live, self._salt, self._on_stop = ignore, live, salt, on_stop
        self._held = None if hold is None else set(recording.steps[:hold])
        """The calls that must still be replayed before the trial goes live."""
        self._last = len(recording.calls) if self._held is None else max(self._held, default=-1)
        self._matcher: Matcher | None = None
        self._requests: list[Request] = []
        self._waiting: dict[str, list[int]] = {}
        self._answered: set[int] = set()
        self._values: dict[str, str] = {}
        self._counts: Counter[str] = Counter()
        self._usage: dict[str, Counter[str]] = {}

    def __getstate__(self) -> dict[str, object]:
        """A worker process gets a copy, which can't stop the trial."""
        return {**vars(self), "_on_stop": None}

    async def answer(self, exchange: Exchange, send: Send, trial: Trial) -> None:
        """Fill in the reply, from the recording or through `send`."""
        self.folder, number = trial.folder, self._counts[exchange.by] + 1
        self._counts[exchange.by] += is_model_call(exchange)
        if not self.stopped and (self._held is None or self._held):
            request = self._read(exchange, trial)
            index = self._take(request) if exchange.whole else None
            if index is None or index <= self._last:
                if index is not None and await self._replay(index, request, exchange, trial):
                    return None
                self._diverge(exchange.by, number, request)
            else:  # It runs beside the last calls that are held.
                self._goes_live = True
        if self.stopped:
            return await self._refuse(exchange)
        if self._salt is not None:
            exchange.request = with_fresh_seed(exchange.request, self._salt)
        return await send(exchange)

    @property
    def steps_replayed(self) -> int:
        """How many of the system's model calls were replayed, up to the first that wasn't."""
        return sum(1 for _ in takewhile(self._answered.__contains__, self.recording.steps))

    @property
    def unused(self) -> list[Exchange]:
        """The recorded calls that weren't replayed."""
        return [call for n, call in enumerate(self.recording.calls) if n not in self._answered]

    def count(self, exchange: Exchange) -> None:
        """Count a call that has ended. Under isolation, a worker's copy may have answered it."""
        self.calls.append(exchange)
        if exchange.source == "live":
            self.live += 1
        elif exchange.source == "replayed":
            self.replayed += 1
            if reply := reply_of(exchange):
                self._usage.setdefault(exchange.by, Counter()).update(reply.usage)

    def tally(self) -> JsonObject:
        """How many calls were replayed and live, and by caller the usage that wasn't paid for."""
        usage = {by: dict(counts) for by, counts in self._usage.items()}
        return {"replayed": self.replayed, "live": self.live, "usage": usage}

    def _read(self, exchange: Exchange, trial: Trial) -> Request:
        if self._matcher is None:
            self._matcher = Matcher(self._ignore, (self.recording.folder, trial.folder))
            self._requests = [self._matcher.read(call) for call in self.recording.calls]
            for index, request in enumerate(self._requests):
                if self.recording.calls[index].whole:
                    self._waiting.setdefault(request.key, []).append(index)
            if self.recording.folder and trial.folder:
                self._values[self.recording.folder] = trial.folder
        return self._matcher.read(exchange)

    def _take(self, request: Request) -> int | None:
        """The first unused call that matches. One whose ignored values agree too is preferred."""
        if not (waiting := self._waiting.get(request.key)):
            return None

        def agrees(index: int) -> bool:
            recorded = self._requests[index].values
            return tuple(self._values.get(value, value) for value in recorded) == request.values

        index = next(filter(agrees, waiting), waiting[0])
        waiting.remove(index)
        return index

    def _diverge(self, by: Caller, number: int, request: Request) -> None:
        if self.divergence is None:
            calls = self.recording.calls
            left = (n for n in range(len(calls)) if n not in self._answered and calls[n].by == by)
            self.divergence = Divergence(by, number, request, [self._requests[n] for n in left])
        if not self._goes_live and not self.stopped:
            self.stopped = True
            if self._on_stop is not None:
                self._on_stop()

    async def _refuse(self, exchange: Exchange) -> None:
        exchange.source = "refused"
        if self._on_stop is not None:  # Best is that the system is ended before it sees an error.
            await asyncio.sleep(_FOR_STOPPING)
        exchange.answer(400, {"content-type": "application/json"}, _REFUSAL)

    async def _replay(self, index: int, request: Request, exchange: Exchange, trial: Trial) -> bool:
        """False if the recorded caller gave up before any reply, and this one doesn't."""
        call = self.recording.calls[index]
        exchange.source, exchange.fault = "replayed", call.fault
        if self._held:
            self._held.discard(index)
        for old, new in zip(self._requests[index].values, request.values, strict=False):
            self._values[old] = new
        if call.error in _GAVE_UP and (not call.status or self._cut_by_timeout(call)):
            self._answered.add(index)
            await self._keep_waiting(index, trial)
            self._answered.remove(index)
            exchange.source, exchange.fault = "live", None
            return False
        waited = await self._wait_for_order(call)
        self._answered.add(index)
        exchange.answer(call.status, call.headers, self._reply(call, exchange, trial))
        exchange.error, exchange.first_byte_s = call.error, call.first_byte_s
        exchange.duration_s = call.duration_s
        trial.note("charge", max(0.0, self._own_time(index) - waited))
        return True

    def _reply(self, call: Exchange, exchange: Exchange, trial: Trial) -> bytes:
        values = {old: new for old, new in self._values.items() if old != new}
        if MASK.encode() in call.reply and MASK.encode() not in exchange.request:
            # A check for a leak must see the key again, or else must not pass.
            if len(keys := secrets_in(exchange.request.decode(errors="replace"))) == 1:
                values[MASK] = keys[0]
            elif 200 <= call.status < 300:
                for part in ("output", "events"):
                    trial.report_gap(part, _MASKED, MASK)
        return with_values(call.reply, values)

    def _cut_by_timeout(self, call: Exchange) -> bool:
        """Whether the recorded trial timed out while this call was under way."""
        others = (other for other in self.recording.calls if other.by == call.by)
        return self.recording.timed_out and all(other.started_s < _end(call) for other in others)

    async def _keep_waiting(self, index: int, trial: Trial) -> None:
        """Stay silent until the caller gives up again, which cancels this."""
        call = self.recording.calls[index]
        charged = self._own_time(index) if self._cut_by_timeout(call) else 0.0
        trial.note("charge", charged)
        await asyncio.sleep((0 if charged else call.duration_s) + _GRACE)
        trial.note("charge", -charged)

    async def _wait_for_order(self, call: Exchange) -> float:
        """Let parallel calls end in the recorded order, which later requests may depend on."""
        began = time.monotonic()
        earlier = {
            index
            for index, other in enumerate(self.recording.calls[: self._last + 1])
            if other.by == call.by and call.started_s + 1e-5 < _end(other) < _end(call)
        }
        while earlier and time.monotonic() - began < _FOR_ORDER:
            earlier -= self._answered
            await asyncio.sleep(0.005)
        return time.monotonic() - began

    def _own_time(self, index: int) -> float:
        """The part of a call's recorded time during which no earlier call was under way."""
        calls = self.recording.calls
        busy_until = max(map(_end, calls[:index]), default=0.0)
        return max(0.0, _end(calls[index]) - max(calls[index].started_s, busy_until))


def _end(call: Exchange) -> float:
    return call.started_s + call.duration_s
