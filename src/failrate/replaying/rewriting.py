"""Edits to bodies: this run's values in a replayed reply, and a fresh seed in a live request."""

from __future__ import annotations

import random
import re
from collections.abc import Mapping

from failrate.jsondata import dump_json, mapping
from failrate.net.stream_edits import IN_PIECES, Place, edited, parsed, replace_across

_SIGNED = "thinking"
"""Anthropic refuses a thinking block that comes back changed."""
_SHORTEST_NUMBER = 6
"""Digits. A shorter number in a reply may be a count of tokens that happens to be equal."""


def with_values(reply: bytes, values: Mapping[str, str]) -> bytes:
    """A reply, plain or streamed, with each recorded value replaced by the one it maps to.

    A stream keeps its events. A value that is split over several goes whole into the first.
    """
    if not values:
        return reply
    choices = "|".join(map(_as_a_word, sorted(values, key=len, reverse=True)))
    finder = re.compile(choices)

    def edit(places: list[Place]) -> bool:
        if (name := places[0][1]) == _SIGNED:
            return False
        texts = [places] if name in IN_PIECES else [[place] for place in places]
        changed = sum(replace_across(text, finder, values.__getitem__) for text in texts)
        for holder, key in places:
            number = "" if isinstance(holder[key], str) else str(holder[key])
            if len(number) >= _SHORTEST_NUMBER and number in values:
                holder[key], changed = parsed(values[number].encode()) or values[number], True
        return bool(changed)

    return edited(reply, edit)


def _as_a_word(value: str) -> str:
    """A pattern for the value where it isn't part of a longer word. JSON's `\\n` ends a word."""
    before = r"(?:(?<![0-9A-Za-z])|(?<=\\[nrt]))" if value[0].isalnum() else ""
    return before + re.escape(value) + ("(?![0-9A-Za-z])" if value[-1].isalnum() else "")


def with_fresh_seed(request: bytes, salt: int) -> bytes:
    """A request whose sampling seed, if it has one, is another. Equal seeds stay equal."""
    body = mapping(parsed(request)) if b"seed" in request else {}
    for holder in (body, mapping(body.get("options")), mapping(body.get("generationConfig"))):
        for key in ("seed", "random_seed"):
            if type(holder.get(key)) is int:
                holder[key] = random.Random(f"{salt} {holder[key]}").getrandbits(31)
                return dump_json(body)
    return request
