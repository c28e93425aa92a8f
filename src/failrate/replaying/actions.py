"""What the model did in a recorded call."""

from __future__ import annotations

import json
from collections.abc import Iterable

from failrate.experiment.exchange import Exchange
from failrate.llm.reading import WRONG_SHAPE, read_reply
from failrate.llm.reply import Reply, ToolCall
from failrate.llm.routes import recognise
from failrate.llm.streams import assemble
from failrate.redaction import redact
from failrate.replaying.matching import FOLDER
from failrate.text import clip

_LONGEST = 300


def is_model_call(call: Exchange) -> bool:
    """False for other requests to a model's server, such as for embeddings."""
    return recognise(call.method, call.path) is not None


def is_step(call: Exchange) -> bool:
    """Whether it is a model call of the system's own."""
    return call.by == "system" and is_model_call(call)


def reply_of(call: Exchange) -> Reply | None:
    """What the model said, or None if this is no model call or has no readable reply."""
    route = recognise(call.method, call.path)
    if route is None or not 200 <= call.status < 300:
        return None
    try:
        return read_reply(route.protocol, assemble(route.protocol, call.reply).body, {}, {})
    except WRONG_SHAPE:
        return None


def actions_in(calls: Iterable[Exchange], folder: str | None) -> list[str]:
    """For each of the system's model calls, a phrase such as `called refund(amount=20)`."""
    steps = sorted(filter(is_step, calls), key=lambda call: call.started_s)
    phrases = (redact(_action(call)) for call in steps)
    return [clip(each.replace(folder, FOLDER) if folder else each, _LONGEST) for each in phrases]


def _action(call: Exchange) -> str:
    if (reply := reply_of(call)) is None:
        return f"gave no usable reply (HTTP {call.status})" if call.status else "gave no reply"
    if reply.tool_calls:
        return f"called {', '.join(map(_written, reply.tool_calls))}"
    return f'said "{reply.text.strip()}"'


def _written(call: ToolCall) -> str:
    if call.arguments is None:
        return f"{call.name}({call.raw})"
    pairs = (f"{key}={json.dumps(v, ensure_ascii=False)}" for key, v in call.arguments.items())
    return f"{call.name}({', '.join(pairs)})"
