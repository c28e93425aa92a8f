"""The recorder's connection to one upstream, and what that upstream's errors mean for a trial."""

from __future__ import annotations

import re
from collections.abc import Mapping
from functools import cached_property
from urllib.parse import parse_qsl

import aiohttp

from failrate.capture.encodings import readable_encodings
from failrate.capture.upstreams import Upstream
from failrate.errors import FailrateError, RunAborted
from failrate.experiment.exchange import Exchange
from failrate.llm.diagnosis import diagnose_model
from failrate.net.network import Connection
from failrate.net.response import Response
from failrate.net.transport import Transport
from failrate.redaction import is_secret_name, register_secret

ONE_HOP = frozenset(
    {
        "connection",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "proxy-authenticate",
        "proxy-authorization",
        "proxy-connection",
        "te",
        "trailer",
        "transfer-encoding",
        "upgrade",
    }
)
"""Headers that are about one connection, and so aren't passed on as they are."""

_KEY_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_MOST_KEYS = 100
_AN_ERROR = re.compile(rb'\s*\{\s*"error"\s*:\s*["{]')
_REMEDIES = {
    "auth": "Check the key that the application sends. The recorder passes it on unchanged.",
    "unknown_model": "Check the application's model, and the address under `capture.upstreams`.",
}


class Forwarder:
    """Sends requests to one upstream, and to no other address."""

    def __init__(self, upstream: Upstream) -> None:
        self.upstream = upstream
        self._keys: set[str] = set()

    @cached_property
    def _transport(self) -> Transport:
        """Made on first use, since loading certificates is slow and most upstreams get no call."""
        upstream = self.upstream
        return Transport(upstream.url, upstream.written, {}, Connection(), diagnose_model)

    async def send(
        self, method: str, path: str, headers: Mapping[str, str], body: object, **changed: str
    ) -> aiohttp.ClientResponse:
        """The upstream's response, unread and still compressed. `path` is as the client sent it."""
        path, _, query = path.partition("?")
        passed: dict[str, str] = {}
        for name, value in headers.items():
            if name.lower() not in ONE_HOP:
                passed[name] = f"{passed[name]}, {value}" if name in passed else value
        passed["Accept-Encoding"] = readable_encodings(headers.get("accept-encoding", "identity"))
        passed.update({name.replace("_", "-"): value for name, value in changed.items()})
        url = self._transport.url(self.upstream.target(path, query))
        return await self._transport.request(method, url, body, passed, auto_decompress=False)

    def mask_keys(self, path: str, headers: Mapping[str, str]) -> None:
        """Have a request's keys masked wherever they turn up, as in an error that quotes one."""
        keys = [headers[name].rpartition(" ")[2] for name in _KEY_HEADERS if name in headers]
        if query := path.partition("?")[2]:
            keys += [v for name, v in parse_qsl(query) if name == "key" or is_secret_name(name)]
        for key in keys:
            # A local server takes any word as its key, and masking that would mangle evidence.
            real = len(key) >= (16 if key.isalpha() else 8)
            if real and key not in self._keys and len(self._keys) < _MOST_KEYS:
                self._keys.add(key)
                register_secret(key)

    def lost(self, error: Exception) -> FailrateError:
        """What it means that a request got no whole reply."""
        if isinstance(error, FailrateError):  # The proxy or the certificates can't be used.
            return RunAborted("no_connection", str(error))
        return self._transport.lost(error)

    def diagnose(self, exchange: Exchange) -> FailrateError | None:
        """What a reply would mean to a `chat` system, if it is an error."""
        if 200 <= exchange.status < 300 and not _AN_ERROR.match(exchange.reply):
            return None
        response = Response(exchange.status, exchange.headers, exchange.reply)
        error = diagnose_model(response, self.upstream.written).error
        if isinstance(error, RunAborted) and error.code in _REMEDIES:
            return RunAborted(error.code, error.cause, _REMEDIES[error.code])
        return error

    async def close(self) -> None:
        if "_transport" in vars(self):
            await self._transport.close()
