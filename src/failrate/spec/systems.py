"""The `system` block: one kind of system, and the labels beside it."""

from __future__ import annotations

import difflib
import logging
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.parts import EnvironmentKind, System
from failrate.jsondata import Json
from failrate.kinds import listed
from failrate.net.variables import expand
from failrate.redaction import is_secret
from failrate.systems import SYSTEMS
from failrate.text import inert

_TOP_LEVEL = ("environment", "checks", "cases", "trial", "gate", "perturbations")


class SystemBlock(NamedTuple):
    system: System
    labels: dict[str, Any]
    invalid_on: frozenset[str]


def as_block(raw: object) -> Any:
    """Write a bare function, its name or a built system as the mapping that a spec has."""
    if isinstance(raw, System):
        return {raw.kind if raw.kind in SYSTEMS else "python": raw}
    return {"python": raw} if callable(raw) or isinstance(raw, str) else raw


def build_system(
    block: Any, where: Where, environment: EnvironmentKind | None, converses: bool = False
) -> SystemBlock:
    if block is None:
        raise where.error(
            "the experiment has no system.", f"Add `system:` with one of: {', '.join(SYSTEMS)}."
        )
    kind = where.one_of(block, SYSTEMS)
    labels = {key: value for key, value in block.items() if key not in (kind, "invalid_on")}
    _refuse_misplaced(labels, kind, block[kind], where)
    system = block[kind]
    if not isinstance(system, System):
        value = where.keys_for(block, kind, SYSTEMS)[kind]
        with where.at(kind) as place:
            build = SYSTEMS[kind].build_for_turns if converses else SYSTEMS[kind].build
            system = build(value, place, environment)
    if labels.get("conversation") is True and not system.converses:
        logging.getLogger("failrate").warning(
            "Note: under `system`, `conversation` is only a label. To have the system called once "
            "a turn, write `conversation: true` at the top level."
        )
    return SystemBlock(system, labels, _invalid_on(block, where.at("invalid_on")))


def with_typed_labels(block: Any, where: Where) -> Any:
    """Keep a label such as `version: 1.10` from becoming 1.1."""
    if not isinstance(block, Mapping):
        return block
    typed = {key: where.at(key).text(v) for key, v in block.items() if isinstance(v, float)}
    return {**block, **{key: text for key, text in typed.items() if text != str(block[key])}}


def expanded_label(name: str, value: Json) -> Json:
    """A label with each `${NAME}` filled in. One that would give a key away stays as written."""
    if isinstance(value, dict):
        return {key: expanded_label(key, item) for key, item in value.items()}
    if isinstance(value, list):
        return [expanded_label(name, item) for item in value]
    if not isinstance(value, str) or "${" not in value:
        return value
    try:
        filled = expand(value, secret=False)
    except BadInput as error:
        note = f"The label `{name}` is kept as written, since {error.cause}"
        logging.getLogger("failrate").warning("Note: %s", inert(note))
        return value
    names = [name, *re.findall(r"\$\{(\w+)", value)]
    return value if any(is_secret(each, filled) for each in names) else filled


def _refuse_misplaced(labels: Mapping[str, Any], kind: str, settings: Any, where: Where) -> None:
    """Refuse a setting in the wrong place, which would be kept as a label and have no effect."""
    for key, value in labels.items():
        remedy = None
        if difflib.get_close_matches(str(key).lower(), ["invalid_on"], cutoff=0.8):
            remedy = "Did you mean `invalid_on`?"
        elif key in _TOP_LEVEL and isinstance(value, (Mapping, list)):
            remedy = "Unindent it: it is a top-level key."
        elif isinstance(settings, Mapping) and key in SYSTEMS[kind].never_labels:
            remedy = None if key in settings else f"Indent it under `{kind}`."
        if remedy:
            raise where.at(key).error(f"here `{key}` would only be a label.", remedy)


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
