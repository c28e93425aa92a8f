"""A trial's steps: its events as a reader is shown them, in the terminal and on the page."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable
from typing import Generic, Literal, NotRequired, TypeAlias, TypedDict, TypeVar

from failrate import events
from failrate.experiment.conversation import content_of
from failrate.jsondata import Json, JsonObject, as_list, as_text, dig, digest

TOLD = ("input", "output", "events", "turns", "unanswered")
"""The keys of the evidence that a transcript shows."""

_USUAL_ENDS = (None, "stop", "tool_calls")
_OTHER_ENDS = {"length": "the reply was cut at the token limit", "refusal": "the model refused"}


class Said(TypedDict):
    kind: Literal["message"]
    role: str
    content: Json


class Called(TypedDict):
    kind: Literal["tool"]
    call: str
    """The tool's name and arguments, as `refund(order=4412)`."""
    hash: NotRequired[str]
    """The same for two calls of one tool with the same arguments, in whatever order."""
    by: NotRequired[Json]
    fault: NotRequired[Json]
    error: NotRequired[Json]
    result: NotRequired[Json]


class Noted(TypedDict):
    kind: Literal["log", "warning", "other"]
    """A logged line, a model's reply that ended badly, or an event of a type that we don't know."""
    content: Json


class Asked(TypedDict):
    kind: Literal["model"]
    number: int
    """Counted from 1, as `explain` counts a trial's model calls."""
    model: NotRequired[Json]
    usage: NotRequired[Json]
    reasoning: NotRequired[Json]
    fault: NotRequired[Json]
    trouble: NotRequired[str]
    """How the call failed or the reply ended badly."""


Step: TypeAlias = Said | Called | Noted
DetailedStep: TypeAlias = Step | Asked
S = TypeVar("S")


class Transcript(TypedDict, Generic[S]):
    """What to show of a trial. `input` and `output` are absent where the steps already say them."""

    input: NotRequired[Json]
    steps: list[S]
    output: NotRequired[Json]


def transcript(evidence: JsonObject, case: JsonObject) -> Transcript[Step]:
    """The input, what happened on the way, and the output, with nothing said twice."""
    return _transcript(evidence, case, _step)


def detailed_transcript(evidence: JsonObject, case: JsonObject) -> Transcript[DetailedStep]:
    """The same with a step for every model call, and a hash on each tool call."""
    numbers = itertools.count(1)

    def detailed_step(event: Json) -> DetailedStep | None:
        if events.is_model_call(event):
            return _asked(event, next(numbers))
        if call := events.as_tool_call(event):
            arguments = call.get("raw_arguments") or call["arguments"]
            return {**_called(call), "hash": digest([call["tool"], arguments])}
        return _step(event)

    return _transcript(evidence, case, detailed_step)


def expected_calls(case: JsonObject) -> list[str] | None:
    """The tool calls under `actions` in what a case expects, as a benchmark's cases have them."""
    if not isinstance(actions := dig(case, "expected", "actions"), list):
        return None
    calls = events.tool_calls(actions)
    return [_called(call)["call"] for call in calls] if len(calls) == len(actions) else None


def _transcript(
    evidence: JsonObject, case: JsonObject, step_of: Callable[[Json], S | None]
) -> Transcript[S]:
    sent, output = evidence.get("input", case.get("input")), evidence.get("output")
    logged, turns = as_list(evidence.get("events")), as_list(evidence.get("turns"))
    spoken = [event for event in logged if events.is_message(event)]
    told: Transcript[S] = {"steps": []}
    if "unanswered" in evidence:  # The system broke on this message.
        answered = [turn for turn in turns if dig(turn, "output") is not None]
        turns = [*answered, {"input": evidence["unanswered"]}]
    if not turns:
        echoes = [event for event in spoken[:2] if event.get("content") == sent]
        echoes += [event for event in spoken[-1:] if event.get("content") == output]
        logged = [event for event in logged if not any(event is echo for echo in echoes)]
        if sent is not None:
            told["input"] = sent
    elif all(dig(event, "turn") in range(len(turns)) for event in logged):
        logged = [each for n, turn in enumerate(turns) for each in _in_turn(n, turn, logged)]
    elif not spoken:
        script = [said for turn in turns for said in _exchange(turn)]
        logged = [*script[:-1], *logged, script[-1]]
    told["steps"] = [step for step in map(step_of, logged) if step is not None]
    last_words = [event.get("content") for event in logged[-3:] if events.is_message(event)]
    said = (
        _exchange(turns[-1])[1]["content"] == output if turns else output and output in last_words
    )
    if "output" in evidence and not said:
        told["output"] = "(none)" if output is None else output
    return told


