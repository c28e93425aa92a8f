"""A trial's steps: its events as a reader is shown them, in the terminal and on the page."""

from __future__ import annotations

import json
from typing import Literal, NotRequired, TypeAlias, TypedDict

from failrate import events
from failrate.experiment.conversation import content_of
from failrate.jsondata import Json, JsonObject, as_list, as_text, dig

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
    fault: NotRequired[Json]
    error: NotRequired[Json]
    result: NotRequired[Json]


class Noted(TypedDict):
    kind: Literal["log", "warning", "other"]
    """A logged line, a model's reply that ended badly, or an event of a type that we don't know."""
    content: Json


Step: TypeAlias = Said | Called | Noted


class Transcript(TypedDict):
    """What to show of a trial. `input` and `output` are absent where the steps already say them."""

    input: NotRequired[Json]
    steps: list[Step]
    output: NotRequired[Json]


def transcript(evidence: JsonObject, case: JsonObject) -> Transcript:
    """The input, what happened on the way, and the output, with nothing said twice."""
    sent, output = evidence.get("input", case.get("input")), evidence.get("output")
    logged, turns = as_list(evidence.get("events")), as_list(evidence.get("turns"))
    spoken = [event for event in logged if events.is_message(event)]
    told: Transcript = {"steps": []}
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
    told["steps"] = [step for step in map(_step, logged) if step is not None]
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
    finish, reason = call.get("finish"), call.get("reason")
    fault = f"injected fault: {spaced_text(call['fault'])}" if call.get("fault") else None
    if finish in _USUAL_ENDS:
        if fault:
            return {"kind": "warning", "content": fault}
        thought = call.get("reasoning")
        return {"kind": "log", "content": f"reasoning: {thought}"} if thought else None
    end = spaced_text(reason if finish == "other" else finish)
    said = _OTHER_ENDS.get(end, f"the reply ended with `{end}`")
    if finish == "error" and reason:
        said = f"the model call failed: {spaced_text(reason)}"
    return {"kind": "warning", "content": f"{said} ({fault})" if fault else said}


def _called(call: events.ToolCall) -> Called:
    arguments = call.get("raw_arguments") or call["arguments"]
    if isinstance(arguments, dict):
        arguments = ", ".join(f"{key}={spaced_json(value)}" for key, value in arguments.items())
    step: Called = {"kind": "tool", "call": f"{call['tool']}({spaced_text(arguments or '')})"}
    if call.get("unconfirmed"):
        step["call"] += " (asked for, with no sign that it ran)"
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
