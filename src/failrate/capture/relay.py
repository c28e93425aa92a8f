"""`Relay`: one request on its way from the application to an upstream, and the reply back."""

from __future__ import annotations

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Mapping

import aiohttp
from aiohttp import web

from failrate.capture.encodings import MAX_BODY, decoded
from failrate.capture.forwarding import ONE_HOP, Forwarder
from failrate.capture.transcript import Call
from failrate.capture.watch import Watch
from failrate.errors import BadInput
from failrate.experiment.exchange import Exchange
from failrate.llm.routes import recognise

_UNREAD = f"is over {MAX_BODY // 10**6} MB or can't be decompressed"
_HEAD_START = 0.005
"""Seconds for a request to be sent on, before time is spent on reading it."""


class Relay:
    """Passes the bytes on as they come, and gives a copy to the trial's transcript and recording.

    The end of a reply is held until the transcript has read it, so that whatever the
    application does next is logged after it.
    """

    def __init__(
        self, request: web.BaseRequest, path: str, forwarder: Forwarder, watch: Watch
    ) -> None:
        self.request = request
        self.path = path
        self.forwarder = forwarder
        self.watch = watch
        self.route = recognise(request.method, path)
        self.call: Call | None = None
        """Set for a model call that the transcript has yet to finish."""
        self._unread: asyncio.TimerHandle | None = None
        self.body: bytes | AsyncIterator[bytes] = b""
        self.changed: dict[str, str] = {}
        """Request headers to set."""
        self.headers: list[tuple[str, str]] | None = None
        """The reply's headers, if it is the upstream's own."""
        self.stream: web.StreamResponse | None = None
        """Set once part of the reply has been passed on."""
        self.tail = b""
        """What is left to pass on of the upstream's own reply."""

    async def serve(self) -> web.StreamResponse:
        request, watch = self.request, self.watch
        self.forwarder.mask_keys(self.path, request.headers)
        body = await self._read_request()
        exchange = Exchange(self.forwarder.upstream.name, request.method, self.path, body or b"")
        exchange.whole = body is not None
        if self.route is None:
            watch.trial.note("usage", {"other_requests": 1})
        elif body is None:
            watch.trial.note("usage", {"requests": 1})
            watch.transcript.gap(f"a request to the model {_UNREAD}")
        elif watch.has_fault:
            self._begin_call(exchange)
        else:  # Nothing in it will change, so it is read while the model works on it.
            loop = asyncio.get_running_loop()
            self._unread = loop.call_later(_HEAD_START, self._begin_call, exchange)
        asked, began = exchange.request, time.monotonic()

        async def send(exchange: Exchange) -> None:
            if exchange.request is not asked:  # A replay gave it a fresh seed.
                self._replace_body(exchange.request)
            await self._send(exchange)

        try:
            await watch.trial.exchange(exchange, send)
        finally:
            self._end_call(exchange)
        if exchange.source == "replayed" and exchange.status and not exchange.fault:
            watch.note_outcome(self.forwarder.diagnose(exchange), began, self.route is not None)
        return await self._finish(exchange)

    def _begin_call(self, exchange: Exchange) -> None:
        assert self.route is not None
        self._unread, headers = None, self.request.headers
        self.call = self.watch.transcript.begin(self.route, exchange.request, headers)
        if self.call.body is not exchange.request:
            exchange.request = self.call.body
            self._replace_body(self.call.body)

    def _replace_body(self, body: bytes) -> None:
        self.body = body
        if "content-encoding" in self.request.headers:
            self.changed["content_encoding"] = "identity"

    async def _read_request(self) -> bytes | None:
        """The body uncompressed, or None if it will be passed on unread."""
        request, chunks, size = self.request, [], 0
        if request.headers.get("expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        while chunk := await request.content.readany():
            chunks.append(chunk)
            size += len(chunk)
            if size > MAX_BODY:
                self.body = _rest_of(chunks, request.content)
                if request.content_length is not None:
                    self.changed["content_length"] = str(request.content_length)
                return None
        self.body = body = b"".join(chunks)
        return decoded(body, request.headers.get("content-encoding", ""))

    async def _send(self, exchange: Exchange) -> None:
        call = self.call
        if call is None or call.fault is None:
            await self._forward(exchange, relay=True)
            return
        kind = call.fault.kind
        if call.needs_reply:
            await self._forward(exchange, relay=False)
            if exchange.error or not exchange.whole:
                return
        answer = call.strike(exchange.status, exchange.headers, exchange.reply)
        self.call = None
        if answer.struck:
            self.headers, exchange.fault = None, kind
            exchange.answer(0, {}, b"")
            await asyncio.sleep(answer.delay_s)
            headers = {name.lower(): value for name, value in answer.headers.items()}
            exchange.answer(answer.status, headers, answer.body)
            if answer.abort or not answer.status:
                exchange.error = "the connection was dropped"

    async def _forward(self, exchange: Exchange, *, relay: bool) -> None:
        request, forwarder = self.request, self.forwarder
        try:
            reply = await forwarder.send(
                request.method, self.path, request.headers, self.body or None, **self.changed
            )
            async with reply:
                await self._read_reply(reply, exchange, relay)
        except (aiohttp.ClientError, OSError, BadInput) as error:
            if request.transport is None or request.transport.is_closing():
                exchange.error = "the application hung up"
                return
            outcome = forwarder.lost(error)
            exchange.error = str(outcome).partition("\n")[0]
            self.watch.note_outcome(outcome, exchange.started_s, self.route is not None)
        else:
            diagnosis = forwarder.diagnose(exchange)
            self.watch.note_outcome(diagnosis, exchange.started_s, self.route is not None)

    async def _read_reply(
        self, reply: aiohttp.ClientResponse, exchange: Exchange, relay: bool
    ) -> None:
        content, size = reply.content, 0
        chunks: list[bytes] = []
        self.headers = _passed_back(reply.headers)
        if served := 200 <= reply.status < 300:  # The application may not wait for the very end.
            self.watch.note_outcome(None, exchange.started_s, self.route is not None)
        try:
            # An error is read whole first, since a client may hang up at the sight of its status.
            if relay and served and not content.is_eof():
                await self._start_stream(reply.status, reply.content_length)
            while chunk := await content.readany():
                if not size:
                    exchange.first_byte_s = time.monotonic() - exchange.started_s
                size += len(chunk)
                if self.stream is None and size > MAX_BODY:
                    stream = await self._start_stream(reply.status, reply.content_length)
                    await stream.write(b"".join(chunks))
                if size <= MAX_BODY:
                    chunks.append(chunk)
                if self.stream is not None and content.at_eof():
                    self.tail = chunk
                elif self.stream is not None:
                    await self.stream.write(chunk)
        finally:
            raw = b"".join(chunks)
            if self.stream is None:
                self.tail = raw
            encoding = reply.headers.get("content-encoding", "")
            body = decoded(raw, encoding) if size <= MAX_BODY else None
            exchange.answer(reply.status, reply.headers, body or b"")
            if body is None:
                exchange.whole = False
                if self.route is not None:
                    self.watch.transcript.gap(f"a model's reply {_UNREAD}")

    async def _start_stream(self, status: int, length: int | None) -> web.StreamResponse:
        self.stream = web.StreamResponse(status=status, headers=self.headers)
        self.stream.content_length = length
        await self.stream.prepare(self.request)
        return self.stream

    def _end_call(self, exchange: Exchange) -> None:
        if self._unread is not None:
            self._unread.cancel()
            self._begin_call(exchange)
        if self.call is None:
            return
        broken = exchange.error or (None if exchange.whole else f"the reply {_UNREAD}")
        if broken == "cancelled":
            broken = "the application stopped waiting for the reply"
            if not exchange.status and self.watch.closing:
                return  # The transcript reports a call that was under way at the end.
        reply = exchange.status, exchange.headers, exchange.reply
        self.call.end(*reply, exchange.first_byte_s, broken, exchange.fault)

    async def _finish(self, exchange: Exchange) -> web.StreamResponse:
        """Send what is left of the reply, or break off as it did."""
        if self.headers is None:
            self.headers, self.tail = list(exchange.headers.items()), exchange.reply
        if exchange.error is None and self.stream is None:
            return web.Response(status=exchange.status, headers=self.headers, body=self.tail)
        with contextlib.suppress(ConnectionError):
            if exchange.status:
                stream = self.stream or await self._start_stream(exchange.status, None)
                await (stream.write if exchange.error else stream.write_eof)(self.tail)
        if exchange.error and self.request.transport is not None:
            self.request.transport.close()
        return self.stream or web.Response()


def _passed_back(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in ONE_HOP]


async def _rest_of(start: list[bytes], content: aiohttp.StreamReader) -> AsyncIterator[bytes]:
    while start:
        yield start.pop(0)
    async for chunk in content.iter_any():
        yield chunk
