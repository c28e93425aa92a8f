"""`--set` and `--label`: changes to a spec's data, made before it is built."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.files.yaml import Document, KeyPath, parse_yaml
from failrate.jsondata import JsonObject, mapping
from failrate.kinds import describe
from failrate.spec.systems import as_block
from failrate.systems import SYSTEMS
from failrate.text import clip, plural, suggest

T = TypeVar("T")

_PATH = re.compile(r"[^.\[\]]+(\.[^.\[\]]+|\[\d{1,9}\])*")
_PLAIN_SCALAR = re.compile(r"[-+]?[\w.][\w.+-]*")
_QUOTED_OR_NESTED = re.compile(r"""["'\[]|\{(?!\{)""")


def read_value(path: str, text: str) -> Document:
    """A value as it was typed after `--set PATH=`.

    Numbers, truth values, null, quoted text, [lists] and {mappings} are YAML. The rest is text as
    it stands, so that a prompt may hold `: ` or `#`.
    """
    if not (_PLAIN_SCALAR.fullmatch(text) or _QUOTED_OR_NESTED.match(text)):
        return Document(text)
    try:
        return parse_yaml(text)
    except BadInput as error:
        remedy = "If it is text, put it in quotes that reach failrate: --set \"PATH='[a] b'\"."
        raise BadInput(error.cause, remedy, file=f"--set {clip(path)}") from None


def with_settings(
    data: JsonObject, where: Where, settings: Mapping[str, Document]
) -> tuple[JsonObject, Where]:
    """The spec with a new value at each path. Build it under `blaming_settings`."""
    lines, typed = dict(where.document.lines), dict(where.document.typed)
    for number, (path, value) in enumerate(settings.items(), 1):
        try:
            if not _PATH.fullmatch(path):
                raise BadInput("this isn't a path.", "Join keys with dots: system.chat.model.")
            names = re.findall(r"[^.\[\]]+", path)
            if names[0] == "system" and names[1:]:
                data = {**data, "system": as_block(data.get("system"))}
                refuse_idle_label(data["system"], names[1], f"system.{{kind}}.{names[1]}")
                if names[2:] and names[1] not in {*SYSTEMS, *mapping(data["system"])}:
                    cause = f"`system` has no `{clip(names[1])}`, so this would only add a label."
                    raise BadInput(cause, suggest(names[1], SYSTEMS))
            data, keys, old = _put(data, names, value.data)
        except BadInput as error:
            error.file = f"--set {clip(path)}"
            raise
        lines, typed = without(lines, keys), without(typed, keys)
        typed |= {(*keys, *inner): text for inner, text in value.typed.items()}
        # No line of a file has a negative number, so this marks the flag that a value came from.
        lines[keys[: old + 1]] = -number
    return data, replace(where, document=replace(where.document, lines=lines, typed=typed))


@contextlib.contextmanager
def blaming_settings(settings: Mapping[str, Document]) -> Iterator[None]:
    """Have an error in a value that was set name its flag, and not the spec's file."""
    try:
        yield
    except BadInput as error:
        if error.line is not None and 0 < -error.line <= len(settings):
            error.file, error.line = f"--set {clip(list(settings)[-error.line - 1])}", None
        raise


def with_labels(system: Any, labels: Mapping[str, Any]) -> Any:
    """A `system` block with these labels."""
    for name in labels.keys() & {*SYSTEMS, "invalid_on"}:
        cause = f"`{name}` is a setting of the system, so it can't be a label's name."
        raise BadInput(cause, f"Choose another name, or use --set system.{name}=VALUE.")
    block = as_block(system)
    return {**block, **labels} if labels and isinstance(block, Mapping) else system


def refuse_idle_label(system: Any, key: str, instead: str) -> None:
    """Refuse a new key beside the system's kind that has the name of one of its settings."""
    if not isinstance(system, Mapping) or key in system:
        return
    for kind in system.keys() & set(SYSTEMS):
        if isinstance(system[kind], Mapping) and key in system[kind]:
            raise BadInput(
                f"here `{key}` would only be a label, and the system would stay the same.",
                f"Write it as {instead.replace('{kind}', kind)}.",
            )


def without(places: Mapping[KeyPath, T], keys: KeyPath) -> dict[KeyPath, T]:
    """A document's lines or spellings, less those at `keys` and below."""
    return {place: value for place, value in places.items() if place[: len(keys)] != keys}


def _put(held: Any, names: list[str], value: Any) -> tuple[Any, KeyPath, int]:
    """A copy with the value in it, the keys that lead there, and how many keys it had already."""
    name, *rest = names
    key: str | int = name
    if isinstance(held, (list, tuple)):
        if not (name.isdecimal() and int(name) < len(held)):
            cause = f"`{clip(name)}` isn't a place in a list of {plural(len(held), 'item')}."
            raise BadInput(cause, "Give a number, counted from 0, as in checks[0].")
        key, is_old = int(name), True
        copy: Any = list(held)
    elif held is None or isinstance(held, Mapping):
        copy = dict(held or {})
        is_old = name in copy
    else:
        cause = f"`{clip(name)}` can't be set inside {describe(held)}."
        raise BadInput(cause, "Set the whole value, with a shorter path.")
    if not rest:
        copy[key] = value
        return copy, (key,), 0
    copy[key], keys, old = _put(copy[key] if is_old else None, rest, value)
    return copy, (key, *keys), old + 1 if is_old else 0
