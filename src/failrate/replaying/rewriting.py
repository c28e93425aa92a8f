"""Edits to bodies: this run's values in a replayed reply, and a fresh seed in a live request."""

from __future__ import annotations

import random
import re
from collections.abc import Iterator, Mapping
from typing import Any

from failrate.jsondata import Json, dump_json, load_json, mapping

_LINE = re.compile(rb"^(data: ?)?([{\[][^\r\n]*)", re.MULTILINE)
_IN_PIECES = frozenset(
    {"arguments", "content", "delta", "partial_json", "reasoning", "reasoning_content", "text"}
)
"""The keys under which a stream sends a text a piece at a time."""
_SIGNED = "thinking"
"""Anthropic refuses a thinking block that comes back changed."""
_POSITIONS = ("index", "output_index", "content_index")
_SHORTEST_NUMBER = 6
"""Digits. A shorter number in a reply may be a count of tokens that happens to be equal."""

_Place = tuple[Any, Any]
"""A list or a mapping, and an index or a key in it."""


def with_values(reply: bytes, values: Mapping[str, str]) -> bytes:
    """A reply, plain or streamed, with each recorded value replaced by the one it maps to.

    A stream keeps its events. A value that is split over several goes whole into the first.
    """
    if not values:
        return reply
    choices = "|".join(map(_as_a_word, sorted(values, key=len, reverse=True)))
    finder = re.compile(choices)
    if (whole := _parsed(reply)) is not None:
        chunks = whole if isinstance(whole, list) else [whole]
        return dump_json(whole) if _replace(chunks, finder, values) else reply
    events = [_parsed(line[2]) for line in _LINE.finditer(reply)]
    if not _replace(events, finder, values):
        return reply
    edited = iter(events)

    def written(line: re.Match[bytes]) -> bytes:
        event = next(edited)
        return line[0] if event is None else (line[1] or b"") + dump_json(event)

    return _LINE.sub(written, reply)


def _as_a_word(value: str) -> str:
    """A pattern for the value where it isn't part of a longer word. JSON's `\\n` ends a word."""
    before = r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt]))" if value[0].isalnum() else ""
    return before + re.escape(value) + ("(?![0-9A-Za-z])" if value[-1].isalnum() else "")


def _parsed(data: bytes) -> Json:
    try:
        return load_json(data, lenient=True, limit_depth=True)
    except ValueError:
        return None


def _replace(chunks: list[Json], finder: re.Pattern[str], values: Mapping[str, str]) -> bool:
    """Edit the chunks in place, and say whether anything changed."""
    texts: dict[object, list[_Place]] = {}
    changed = False
    for chunk in chunks:
        for channel, (holder, key) in _leaves(chunk, ()):
            leaf = holder[key]
            if isinstance(leaf, str):
                name = channel if key in _IN_PIECES else object()
                texts.setdefault(name, []).append((holder, key))
            elif len(str(leaf)) >= _SHORTEST_NUMBER and str(leaf) in values:
                new = values[str(leaf)]
                holder[key], changed = _parsed(new.encode()) or new, True
    for places in texts.values():
        changed = _replace_across(places, finder, values) or changed
    return changed


def _leaves(value: Json, channel: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], _Place]]:
    """Each scalar's place, with a name that the pieces of one streamed text share."""
    if isinstance(value, dict):
        channel += tuple(f"{key}={value[key]}" for key in _POSITIONS if key in value)
        channel += (str(value["type"]),) if str(value.get("type")).startswith("response.") else ()
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, (dict, list)):
                yield from _leaves(item, (*channel, str(key)))
            elif key != _SIGNED:
                yield (*channel, str(key)), (value, key)


def _replace_across(
    places: list[_Place], finder: re.Pattern[str], values: Mapping[str, str]
) -> bool:
    pieces = [holder[key] for holder, key in places]
    text = "".join(pieces)
    if not (matches := list(finder.finditer(text))):
        return False
    characters = list(text)
    for found in matches:
        characters[found.start() : found.end()] = [values[found[0]]] + [""] * (len(found[0]) - 1)
    start = 0
    for (holder, key), piece in zip(places, pieces, strict=True):
        holder[key] = "".join(characters[start : start + len(piece)])
        start += len(piece)
    return True


def with_fresh_seed(request: bytes, salt: int) -> bytes:
    """A request whose sampling seed, if it has one, is another. Equal seeds stay equal."""
    body = mapping(_parsed(request)) if b"seed" in request else {}
    for holder in (body, mapping(body.get("options")), mapping(body.get("generationConfig"))):
        for key in ("seed", "random_seed"):
            if type(holder.get(key)) is int:
                holder[key] = random.Random(f"{salt} {holder[key]}").getrandbits(31)
                return dump_json(body)
    return request
