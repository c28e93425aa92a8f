"""Read a text file however its editor or spreadsheet encoded it."""

from __future__ import annotations

import codecs
from pathlib import Path

from failrate.errors import BadInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def unreadable(path: Path, error: OSError) -> BadInput:
    if isinstance(error, FileNotFoundError):
        return BadInput("there is no such file or folder.", "Check the path.", file=path)
    return BadInput(f"it can't be read: {error.strerror or error}.", "Check the path.", file=path)


def read_text(path: Path, limit: int) -> str:
    """The whole of a file of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise unreadable(path, error) from None
    if len(data) > limit:
        raise BadInput(f"it is over the limit of {limit // 10**6} MB.", "Split it.", file=path)
    return decode(data, path)


def decode(data: bytes, path: Path) -> str:
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8")
    if encoding == "utf-8" and b"\0" in data[:2]:
        encoding = "utf-16-be" if data[0] == 0 else "utf-16-le"
    for attempt in (encoding, "cp1252") if encoding == "utf-8" else (encoding,):
        try:
            return data.decode(attempt)
        except UnicodeDecodeError:
            continue
    raise BadInput("it isn't text in an encoding that we know.", "Save it as UTF-8.", file=path)
