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
from failrate.redaction import mask_settings, register_secret

_SHORTEST_TO_MASK_EVERYWHERE = 8


def as_stored(value: Any, *, settings: bool = False, is_data: bool = False) -> Json:
    """Python objects become their names. In `settings`, a key that is written out is masked.

    What stands under a check's own key `is_data`: a tool's argument `command` is no check.
    """
    if settings:
        return mask_settings(as_stored(value), _mask_everywhere)
    if isinstance(value, (System, Check)) and hasattr(value, "describe"):
        return as_stored(value.describe(), settings=True)
    if isinstance(value, Mapping):
        return {
            str(key): as_stored(
                item,
                settings=_may_hold_secrets(key) and not (is_data and key == "command"),
                is_data=is_data or key in CHECKS or key == "metadata",
            )
            for key, item in value.items()
        }
    if isinstance(value, (list, tuple)):
        return [as_stored(item, is_data=is_data) for item in value]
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


def _mask_everywhere(secret: str) -> None:
    for form in {secret, secret.rpartition(" ")[2]}:  # With and without "Bearer".
        if len(form) >= _SHORTEST_TO_MASK_EVERYWHERE:
            register_secret(form)
