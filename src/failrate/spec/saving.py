"""The spec as a manifest stores it: plain JSON, with no secret in it."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

from failrate.experiment.parts import Check, System
from failrate.jsondata import Json, to_json
from failrate.redaction import MASK, is_secret_name, register_secret

_IN_A_URL = re.compile(r"://[^/\s:@]*:([^/\s@]+)@|[?&]([\w-]+)=([^&\s#]+)")
_SHORTEST_TO_MASK_EVERYWHERE = 8


def describe(value: Any, *, settings: bool = False) -> Json:
    """Python objects become their names. In `settings`, a key that is written out is masked."""
    if isinstance(value, (System, Check)) and hasattr(value, "describe"):
        return describe(value.describe(), settings=True)
    if isinstance(value, Mapping):
        return {
            str(key): _masked(item)
            if settings and is_secret_name(str(key)) and _is_literal(item)
            else describe(item, settings=settings or key == "judge")
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [describe(item, settings=settings) for item in value]
    if isinstance(value, str) and settings:
        return to_json(_IN_A_URL.sub(_masked_in_url, value))
    if value is None or isinstance(value, (str, int, float, set, os.PathLike)):
        return to_json(value)
    if isinstance(value, functools.partial):
        given = {"args": value.args, **value.keywords}
        return {"function": describe(value.func), **describe(given, settings=True)}
    if isinstance(value, re.Pattern):
        return to_json(value.pattern)
    if not callable(value) and " at 0x" not in str(converted := to_json(value)):
        return converted
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{getattr(named, '__module__', 'builtins')}:{named.__qualname__}"


def _is_literal(value: object) -> bool:
    return isinstance(value, str) and bool(value) and "${" not in value and "{{" not in value


def _masked(secret: str) -> str:
    for form in {secret, secret.rpartition(" ")[2]}:  # With and without "Bearer".
        if len(form) >= _SHORTEST_TO_MASK_EVERYWHERE:
            register_secret(form)
    return MASK


def _masked_in_url(found: re.Match[str]) -> str:
    password, name, value = found.groups()
    secret = password or (value if name in ("key", "sig") or is_secret_name(name) else None)
    if not secret or not _is_literal(secret):
        return found.group()
    start = found.start(1 if password else 3) - found.start()
    return found.group()[:start] + _masked(secret) + ("@" if password else "")
