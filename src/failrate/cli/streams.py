"""A command's standard streams: keys are masked, and a missing reader changes no exit code."""

from __future__ import annotations

import errno
import io
import os
import sys
from typing import Any

_NO_READER = (errno.EPIPE, errno.EBADF, errno.EIO, errno.ECONNRESET)


class _Stream(io.FileIO):
    def __init__(self, fd: int, is_result: bool) -> None:
        super().__init__(fd, "w", closefd=is_result)
        self._is_result = is_result

    def write(self, data: Any) -> int:
        left = bytes(data) if self._is_result else _masked(bytes(data))
        try:
            while left:
                left = left[super().write(left) or 0 :]
        except OSError as error:
            if self._is_result and error.errno not in _NO_READER:
                raise
        return len(data)


def _masked(data: bytes) -> bytes:
    if "failrate.redaction" not in sys.modules:  # No command has started, as with --help.
        return data
    from failrate.redaction import redact, register_environment_secrets

    register_environment_secrets()  # The code that prints may just have loaded a .env file.
    return redact(data.decode(errors="surrogateescape")).encode(errors="surrogateescape")


def prepare_streams() -> None:
    """Replace `sys.stdout` and `sys.stderr`, before any user code can keep hold of them."""
    for fd, name in enumerate(("stdin", "stdout", "stderr")):
        plain = getattr(sys, name)
        if plain is None:  # It is closed, and the next file to be opened would take its place.
            os.dup2(os.open(os.devnull, os.O_RDWR), fd)
            os.set_inheritable(fd, True)
        if fd:
            stream = io.BufferedWriter(_Stream(fd, is_result=False))
            encoding = plain.encoding if plain else "utf-8"
            setattr(sys, name, io.TextIOWrapper(stream, encoding, "backslashreplace", None, True))


def take_standard_output(encoding: str) -> io.TextIOWrapper:
    """The file for the command's result. All else that is printed goes to standard error."""
    sys.stdout.flush()
    result = _Stream(os.dup(1), is_result=True)
    os.dup2(2, 1)
    return io.TextIOWrapper(io.BufferedWriter(result), encoding, "replace")
