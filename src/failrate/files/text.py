"""Read a text file however its editor or spreadsheet encoded it."""

from __future__ import annotations

import codecs
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from failrate.errors import BadInput

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CHUNK = 1 << 20
_CONTROLS = re.compile(rb"[\x00-\x08\x0e-\x1a\x1c-\x1f]")
_OTHER_CODE_PAGES = ["cp1251", "cp1253", "cp1255", "cp1256", "cp932", "gb18030", "cp949", "cp950"]
_WESTERN_PUNCTUATION = "€…‘’“”•–—\xa0«»".encode("cp1252")
_STRAY_BYTES = "failrate-stray-bytes"


def _as_western(error: UnicodeError) -> tuple[str, int]:
    """A byte that isn't UTF-8 was nearly always pasted in from Windows-1252."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error(_STRAY_BYTES, _as_western)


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


def read_text(path: Path, limit: int) -> str:
    """The whole of a file of at most `limit` bytes."""
    # A pipe has no size. Asking a file for `limit` bytes would set that much memory aside.
    size = os.path.getsize(path) if os.path.isfile(path) else limit
    data = b"" if size > limit else read_start(path, size + 1)
    if max(size, len(data)) > limit:
        raise BadInput(f"it is over the limit of {limit // 10**6} MB.", "Split it.", file=path)
    return decode(data, path)


def decode(data: bytes, path: Path) -> str:
    encoding = _encoding(iter([data]), path)
    try:
        return data.decode(encoding, _on_error(encoding))
    except UnicodeError:
        raise _not_text(path) from None


def encoding_of(path: Path) -> str:
    """It reads the whole file, since the only accent may be on the last line."""
    try:
        with path.open("rb") as file:
            return _encoding(iter(lambda: file.read(_CHUNK) + file.readline(_CHUNK), b""), path)
    except OSError as error:
        raise unreadable(path, error) from None


@contextlib.contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """Lines end at CR, LF or both, and nowhere else: U+2028 is a character like any other."""
    try:
        file = path.open(encoding=encoding, errors=_on_error(encoding), newline="")
    except OSError as error:
        raise unreadable(path, error) from None
    try:
        with file:
            yield file
    except UnicodeError:
        raise _not_text(path) from None


def _on_error(encoding: str) -> str:
    return _STRAY_BYTES if encoding in ("utf-8", "utf-8-sig", "cp1252") else "strict"


def _encoding(chunks: Iterator[bytes], path: Path) -> str:
    chunk = next(chunks, b"")
    for mark, name in _MARKS:
        if chunk.startswith(mark):
            return name
    start = chunk[:4096]
    even, odd = start[::2].count(0), start[1::2].count(0)
    if max(even, odd) > max(len(start) / 8, 4 * min(even, odd)):
        return "utf-16-be" if even > odd else "utf-16-le"
    if len(_CONTROLS.findall(start)) > 4 + len(start) / 20:
        raise _not_text(path)
    wide = 0
    while chunk:
        if not chunk.isascii():
            text = chunk.decode("utf-8", "surrogateescape")
            stray = len(chunk) - len(text.encode(errors="ignore"))
            wide += len(text) - len(text.encode("ascii", "ignore")) - stray
            # A last character that was cut in half says nothing about the encoding.
            if stray > wide and not _only_torn(chunk):
                return _code_page(chunk, path)
        chunk = next(chunks, b"")
    return "utf-8"


def _only_torn(chunk: bytes) -> bool:
    try:
        decoded = codecs.utf_8_decode(chunk, "strict", False)[1]
    except UnicodeDecodeError:
        return False
    return len(chunk) - decoded > 1


def _code_page(chunk: bytes, path: Path) -> str:
    """Western text has its accents one or two at a time; other scripts have long runs of them."""
    letters = chunk[:_CHUNK].translate(None, _WESTERN_PUNCTUATION)
    runs = [len(run) for run in re.findall(rb"[\x80-\xff]+", letters)]
    if sum(run for run in runs if run > 3) <= sum(runs) / 3:
        # The small accented letters of old Macs lie where Windows has capitals such as Ž.
        if re.search(rb"[a-z][\x8a\x8c\x8e\x8f\x9f]", chunk):
            return "mac_roman"
        if not re.search(rb"[\x81\x83\x8d\x8f\x90\x9d]", chunk):
            return "cp1252"
    from charset_normalizer import from_bytes

    sample = b"\n".join(line for line in chunk[:_CHUNK].splitlines() if not line.isascii())
    guesses = list(from_bytes(sample, cp_isolation=_OTHER_CODE_PAGES))
    if not guesses or (len(guesses) > 1 and guesses[0].coherence <= guesses[1].coherence):
        raise _not_text(path)
    return guesses[0].encoding


def _not_text(path: Path) -> BadInput:
    return BadInput(
        "it isn't text in an encoding that we can tell.", "Save it as UTF-8.", file=path
    )
