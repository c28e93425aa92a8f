"""Fill the `{{ ... }}` in a spec's values. What is filled in is never expanded again."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from failrate.errors import BadInput
from failrate.jsondata import Json, as_text, to_json
from failrate.text import clip, suggest

Names: TypeAlias = Mapping[str, Any]
Filler: TypeAlias = Callable[[Names], Json]

# Nearly every template is a plain path, which isn't worth the import of Jinja.
_PATH = re.compile(
    r"\{\{\s*(?!(?:[Tt]rue|[Ff]alse|[Nn]one)\b)([A-Za-z]\w*(?:\.\w+|\[\d+\])*)\s*\}\}"
)


class Template:
    """A JSON value whose strings may hold sandboxed Jinja."""

    def __init__(self, value: Json) -> None:
        self.value = value
        self.names: set[str] = set()
        """The top-level names that it asks for."""
        self.constant = True
        self._fill = self._compile(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return Template, (self.value,)

    def render(self, **names: Any) -> Json:
        """A fresh value. A string that is exactly one `{{ expression }}` keeps that one's type."""
        return self._fill(names)

    def _compile(self, value: Json) -> Filler:
        if isinstance(value, Mapping):
            pairs = [(self._compile(key), self._compile(item)) for key, item in value.items()]
            return lambda names: {as_text(key(names)): item(names) for key, item in pairs}
        if isinstance(value, (list, tuple)):
            items = [self._compile(item) for item in value]
            return lambda names: [item(names) for item in items]
        if not is_template(value):
            return lambda names: value
        self.constant = False
        pieces = _PATH.split(value)
        if any(is_template(text) or text.endswith("{") for text in pieces[::2]):
            from failrate.experiment.sandbox import compile_jinja

            fill, used = compile_jinja(value)
            self.names |= used
            return fill
        return self._compile_paths(pieces[::2], pieces[1::2])

    def _compile_paths(self, texts: list[str], paths: list[str]) -> Filler:
        steps = [re.findall(r"\w+", path) for path in paths]
        self.names.update(keys[0] for keys in steps)
        if texts == ["", ""]:
            return lambda names: _follow(names, steps[0])
        rest = list(zip(steps, texts[1:], strict=True))
        return lambda names: texts[0] + "".join(as_text(_follow(names, k)) + t for k, t in rest)


def is_template(value: object) -> bool:
    return isinstance(value, str) and ("{{" in value or "{%" in value)


def _follow(names: Names, keys: list[str]) -> Json:
    value: Any = names
    for depth, key in enumerate(keys):
        if dataclasses.is_dataclass(value):
            value = vars(value)
        if isinstance(value, Mapping) and key in value:
            value = value[key]
        elif isinstance(value, (list, tuple)) and key.isdecimal() and int(key) < len(value):
            value = value[int(key)]
        else:
            raise _undefined(keys, depth, value)
    return to_json(value)


def _undefined(keys: list[str], depth: int, holder: object) -> BadInput:
    if isinstance(holder, Mapping):
        remedy = suggest(keys[depth], map(str, holder))
    else:
        remedy = f"`{'.'.join(keys[:depth])}` is {clip(as_text(to_json(holder)), 60)}."
    return BadInput(f"`{{{{ {'.'.join(keys)} }}}}` has no value.", remedy)
