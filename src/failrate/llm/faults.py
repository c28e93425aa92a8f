"""What a client is sent in place of the model's reply when a `model_fault` strikes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

from failrate.experiment.model_fault import ModelFault
from failrate.jsondata import JsonObject, dump_json
from failrate.llm.reading import WRONG_SHAPE, read_reply
from failrate.llm.streams import assemble
from failrate.llm.writing import write_reply

HELD_S = 30.0
"""How long a `timeout` holds a request by default, before it answers 504."""

_JSON = {"content-type": "application/json"}
# The status and the message, then the words of OpenAI, Anthropic and Gemini for it.
_ERRORS = {
    "rate_limit": (
        (429, "Rate limit reached. Please try again later."),
        ("rate_limit_exceeded", "rate_limit_error", "RESOURCE_EXHAUSTED"),
    ),
    "error": (
        (500, "The server had an error while processing your request."),
        ("server_error", "api_error", "INTERNAL"),
    ),
    "timeout": ((504, "The request timed out."), ("timeout", "timeout_error", "DEADLINE_EXCEEDED")),
}


@dataclass(slots=True)
class Answer:
    """What to send a client. Status 0 is no reply at all: the connection is dropped."""

    status: int
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    delay_s: float = 0.0
    """How long to stay silent first."""
    abort: bool = False
    """Whether to drop the connection after the body, without ending the reply."""
    struck: bool = True
    """False if the real reply was itself an error, and is passed on as it is."""


def needs_reply(fault: ModelFault, streamed: bool) -> bool:
    """Whether the fault spoils a real reply. Otherwise the request never reaches the model."""
    return fault.kind in ("truncated", "empty") or (fault.kind == "disconnect" and streamed)


def refusal(fault: ModelFault, protocol: str, held_s: float = HELD_S) -> Answer:
    """The answer to a request that doesn't reach the model, in the protocol's own error shape."""
    if fault.kind == "disconnect":
        return Answer(0)
    (status, message), (code, kind, name) = _ERRORS[fault.kind]
    body: JsonObject
    if protocol == "anthropic":
        body = {"type": "error", "error": {"type": kind, "message": message}}
    elif protocol == "gemini":
        body = {"error": {"code": status, "message": message, "status": name}}
    elif protocol == "ollama":
        body = {"error": message}
    else:
        kind = "requests" if status == 429 else "server_error"
        body = {"error": {"message": message, "type": kind, "param": None, "code": code}}
    answer = Answer(status, dict(_JSON), dump_json(body))
    if fault.kind == "timeout":
        answer.delay_s = held_s if fault.seconds is None else fault.seconds
    elif fault.kind == "rate_limit":
        wait = 1.0 if fault.seconds is None else fault.seconds
        answer.headers["retry-after"] = str(math.ceil(wait))
        answer.headers["retry-after-ms"] = str(round(wait * 1000))
    return answer


def spoil(
    fault: ModelFault, protocol: str, status: int, headers: Mapping[str, str], body: bytes
) -> Answer:
    """The real reply, broken off, cut at a token limit or emptied. It keeps its id and usage."""
    kept = ("content-type", "x-request-id", "request-id", "retry-after", "retry-after-ms")
    answer = Answer(status, {name: headers[name] for name in kept if name in headers}, body)
    try:
        whole = assemble(protocol, body)
        reply = read_reply(protocol, whole.body, {}, headers)
    except WRONG_SHAPE:
        whole = None
    if whole is None or whole.error or not 200 <= status < 300:
        answer.struck = False
    elif fault.kind == "disconnect":
        answer.body, answer.abort = body[: len(body) // 2], True
    else:
        form = "plain" if not whole.streamed else "array" if body.lstrip()[:1] == b"[" else "stream"
        answer.body = write_reply(protocol, whole.body, reply, fault.kind == "truncated", form)
    return answer
