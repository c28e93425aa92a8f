"""Requests in a form that can be compared: without keys, or values that change on each run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple
from urllib.parse import parse_qsl, urlencode

from failrate.experiment.exchange import Exchange
from failrate.jsondata import Json, digest, load_json
from failrate.redaction import MASK, is_secret_name, redact, redact_bytes

FOLDER = "<the trial's folder>"
IGNORED = "<ignored>"


class Request(NamedTuple):
    """A request, with a placeholder for each value that is ignored."""

    address: str
    """The method, the upstream and the path."""
    body: Json
    values: tuple[str, ...]
    """What the patterns matched, in order."""
    key: str
    """Equal for two requests that match."""


class Matcher:
    """Reads requests. `folders` are the recorded trial's and this trial's."""

    def __init__(self, patterns: Sequence[str], folders: Iterable[str | None]) -> None:
        self._patterns = [re.compile(pattern) for pattern in patterns]
        self._folders = sorted(filter(None, folders), key=len, reverse=True)

    def read(self, exchange: Exchange) -> Request:
        values: list[str] = []
        data = redact_bytes(exchange.request)
        path = self._text(_without_keys(exchange.path), values)
        address = f"{exchange.method} {exchange.upstream} {path}"
        try:
            body = load_json(data, lenient=True, limit_depth=True)
        except ValueError:
            body = data.decode(errors="backslashreplace")
        body = self.blanked(body, values)
        return Request(address, body, tuple(values), digest([exchange.by, address, body]))

    def blanked(self, value: Json, values: list[str]) -> Json:
        if isinstance(value, str):
            return self._text(value, values)
        if isinstance(value, dict):
            items = sorted((self._text(key, []), key) for key in value)
            if len(dict(items)) < len(items):  # Keys that are all ids must stay apart.
                items = [(f"{shown} {n}", key) for n, (shown, key) in enumerate(items)]
            return {shown: self.blanked(value[key], values) for shown, key in items}
        if isinstance(value, list):
            return [self.blanked(item, values) for item in value]
        if type(value) in (int, float) and any(p.fullmatch(str(value)) for p in self._patterns):
            values.append(str(value))
            return IGNORED
        return value

    def _text(self, text: str, values: list[str]) -> str:
        def take(found: re.Match[str]) -> str:
            values.extend([found[0]] if found[0] else [])
            return "\0" if found[0] else ""

        # Control characters stand in until the end, so that no pattern matches a placeholder.
        plain = text
        for folder in self._folders:
            text = text.replace(folder, "\1")
        for pattern in self._patterns:
            text = pattern.sub(take, text)
        return plain if text == plain else text.replace("\0", IGNORED).replace("\1", FOLDER)


def _without_keys(path: str) -> str:
    path, _, query = path.partition("?")
    pairs = [
        (name, MASK if name == "key" or is_secret_name(name) else redact(value))
        for name, value in parse_qsl(query, keep_blank_values=True)
    ]
    return redact(path) + (f"?{urlencode(pairs)}" if pairs else "")
