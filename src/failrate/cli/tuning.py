"""Process-wide settings that save CPU. Only a command owns its process, so the API sets none."""

from __future__ import annotations

import atexit
import contextlib
import gc
import os
from collections.abc import Iterator


@contextlib.contextmanager
def lasting_imports() -> Iterator[None]:
    """Hide what is loaded here from the garbage collector, which would walk it many times over.

    It must come before the user's code is loaded, whose files are flushed by collection at exit.
    """
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def tune_for_analysis() -> None:
    """Call it only once none of the user's code is left to run, since that shares the settings."""
    # numpy and scipy would each start a spinning thread for every core, and we use none of them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)


def skip_last_collection() -> None:
    """Collecting garbage at exit is a tenth of a short command, and only users' code needs it."""
    atexit.register(gc.freeze)
