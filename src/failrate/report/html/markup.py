"""Build markup in which every plain string is text, whoever wrote it."""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TypeAlias

from failrate.jsondata import Json, dump_json
from failrate.redaction import redact
from failrate.text import clip, inert


class Html(str):
    """Markup that is ready. Joining or formatting it gives a plain string, which is text again."""

    __slots__ = ()


Content: TypeAlias = "str | Iterable[Content] | None"

_CODE = re.compile("`([^`]+)`")
_VOID = {"meta", "link", "input"}


def tag(name: str, /, *children: Content, **attributes: object) -> Html:
    """`name` may carry classes, as in `p.note`. In an attribute's name, `_` stands for `-`."""
    name, *classes = name.split(".")
    opening = f'{name} class="{_escaped(" ".join(classes))}"' if classes else name
    for key, value in attributes.items():
        if value is not None:
            opening += f' {key.replace("_", "-")}="{_escaped(str(value))}"'
    return Html(f"<{opening}>" if name in _VOID else f"<{opening}>{join(*children)}</{name}>")


def join(*children: Content) -> Html:
    """Empty children are skipped, so that `condition and tag(...)` can stand among them."""
    parts = []
    for child in filter(None, children):
        if isinstance(child, str):
            parts.append(child if isinstance(child, Html) else _escaped(child))
        else:
            parts.append(join(*child))
    return Html("".join(parts))


def prose(text: str) -> Html:
    """One of our own messages, in which `backticks` mark code."""
    parts = _CODE.split(redact(text))
    return join(tag("code", part) if at % 2 else part for at, part in enumerate(parts))


def short(text: str, limit: int = 200) -> str:
    """One line of a user's or a model's text. Keys are masked first, so that none is halved."""
    return clip(redact(text), limit)


def script_json(value: Json) -> bytes:
    """JSON on one line that can't end its `script` element, or open a comment in it."""
    return dump_json(value).replace(b"<", b"\\u003c")


def _escaped(text: str) -> str:
    text = inert(redact(text)).replace("&", "&amp;").replace('"', "&quot;")
    return text.replace("<", "&lt;").replace(">", "&gt;")
