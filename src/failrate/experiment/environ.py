"""Set this process's environment variables, for good or for a while."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping


def set_variables(values: Mapping[str, str | None]) -> None:
    """Set each variable, or remove it if its value is None."""
    for name, value in values.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextlib.contextmanager
def with_variables(values: Mapping[str, str]) -> Iterator[None]:
    """Set variables, and put the old values back afterwards."""
    before = {name: os.environ.get(name) for name in values}
    set_variables(values)
    try:
        yield
    finally:
        set_variables(before)
