"""What all of the store's writers share: atomic writes, and the error for a failed one."""

from __future__ import annotations

import os
from pathlib import Path

from failrate.errors import RunAborted


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old content or the new, never a part."""
    if path.exists() and not path.is_file():  # Such as /dev/stdout, which must not be replaced.
        path.write_bytes(data)
        return
    path = Path(os.path.realpath(path))
    temporary = path.with_name(f".{path.name}.{os.getpid()}.tmp")
    try:
        with temporary.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        os.replace(temporary, path)
    except OSError as error:
        error.filename = str(path)
        raise
    finally:
        if temporary.exists():
            temporary.unlink()


def unwritable(path: Path, error: OSError) -> RunAborted:
    """The error that stops a run when part of its folder can't be written."""
    cause = f"{path} can't be written: {error.strerror}."
    return RunAborted("disk", cause, "Free some space, then continue with --resume.")
