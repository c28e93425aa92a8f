"""The spec as a manifest stores it: plain JSON, with no secret in it."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Mapping
from typing import Any

from failrate.checks import CHECKS
from failrate.experiment.parts import Check, System
from failrate.jsondata import Json, to_json
from failrate.perturbations import PERTURBATIONS
from failrate.redaction import MASK, is_literal, is_secret, register_secret

_WITHIN_TEXT = re.compile(
    r"""://[^/\s:@]*:([^/\s@]+)@"""
    r"""|(?:[?&]|--)([\w-]{1,64})=([^&\s#'"]+)"""
    r"""|\b(Authorization): *\w+ +([^\s'"]+)"""
)
_SHORTEST_TO_MASK_EVERYWHERE = 8


def as_stored(value: Any, *, settings: bool = False) -> Json:
    """Python objects become their names. In `settings`, a key that is written out is masked."""
    if isinstance(value, (System, Check)) and hasattr(value, "describe"):
        return as_stored(value.describe(), settings=True)
    if isinstance(value, Mapping):
        return {
            str(key): _masked(item)
            if settings and is_literal(item) and is_secret(str(key), item)
            else as_stored(item, settings=settings or _may_hold_secrets(key))
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [
            _masked(item)
            if settings and _follows_a_secret_flag(flag, item)
            else as_stored(item, settings=settings)
            for flag, item in zip([None, *value], value, strict=False)
        ]
    if isinstance(value, str) and settings:
        return to_json(_WITHIN_TEXT.sub(_masked_within, value))
    if value is None or isinstance(value, (str, int, float, set, os.PathLike)):
        return to_json(value)
    if isinstance(value, functools.partial):
        given = {"args": value.args, **value.keywords}
        return {"function": as_stored(value.func), **as_stored(given, settings=True)}
    if isinstance(value, re.Pattern):
        return to_json(value.pattern)
    if not callable(value) and " at 0x" not in str(converted := to_json(value)):
        return converted
    named = value if hasattr(value, "__qualname__") else type(value)
    return f"{getattr(named, '__module__', 'builtins')}:{named.__qualname__}"


def _may_hold_secrets(key: Any) -> bool:
    return any(key in kinds and kinds[key].may_hold_secrets for kinds in (CHECKS, PERTURBATIONS))


def _masked(secret: str) -> str:
    for form in {secret, secret.rpartition(" ")[2]}:  # With and without "Bearer".
        if len(form) >= _SHORTEST_TO_MASK_EVERYWHERE:
            register_secret(form)
    return MASK


def _follows_a_secret_flag(flag: object, value: Any) -> bool:
    is_flag = isinstance(flag, str) and re.fullmatch(r"--?[\w-]+", flag)
    return bool(is_flag and is_literal(value) and value[0] != "-" and is_secret(str(flag), value))


def _masked_within(found: re.Match[str]) -> str:
    """A URL's password or parameter, `--token=...`, or a header that is written as one text."""
    place = found.lastindex or 0
    name, secret = "password" if place == 1 else found[place - 1], found[place]
    if (
        not is_literal(secret)
        or secret[0] == "$"
        or not (name in ("key", "sig") or is_secret(name, secret))
    ):
        return found.group()
    text, start = found.string, found.start()
    return text[start : found.start(place)] + _masked(secret) + text[found.end(place) : found.end()]
