"""The trial that is under way, as user code and the parts of an experiment see it."""

from __future__ import annotations

import inspect
import itertools
import math
import os
import threading
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, TypeAlias, cast

from failrate.errors import FailrateError
from failrate.events import Event, ToolOutcome, log, numbered_id
from failrate.experiment.capture import Redirect
from failrate.experiment.case import Case
from failrate.experiment.exchange import Caller, Exchange, Send
from failrate.experiment.gaps import LateCall
from failrate.experiment.model_fault import ModelFault
from failrate.jsondata import MAX_SIZE, TRUNCATED, Json, JsonObject, as_text, to_json

MAX_EVENTS = 10_000
MAX_EVENTS_SIZE = 2 * MAX_SIZE
MAX_PRINTED = 64_000
_MAX_GAPS = 20

Part: TypeAlias = Literal["output", "events", "state"]

SESSION_PATTERN = r"[0-9a-f]{8}-[0-9a-f]{4}-4fa1-8fa1-[0-9a-f]{12}"
"""Matches any trial's `session`, so that replay can tell it from the rest of a request."""

CURRENT: ContextVar[Trial | None] = ContextVar("failrate_trial", default=None)


@dataclass(frozen=True)
class ToolFault:
    """A fault to inject into one call of a tool."""

    kind: str
    """`timeout`, `error` or `malformed`."""
    tool: str | None = None
    call: int = 1
    """Which call of the tool, from 1."""
    after_effect: bool = False
    """Whether the tool does its work first, as when only the reply is lost."""
    message: str | None = None

    def outcome(self, tool: str, result: Json) -> ToolOutcome:
        """The error, or the malformed result, that takes the place of a call's real result."""
        if self.kind != "malformed":
            what = "timed out" if self.kind == "timeout" else "is unavailable"
            return {"error": self.message or f"{tool} {what}"}
        whole = '{"status": "ok"}' if result is None else as_text(result)
        return {"result": self.message or whole[: len(whole) // 2] + "\ufffd"}


class Trial:
    """Collects what happens in a trial. On its own it runs code in place and waits for nothing.

    User code sees only the members of `CurrentTrial`. Everything that is collected goes
    through `note`, which a worker process overrides to tell its parent at once.
    """

    sole: Trial | None = None
    """The only trial in this process, if it is a worker: threads that user code starts see it."""
    follower: Any = None
    """The `Follower` that watches for tool calls which come too late for the trial's record."""
    handed_on: tuple[threading.Thread, ...] = ()
    """Threads that it started, and that now work for whichever trial is `sole`."""

    caller: Caller = "system"
    """Whose model calls go through this object."""
    exchanges: list[Exchange] | None = None
    """The model calls that have ended, if the run records them. The trial's judges add to it."""
    replayer: Any = None
    """The `Replayer` that answers its model requests from a recording, if one does."""
    charged = 0.0
    """The seconds that replayed replies took when they were recorded. They count as its time."""
    reported_tokens: frozenset[bool] = frozenset()
    """For its model calls so far, whether each said how many tokens it used."""
    redirect: Redirect | None = None
    """Set while the system runs under capture."""

    memory: Any = None
    """What the system keeps between the turns of a conversation."""
    _session: str | None = None

    children: Any = None
    """The `ChildEvents` that say where its child processes log, if they might."""

    def __init__(self, case: Case, repeat: int = 0, seed: int = 0, folder: str | None = None):
        self.pid = os.getpid()
        self.case = case
        self.repeat = repeat
        self.seed = seed
        self.folder = folder
        self.fault: ToolFault | ModelFault | None = None
        self.turn: int | None = None
        """Which turn of a conversation is being answered, from 0."""
        self._events: dict[str, JsonObject] = {}
        self._numbers = itertools.count(1)
        self.used: dict[str, float] = {}
        self.observed: JsonObject = {}
        self.attached: JsonObject = {}
        self.gaps: list[JsonObject] = []
        self.printed = ""
        self.tool_calls: dict[str | None, int] = {}
        self.made_workdir = False
        self.events_lost = 0
        self._events_size = 0
        self._printed_lost = 0

    @property
    def case_id(self) -> str:
        return self.case.id

    @property
    def session(self) -> str:
        """A random UUID, drawn on first use and never from the seed."""
        if self._session is None:
            digits = os.urandom(12).hex()
            self._session = f"{digits[:8]}-{digits[8:12]}-4fa1-8fa1-{digits[12:]}"
        return self._session

    @session.setter
    def session(self, value: str) -> None:
        self._session = value

    @property
    def events(self) -> list[JsonObject]:
        """A copy of the events so far, in the order that they were logged."""
        return [dict(event) for event in list(self._events.values())]

    @property
    def workdir(self) -> Path:
        """A folder for this trial alone, removed when it ends."""
        if self.folder is None:
            import tempfile

            self.folder = tempfile.mkdtemp(prefix="failrate-")
        path = Path(self.folder)
        if not self.made_workdir:
            path.mkdir(parents=True, exist_ok=True)
            self.made_workdir = True
        return path

    def log(self, event: object) -> None:
        """Add an event to the evidence. Anything but a mapping is kept under `message`."""
        entry = to_json(event)
        self.add_event(cast(Event, entry) if isinstance(entry, dict) else log(entry))

    def usage(
        self,
        input_tokens: float | None = None,
        output_tokens: float | None = None,
        cost: float | None = None,
        **counts: float | None,
    ) -> None:
        """Add to what this trial has spent."""
        given = dict(counts, input_tokens=input_tokens, output_tokens=output_tokens, cost=cost)
        amounts = {name: to_json(amount) for name, amount in given.items() if amount is not None}
        for name, amount in amounts.items():
            if not isinstance(amount, (int, float)) or not 0 <= amount < math.inf:
                raise ValueError(f"usage: {name} must be a number, 0 or more, not {amount!r}")
        self.note("usage", amounts)

    def observe(self, **facts: object) -> None:
        """Record facts that the experiment doesn't control, such as the model that answered."""
        self.note("observe", to_json(facts))

    def add_event(self, event: Event) -> str:
        """Log an event that is strict JSON already, and give its id."""
        if self.follower is not None:
            self.follower.see(self, event)
        event_id = numbered_id(next(self._numbers))
        event.setdefault("event_id", event_id)
        if self.turn is not None:
            event.setdefault("turn", self.turn)
        self.note("event", (event_id, event))
        return event_id

    def amend(self, event_id: str, outcome: ToolOutcome) -> None:
        """Complete a tool call. It is logged when it starts, so that a crash leaves a trace."""
        self.note("amend", (event_id, to_json(outcome)))

    def attach(self, **evidence: object) -> None:
        """Set other keys of the evidence, such as `turns`."""
        self.note("attach", to_json(evidence))

    async def exchange(self, exchange: Exchange, send: Send) -> None:
        """Have `send` fill in the reply to a model request, and collect both.

        Every model call of a trial passes through here: captured ones, a `chat` system's and
        a judge's. So this is the one place where a recording answers in the model's place.
        """
        exchange.by, exchange.started_s = self.caller, time.monotonic()
        try:
            replayer = self.replayer
            await (send(exchange) if replayer is None else replayer.answer(exchange, send, self))
        except BaseException as error:
            broke = isinstance(error, Exception)
            exchange.error = exchange.error or (type(error).__name__ if broke else "cancelled")
            raise
        finally:
            ended = time.monotonic()
            exchange.duration_s = exchange.duration_s or ended - exchange.started_s
            exchange.started_s = ended + self.charged - exchange.duration_s
            self.note("exchange", exchange)

    def report_gap(self, part: Part, reason: str, text: str | None = None) -> None:
        """Say that some of the evidence was dropped or can't be read.

        No check can then pass by finding nothing in that part. With `text`, which stands in the
        evidence for what is missing, only a check that reads that text is held back.
        """
        self.note(
            "gap", to_json({"part": part, "reason": reason} | ({"text": text} if text else {}))
        )

    def logs_tool_calls(self) -> None:
        """Say that a tool call would be logged, so that a trial with none really made none."""
        if "tool_calls_logged" not in self.attached:
            self.attach(tool_calls_logged=True)

    def note(self, what: str, value: Any) -> None:
        if what == "event":
            event_id, event = value
            if len(self._events) < MAX_EVENTS and self._fits(event):
                self._events[event_id] = event
            else:
                self.events_lost += 1
        elif what == "amend":
            event_id, fields = value
            if event := self._events.get(event_id):
                cut = dict.fromkeys(fields.keys() & {"result", "error"}, TRUNCATED + "]")
                event.update(fields if self._fits(fields) else cut)
        elif what == "merge":  # One call was logged twice: keep the second event, with `fields`.
            dropped, kept, fields = value
            self._events.pop(dropped, None)
            for event in self._events.values() if fields else ():
                if event.get("event_id") == kept:
                    event.update(fields)
        elif what == "usage":
            for name, amount in value.items():
                self.used[name] = self.used.get(name, 0) + amount
        elif what == "observe":
            self.observed.update(value)
        elif what == "attach":
            self.attached.update(value)
        elif what == "exchange":
            if self.exchanges is not None:
                self.exchanges.append(value)
            if self.replayer is not None:
                self.replayer.count(value)
        elif what == "charge":
            self.charge(value)
        elif what == "children":
            self.children = value
        elif what == "gap" and value not in self.gaps:
            if len(self.gaps) >= _MAX_GAPS:
                value = {"part": value["part"], "reason": "much of it can't be read"}
            self.gaps += [value] * (value not in self.gaps)

    def charge(self, seconds: float) -> None:
        self.charged += seconds

    def _fits(self, value: Json) -> bool:
        self._events_size += len(as_text(value))
        return self._events_size <= MAX_EVENTS_SIZE

    def print(self, text: str) -> None:
        """Keep the start and the end of what user code prints."""
        self.printed += text
        if (excess := len(self.printed) - MAX_PRINTED) > 0:
            half = MAX_PRINTED // 2
            self.printed = self.printed[:half] + self.printed[half + excess :]
            self._printed_lost += excess

    def printout(self) -> tuple[str, int, str]:
        """What was printed: the start, how many characters were dropped, and the end."""
        half = MAX_PRINTED // 2 if self._printed_lost else len(self.printed)
        return self.printed[:half], self._printed_lost, self.printed[half:]

    async def call(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        """Run the user's function, sync or async, with this as the current trial."""
        token = CURRENT.set(self)
        try:
            result = function(*args, **kwargs)
            return await result if inspect.isawaitable(result) else result
        finally:
            CURRENT.reset(token)

    async def wait_turn(self, service: str) -> None:
        """Wait, outside the timeout, until the request rate and any back-off allow a request."""

    def back_off(self, service: str, seconds: float) -> None:
        """Hold every trial's requests to `service` for a while."""

    def warn(self, code: str, message: str) -> None:
        """Add a warning to the run, unless it has one with this code."""

    def report_late(self, call: LateCall) -> None:
        """Have the run judge a tool call that a trial's checks didn't see."""

    def opened(self, path: str, writing: bool) -> None:
        """Note a file that the system opened."""

    def adopt(self, group: int) -> None:
        """Have a process group killed if this process dies, or at the latest when the run ends."""

    def release(self, group: int) -> None:
        """Forget an adopted process group, which has ended."""


class CurrentTrial:
    """What user code may know of, and add to, the trial that it runs in."""

    __slots__ = ("_trial",)

    def __init__(self, trial: Trial) -> None:
        self._trial = trial

    @property
    def case_id(self) -> str:
        return self._trial.case_id

    @property
    def repeat(self) -> int:
        """Counted from 0."""
        return self._trial.repeat

    @property
    def seed(self) -> int:
        """Derived from the run's seed, the condition and the repeat. It is below 2**31."""
        return self._trial.seed

    @property
    def session(self) -> str:
        """An id for a conversation: a UUID that is new for every attempt, whatever the seed."""
        return self._trial.session

    @property
    def workdir(self) -> Path:
        """A folder for this trial alone, made on first use and removed when the trial ends."""
        return self._trial.workdir

    def log(self, event: object) -> None:
        """Add an event to the evidence. Anything but a mapping is kept under `message`."""
        self._trial.log(event)

    def usage(
        self,
        input_tokens: float | None = None,
        output_tokens: float | None = None,
        cost: float | None = None,
        **counts: float | None,
    ) -> None:
        """Add to what this trial has spent. Other counts, such as `retries`, are summed too."""
        self._trial.usage(input_tokens, output_tokens, cost, **counts)

    def observe(self, **facts: object) -> None:
        """Record facts that the experiment doesn't control, such as the model that answered."""
        self._trial.observe(**facts)


def own_trial() -> Trial | None:
    """The trial that started the calling code, which may have ended since."""
    trial = CURRENT.get()
    if trial is not None and trial.handed_on and threading.current_thread() in trial.handed_on:
        return None
    return trial


def active_trial() -> Trial | None:
    return own_trial() or Trial.sole


def current_trial() -> CurrentTrial:
    """The trial that the calling code runs in."""
    trial = active_trial()
    if trial is None:
        raise FailrateError("current_trial() was called outside a trial.")
    return CurrentTrial(trial)
