"""Undo a body's `Content-Encoding`, for the copy that is read and recorded."""

from __future__ import annotations

import functools
import zlib

MAX_BODY = 64_000_000
"""Bytes of a request or a reply that are read. A larger one is passed on unread."""

_READABLE = ("identity", "gzip", "x-gzip", "deflate", "zstd")


@functools.lru_cache(maxsize=32)
def readable_encodings(accepted: str) -> str:
    """An `Accept-Encoding` header, less the encodings that can't be read here, such as Brotli."""
    items = [item.strip() for item in accepted.split(",")]
    kept = [item for item in items if item.partition(";")[0].strip().lower() in _READABLE]
    return accepted if kept == items else ", ".join(kept) or "identity"


def decoded(body: bytes, encoding: str) -> bytes | None:
    """The body uncompressed, as far as it came. None if it can't be, or is over the limit."""
    encoding = encoding.strip().lower()
    if not body or encoding in ("", "identity"):
        return body
    if encoding not in _READABLE:
        return None
    plain = _from_zstd(body) if encoding == "zstd" else _from_zlib(body)
    return plain if plain is not None and len(plain) <= MAX_BODY else None


def _from_zlib(body: bytes) -> bytes | None:
    plain = bytearray()
    try:
        while body and len(plain) <= MAX_BODY:  # A stream may be many members, one after another.
            unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
            plain += unpacker.decompress(body, MAX_BODY + 1)
            body = unpacker.unused_data
    except zlib.error:
        return None
    return bytes(plain)


def _from_zstd(body: bytes) -> bytes | None:
    import zstandard

    try:
        reader = zstandard.ZstdDecompressor().stream_reader(body, read_across_frames=True)
        plain = bytearray()
        while len(plain) <= MAX_BODY and (piece := reader.read(1 << 17)):
            plain += piece
    except zstandard.ZstdError:
        return None
    return bytes(plain)
