"""`Transcript`: one trial's model traffic, turned into the events and usage that `chat` gives."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping

from failrate.capture.tool_calls import ToolCalls
from failrate.events import WRITES_A_CALL, Event, ModelCall, message, numbered_id
from failrate.experiment.model_fault import ModelFault
from failrate.experiment.trial import ToolFault, Trial
from failrate.jsondata import Json, JsonObject, as_text, dump_json, load_json, mapping, to_json
from failrate.llm import faults
from failrate.llm.builtin_tools import built_in_calls
from failrate.llm.faults import Answer
from failrate.llm.history import History, as_said, read_history
from failrate.llm.reading import WRONG_SHAPE, read_reply, report_reply
from failrate.llm.reply import Reply
from failrate.llm.routes import Route
from failrate.llm.streams import Assembled, assemble
from failrate.net.diagnosis import Complaint
from failrate.net.response import Response
from failrate.text import clip, plural

_NO_HEADERS: Mapping[str, str] = {}


class Transcript:
    """Give it each model request as it arrives, and close it before the evidence is read.

    Nothing here raises for bad traffic: what can't be read is a gap in the evidence.
    """

    def __init__(self, trial: Trial, fault: ToolFault | ModelFault | None = None) -> None:
        self.trial = trial
        self.calls = 0
        """How many model requests it has seen."""
        self.tools = ToolCalls(trial, self.add, fault if isinstance(fault, ToolFault) else None)
        self.fault = fault if isinstance(fault, ModelFault) else None
        self.closed = False
        self.under_way: set[Call] = set()
        self.answered: dict[int, bool] = {}
        """For the hash of each request so far, whether it got an answer that can be used."""
        self._used: dict[str, float] = {}
        self._numbers = itertools.count(1)
        self._said: set[tuple[Json, int, int]] = set()

    def begin(self, route: Route, body: bytes, headers: Mapping[str, str]) -> Call:
        """Take a request. Forward the result's `body`, unless it has a `fault`."""
        self.calls += 1
        call = Call(self, route, body)
        if self.closed:
            return call
        self.under_way.add(call)
        before = self.answered.get(call.key)
        # The same request after an answer is a second sample, unless the SDK says otherwise.
        again = before is False or headers.get("x-stainless-retry-count", "0") != "0"
        counts = {"requests": 1, "retries": 1} if again else {"requests": 1}
        self.trial.note("usage", counts)
        self.count(counts)
        self.answered[call.key] = True
        if self.fault is not None and self.fault.strikes(self.calls):
            call.fault = self.fault
        try:
            call.sent = {**load_json(body, lenient=True)}
            call.history = history = read_history(route.protocol, call.sent)
            read = self.tools.replace if again and before is not None else self.tools.read
            if read(history, route.protocol):
                call.body = dump_json(call.sent)
            self._hear(history, call.sent.get("previous_response_id"))
        except WRONG_SHAPE:
            call.unread = True
        return call

    def _hear(self, history: History, follows: Json) -> None:
        """Log the user's new messages. Those before an assistant's are old, or are examples."""
        if not history.said or history.said[-1][0] < history.steps:
            return
        times: Counter[int] = Counter()
        for step, content in history.said:
            said = as_said(content)
            key = hash(as_text(said))
            times[key] += 1
            if step == history.steps and (follows, key, times[key]) not in self._said:
                self._said.add((follows, key, times[key]))
                self.add(message("user", to_json(said)))

    def add(self, event: Event) -> str:
        event["event_id"] = event_id = numbered_id(next(self._numbers), "c")
        if self.trial.turn is not None:
            event["turn"] = self.trial.turn
        self.trial.note("event", (event_id, event))
        return event_id

    def count(self, usage: Mapping[str, float]) -> None:
        """Remember usage that was added to the trial, to tell it from the application's own."""
        for name, amount in usage.items():
            self._used[name] = self._used.get(name, 0) + amount

    def gap(self, why: str) -> None:
        """Mark the evidence as incomplete. `why` completes "it can't pass, because ..."."""
        if not self.closed:
            self.trial.report_gap("events", why)

    def close(self) -> None:
        """End the transcript. What the application logged must be among the trial's events."""
        if self.closed:
            return
        if self.under_way:
            self.gap(f"the trial ended with {plural(len(self.under_way), 'model call')} under way")
        self.tools.close()
        # An application that reports its own usage is counting the same calls: keep the larger.
        used = self.trial.used
        twice = {name: min(ours, used[name] - ours) for name, ours in self._used.items()}
        self.trial.note("usage", {name: -amount for name, amount in twice.items() if amount > 0})
        self.closed = True


