"""Jinja in a sandbox, for the templates that are more than a plain path."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.sandbox import ImmutableSandboxedEnvironment

from failrate.errors import BadInput
from failrate.jsondata import MAX_SIZE, Json, as_text, to_json
from failrate.text import clip

_ONE_EXPRESSION = re.compile(r"\{\{-?((?:(?!\}\}|\{\{).)*?)-?\}\}", re.DOTALL)
_MAX_POWER_BITS = 10_000


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"*", "**"})

    def getattr(self, obj: Any, attribute: str) -> Any:
        # Data comes first: `input.items` is the user's key, not the method of a dict.
        if isinstance(obj, Mapping) and attribute in obj:
            return obj[attribute]
        return super().getattr(obj, attribute)

    def call_binop(self, context: Any, operator: str, left: Any, right: Any) -> Any:
        if operator == "**":
            too_big = isinstance(left, int) and left.bit_length() * right > _MAX_POWER_BITS
        else:
            sizes = [len(side) for side in (left, right) if isinstance(side, (str, list, tuple))]
            counts = [side for side in (left, right) if isinstance(side, int)]
            too_big = bool(sizes and counts) and sizes[0] * counts[0] > MAX_SIZE
        if too_big:
            raise OverflowError(f"the result of {operator} would be too large")
        return super().call_binop(context, operator, left, right)


def _plain(value: Any) -> Json:
    _require_defined(value)
    return to_json(list(value) if hasattr(value, "__next__") else value)


def _require_defined(value: Any) -> None:
    if isinstance(value, jinja2.Undefined):
        str(value)  # A strict undefined raises here, naming what is missing.
    elif isinstance(value, (dict, list, tuple)):
        for item in value.values() if isinstance(value, dict) else value:
            _require_defined(item)


_JINJA = _Sandbox(
    undefined=jinja2.StrictUndefined,
    keep_trailing_newline=True,
    finalize=lambda value: as_text(_plain(value)),
    comment_start_string="{#\0",  # No comments: `{#` is ordinary text in prompts and patterns.
)
_JINJA.filters["regex_escape"] = lambda value: re.escape(as_text(_plain(value)))


def compile_jinja(source: str) -> tuple[Callable[[Mapping[str, Any]], Json], set[str]]:
    """A function that fills `source`, and the names that it uses."""
    try:
        names = meta.find_undeclared_variables(_JINJA.parse(source))
        run: Callable[..., Any]
        if whole := _ONE_EXPRESSION.fullmatch(source):
            run = _JINJA.compile_expression(whole[1], undefined_to_none=False)
        else:
            run = _JINJA.from_string(source).render
    except (jinja2.TemplateError, RecursionError) as error:
        raise BadInput(
            f"`{clip(source, 60)}` isn't a valid template: {str(error).rstrip('.')}.",
            "For literal braces, put the text between {% raw %} and {% endraw %}.",
        ) from None

    def fill(values: Mapping[str, Any]) -> Json:
        try:
            return _plain(run(**values))
        except Exception as error:
            raise BadInput(
                f"the template `{clip(source, 60)}` can't be filled: {clip(str(error))}.",
                f"It can use: {', '.join(values)}.",
            ) from None

    return fill, names
