"""Find the parts of an input to change, whether it is text, a structure or a conversation."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

from failrate.jsondata import Json

_REQUEST_KEYS = (
    *("message", "prompt", "question", "query", "request", "instruction", "task"),
    *("text", "content", "input"),
)
_ROLES = ("user", "assistant", "system", "developer", "tool")


class Place(NamedTuple):
    """One value inside a mapping or a list."""

    holder: Any
    key: str | int

    @property
    def value(self) -> Json:
        return self.holder[self.key]

    def put(self, value: Json) -> None:
        self.holder[self.key] = value


def whole(input: Json) -> Place:
    """The input itself as a place, so that bare text is changed like any other."""
    return Place([input], 0)


def at_path(root: Place, path: str) -> list[Place]:
    """The places that a dotted path names. In a list it picks an item by number, or means each."""
    path = path.replace("[", ".").replace("]", "").strip(".") if "[" in path else path
    found = list(_follow(root.value, path))
    return found or list(_follow(root.value, path.removeprefix("input.")))


def _follow(value: Json, path: str) -> Iterator[Place]:
    head, _, rest = path.partition(".")
    if isinstance(value, dict):
        if path in value:
            yield Place(value, path)
        elif head in value and rest:
            yield from _follow(value[head], rest)
    elif isinstance(value, list):
        if not head.isdecimal():
            for item in value:
                yield from _follow(item, path)
        elif int(head) < len(value):
            yield from _follow(value[int(head)], rest) if rest else [Place(value, int(head))]


def texts(place: Place) -> Iterator[Place]:
    """Every text within a place. Of chat messages, only what the user said counts."""
    value = place.value
    if isinstance(value, str):
        yield place
    elif isinstance(value, list):
        for index in range(len(value)):
            yield from texts(Place(value, index))
    elif isinstance(value, dict):
        keys = list(value)
        if _is_message(value):
            keys = ["content"] if value["role"] == "user" else []
        for key in keys:
            yield from texts(Place(value, key))


def prose(root: Place) -> list[Place]:
    """The texts that a person wrote, as opposed to ids and codes, which have no spaces."""
    found = list(texts(root))
    turns = root.value if isinstance(root.value, list) else None
    written = [
        place
        for place in found
        if place.key in _REQUEST_KEYS or place.holder is turns or len(place.value.split()) > 1
    ]
    return written or found


def request(root: Place, field: str | None) -> Place | None:
    """The one text that holds the user's request."""
    if field is not None:
        return next((text for place in at_path(root, field) for text in texts(place)), None)
    value = root.value
    if isinstance(value, list) and value:
        # Earlier messages are history, whereas a script's first turn opens with the request.
        history = any(_is_message(item) and item["role"] == "assistant" for item in value)
        order = reversed(range(len(value))) if history else range(len(value))
        return next(filter(None, (request(Place(value, index), None) for index in order)), None)
    if isinstance(value, dict) and isinstance(value.get("messages"), list):
        return request(Place(value, "messages"), None)
    found = prose(root)
    for key in _REQUEST_KEYS:
        for place in found:
            if place.key == key:
                return place
    return max(found, key=lambda place: len(place.value), default=None)


def _is_message(value: Json) -> bool:
    return isinstance(value, dict) and value.get("role") in _ROLES and "content" in value
