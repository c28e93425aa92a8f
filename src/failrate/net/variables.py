"""Environment variables in a spec: `${NAME}` is read when it is needed, and masked from then on."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from urllib.parse import quote

from failrate.errors import BadInput
from failrate.jsondata import Json
from failrate.redaction import mask_settings, register_secret

_VARIABLE = re.compile(r"\$\{([A-Za-z_]\w*)(?::-([^}]*))?\}", re.ASCII)
_URL = re.compile(r"\w+://[^/?#]*(?P<path>[^?#]*)\??(?P<query>[^#]*)")
_SCHEME = re.compile(r"(?:bearer|basic|token|api-?key)\s+(.+)", re.IGNORECASE)
_LOCAL_HOST = re.compile(r"(localhost|[\d.]+\.\d+)(:\d+)?")
_LONG_ENOUGH_FOR_A_KEY = 20

CONTROL = re.compile("[\x00-\x1f\x7f\ud800-\udfff]")
"""What would let a value break out of its header."""

_ELSEWHERE = ContextVar("failrate_keys_elsewhere", default=False)


@contextmanager
def keys_elsewhere(active: bool) -> Iterator[None]:
    """Let keys be unset, for a cluster's driver, which builds the parts but never runs them."""
    token = _ELSEWHERE.set(active)
    try:
        yield
    finally:
        _ELSEWHERE.reset(token)


def read_variable(name: str, *, secret: bool = True, stand_in: str = "1") -> str:
    """A variable's value, without the line ending that a file of keys leaves on it."""
    value = os.environ.get(name, "").strip()
    if not value and secret and _ELSEWHERE.get():
        return stand_in
    if not value:
        state = "empty" if name in os.environ else "not set"
        raise BadInput(
            f"the environment variable {name} is {state}.", f"Set it first: export {name}=..."
        )
    if secret and not _LOCAL_HOST.fullmatch(value):
        _protect(value)
    if CONTROL.search(value):
        raise BadInput(
            f"the environment variable {name} holds a line break or another control character.",
            "Set it to the value alone.",
        )
    return value


def expand(text: str, *, secret: bool = True, in_url: bool = False) -> str:
    """Fill in each `${NAME}` and `${NAME:-default}`. A value is never expanded again.

    In a URL, one that follows `=` is a query's value, where a key's `+` or `&` must be escaped.
    """

    def fill(found: re.Match[str]) -> str:
        name, default = found.groups()
        if default is not None and not os.environ.get(name, "").strip():
            return default
        stand_in = "1" if found.start() else "http://unset.invalid"
        value = read_variable(name, secret=secret, stand_in=stand_in)
        if in_url and text.endswith("=", 0, found.start()):
            value = quote(value, safe="")
            register_secret(value)
        return value

    return _VARIABLE.sub(fill, text)


def _protect(value: str) -> None:
    """Mask a secret, and the parts of it that a server might echo on their own."""
    register_secret(value)
    if found := _SCHEME.fullmatch(value):
        register_secret(found[1])
    if url := _URL.match(value):
        protect_url(value)
        for part in re.split("[/&=]", f"{url['path']}/{url['query']}"):
            if len(part) >= _LONG_ENOUGH_FOR_A_KEY:
                register_secret(part)


def protect_url(url: str) -> None:
    """Mask a password or a key that was written into an address."""
    mask_settings(url, register_secret)


def protect_named(value: Json) -> None:
    """Mask keys that were written out under names such as `Authorization` or `api_key`."""
    mask_settings(value, _protect)
