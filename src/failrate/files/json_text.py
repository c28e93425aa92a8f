"""JSON as other programs write it: with NaN, lone surrogates, or one value to a line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

import orjson

from failrate.errors import BadInput
from failrate.files.tables.cells import trim
from failrate.files.text import open_text
from failrate.jsondata import MAX_DEPTH, UNLIMITED, Json, is_too_deep, to_json
from failrate.records import Notice

MAX_DOCUMENT = 1_000_000_000

_NEXT_OBJECT = re.compile(r"\s*(?=\{)")


class _TooDeep(BadInput):
    def __init__(self, path: Path | None, line: int | None) -> None:
        cause = f"its values nest deeper than the limit of {MAX_DEPTH} levels."
        super().__init__(cause, "Flatten them.", file=path, line=line)


def parse_json(
    text: str | bytes, path: Path | None = None, line: int | None = None, *, as_typed: bool = False
) -> Json:
    """Strict-JSON data. With `as_typed`, numbers stay the text that they were typed as."""
    try:
        value = _parse_leniently(text, path, line, as_typed) if as_typed else orjson.loads(text)
    except orjson.JSONDecodeError:
        return _parse_leniently(text, path, line, as_typed)
    if len(text) > 2 * MAX_DEPTH and is_too_deep(value):
        raise _TooDeep(path, line)
    return value


def _parse_leniently(text: str | bytes, path: Path | None, line: int | None, typed: bool) -> Json:
    number = str if typed else None
    try:
        decoder = json.JSONDecoder(strict=False, parse_float=number, parse_int=number)
        text = text.decode(errors="replace") if isinstance(text, bytes) else text
        value = _decode_all(decoder, text) if path and not line else decoder.decode(text)
    except RecursionError:
        raise _TooDeep(path, line) from None
    except json.JSONDecodeError as error:
        cut = error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated")
        problem = "it ends too soon" if cut else f"{error.msg.lower()} at column {error.colno}"
        raise BadInput(
            f"this isn't valid JSON: {problem}.",
            "Check that it was written to the end."
            if cut
            else "JSON has double quotes, and no comments or commas before a closing bracket.",
            file=path,
            line=line or error.lineno,
        ) from None
    except ValueError as error:
        raise BadInput(f"this isn't valid JSON: {error}.", file=path, line=line) from None
    if is_too_deep(value):
        raise _TooDeep(path, line)
    return to_json(value, UNLIMITED)


def _decode_all(decoder: json.JSONDecoder, text: str) -> Json:
    """A file of objects that follow one another, as `jq` writes them, is a list of those."""
    value, end = decoder.raw_decode(text, len(text) - len(text.lstrip()))
    values = [value]
    while following := _NEXT_OBJECT.match(text, end):
        value, end = decoder.raw_decode(text, following.end())
        values.append(value)
    if text[end:].strip():
        raise json.JSONDecodeError("Extra data", text, end)
    return values if len(values) > 1 else value


def json_lines(
    path: Path, encoding: str, notices: list[Notice], *, as_typed: bool = False
) -> Iterator[tuple[int, Json]]:
    """Each line's value. A last line that a crash cut short is left out, with a notice."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if line[0] != "{":
                # Files that were joined have a byte-order mark where each began.
                line = line.lstrip("\ufeff\x1e")
                if not trim(line) or line.lstrip().startswith(("```", "#", "//")):
                    continue
            try:
                value = parse_json(line, path, number, as_typed=as_typed)
            except _TooDeep:
                raise
            except BadInput:
                if line.endswith(("\n", "\r")) or number == 1:
                    raise
                torn = Notice("torn_line", f"Line {number} of {path} is cut short, and left out.")
                if torn not in notices:
                    notices.append(torn)
            else:
                yield number, value
