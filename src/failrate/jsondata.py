"""Make strict JSON of whatever user code produces, and read JSON of unknown shape."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import hashlib
import math
import os
from collections.abc import Mapping, Sequence, Set
from decimal import Decimal
from typing import Any, TypeAlias

import orjson

Json: TypeAlias = Any
JsonObject: TypeAlias = dict[str, Any]

MAX_DEPTH = 100
MAX_SIZE = 16_000_000
"""Characters in one value: an output, an event or a snapshot."""

UNLIMITED = 1 << 40
"""A `limit` for what is already in memory, and must be kept whole."""

TRUNCATED = "[truncated by failrate"
"""How the mark on anything cut at a limit begins."""

_SIZE_OF_A_SCALAR = 8


def to_json(value: object, limit: int = MAX_SIZE) -> Json:
    """A strict-JSON copy of `value`. It never raises, so that no output costs a record.

    What JSON can't hold becomes text: NaN is "NaN", bytes are decoded, a lone surrogate is
    spelled out, and an unknown object is its repr. Anything past a limit is cut and marked.
    """
    if value is None or (type(value) is str and len(value) <= limit and value.isascii()):
        return value
    return _Converter(limit).convert(value, 0)


def to_json_whole(value: object, limit: int = MAX_SIZE) -> tuple[Json, bool]:
    """`to_json`, and whether the value fitted within the limits."""
    converter = _Converter(limit)
    return converter.convert(value, 0), not converter.cut


def copy_json(value: Json) -> Json:
    """A fresh copy of a value that is already strict JSON."""
    return orjson.loads(orjson.dumps(value)) if isinstance(value, (dict, list)) else value


def as_text(value: Json) -> str:
    """Text as it is, anything else as JSON."""
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def pretty(value: object) -> bytes:
    """The form in which JSON documents are stored and printed."""
    try:
        return orjson.dumps(value, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    except TypeError:
        return pretty(to_json(value, UNLIMITED))


def digest(value: Json) -> str:
    """A short hash that ignores the order of keys."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:16]


def dig(value: Json, *keys: str | int) -> Json:
    """What lies at these keys, or None if any step is absent or of another type."""
    for key in keys:
        if isinstance(key, str):
            value = value.get(key) if isinstance(value, dict) else None
        else:
            value = value[key] if isinstance(value, list) and value[key:] else None
    return value


def mapping(value: Json) -> JsonObject:
    """An optional block, which is empty if it is absent, null or of another type."""
    return value if isinstance(value, dict) else {}


def objects(value: Json) -> list[JsonObject]:
    """The objects in an optional list."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def as_list(value: Json) -> list[Json]:
    """What may be a list, one item, or null for none."""
    return value if isinstance(value, list) else [] if value is None else [value]


def is_too_deep(value: Json) -> bool:
    """Whether freshly parsed JSON nests deeper than `MAX_DEPTH`."""
    level = [value] if isinstance(value, (dict, list)) else []
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            for child in (parent.values() if type(parent) is dict else parent)
            if type(child) is dict or type(child) is list
        ]
        if not level:
            return False
    return True


class _Converter:
    def __init__(self, limit: int) -> None:
        self.room = limit
        self.cut = False
        self.open: set[int] = set()

    def convert(self, value: Any, depth: int) -> Json:
        kind = type(value)
        if kind is str:
            return self.text(value)
        self.room -= _SIZE_OF_A_SCALAR
        if value is None or kind is bool:
            return value
        if kind is int:
            return value if -(2**63) <= value < 2**64 else self.text(str(Decimal(value)))
        if kind is float:
            if math.isfinite(value):
                return value
            return "NaN" if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
        if id(value) in self.open:
            return "[circular reference]"
        if depth >= MAX_DEPTH:
            return self.mark(f"nested over {MAX_DEPTH} deep")
        self.open.add(id(value))
        try:
            if kind is dict:
                return self.mapping(value, depth)
            if kind is list or kind is tuple:
                return self.sequence(value, depth)
            return self.other(value, depth)
        except Exception:
            return self.text(_safe_repr(value))
        finally:
            self.open.discard(id(value))

    def mark(self, why: str) -> str:
        self.cut = True
        return f"{TRUNCATED}: {why}]"

    def text(self, value: str) -> str:
        room = max(self.room, 200)
        self.room -= len(value) + 2
        if len(value) > room:
            value = value[:room] + self.mark(f"{len(value) - room:,} more characters")
        if value.isascii():
            return value
        try:
            value.encode()
        except UnicodeEncodeError:
            paired = value.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
            return paired.encode(errors="backslashreplace").decode()
        return value

    def mapping(self, value: Mapping[Any, Any], depth: int) -> JsonObject:
        result: JsonObject = {}
        for index, (key, item) in enumerate(value.items()):
            if self.room < 0 and index >= 20:
                result[self.mark(f"{len(value) - index:,} more keys")] = None
                break
            name = as_text(self.convert(key, depth + 1))
            while name in result:
                name += "'"
            result[name] = self.convert(item, depth + 1)
        return result

    def sequence(self, value: Sequence[Any], depth: int) -> list[Json]:
        result: list[Json] = []
        for item in value:
            if self.room < 0:
                result.append(self.mark(f"{len(value) - len(result):,} more items"))
                break
            result.append(self.convert(item, depth + 1))
        return result

    def other(self, value: Any, depth: int) -> Json:
        if isinstance(value, enum.Enum):
            return self.convert(value.value, depth + 1)
        if isinstance(value, str):
            return self.text(str.__str__(value))
        if isinstance(value, (bytes, bytearray, memoryview)):
            return self.text(bytes(value).decode(errors="backslashreplace"))
        if isinstance(value, int):
            return self.convert(int(value), depth)
        if isinstance(value, (float, Decimal)):
            return self.convert(float(value), depth)
        if isinstance(value, (datetime.date, datetime.time)):
            return value.isoformat()
        if isinstance(value, os.PathLike):
            return self.convert(os.fspath(value), depth)
        if isinstance(value, type):
            return self.text(_safe_repr(value))
        if dataclasses.is_dataclass(value):
            names = [field.name for field in dataclasses.fields(value)]
            return self.mapping({name: getattr(value, name) for name in names}, depth)
        if isinstance(value, Mapping):
            return self.mapping(value, depth)
        if isinstance(value, Set):
            return self.sequence(sorted(value, key=_safe_repr), depth)
        if isinstance(value, Sequence):
            return self.sequence(value, depth)
        for method in ("model_dump", "tolist", "to_dict"):
            if callable(getattr(type(value), method, None)):
                return self.convert(getattr(value, method)(), depth + 1)
        if type(value).__module__ == "uuid":
            return str(value)
        return self.text(_safe_repr(value))


def _safe_repr(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return f"<{type(value).__name__} object>"
