"""With pytest-timeout, give each trial of a marked test a timer of its own."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

import pytest

_SETTINGS = pytest.StashKey[Any]()


def hold_back(item: pytest.Item, settings: Any) -> bool:
    """Whether this timer would span all the trials. If so, its settings are kept for `timed`."""
    if settings.func_only or item.stash.get(_SETTINGS, None) is settings:
        return False
    item.stash[_SETTINGS] = settings
    return True


@contextlib.contextmanager
def timed(item: pytest.Item) -> Iterator[None]:
    if _SETTINGS not in item.stash:
        yield
        return
    item.config.hook.pytest_timeout_set_timer(item=item, settings=item.stash[_SETTINGS])
    try:
        yield
    finally:
        item.config.hook.pytest_timeout_cancel_timer(item=item)
