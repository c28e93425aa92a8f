"""Keep keys out of everything that is stored or printed."""

from __future__ import annotations

import os
import re
from urllib.parse import quote, quote_plus

import orjson

from failrate.jsondata import Json

MASK = "[redacted]"

# Masking a shorter value, such as the "EMPTY" that local servers take, would mangle evidence.
SHORTEST_SECRET = 6
_SHORTEST_GUESSED_SECRET = 16

_SECRET_NAME = re.compile(
    r"(^|[_-])(api[_-]?key|access[_-]?key|secret([_-]?key)?|token|password|passwd"
    r"|authorization|cookie|subscription[_-]key)$",
    re.IGNORECASE,
)

_spellings: list[str] = []
_in_json: list[bytes] = []


def is_secret_name(name: str) -> bool:
    """Whether a header, option or variable of this name usually holds a key."""
    return bool(_SECRET_NAME.search(name))


def register_secret(value: str) -> None:
    """Mask `value`, and its usual escaped spellings, for the rest of this process's life."""
    value = value.strip()
    if len(value) < SHORTEST_SECRET or value in _spellings or value in MASK:
        return
    try:
        escaped = orjson.dumps(value).decode()[1:-1]
    except TypeError:
        return
    forms = {value, escaped, escaped.replace("/", "\\/"), quote(value), quote_plus(value)}
    _spellings[:] = sorted({*_spellings, *forms}, key=len, reverse=True)
    _in_json[:] = [orjson.dumps(form)[1:-1] for form in _spellings]


def register_environment_secrets() -> None:
    """Mask the keys that the user's own code reads, such as OPENAI_API_KEY."""
    for name, value in os.environ.items():
        named = is_secret_name(name) or name.upper().endswith("_KEY")
        if named and len(value) >= _SHORTEST_GUESSED_SECRET:
            register_secret(value)


def redact(text: str) -> str:
    """Mask keys. Do this before clipping a text, which could leave half of one."""
    for spelling in _spellings:
        if spelling in text:
            text = text.replace(spelling, MASK)
    return text


def redact_json(value: Json) -> Json:
    """Mask keys in a strict-JSON value. It returns the same object if there are none."""
    if not _in_json:
        return value
    encoded = orjson.dumps(value)
    return _walk(value) if any(spelling in encoded for spelling in _in_json) else value


def _walk(value: Json) -> Json:
    if isinstance(value, str):
        return redact(value)
    if isinstance(value, dict):
        return {redact(key): _walk(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_walk(item) for item in value]
    return value
