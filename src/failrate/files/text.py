"""Decoding: the bytes of a user's file as text, in the encoding that chardet detects."""

from __future__ import annotations

import contextlib
import io
import logging
import os
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from failrate.errors import BadInput
from failrate.records import Notice
from failrate.text import inert

ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *("cp1252", "mac-roman", "cp1251", "cp1253", "cp1255", "cp1256"),
    *("cp932", "gb18030", "cp949", "big5hkscs"),
)
"""The candidates. Each one added makes a wrong guess on a short file more likely."""

_SAMPLE = 200_000
_CHUNK = 1 << 16
_BLOCK = 128  # A multiple of 4, so that leaving blocks out keeps UTF-16 and UTF-32 aligned.


def unreadable(path: Path, error: OSError) -> BadInput:
    if isinstance(error, FileNotFoundError):
        return BadInput("there is no such file or folder.", "Check the path.", file=path)
    return BadInput(f"it can't be read: {error.strerror or error}.", "Check the path.", file=path)


def read_start(path: Path, size: int) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(size)
    except OSError as error:
        raise unreadable(path, error) from None


def read_bytes(path: Path, limit: int) -> bytes:
    """The whole of a file of at most `limit` bytes."""
    # A pipe has no size. Asking a file for `limit` bytes would set that much memory aside.
    size = os.path.getsize(path) if os.path.isfile(path) else limit
    data = b"" if size > limit else read_start(path, size + 1)
    if max(size, len(data)) > limit:
        raise BadInput(f"it is over the limit of {limit // 10**6} MB.", "Split it.", file=path)
    return data


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most `limit` bytes. An encoding that isn't Unicode is logged."""
    data = read_bytes(path, limit)
    encoding = _detect(io.BytesIO(data))
    text = decode(data, encoding, path)
    log_encoding(path, encoding)
    return text


def decode(data: bytes, encoding: str, path: Path) -> str:
    try:
        return data.decode(encoding)
    except UnicodeError:
        raise _not_text(path) from None


def encoding_of(path: Path) -> str:
    """The encoding of a file of any size, as the name of a Python codec."""
    try:
        with path.open("rb") as file:
            return _detect(file)
    except OSError as error:
        raise unreadable(path, error) from None


@contextlib.contextmanager
def open_text(path: Path, encoding: str, errors: str = "strict") -> Iterator[IO[str]]:
    """A file as a stream of text. Lines end at CR, LF or both, and not at U+2028."""
    try:
        file = path.open(encoding=encoding, errors=errors, newline="")
    except OSError as error:
        raise unreadable(path, error) from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise _not_text(path) from None


def encoding_notices(path: Path, encoding: str) -> list[Notice]:
    """A notice that names an encoding other than Unicode, since that is only ever a guess."""
    if encoding.startswith(("utf", "ascii")):
        return []
    guess = f"{path} isn't UTF-8, and was read as {encoding}. Check that its text looks right."
    return [Notice("encoding_guessed", guess)]


def log_encoding(path: Path, encoding: str) -> None:
    """Log that notice, for a file such as a spec that has no report to carry it."""
    for notice in encoding_notices(path, encoding):
        logging.getLogger("failrate").warning("Note: %s", inert(notice.message))


def _detect(file: IO[bytes]) -> str:
    import chardet

    found = chardet.detect(
        _sample(file), max_bytes=_SAMPLE, include_encodings=ENCODINGS, compat_names=False
    )
    # chardet names none for what starts like a binary format, as a header of `ID3,...` does.
    return found["encoding"] or "utf-8"


def _sample(file: IO[bytes]) -> bytes:
    """A file's first block and those that aren't ASCII, up to the size that chardet looks at.

    The only accent may be on the last line of a file that is too big to hold in memory.
    """
    sample = bytearray(file.read(_BLOCK))
    while len(sample) <= _SAMPLE and (chunk := file.read(_CHUNK)):
        for start in range(0, _BLOCK if chunk.isascii() else len(chunk), _BLOCK):
            block = chunk[start : start + _BLOCK]
            # A character that began in the last block may end with an ASCII byte in this one.
            if not (block.isascii() and sample[-1:].isascii()):
                sample += block
    return bytes(sample)


def _not_text(path: Path) -> BadInput:
    return BadInput(
        "it isn't text in an encoding that we can tell.", "Save it as UTF-8.", file=path
    )
