"""Turn a reply's plain body, in any protocol, into a `Reply`, and report that to a trial."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import cast

from failrate.events import ModelCall
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject, to_json
from failrate.llm.protocols import PROTOCOLS, gemini, ollama
from failrate.llm.reply import Reply
from failrate.usage import has_tokens

WRONG_SHAPE = (ValueError, LookupError, TypeError, AttributeError)
"""What reading a body raises when it doesn't follow its protocol."""

_PARTIAL = (
    "Some model calls reported their tokens and others didn't, so tokens and cost are too low. "
    "A stream may need to ask for its usage, as with `include_usage`."
)

_READERS: dict[str, Callable[[Json, JsonObject], Reply]] = {
    **{name: protocol.read for name, protocol in PROTOCOLS.items()},
    "gemini": gemini.read,
    "ollama": ollama.read,
}


def read_reply(
    protocol: str,
    body: Json,
    sent: JsonObject,
    headers: Mapping[str, str],
    accept_finish: Collection[str] = (),
) -> Reply:
    """The reply in a body, or its first choice. `sent` is the request's body."""
    reply = _READERS[protocol](body, sent)
    if reply.finish == "other" and reply.reason in accept_finish:
        reply.finish = "stop"
    if reply.tool_calls and reply.finish == "stop":
        reply.finish = "tool_calls"
    reply.model = _label(body.get("model") or body.get("modelVersion"))
    reply.fingerprint = _label(body.get("system_fingerprint"))
    from_header = headers.get("x-request-id") or headers.get("request-id")
    reply.request_id = _label(from_header) or _label(body.get("id") or body.get("responseId"))
    return reply


def report_reply(reply: Reply, trial: Trial) -> ModelCall:
    """Add a reply's usage and facts to the trial, and give the event for the caller to add."""
    facts = {"model": reply.model, "fingerprint": reply.fingerprint, "request_id": reply.request_id}
    observed = {name: value for name, value in facts.items() if value is not None}
    event: ModelCall = {"type": "model_call", "finish": reply.finish, "usage": reply.usage}
    event.update(cast(ModelCall, observed))
    if reply.reason != reply.finish:
        event["reason"] = to_json(reply.reason)
    if reply.reasoning:
        event["reasoning"] = to_json(reply.reasoning)
    trial.note("usage", reply.usage)
    if trial.caller == "system" and _some_lack_tokens(reply, trial):
        trial.warn("usage_partial", _PARTIAL)
    trial.note("observe", {**observed, "finish_reason": reply.finish})
    return event


def _some_lack_tokens(reply: Reply, trial: Trial) -> bool:
    trial.reported_tokens |= {has_tokens(reply.usage)}
    return len(trial.reported_tokens) > 1


def _label(value: Json) -> str | None:
    return to_json(value[:200]) or None if isinstance(value, str) else None
