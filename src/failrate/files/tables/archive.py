"""The zip reader, with size limits, for workbooks and Inspect's logs."""

from __future__ import annotations

import struct
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from failrate.errors import BadInput
from failrate.files.text import unreadable

ALWAYS_ALLOWED = 100_000_000
MAX_RATIO = 200
MAX_EXPANDED = 8_000_000_000
MAX_MEMBER = 1_000_000_000

_ZSTANDARD = 93
_CHUNK = 1 << 20
_LOCAL_HEADER = struct.Struct("<26xHH")


class Archive:
    """Members are unpacked here: `zipfile` lacks zstd, and doesn't notice a false size."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            with zipfile.ZipFile(path) as listing:
                # A name that occurs twice was rewritten, and the later member stands.
                self.members = {member.filename: member for member in listing.infolist()}
                sizes = [member.file_size for member in listing.infolist()]
        except (FileNotFoundError, PermissionError) as error:
            raise unreadable(path, error) from None
        except (zipfile.BadZipFile, OSError, ValueError, NotImplementedError, struct.error):
            raise self.damaged() from None
        limit = min(max(ALWAYS_ALLOWED, MAX_RATIO * path.stat().st_size), MAX_EXPANDED)
        if sum(sizes) > limit:
            raise self._too_large("this archive", sum(sizes), limit)
        if max(sizes, default=0) > MAX_MEMBER:
            raise self._too_large("one member of this archive", max(sizes), MAX_MEMBER)

    def _too_large(self, what: str, size: int, limit: int) -> BadInput:
        return BadInput(
            f"{what} expands to {size // 10**6:,} MB, over the limit of {limit // 10**6:,} MB.",
            "If you trust it, convert it to JSON or CSV with the program that wrote it.",
            file=self.path,
        )

    def damaged(self) -> BadInput:
        cause = "this archive is damaged or cut short."
        return BadInput(cause, "Copy or export it again.", file=self.path)

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def chunks(self, name: str) -> Iterator[bytes]:
        member = self.members[name]
        size = checksum = 0
        try:
            with self.path.open("rb") as file:
                file.seek(member.header_offset)
                file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
                for chunk in self._unpack(_Part(file, member.compress_size), member):
                    size += len(chunk)
                    if size > member.file_size:
                        raise self.damaged()
                    checksum = zlib.crc32(chunk, checksum)
                    yield chunk
        except (OSError, ValueError, OverflowError, struct.error, zlib.error):
            raise self.damaged() from None
        if checksum != member.CRC:
            raise self.damaged()

    def _unpack(self, part: _Part, member: zipfile.ZipInfo) -> Iterator[bytes]:
        method = None if member.flag_bits & 1 else member.compress_type
        if method == zipfile.ZIP_STORED:
            yield from iter(part.read, b"")
        elif method == zipfile.ZIP_DEFLATED:
            inflater = zlib.decompressobj(-zlib.MAX_WBITS)
            while not inflater.eof and (data := inflater.unconsumed_tail or part.read()):
                yield inflater.decompress(data, _CHUNK)
            yield inflater.flush()
        elif method == _ZSTANDARD:
            import zstandard

            reader = zstandard.ZstdDecompressor().stream_reader(part, read_across_frames=True)
            try:
                yield from iter(lambda: reader.read(_CHUNK), b"")
            except zstandard.ZstdError:
                raise self.damaged() from None
        else:
            cause = "this archive is encrypted, or packed by a method that we don't read."
            raise BadInput(cause, "Save it again without a password.", file=self.path)


class _Part:
    """The next `size` bytes of a file."""

    def __init__(self, file: IO[bytes], size: int) -> None:
        self.file = file
        self.left = size

    def read(self, size: int = _CHUNK) -> bytes:
        data = self.file.read(min(size, self.left))
        self.left -= len(data)
        return data
