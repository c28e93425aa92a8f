"""The recorder's HTTP server, on loopback and in a thread of its own.

It has its own event loop, because user code may block the run's while it waits for a reply.
"""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextvars
import logging
import os
import re
import socket
import threading
from collections.abc import Coroutine
from typing import Any, TypeVar

from aiohttp import web

from failrate.capture.attribution import Attribution
from failrate.capture.forwarding import Forwarder
from failrate.capture.relay import Relay
from failrate.capture.upstreams import Upstreams, provider_of
from failrate.capture.watch import Watch
from failrate.errors import BadInput, InvalidTrial

T = TypeVar("T")

_TOKEN = re.compile(r"/([0-9a-f]{32})(?=/)")
_NAME = re.compile(r"/([^/?]*)(.*)", re.DOTALL)
_DOTS = re.compile(r"(/|\\|%2f|%5c)(\.|%2e){2}(/|\\|%2f|%5c|;|$)", re.IGNORECASE)
_LONGEST_LINE = 1 << 16

# aiohttp logs a malformed request whole, with its keys. The client is told what was wrong.
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)


class Server:
    """Making one takes the port, `start` begins to serve, and `close` ends it all."""

    def __init__(self, upstreams: Upstreams, port: int | None) -> None:
        self.attribution = Attribution(shared=port is not None)
        self.captured = False
        """Whether any trial has sent it a request."""
        self.offline = False
        self._forwarders = {name: Forwarder(each) for name, each in upstreams.by_name.items()}
        try:
            self._socket = socket.create_server(("127.0.0.1", port or 0), backlog=socket.SOMAXCONN)
        except OSError as error:
            raise BadInput(
                f"the recorder can't listen on port {port}: {os.strerror(error.errno or 0)}.",
                "Stop what uses that port, or give another under `capture.port`.",
            ) from None
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._thread: threading.Thread | None = None

    def start(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        contextvars.Context().run(self._thread.start)
        self.submit(self._listen()).result()

    def submit(self, work: Coroutine[Any, Any, T]) -> concurrent.futures.Future[T]:
        """Run `work` in the server's thread."""
        return asyncio.run_coroutine_threadsafe(work, self._loop)

    def close(self) -> None:
        if self._thread is not None:
            self.submit(self._shut_down()).result()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
            self._thread = None
        self._socket.close()

    async def _listen(self) -> None:
        self._http = web.Server(
            self._handle,
            handler_cancellation=True,
            auto_decompress=False,
            access_log=None,
            logger=_SILENT,
            max_line_size=_LONGEST_LINE,
            max_field_size=_LONGEST_LINE,
        )
        self._listener = await self._loop.create_server(
            self._http, sock=self._socket, backlog=socket.SOMAXCONN
        )

    async def _shut_down(self) -> None:
        self._listener.close()
        for connection in self._http.connections:
            if connection.transport is not None:
                connection.transport.abort()
        if left := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in left:
                task.cancel()
            await asyncio.wait(left, timeout=1)
        for forwarder in self._forwarders.values():
            await forwarder.close()

    async def _handle(self, request: web.BaseRequest) -> web.StreamResponse:
        target = request.raw_path
        if not target.startswith("/") or _DOTS.search(target.partition("?")[0]):
            return _refusal(400, "it isn't a proxy, and forwards only to this run's upstreams")
        token = _TOKEN.match(target)
        if not (self.attribution.is_ours(token[1]) if token else self.attribution.shared):
            return _refusal(404, "this address belongs to no trial of this run")
        target = target[token.end() :] if token else target
        name, path = _NAME.findall(target)[0]
        # Azure's own paths begin with /openai too.
        if not token and (name not in self._forwarders or path.startswith("/deployments/")):
            name, path = provider_of(target, request.headers), target
        if name not in self._forwarders:
            return _refusal(404, "this run has no such upstream")
        watch = self.attribution.by_token(token[1]) if token else self._by_trace(request)
        if watch is None:
            return _refusal(410, "the trial that this call belongs to has ended")
        if self.offline and not watch.token:
            return _refusal(410, "this call belongs to no trial, and a replay calls no model")
        if request.headers.get("upgrade", "").lower() == "websocket":
            watch.transcript.gap("the application asked for a WebSocket, which isn't captured")
            return _refusal(400, "it can't capture a WebSocket. Have the client use HTTP")
        return await self._relay(request, path, self._forwarders[name], watch)

    def _by_trace(self, request: web.BaseRequest) -> Watch | None:
        trace_id = request.headers.get("traceparent", "")[3:35]
        if self.attribution.is_ours(trace_id):
            return self.attribution.by_token(trace_id)
        return self.attribution.by_elimination()

    async def _relay(
        self, request: web.BaseRequest, path: str, forwarder: Forwarder, watch: Watch
    ) -> web.StreamResponse:
        task = asyncio.current_task()
        assert task is not None
        self.captured = self.captured or bool(watch.token)
        watch.under_way.add(task)
        try:
            return await Relay(request, path, forwarder, watch).serve()
        except Exception as error:
            why = f"the recorder couldn't pass a request on ({type(error).__name__})"
            watch.transcript.gap(why)
            watch.note_outcome(InvalidTrial(why), 0, True)
            raise
        finally:
            watch.under_way.remove(task)


def _refusal(status: int, why: str) -> web.Response:
    """An error in a shape that the SDKs show, and with a status that they don't retry."""
    error = {"type": "invalid_request_error", "message": f"failrate's recorder refused: {why}."}
    return web.json_response({"type": "error", "error": error}, status=status)
