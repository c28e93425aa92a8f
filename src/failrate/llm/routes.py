"""Recognise a model call, and its protocol, from a request's method and path."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

_CALL = re.compile(
    r"""(?:
        (?P<openai>/chat/completions)
      | (?P<responses>/responses)
      | (?P<ollama>/api/chat)
      | (?P<anthropic>/messages | /publishers/anthropic/models/(?!count-tokens)
            (?P<claude>[^/:]+) (?::|%3A) (?:raw|streamRaw)Predict)
      | (?P<gemini>/(?P<model>[^/:]+) (?::|%3A) (?:generate|(?P<stream>streamGenerate))Content)
    )/?$""",
    re.VERBOSE,
)
# OpenAI's Assistants API stores a message here, and calls no model.
_THREAD = re.compile(r"/threads/[^/]+/messages/?$")


class Route(NamedTuple):
    """What the path of a model call says about it."""

    protocol: str
    """`openai` (Chat Completions), `responses`, `anthropic`, `gemini` or `ollama`."""
    model: str | None = None
    """The model, where the path names it and the body doesn't."""
    streams: bool = False
    """Whether the path itself asks for a stream, as Gemini's does."""


@functools.lru_cache(maxsize=256)
def recognise(method: str, path: str) -> Route | None:
    """The route of a model call, under any prefix. Others, such as embeddings, give None."""
    path = path.partition("?")[0]
    found = _CALL.search(path) if method == "POST" else None
    if found is None or _THREAD.search(path):
        return None
    return Route(str(found.lastgroup), found["model"] or found["claude"], bool(found["stream"]))
