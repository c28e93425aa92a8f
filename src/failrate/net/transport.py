"""The HTTP client for one server: it sends requests, retries them, and waits out rate limits."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import time
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any
from urllib.parse import SplitResult

import aiohttp
from yarl import URL

from failrate._version import __version__
from failrate.errors import RunAborted, SystemFailure
from failrate.experiment.trial import Trial
from failrate.net.diagnosis import Diagnosis, Recourse
from failrate.net.network import (
    Connection,
    find_proxy,
    login_header,
    merge_headers,
    origin_of,
    shown_address,
    trusted_certificates,
)
from failrate.net.response import MAX_REPLY_BYTES, Response, stream_ended_early
from failrate.net.streams import STREAM_TYPE
from failrate.net.waiting import WaitBudget, pause
from failrate.redaction import redact
from failrate.text import clip

CONNECT_TIMEOUT = 20.0

# Shorter than servers' own, so that a request is never sent down a connection as it closes.
_KEEP_ALIVE = 1.5
_NO_CONNECTION = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
)

# Seconds of silence before the first probe and between probes, and how many may go unanswered.
_TCP_KEEP_ALIVE = {"TCP_KEEPIDLE": 60, "TCP_KEEPALIVE": 60, "TCP_KEEPINTVL": 15, "TCP_KEEPCNT": 4}
_CONNECTING = ContextVar("failrate_connecting", default=False)

Diagnose = Callable[[Response, str], Diagnosis]


def succeeded(response: Response) -> bool:
    return 200 <= response.status < 300


class StreamCut(aiohttp.ClientPayloadError):
    """A stream stopped before its end."""


class OwnConnector(aiohttp.TCPConnector):
    """Marks failrate's own sessions, whose calls capture must not take for the system's."""

    async def connect(self, *args: Any, **kwargs: Any) -> Any:
        _CONNECTING.set(True)
        connection = await super().connect(*args, **kwargs)
        _CONNECTING.set(False)
        return connection


def open_socket(address: tuple[Any, ...]) -> socket.socket:
    """A socket with TCP keep-alive, since routers drop one that is silent while a model thinks."""
    opened = socket.socket(*address[:3])
    with contextlib.suppress(OSError):
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _TCP_KEEP_ALIVE.items():
            if hasattr(socket, name):
                opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return opened


class Transport:
    """Connections to one server. `address` is `url` as it was written, for messages."""

    is_a_model = False

    def __init__(
        self,
        url: SplitResult,
        address: str,
        headers: Mapping[str, str],
        connection: Connection,
        diagnose: Diagnose,
    ) -> None:
        self._origin = origin_of(url)
        self._address = shown_address(address)
        self._retries = connection.retries
        self._diagnose = diagnose
        proxy = find_proxy(url, connection.proxy)
        self._proxy = URL(origin_of(proxy)) if proxy else None
        login = login_header(proxy).get("Authorization") if proxy else None
        proxy_login = {"Proxy-Authorization": login} if login else {}
        # Through a tunnel the request's own headers reach the server, not the proxy.
        tunnelled = url.scheme == "https"
        self._proxy_headers = proxy_login if tunnelled else None
        ours = {"User-Agent": f"failrate/{__version__}", **login_header(url)}
        self._headers = merge_headers(ours, {} if tunnelled else proxy_login, headers)
        secure = tunnelled or connection.ca_file or (proxy and proxy.scheme == "https")
        self._certificates = trusted_certificates(connection.ca_file) if secure else None
        self._sessions: dict[asyncio.AbstractEventLoop, aiohttp.ClientSession] = {}
        self._reached = False
        self._served = 0

    def url(self, target: str) -> URL:
        """A path and query, already encoded, on this server. Keys go to no other."""
        return URL(self._origin + target, encoded=True)

    async def send(
        self,
        method: str,
        url: URL,
        body: bytes | None,
        trial: Trial,
        accept: Callable[[Response], bool],
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """The first response that `accept` takes, or the error that says why there is none."""
        budget = WaitBudget(self._served)
        retries = 0
        await trial.wait_turn(self._origin)
        while True:
            if trial.redirect is None or self.is_a_model:  # Capture counts only model calls.
                trial.note("usage", {"requests": 1})
            advice: Mapping[str, str] = {}
            began = time.monotonic()
            try:
                response = await self._exchange_in(trial, method, url, body, headers)
            except (aiohttp.ClientError, OSError) as error:
                diagnosis = Diagnosis(self.lost(error), _recourse(error))
            except asyncio.CancelledError:
                if _CONNECTING.get():
                    trial.observe(connected=False)
                raise
            else:
                if accept(response):
                    self._served += 1
                    return response
                if request_id := response.request_id:
                    trial.observe(request_id=request_id)
                diagnosis = self._diagnose(response, self._address)
                advice = {"retry-after": diagnosis.delay} if diagnosis.delay else response.headers
            if diagnosis.recourse is Recourse.RETRY and retries < self._retries:
                # The user's retries are part of the system, so their pauses count as its time.
                await asyncio.sleep(pause(retries, advice))
                await trial.wait_turn(self._origin)
                retries += 1
            elif (
                diagnosis.recourse is Recourse.WAIT
                and (seconds := budget.next_pause(advice, self._served))
            ) or (
                diagnosis.recourse is Recourse.RECONNECT
                and (seconds := budget.next_reconnect(self._reached, time.monotonic() - began))
            ):
                await self._hold(trial, seconds)
            else:
                raise diagnosis.error
            trial.usage(retries=1)

    async def _exchange_in(
        self,
        trial: Trial,
        method: str,
        url: URL,
        body: bytes | None,
        headers: Mapping[str, str] | None,
    ) -> Response:
        """`exchange`, for a trial. A model's transport also records it."""
        return await self.exchange(method, url, body, headers)

    async def exchange(
        self,
        method: str,
        url: URL,
        body: bytes | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """One request, whatever comes of it."""
        began = time.monotonic()
        async with await self.request(method, url, body, headers) as response:
            chunks, arrivals, size = [], [], 0
            try:
                while chunk := await response.content.readany():
                    chunks.append(chunk)
                    size += len(chunk)
                    arrivals.append((size, time.monotonic() - began))
                    if size > MAX_REPLY_BYTES:
                        limit = f"{MAX_REPLY_BYTES // 1_000_000} MB"
                        raise SystemFailure("reply_too_large", f"the reply is over {limit}")
            except (aiohttp.ClientError, OSError) as error:
                if STREAM_TYPE.search(response.headers.get("content-type", "")):
                    raise StreamCut from error
                raise
            return Response(response.status, response.headers, b"".join(chunks), arrivals)

    async def request(
        self,
        method: str,
        url: URL,
        body: object,
        headers: Mapping[str, str] | None,
        **options: Any,
    ) -> aiohttp.ClientResponse:
        """Send one request, and give the response with its body unread. `options` are aiohttp's."""
        response = await self._open().request(
            method,
            url,
            data=body,
            # Not the session's own headers, which aiohttp also sends to a proxy, keys and all.
            headers=merge_headers(self._headers, headers) if headers else self._headers,
            allow_redirects=False,
            proxy=self._proxy,
            proxy_headers=self._proxy_headers,
            **options,
        )
        self._reached = True
        return response

    async def close(self) -> None:
        if session := self._sessions.pop(asyncio.get_running_loop(), None):
            await session.close()

    def _open(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if loop not in self._sessions:
            self._sessions[loop] = aiohttp.ClientSession(
                # The runner bounds concurrency and time. A cookie would leak between trials.
                connector=OwnConnector(
                    limit=0,
                    keepalive_timeout=_KEEP_ALIVE,
                    ssl=self._certificates or True,
                    socket_factory=open_socket,
                ),
                timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_TIMEOUT),
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        return self._sessions[loop]

    async def _hold(self, trial: Trial, seconds: float) -> None:
        until = time.monotonic() + seconds
        trial.back_off(self._origin, seconds)
        await trial.wait_turn(self._origin)
        # Outside a run there is no scheduler to do the waiting.
        await asyncio.sleep(until - time.monotonic())

    def lost(self, error: Exception) -> SystemFailure | RunAborted:
        """What it means that a request got no whole reply."""
        if isinstance(error, StreamCut):
            return stream_ended_early()
        why = clip(redact(_explain(error)), 300)
        if not isinstance(error, _NO_CONNECTION):
            return SystemFailure(
                "connection",
                f"the connection to {self._address} failed: {why}",
                also=[type(error).__name__, "ConnectionError"],
            )
        remedy = "Check the address, and that the server is running."
        if self._reached:
            remedy = "It answered earlier, so it has stopped or the network is down."
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            remedy = "If the server has a private authority, name its PEM file under `ca_file:`."
        through = f" through the proxy {self._proxy}" if self._proxy else ""
        cause = f"can't connect to {self._address}{through}: {why}."
        return RunAborted("no_connection", cause, remedy)


def _recourse(error: Exception) -> Recourse:
    if isinstance(error, aiohttp.ClientSSLError):
        return Recourse.NONE
    return Recourse.RECONNECT if isinstance(error, _NO_CONNECTION) else Recourse.RETRY


def _explain(error: Exception) -> str:
    """Say what happened without aiohttp's own words, which quote the whole URL."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = error.certificate_error
        return f"its certificate isn't trusted ({getattr(cause, 'verify_message', cause)})"
    if isinstance(error, aiohttp.ClientConnectorError):
        refused = isinstance(error.os_error, ConnectionRefusedError)
        return "connection refused" if refused else error.os_error.strerror or "no route"
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return f"the proxy answered HTTP {error.status}"
    if isinstance(error, aiohttp.ClientResponseError):
        return "the reply is not valid HTTP"
    if isinstance(error, aiohttp.ClientPayloadError):
        return "the reply broke off"
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "the server hung up"
    if isinstance(error, TimeoutError):
        return f"no answer in {CONNECT_TIMEOUT:g} s"
    return getattr(error, "strerror", None) or type(error).__name__