class Call:
    """One model request, which is finished by `strike` if it has a fault, or else by `end`."""

    def __init__(self, transcript: Transcript, route: Route, body: bytes) -> None:
        self.transcript = transcript
        self.route = route
        self.body = body
        """What to forward: the application's own bytes, unless a tool fault has changed them."""
        self.key = hash(body)
        self.sent: JsonObject = {}
        self.history: History | None = None
        self.unread = False
        self.fault: ModelFault | None = None

    @property
    def needs_reply(self) -> bool:
        """Whether `strike` must be given the upstream's whole reply."""
        return self.fault is not None and faults.needs_reply(self.fault, self._streams)

    @property
    def _streams(self) -> bool:
        return bool(self.route.streams or self.sent.get("stream", self.route.protocol == "ollama"))

    def strike(
        self, status: int = 0, headers: Mapping[str, str] = _NO_HEADERS, body: bytes = b""
    ) -> Answer:
        """Log the fault, and give what to send the application."""
        assert self.fault is not None
        if self.needs_reply:
            answer = faults.spoil(self.fault, self.route.protocol, status, headers, body)
        else:
            answer = faults.refusal(self.fault, self.route.protocol)
        if not answer.struck:
            self.fault = None
        broken = "the connection was dropped" if answer.abort or not answer.status else None
        self._end(Response(answer.status, answer.headers, answer.body), None, broken, body)
        return answer

    def end(
        self,
        status: int,
        headers: Mapping[str, str],
        body: bytes,
        first_byte_s: float | None = None,
        broken: str | None = None,
        fault: str | None = None,
    ) -> None:
        """Take the reply. `broken` says why it stopped early, and status 0 that none came.

        `fault` is the kind that was injected into a replayed reply when it was recorded.
        """
        self.fault = ModelFault(fault) if fault else None
        self._end(Response(status, headers, body), first_byte_s, broken, body)

    def _end(
        self, response: Response, first_byte_s: float | None, broken: str | None, real: bytes
    ) -> None:
        transcript = self.transcript
        if self not in transcript.under_way or transcript.closed:
            return
        transcript.under_way.remove(self)
        if not 200 <= response.status < 300:
            self._failed(str(Complaint.read(response)) if response.status else broken or "no reply")
            return
        if self.unread:
            transcript.gap(
                f"a request to the model didn't follow the {self.route.protocol} protocol"
            )
        whole = None
        try:
            whole = assemble(self.route.protocol, response.body)
            replies = list(self._choices(whole.body, response.headers))
            if self.fault is not None and broken:  # The whole reply was paid for.
                paid = assemble(self.route.protocol, real).body
                replies[0][0].usage = read_reply(self.route.protocol, paid, {}, {}).usage
            self._log(whole, replies, response.body, first_byte_s)
        except WRONG_SHAPE:
            if whole is not None and _trouble(whole) and not _holds_content(whole.body):
                status = "" if self._streams or not whole.error else "HTTP 200 with an error: "
                self._failed(f"{status}{_trouble(whole)}")
            elif whole is None and broken:
                self._failed(broken)
            else:
                why = f"a model's reply didn't follow the {self.route.protocol} protocol"
                transcript.gap(why)
                self._failed(f"{why}: {clip(response.excerpt, 160) or '(empty)'}")

    def _choices(
        self, body: JsonObject, headers: Mapping[str, str]
    ) -> Iterator[tuple[Reply, JsonObject]]:
        """Each choice, read as if it were the only one, with the body that it was read from."""
        key = "candidates" if self.route.protocol == "gemini" else "choices"
        several = body.get(key) or ()
        for one in [{**body, key: [each]} for each in several] if len(several) > 1 else [body]:
            yield read_reply(self.route.protocol, one, self.sent, headers), one

    def _log(
        self,
        whole: Assembled,
        replies: list[tuple[Reply, JsonObject]],
        data: bytes,
        first_byte_s: float | None,
    ) -> None:
        transcript, protocol, first = self.transcript, self.route.protocol, replies[0][0]
        if trouble := _trouble(whole):
            first.finish, first.reason = "error", trouble
        elif first.reason in ("queued", "in_progress"):
            transcript.gap("a model's reply was left to be fetched later, which isn't captured")
        first.model = first.model or self.route.model
        event = report_reply(first, transcript.trial)
        transcript.count(first.usage)
        transcript.trial.logs_tool_calls()
        if whole.streamed and first_byte_s is not None:
            event["first_byte_s"] = round(first_byte_s, 6)
        self._add(
            event, first.finish in ("stop", "tool_calls") and bool(first.text or first.tool_calls)
        )
        # Gemini's and Ollama's clients may drop a call's id, and other servers may give none.
        has_ids = protocol not in ("gemini", "ollama")
        for reply, body in replies:
            for seen in built_in_calls(protocol, body):
                transcript.tools.built_in(seen, self.history)
            if reply.text:
                said = message("assistant", to_json(reply.text))
                offers_tools = self.sent.get("tools") or self.sent.get("functions")
                if not offers_tools and WRITES_A_CALL.search(reply.text):
                    said["may_hold_calls"] = True
                transcript.add(said)
            calls = [
                (
                    call.id if has_ids and not call.id_is_ours else None,
                    call.name,
                    call.arguments or {},
                    call.raw if call.arguments is None else None,
                )
                for call in reply.tool_calls
            ]
            transcript.tools.ask(calls, self.history)

    def _failed(self, why: str) -> None:
        self._add({"type": "model_call", "finish": "error", "reason": why, "usage": {}}, False)

    def _add(self, event: ModelCall, usable: bool) -> None:
        if self.fault is not None:
            event["fault"] = self.fault.kind
        self.transcript.answered[self.key] = usable
        self.transcript.add(event)


def _trouble(whole: Assembled) -> str | None:
    if whole.error:
        return str(to_json(clip(as_text(mapping(whole.error).get("message") or whole.error), 400)))
    return None if whole.ended else "the stream ended early"


def _holds_content(body: JsonObject) -> bool:
    return any(body.get(key) for key in ("choices", "output", "content", "candidates"))
