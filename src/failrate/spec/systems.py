"""The `system` block: one kind of system, and the labels beside it."""

from __future__ import annotations

import difflib
from collections.abc import Mapping
from typing import Any, NamedTuple

from failrate.experiment.parts import EnvironmentKind, System
from failrate.spec.parsing import Where
from failrate.systems.python import PythonSystem

KINDS = ("python", "command", "http", "chat")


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
    for key in labels:
        # Any other key is a label, so this misspelling would otherwise pass in silence.
        if difflib.get_close_matches(str(key).lower(), ["invalid_on"], cutoff=0.8):
            cause = f"unknown key `{key}` in `system`."
            raise where.at(key).error(cause, "Did you mean `invalid_on`?")
    with where.at(kind) as place:
        system = _build(kind, block[kind], place, environment)
    return SystemBlock(system, labels, _invalid_on(block, where.at("invalid_on")))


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
    raw = block.get("invalid_on") or []
    kinds = raw if isinstance(raw, (list, tuple, set)) else [raw]
    return frozenset(
        kind.__name__ if isinstance(kind, type) else where.at(index).text(kind)
        for index, kind in enumerate(kinds)
    )
