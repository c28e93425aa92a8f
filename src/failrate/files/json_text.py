"""JSON and JSON Lines in users' files, with errors that name the file, line and remedy."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from pathlib import Path

from failrate.errors import BadInput
from failrate.files.tables.cells import trim
from failrate.files.text import open_text
from failrate.jsondata import MAX_DEPTH, Json, TooDeep, load_json, load_json_at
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
    """Parse leniently, or raise `BadInput`. With `as_typed`, numbers stay text."""
    try:
        try:
            return load_json(
                text, lenient=True, raw_controls=True, as_typed=as_typed, limit_depth=True
            )
        except json.JSONDecodeError as error:
            if error.msg != "Extra data" or line or not path:
                raise
            return _concatenated(error.doc, as_typed)
    except TooDeep:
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


def _concatenated(text: str, as_typed: bool) -> Json:
    """A file of objects that follow one another, as `jq` writes them, as a list of those."""
    values, start = [], len(text) - len(text.lstrip())
    while True:
        value, end = load_json_at(
            text, start, raw_controls=True, as_typed=as_typed, limit_depth=True
        )
        values.append(value)
        if not (following := _NEXT_OBJECT.match(text, end)):
            break
        start = following.end()
    if text[end:].strip():
        raise json.JSONDecodeError("Extra data", text, end)
    return values if len(values) > 1 else value


def json_lines(
    path: Path, encoding: str, notices: list[Notice], *, as_typed: bool = False
) -> Iterator[tuple[int, Json]]:
    """Each line's value. A last line that a crash cut short is left out, with a notice."""
    with open_text(path, encoding) as file:
        for number, line in enumerate(_lines(file), 1):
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


def _lines(file: Iterator[str]) -> Iterator[str]:
    """The lines of a file. A last one that ends in half a character is given as an open `{`."""
    try:
        yield from file
    except UnicodeDecodeError as error:
        if error.reason != "unexpected end of data":
            raise
        yield "{"
