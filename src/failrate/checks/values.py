"""Read and compare outputs as their author meant them, whether they came as data or as text."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import Final

from failrate.checks.reading import as_seen, as_written, is_exact
from failrate.experiment.changes import identical
from failrate.jsondata import Json, as_text, dump_json, load_json, to_json
from failrate.redaction import redact
from failrate.text import clip

MISSING: Final = object()
"""No value at all, which is not the same as null."""

_FENCE = re.compile(r"(`{3,}|~{3,})(?i:json\w?)?")


def _insides(text: str) -> list[str]:
    """What a Markdown code block may hold: from its second line, or else from its first."""
    if not (opening := _FENCE.match(text)):
        return [text]
    fence, rest = opening[1], text[opening.end() :]
    inside = rest.rstrip(fence[0]) if rest.endswith(fence) else rest  # It needn't be closed.
    return [inside.partition("\n")[2], inside]


def unfenced(text: str) -> str:
    """What the one code block that is all of `text` holds, or else the text."""
    return next(filter(None, _insides(text.removeprefix("\ufeff").strip())), "")


def json_in(text: str, *, fenced: bool = True) -> Json:
    """The JSON that is the whole of `text`, or of the one code block that it is; else MISSING."""
    text = text.removeprefix("\ufeff").strip()
    for reading in _insides(text) if fenced else (text,):
        with contextlib.suppress(ValueError):
            return to_json(load_json(reading))
    return MISSING


def structured(value: Json) -> Json:
    """The mapping or list that a text spells out. Any other value is returned as it is."""
    if isinstance(value, str) and value.lstrip("\ufeff \t\r\n")[:1] in ("{", "[", "`", "~"):
        parsed = json_in(value)
        if isinstance(parsed, (dict, list)):
            return parsed
    return value


def same(wanted: Json, got: Json, ignore_case: bool = False) -> bool:
    """Equal but for surrounding space, or for one of them being the other written as JSON.

    A command can only print, and a spreadsheet's cell can only hold text, so "4" stands for 4.
    """
    if isinstance(wanted, str) and isinstance(got, str):
        if _reads_the_same(wanted.strip(), got.strip(), ignore_case):
            return True
        wanted = structured(wanted)
        return not isinstance(wanted, str) and _alike(wanted, structured(got))
    if isinstance(wanted, str):
        wanted = _as_data(wanted, got)
    elif isinstance(got, str):
        got = _as_data(got, wanted)
    return _alike(wanted, got)


def _as_data(text: str, other: Json) -> Json:
    if not isinstance(other, (dict, list)):
        text = as_seen(text, ignore_case=isinstance(other, bool))
    return json_in(text)


def _reads_the_same(wanted: str, got: str, ignore_case: bool = False) -> bool:
    if is_exact(wanted):
        return as_written(wanted, ignore_case) == as_written(got, ignore_case)
    seen = as_seen(got, ignore_case)
    return as_written(wanted, ignore_case) == (seen.strip() if got == got.strip() else seen)


def _alike(wanted: Json, got: Json) -> bool:
    """Equal as JSON values, with each text as a reader sees it."""
    if isinstance(wanted, dict) and isinstance(got, dict):
        return wanted.keys() == got.keys() and all(_alike(wanted[key], got[key]) for key in got)
    if isinstance(wanted, list) and isinstance(got, list):
        return len(wanted) == len(got) and all(map(_alike, wanted, got))
    both_text = isinstance(wanted, str) and isinstance(got, str)
    return identical(wanted, got) or (both_text and _reads_the_same(wanted, got))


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
