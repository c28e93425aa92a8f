"""See which text files a Python system opens, such as its prompts, through Python's audit hook."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Callable
from contextvars import ContextVar, Token
from typing import Any, TypeAlias

TEMPLATE_SUFFIXES = (".prompt", ".prompty", ".j2", ".jinja", ".jinja2", ".tmpl")
_SUFFIXES = (*TEMPLATE_SUFFIXES, ".txt", ".md", ".yaml", ".yml", ".toml", ".json", ".xml")
_MOST_FILES = 5000
_WRITING = os.O_WRONLY | os.O_RDWR

Listener: TypeAlias = Callable[[str, bool], None]
"""Told a file's absolute path, and whether it was opened for writing."""

_LISTENER: ContextVar[Listener | None] = ContextVar("failrate_opened", default=None)


def note_opened(opened: dict[str, bool], path: str, writing: bool) -> None:
    if path in opened or len(opened) < _MOST_FILES:
        opened[path] = writing or opened.get(path, False)


class Listening:
    """A context in which `listener`, unless it is None, is told of each text file opened."""

    __slots__ = ("_listener", "_token")
    _token: Token[Listener | None]

    def __init__(self, listener: Listener | None) -> None:
        self._listener = listener

    def __enter__(self) -> None:
        if self._listener is not None:
            _add_hook()
        self._token = _LISTENER.set(self._listener)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if kind is not GeneratorExit:  # An abandoned coroutine is closed from another context.
            _LISTENER.reset(self._token)


@functools.cache
def _add_hook() -> None:
    sys.addaudithook(_hook)


def _hook(event: str, arguments: tuple[Any, ...]) -> None:
    if event not in ("open", "os.rename") or (listener := _LISTENER.get()) is None:
        return
    opening = event == "open"
    if isinstance(name := arguments[0 if opening else 1], int):
        return
    if (path := os.fsdecode(name)).endswith(_SUFFIXES) and "-packages" not in path:
        listener(os.path.abspath(path), not opening or bool(arguments[2] & _WRITING))
