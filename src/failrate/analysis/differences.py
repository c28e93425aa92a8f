"""What differs between two snapshots of an environment."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from failrate.jsondata import Json

ABSENT = object()
"""Stands for the side on which a key or an item doesn't exist, since None is a value."""


class Difference(NamedTuple):
    path: str
    before: Json
    after: Json


def differences(before: Json, after: Json, path: str = "") -> Iterator[Difference]:
    """The deepest places at which the two differ."""
    if isinstance(before, dict) and isinstance(after, dict):
        for key in {**before, **after}:
            inner = f"{path}.{key}" if path else key
            yield from differences(before.get(key, ABSENT), after.get(key, ABSENT), inner)
    elif isinstance(before, list) and isinstance(after, list):
        yield from _list_differences(before, after, path)
    elif before != after or isinstance(before, bool) != isinstance(after, bool):
        yield Difference(path, before, after)


def _list_differences(before: list[Json], after: list[Json], path: str) -> Iterator[Difference]:
    """A shared tail is set aside, so that one item put in or taken out is one difference."""
    old, new = len(before), len(after)
    while old != new and old and new and before[old - 1] == after[new - 1]:
        old, new = old - 1, new - 1
    for index in range(max(old, new)):
        yield from differences(
            before[index] if index < old else ABSENT,
            after[index] if index < new else ABSENT,
            f"{path}[{index}]",
        )
