"""Tell when the machine has run out of open files or disk space, which is no trial's fault."""

from __future__ import annotations

import errno
import os

from failrate.errors import RunAborted

_NO_FILES = (errno.EMFILE, errno.ENFILE)
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_LONGEST_CHAIN = 20
_NEARLY_NO_BYTES = 65_536


def shortage(error: BaseException, folder: str | None) -> RunAborted | None:
    """The stop that `error` calls for, if a shortage caused it or there is one right now.

    The second test is for errors that don't give their cause, such as a program's exit code.
    """
    errors = [error]
    for each in errors:
        if isinstance(each, OSError) and each.errno in (*_NO_FILES, *_NO_SPACE):
            return _stop_for(each)
        if len(errors) < _LONGEST_CHAIN:
            errors += filter(None, [each.__cause__ or each.__context__])
            errors += each.exceptions if isinstance(each, BaseExceptionGroup) else ()
    try:
        os.close(os.open(os.devnull, os.O_RDONLY))
    except OSError as refusal:
        if refusal.errno in _NO_FILES:
            return _stop_for(refusal)
    return full_disk(folder)


def full_disk(folder: str | None) -> RunAborted | None:
    """The stop to raise if the disk that holds a trial's `folder` is full."""
    if folder is None:
        return None
    try:
        disk = os.statvfs(scratch := os.path.dirname(folder))
    except (OSError, AttributeError):
        return None
    free = disk.f_bavail if os.geteuid() else disk.f_bfree
    no_bytes = free * disk.f_frsize < _NEARLY_NO_BYTES and free * 100 < disk.f_blocks
    if no_bytes or (disk.f_files and not disk.f_favail):
        return _out_of_space(f"the temporary folder {os.path.dirname(scratch)} is full.")
    return None


def _stop_for(error: OSError) -> RunAborted:
    if error.errno in _NO_FILES:
        return RunAborted(
            "open_files",
            "the limit on open files was reached (Too many open files).",
            "Raise it with `ulimit -n`, lower --concurrency, or close the files that your code "
            "leaves open.",
        )
    place = f" to {error.filename}" if error.filename else ""
    return _out_of_space(f"a trial couldn't write{place}: {error.strerror}.")


def _out_of_space(cause: str) -> RunAborted:
    return RunAborted("no_space", cause, "Free some space, or set TMPDIR to a larger folder.")
