"""Read and compare outputs as their author meant them, whether they came as data or as text."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from typing import Final

from failrate.experiment.changes import identical
from failrate.jsondata import Json, as_text, dump_json, load_json, to_json
from failrate.redaction import redact
from failrate.text import clip

MISSING: Final = object()
"""No value at all, which is not the same as null."""

_OPENING_FENCE = re.compile(r"```(?:json\w?)?", re.IGNORECASE)


def json_in(text: str, *, fenced: bool = True) -> Json:
    """The JSON that is the whole of `text`, or of the one code block that it is; else MISSING."""
    text = text.removeprefix("\ufeff").strip()
    if fenced and text.endswith("```") and (fence := _OPENING_FENCE.match(text)):
        text = text[fence.end() : -3]
    try:
        value = load_json(text)
    except ValueError:
        return MISSING
    return to_json(value)


def structured(value: Json) -> Json:
    """The mapping or list that a text spells out. Any other value is returned as it is."""
    if isinstance(value, str) and value.lstrip("\ufeff \t\r\n")[:1] in ("{", "[", "`"):
        parsed = json_in(value)
        if isinstance(parsed, (dict, list)):
            return parsed
    return value


def normal(text: str, ignore_case: bool = False) -> str:
    """One spelling for line ends and accented letters."""
    text = unicodedata.normalize("NFC", text.replace("\r\n", "\n"))
    return text.casefold() if ignore_case else text


def same(wanted: Json, got: Json, ignore_case: bool = False) -> bool:
    """Equal but for surrounding space, or for one of them being the other written as JSON.

    A command can only print, and a spreadsheet's cell can only hold text, so "4" stands for 4.
    """
    if isinstance(wanted, str) and isinstance(got, str):
        if normal(wanted, ignore_case).strip() == normal(got, ignore_case).strip():
            return True
        wanted = structured(wanted)
        return not isinstance(wanted, str) and identical(wanted, structured(got))
    if isinstance(wanted, str):
        wanted, got = got, wanted
    if isinstance(got, str):
        got = json_in(got.lower() if isinstance(wanted, bool) else got)
    return identical(wanted, got)


def includes(wanted: Json, got: Json) -> bool:
    """Like `same`, but a mapping may hold more keys than those that are wanted."""
    if isinstance(wanted, dict):
        got = structured(got)
        return isinstance(got, dict) and all(
            key in got and includes(item, got[key]) for key, item in wanted.items()
        )
    if isinstance(wanted, list) and isinstance(got, list):
        return len(wanted) == len(got) and all(map(includes, wanted, got))
    return same(wanted, got)


def parts(value: Json) -> Iterator[Json]:
    """A value, and every key and value inside it."""
    yield value
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from parts(item)


def shown(value: Json, limit: int = 100) -> str:
    """A value for a reason: one clipped line, with text in quotes so that "4" isn't 4."""
    if value is MISSING:
        return "nothing"
    text = redact(as_text(value))
    if isinstance(value, str):
        text = dump_json(text[: limit + 1]).decode()
        if '\\"' in text and "'" not in text:
            text = "'" + text[1:-1].replace('\\"', '"') + "'"
    return text if len(text) <= limit else clip(text[: limit - 1], limit) + "…"


def contrast(left: Json, right: Json, limit: int = 100) -> tuple[str, str]:
    """Two values for a reason. Long texts are shown where they first differ."""
    if isinstance(left, str) and isinstance(right, str):
        pairs = enumerate(zip(left, right, strict=False))
        at = next((at for at, (a, b) in pairs if a != b), min(len(left), len(right)))
        if at > limit - 20:
            return shown_around(left, at, at), shown_around(right, at, at)
    return shown(left, limit), shown(right, limit)


def shown_around(text: str, start: int, end: int) -> str:
    """The part of a long text in which something was found."""
    if redact(text) != text:
        return shown(text)  # A cut could go through a key, and leave half of it unmasked.
    first, last = max(start - 30, 0), min(end + 30, start + 90)
    return shown("…" * (first > 0) + text[first:last] + "…" * (last < len(text)), 140)
