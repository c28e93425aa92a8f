"""The `system` block: one kind of system, and the labels beside it."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from failrate.blocks import Where, listed
from failrate.experiment.parts import EnvironmentKind, System
from failrate.systems.python import PythonSystem

KINDS = ("python", "command", "http", "chat")
_TOP_LEVEL = ("environment", "checks", "cases", "trial", "gate", "perturbations")
_FOR_CHAT = (
    "temperature",
    "top_p",
    "max_tokens",
    "system_prompt",
    "tools",
    "messages",
    "api_key_env",
)


class SystemBlock(NamedTuple):
    system: System
    labels: dict[str, Any]
    invalid_on: frozenset[str]


def as_block(raw: object) -> Any:
    """Write a bare function, its name or a built system as the mapping that a spec has."""
    if isinstance(raw, System):
        return {raw.kind if raw.kind in KINDS else "python": raw}
    return {"python": raw} if callable(raw) or isinstance(raw, str) else raw


def build_system(block: Any, where: Where, environment: EnvironmentKind | None) -> SystemBlock:
    if block is None:
        raise where.error(
            "the experiment has no system.", f"Add `system:` with one of: {', '.join(KINDS)}."
        )
    kind = where.one_of(block, KINDS)
    labels = {key: value for key, value in block.items() if key not in (kind, "invalid_on")}
    _refuse_misplaced(labels, kind, block[kind], where)
    with where.at(kind) as place:
        system = _build(kind, block[kind], place, environment)
    return SystemBlock(system, labels, _invalid_on(block, where.at("invalid_on")))


def with_typed_labels(block: Any, where: Where) -> Any:
    """Keep a label such as `version: 1.10` from becoming 1.1."""
    if not isinstance(block, Mapping):
        return block
    typed = {key: where.at(key).text(v) for key, v in block.items() if isinstance(v, float)}
    return {**block, **{key: text for key, text in typed.items() if text != str(block[key])}}


def _refuse_misplaced(labels: Mapping[str, Any], kind: str, settings: Any, where: Where) -> None:
    """Any other key is a label, so these slips would otherwise be recorded and have no effect."""
    for key, value in labels.items():
        remedy = None
        if difflib.get_close_matches(str(key).lower(), ["invalid_on"], cutoff=0.8):
            remedy = "Did you mean `invalid_on`?"
        elif key in _TOP_LEVEL and isinstance(value, (Mapping, list)):
            remedy = "Unindent it: it is a top-level key."
        elif kind == "chat" and key in _FOR_CHAT and isinstance(settings, Mapping):
            remedy = None if key in settings else "Indent it under `chat`."
        if remedy:
            raise where.at(key).error(f"here `{key}` would only be a label.", remedy)


def _build(kind: str, raw: object, where: Where, environment: EnvironmentKind | None) -> System:
    if isinstance(raw, System):
        return raw
    if kind == "python":
        return PythonSystem(where.load(raw), environment is not None)
    if kind == "command":
        from failrate.spec.command import build_command

        return build_command(raw, where)
    if kind == "http":
        from failrate.spec.http import build_http

        return build_http(raw, where)
    from failrate.spec.chat import build_chat

    return build_chat(raw, where, environment)


def _invalid_on(block: Mapping[str, Any], where: Where) -> frozenset[str]:
    kinds = listed(block.get("invalid_on") or [])
    names = [
        kind.__name__ if isinstance(kind, type) else where.at(index).text(kind)
        for index, kind in enumerate(kinds)
    ]
    for index, name in enumerate(names):
        status = re.fullmatch(r"(?:http[ -]?)?(\d[\dx]{2})", name.lower())
        if status or not all(part.isidentifier() for part in name.split(".")):
            remedy = (
                f"Did you mean `http_{status[1]}`?" if status else "List one kind in each item."
            )
            raise where.at(index).error(f"no error is of the kind `{name}`.", remedy)
    return frozenset(names)
