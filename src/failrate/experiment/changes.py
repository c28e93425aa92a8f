"""What differs between two snapshots: the `changes` in a trial's evidence.

A change is `{"change": "added" | "removed" | "modified", "path": [keys], "before", "after"}`.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator

from failrate.jsondata import TRUNCATED, Json, JsonObject, as_text, is_big_integer, to_json
from failrate.redaction import redact_json

MAX_CHANGES = 10_000
MAX_VALUE = 1_000
"""Characters of a changed value. The snapshots hold more of it."""

UNLISTED = "unlisted"
"""The kind of the entry that stands for all changes past the limit."""


def identical(left: Json, right: Json) -> bool:
    """Equal as JSON values, where true is not 1.

    An integer past 64 bits equals its digits as text, which is how a spec and older runs hold it.
    """
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(identical(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(identical, left, right))
    if left == right:
        return isinstance(left, bool) == isinstance(right, bool)
    number, text = (right, left) if isinstance(left, str) else (left, right)
    return is_big_integer(number) and str(number) == text


def members(value: Json) -> JsonObject | None:
    """The parts of a value by name. Rows in a list go by their `id`, other items by position."""
    if isinstance(value, dict):
        return value
    if not isinstance(value, list):
        return None
    rows = {as_text(row["id"]): row for row in value if isinstance(row, dict) and "id" in row}
    return rows if len(rows) == len(value) else {str(at): item for at, item in enumerate(value)}


def differences(before: Json, after: Json, path: tuple[str, ...] = ()) -> Iterator[JsonObject]:
    if identical(before, after):
        return
    old, new = members(before), members(after)
    if old is None or new is None or type(before) is not type(after) or identical(old, new):
        yield change(path, before=before, after=after)
        return
    for key, item in old.items():
        if key in new:
            yield from differences(item, new[key], (*path, key))
        else:
            yield change((*path, key), before=item)
    for key, item in new.items():
        if key not in old:
            yield change((*path, key), after=item)


def change(path: Iterable[str], **sides: Json) -> JsonObject:
    """One entry, given `before`, `after` or both."""
    kind = "modified" if len(sides) == 2 else "added" if "after" in sides else "removed"
    values = {side: to_json(redact_json(value), MAX_VALUE) for side, value in sides.items()}
    return {"change": kind, "path": list(path), **values}


def bounded(changes: Iterable[JsonObject]) -> list[JsonObject]:
    """The first changes, and for the rest one entry with the path that they all share."""
    listed: list[JsonObject] = []
    shared: list[str] = []
    more = 0
    for entry in changes:
        if len(listed) < MAX_CHANGES:
            listed.append(entry)
            continue
        shared = shared if more else list(entry["path"])
        while entry["path"][: len(shared)] != shared:
            shared.pop()
        more += 1
    if more:
        note = f"{TRUNCATED}: {more:,} more changes]"
        listed.append({"change": UNLISTED, "path": shared, "after": note})
    return listed


def omitted(what: str, content: bytes) -> str:
    """The mark for something left out of a snapshot. Its hash shows whether that changed."""
    return f"{TRUNCATED}: {what}, sha256 {hashlib.sha256(content).hexdigest()[:16]}]"


def is_cut(value: Json) -> bool:
    """Whether a list or a mapping ends with the mark of a limit."""
    if not isinstance(value, (dict, list)) or not value:
        return False
    last = next(reversed(value))
    return isinstance(last, str) and last.startswith(TRUNCATED)
