"""JSON parsing for users' files, with errors that name the file, line and remedy."""

from __future__ import annotations

import json
import re
from pathlib import Path

from failrate.errors import BadInput
from failrate.jsondata import MAX_DEPTH, Json, TooDeep, load_json, load_json_at

MAX_DOCUMENT = 1_000_000_000

_NEXT_OBJECT = re.compile(r"\s*(?=\{)")


class NestedTooDeep(BadInput):
    """The error for JSON that nests deeper than `MAX_DEPTH`."""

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
        raise NestedTooDeep(path, line) from None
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
