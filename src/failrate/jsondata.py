"""JSON: the one reader and writer, conversion from Python objects, and safe lookups."""

from __future__ import annotations

import dataclasses
import datetime
import enum
import hashlib
import json
import math
import numbers
import os
import re
from collections.abc import Callable, Mapping, Sequence, Set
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

MAX_DIGITS = 4300
"""Digits in an integer, which is Python's own limit. A longer one is kept whole, as text."""

_SIZE_OF_A_SCALAR = 8
_TOO_MANY_DIGITS = 10**MAX_DIGITS
# Digits and the minus sign become `0`, and whatever may stand before a number becomes a space.
_NUMBER_SHAPES = bytes.maketrans(b"-123456789:,[\t\r\n", b"0" * 10 + b" " * 6)
_LONG_NUMBER = b"0" * 20
_LONG_NUMBER_WITHIN = b" " + _LONG_NUMBER


class TooDeep(ValueError):
    """JSON that nests deeper than `MAX_DEPTH`."""


def load_json(
    text: str | bytes,
    *,
    lenient: bool = False,
    raw_controls: bool = False,
    as_typed: bool = False,
    limit_depth: bool = False,
) -> Json:
    """Parse JSON, keeping integers exact. It raises `json.JSONDecodeError` or `TooDeep`.

    `lenient` also takes NaN, Infinity, lone surrogates, a byte-order mark and bytes that aren't
    UTF-8, and gives strict JSON for them. With it, `raw_controls` allows real line breaks and
    tabs in strings, and `as_typed` leaves each number as the text that it was written as.
    """
    if not (as_typed or _may_hold_big_integer(text)):
        try:
            value = orjson.loads(text)
        except orjson.JSONDecodeError:
            if not lenient:
                raise
        else:
            if limit_depth and len(text) > 2 * MAX_DEPTH and is_too_deep(value):
                raise TooDeep
            return value
    # orjson rounds integers past 64 bits, so the slower standard library reads those too.
    if isinstance(text, bytes):
        text = text.decode(errors="replace" if lenient else "surrogateescape")
    if lenient:
        text = text.removeprefix("\ufeff")
    else:
        orjson.loads(re.sub(r"([0-9]{20})[0-9]+", r"\1", text))  # It is the judge of strictness.
    start = len(text) - len(text.lstrip(" \t\r\n"))
    value, end = _scan(text, start, raw_controls, as_typed, limit_depth)
    if rest := text[end:].lstrip(" \t\r\n"):
        raise json.JSONDecodeError("Extra data", text, len(text) - len(rest))
    return to_json(value, UNLIMITED) if lenient else value


def load_json_at(
    text: str,
    start: int,
    *,
    raw_controls: bool = False,
    as_typed: bool = False,
    limit_depth: bool = False,
) -> tuple[Json, int]:
    """The value that begins at `start`, read as by a lenient `load_json`, and where it ends."""
    value, end = _scan(text, start, raw_controls, as_typed, limit_depth)
    return to_json(value, UNLIMITED), end


def _scan(
    text: str, start: int, raw_controls: bool, as_typed: bool, limit_depth: bool
) -> tuple[Any, int]:
    decoder = json.JSONDecoder(
        strict=not raw_controls,
        parse_float=str if as_typed else None,
        parse_int=str if as_typed else _integer,
    )
    try:
        value, end = decoder.raw_decode(text, start)
    except RecursionError:
        raise TooDeep from None
    if limit_depth and is_too_deep(value):
        raise TooDeep
    return value, end


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits.lstrip("-")) <= MAX_DIGITS else digits


def _may_hold_big_integer(text: str | bytes) -> bool:
    """Whether a number may have 20 characters. A regular expression costs more than parsing."""
    data = text.encode(errors="replace") if isinstance(text, str) else text
    shapes = data.translate(_NUMBER_SHAPES)
    return shapes.find(_LONG_NUMBER_WITHIN) >= 0 or shapes[:20] == _LONG_NUMBER


def dump_json(value: object, option: int | None = None) -> bytes:
    """Serialise as `orjson.dumps` does, with its options, but integers past 64 bits too."""
    try:
        return orjson.dumps(value, option=option)
    except TypeError as error:
        if "64-bit" not in str(error):
            raise
        return orjson.dumps(_with_big_integers(value, orjson.Fragment), option=option)


def is_big_integer(value: object) -> bool:
    """Whether this is an integer that doesn't fit in 64 bits."""
    return isinstance(value, int) and not -(2**63) <= value < 2**64


def _with_big_integers(value: Any, write: Callable[[str], object], depth: int = 0) -> Any:
    """A copy in which `write` has replaced each integer past 64 bits, given its digits."""
    if depth > 2 * MAX_DEPTH:  # It may be circular, which orjson reports.
        return value
    if isinstance(value, dict):
        return {key: _with_big_integers(item, write, depth + 1) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_big_integers(item, write, depth + 1) for item in value]
    return write(str(Decimal(value))) if is_big_integer(value) else value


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


def to_json_with_reprs(value: object) -> tuple[Json, list[str]]:
    """`to_json`, and the reprs that stand in it for objects that it couldn't read."""
    converter = _Converter(MAX_SIZE)
    return converter.convert(value, 0), converter.reprs


def copy_json(value: Json) -> Json:
    """A fresh copy of a value that is already strict JSON."""
    return load_json(dump_json(value)) if isinstance(value, (dict, list)) else value


def as_text(value: Json) -> str:
    """Text as it is, anything else as JSON."""
    return value if isinstance(value, str) else dump_json(value).decode()


def pretty(value: object) -> bytes:
    """The form in which JSON documents are stored and printed."""
    try:
        return dump_json(value, orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
    except TypeError:
        return pretty(to_json(value, UNLIMITED))


def digest(value: Json) -> str:
    """A short hash that ignores the order of keys."""
    try:
        data = orjson.dumps(value, option=orjson.OPT_SORT_KEYS)
    except TypeError:
        # The hashes in stored runs take an integer past 64 bits as text.
        data = orjson.dumps(_with_big_integers(value, str), option=orjson.OPT_SORT_KEYS)
    return hashlib.sha256(data).hexdigest()[:16]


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
        self.reprs: list[str] = []
        self.open: set[int] = set()

    def convert(self, value: Any, depth: int) -> Json:
        kind = type(value)
        if kind is str:
            return self.text(value)
        self.room -= _SIZE_OF_A_SCALAR
        if value is None or kind is bool:
            return value
        if kind is int:
            if abs(value) >= _TOO_MANY_DIGITS:
                return self.text(str(Decimal(value)))
            self.room -= value.bit_length() // 65 * 20
            return value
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
            return self.unread(value)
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
        if isinstance(value, Decimal) and _is_long_and_whole(value):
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
        if isinstance(value, (numbers.Number, datetime.timedelta)):  # Their reprs say it all.
            return self.text(repr(value))
        return self.unread(value)

    def unread(self, value: object) -> str:
        self.reprs.append(text := self.text(_safe_repr(value)))
        return text


def _is_long_and_whole(value: Decimal) -> bool:
    """Whether it is an integer that a float might round."""
    return value.is_finite() and 15 <= value.adjusted() < MAX_DIGITS and value == int(value)


def _safe_repr(value: object) -> str:
    try:
        return repr(value)
    except Exception:
        return f"<{type(value).__name__} object>"
