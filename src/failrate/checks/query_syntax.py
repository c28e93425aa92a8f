"""Rewrite an expression as people type it into JMESPath, with a case's values as literals."""

from __future__ import annotations

import re
from collections.abc import Mapping

from failrate.experiment.templates import Template
from failrate.jsondata import Json, as_text, dump_json

_TEMPLATE = r"\{\{.*?\}\}"
_TOKEN = re.compile(
    rf"(?P<template>{_TEMPLATE})"
    rf"|(?P<quoted>(?P<quote>['\"`])(?:{_TEMPLATE}|\\.|(?!(?P=quote))[^\\])*+(?P=quote))"
    r"|(?P<index>\[[-\d:\s]*\])"
    r"|(?P<word>[A-Za-z_]\w*)"
    r"|(?P<number>-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)",
    re.DOTALL,
)
_CONSTANTS = {"true": "true", "false": "false", "null": "null", "none": "null"}
_OPERATORS = {"and": "&&", "or": "||"}


def to_jmespath(expression: str, names: Mapping[str, Json] | None) -> str:
    """The expression as strict JMESPath. Without `names`, it is good only for checking syntax.

    Plain JMESPath reads `true`, `null` and `"text"` as keys. They are never there, so a
    comparison with one is a comparison with null, and may pass for the wrong reason.
    """

    def value_of(template: str) -> Json:
        return 0 if names is None else Template(template).render(**names)

    def rewrite(token: re.Match[str]) -> str:
        text, kind = token[0], token.lastgroup
        before, after = expression[: token.start()].rstrip(), expression[token.end() :].lstrip()
        is_key = before.endswith(".") or after.startswith((".", ":"))
        if kind == "template":
            value = value_of(text)
            if before.endswith("[") and after.startswith("]") and type(value) is int:
                return str(value)
            return _json(as_text(value)) if is_key else _literal(value)
        if kind == "quoted":
            compared = before.endswith(("=", "<", ">")) and not after.startswith((".", "["))
            return _quoted(text, value_of, compared)
        if kind == "number":
            return _json(text) if before.endswith(".") else f"`{text}`"
        if kind == "word" and not is_key:
            if text.lower() in _CONSTANTS:
                return f"`{_CONSTANTS[text.lower()]}`"
            return _OPERATORS.get(text, text)
        return text

    return _TOKEN.sub(rewrite, expression)


def _quoted(text: str, value_of: Json, compared: bool) -> str:
    quote, inside = text[0], text[1:-1]
    if "{{" in inside:
        value = value_of(inside.strip('"') if quote == "`" else inside)
        if quote == "`":
            return _literal(as_text(value) if inside.startswith('"') else value)
        return _literal(as_text(value)) if quote == "'" or compared else _json(as_text(value))
    return "`" + text.replace("`", "\\u0060") + "`" if quote == '"' and compared else text


def _json(value: Json) -> str:
    return dump_json(value).decode()


def _literal(value: Json) -> str:
    return "`" + _json(value).replace("`", "\\u0060") + "`"
