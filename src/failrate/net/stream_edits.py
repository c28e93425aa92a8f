"""Replace text in a JSON reply or a stream of JSON, even where it is split over several events."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from typing import Any

from failrate.jsondata import Json, dump_json, load_json
from failrate.redaction import MASK, any_secret, redact_bytes

IN_PIECES = (
    "content",
    "delta",
    "text",
    "arguments",
    "partial_json",
    "reasoning",
    "reasoning_content",
    "thinking",
)
"""The keys under which a model's stream sends a text a piece at a time."""

_PIECE = re.compile(rf'"(?:{"|".join(IN_PIECES)})": ?"((?:[^"\\]++|\\.)*+)'.encode())
_LINE = re.compile(rb"^(data: ?)?([{\[][^\r\n]*)", re.MULTILINE)
_POSITIONS = ("index", "output_index", "content_index")

Place = tuple[Any, Any]
"""A list or a mapping, and an index or a key in it."""


def edited(reply: bytes, edit: Callable[[list[Place]], bool]) -> bytes:
    """A reply after `edit`, which changes values in place and says whether it did.

    It is called with each list of places that hold the same field, in the order of the events.
    """
    whole = parsed(reply)
    if whole is None:
        events = [parsed(line[2]) for line in _LINE.finditer(reply)]
    else:
        events = whole if isinstance(whole, list) else [whole]
    fields: dict[tuple[str, ...], list[Place]] = {}
    for event in events:
        for name, place in _leaves(event, ()):
            fields.setdefault(name, []).append(place)
    if not sum(map(edit, fields.values())):
        return reply
    if whole is not None:
        return dump_json(whole)
    left = iter(events)

    def written(line: re.Match[bytes]) -> bytes:
        event = next(left)
        return line[0] if event is None else (line[1] or b"") + dump_json(event)

    return _LINE.sub(written, reply)


def replace_across(places: list[Place], finder: re.Pattern[str], new: Callable[[str], str]) -> bool:
    """Replace each match in the joined texts. Its replacement goes whole into its first piece."""
    places = [(holder, key) for holder, key in places if isinstance(holder[key], str)]
    pieces = [holder[key] for holder, key in places]
    text = "".join(pieces)
    if not (matches := list(finder.finditer(text))):
        return False
    characters = list(text)
    for found in matches:
        characters[found.start() : found.end()] = [new(found[0])] + [""] * (len(found[0]) - 1)
    start = 0
    for (holder, key), piece in zip(places, pieces, strict=True):
        holder[key] = "".join(characters[start : start + len(piece)])
        start += len(piece)
    return True


def without_keys(reply: bytes, thorough: bool = False) -> bytes:
    """A reply with keys masked, also those that a stream sends a few characters at a time.

    Parsing every event is slow. Unless `thorough`, it is done only if a model's pieces, joined in
    the order that they came, hold a key.
    """
    if (finder := any_secret()) is None:
        return reply
    if not thorough:
        joined = b"".join(_PIECE.findall(reply))
        thorough = redact_bytes(joined) != joined
    if thorough:
        reply = edited(reply, lambda places: replace_across(places, finder, lambda key: MASK))
    return redact_bytes(reply)


def parsed(data: bytes) -> Json:
    """None if it isn't JSON."""
    try:
        return load_json(data, lenient=True, limit_depth=True)
    except ValueError:
        return None


def _leaves(value: Json, field: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], Place]]:
    """Each scalar's place, with a name that the pieces of one streamed text share."""
    if isinstance(value, dict):
        field += tuple(f"{key}={value[key]}" for key in _POSITIONS if key in value)
        field += (str(value["type"]),) if str(value.get("type")).startswith("response.") else ()
    if isinstance(value, (dict, list)):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if isinstance(item, (dict, list)):
                yield from _leaves(item, (*field, str(key)))
            else:
                yield (*field, str(key)), (value, key)