def _in_turn(number: int, turn: Json, logged: list[Json]) -> list[Json]:
    """A turn's message, its events, and its reply, unless the events say those already."""
    own = [event for event in logged if event["turn"] == number]
    spoken = [(e.get("role"), as_text(e.get("content"))) for e in own if events.is_message(e)]
    asked, replied = (
        [] if (said["role"], as_text(content_of(said["content"]))) in spoken else [said]
        for said in _exchange(turn)
    )
    return [*asked, *own, *replied]


def _exchange(turn: Json) -> list[events.Message]:
    turn = turn if isinstance(turn, dict) else {"input": turn}
    return [
        events.message("user", turn.get("input")),
        events.message("assistant", turn.get("output")),
    ]


def _step(event: object) -> Step | None:
    """None for a usual model call with no reasoning, or the empty message beside a tool call."""
    if call := events.as_tool_call(event):
        return _called(call)
    if events.is_message(event):
        if (content := event.get("content")) in (None, ""):
            return None
        return {"kind": "message", "role": spaced_text(event.get("role")), "content": content}
    if events.is_model_call(event):
        return _model_step(event)
    event = events.without_id(event)
    if events.is_log(event) and len(event) == 2:
        return {"kind": "log", "content": event["message"]}
    return {"kind": "other", "content": event}


def _model_step(call: events.ModelCall) -> Noted | None:
    trouble = _trouble(call)
    fault = f"injected fault: {spaced_text(call['fault'])}" if call.get("fault") else None
    if trouble or fault:
        said = f"{trouble} ({fault})" if trouble and fault else trouble or fault
        return {"kind": "warning", "content": said}
    thought = call.get("reasoning")
    return {"kind": "log", "content": f"reasoning: {thought}"} if thought else None


def _asked(call: events.ModelCall, number: int) -> Asked:
    step: Asked = {"kind": "model", "number": number}
    for key in ("model", "usage", "reasoning", "fault"):
        if value := call.get(key):
            step[key] = value
    if trouble := _trouble(call):
        step["trouble"] = trouble
    return step


def _trouble(call: events.ModelCall) -> str | None:
    finish, reason = call.get("finish"), call.get("reason")
    if finish in _USUAL_ENDS:
        return None
    if finish == "error" and reason:
        return f"the model call failed: {spaced_text(reason)}"
    end = spaced_text(reason if finish == "other" else finish)
    return _OTHER_ENDS.get(end, f"the reply ended with `{end}`")


def _called(call: events.ToolCall) -> Called:
    arguments = call.get("raw_arguments") or call["arguments"]
    if isinstance(arguments, dict):
        arguments = ", ".join(f"{key}={spaced_json(value)}" for key, value in arguments.items())
    step: Called = {"kind": "tool", "call": f"{call['tool']}({spaced_text(arguments or '')})"}
    if call.get("unconfirmed"):
        step["call"] += " (asked for, with no sign that it ran)"
    if call.get("by"):
        step["by"] = call["by"]
    if call.get("fault"):
        step["fault"] = call["fault"]
    if call.get("error") is not None:
        step["error"] = call["error"]
    elif "result" in call:
        step["result"] = call["result"]
    return step


def spaced_text(value: Json) -> str:
    return value if isinstance(value, str) else spaced_json(value)


def spaced_json(value: Json) -> str:
    """JSON with spaces, unlike `as_text`, so that a long value has places to wrap."""
    return json.dumps(value, ensure_ascii=False)
