"""Patch Python's HTTP clients, so that a system's model calls go to the recorder.

Each is patched below the level that applications configure, so a client built at import is
covered, and it still believes that it talks to its usual address. A library that isn't loaded
yet is patched when it is imported.
"""

from __future__ import annotations

import contextlib
import os
import sys
import threading
from collections.abc import Callable, Iterator
from importlib.machinery import ModuleSpec
from typing import Any

from failrate.capture import hooks
from failrate.capture.upstreams import without_proxy

_Patches = Iterator[tuple[type, str, Callable[..., Any]]]


def _httpx(httpx: Any) -> _Patches:
    send = httpx.HTTPTransport.handle_request
    send_async = httpx.AsyncHTTPTransport.handle_async_request

    def rerouted(transport: Any, request: Any, kind: Any) -> tuple[Any, Any]:
        url = hooks.destination(request.method, str(request.url), request.headers)
        if url is None:
            return transport, request
        if not type(getattr(transport, "_pool", None)).__name__.endswith("ConnectionPool"):
            # It goes through a proxy, which can't reach the recorder. No TLS is involved.
            transport = kind(verify=False, limits=httpx.Limits(max_keepalive_connections=0))
        same = {name: getattr(request, name) for name in ("headers", "stream", "extensions")}
        return transport, httpx.Request(request.method, url, **same)

    def handle(self: Any, request: Any) -> Any:
        return send(*rerouted(self, request, httpx.HTTPTransport))

    async def handle_async(self: Any, request: Any) -> Any:
        return await send_async(*rerouted(self, request, httpx.AsyncHTTPTransport))

    yield httpx.HTTPTransport, "handle_request", handle
    yield httpx.AsyncHTTPTransport, "handle_async_request", handle_async


def _aiohttp(client: Any) -> _Patches:
    send = client.ClientSession._request

    async def request(self: Any, method: str, str_or_url: Any, **options: Any) -> Any:
        from failrate.net.transport import OwnConnector

        if not isinstance(self.connector, OwnConnector):
            headers = self._prepare_headers(options.get("headers"))
            with contextlib.suppress(ValueError):  # aiohttp explains a bad address itself.
                asked = str(self._build_url(str_or_url))
                if url := hooks.destination(method.upper(), asked, headers):
                    str_or_url = client.URL(url, encoded=True)
                    options.update(proxy=None, proxy_auth=None, server_hostname=None)
        return await send(self, method, str_or_url, **options)

    yield client.ClientSession, "_request", request


def _requests(adapters: Any) -> _Patches:
    plain = adapters.HTTPAdapter.send

    def send(self: Any, request: Any, *args: Any, **options: Any) -> Any:
        url = hooks.destination(request.method, request.url, request.headers)
        if url is None:
            return plain(self, request, *args, **options)
        copy = request.copy()
        copy.url = url
        response = plain(self, copy, *args[:4], **{**options, "proxies": {}})
        response.url, response.request = request.url, request
        return response

    yield adapters.HTTPAdapter, "send", send


def _urllib(urllib: Any) -> _Patches:
    plain = urllib.AbstractHTTPHandler.do_open

    def do_open(self: Any, kind: Any, request: Any, **options: Any) -> Any:
        headers = {name.lower(): value for name, value in request.header_items()}
        url = hooks.destination(request.get_method(), request.full_url, headers)
        if url is None:
            return plain(self, kind, request, **options)
        copy = urllib.Request(url, request.data, headers, method=request.get_method())
        copy.timeout = request.timeout
        response = plain(self, urllib.http.client.HTTPConnection, copy)
        response.url = request.full_url
        return response

    yield urllib.AbstractHTTPHandler, "do_open", do_open


def _http_client(client: Any) -> _Patches:
    """What is built on it can't be redirected safely, so a model call is only noticed."""
    plain = client.HTTPConnection.putrequest

    def putrequest(self: Any, method: str, url: str, *args: Any, **options: Any) -> Any:
        host, port = self._tunnel_host or self.host, self._tunnel_port or self.port
        scheme = "https" if self.default_port == client.HTTPS_PORT else "http"
        origin = f"{scheme}://{f'[{host}]' if ':' in host else host}:{port}"
        with contextlib.suppress(ValueError):
            hooks.note_bypass(method, origin + url if url.startswith("/") else url)
        return plain(self, method, url, *args, **options)

    yield client.HTTPConnection, "putrequest", putrequest


_CLIENTS: dict[str, Callable[[Any], _Patches]] = {
    "httpx": _httpx,
    "httpx2": _httpx,
    "aiohttp.client": _aiohttp,
    "requests.adapters": _requests,
    "urllib.request": _urllib,
    "http.client": _http_client,
}


class _Patcher:
    """Holds the patches while any run needs them. It is also a finder on `sys.meta_path`."""

    def __init__(self) -> None:
        self.users = 0
        self._lock = threading.RLock()
        self._undo = contextlib.ExitStack()

    def acquire(self) -> None:
        with self._lock:
            self.users += 1
            if self.users > 1:
                return
            sys.meta_path.insert(0, self)
            self._undo.callback(sys.meta_path.remove, self)
            self._undo.callback(hooks.forget)
            for name, value in without_proxy(os.environ).items():
                self._undo.callback(_set_variable, name, os.environ.get(name))
                os.environ[name] = value
            for name in _CLIENTS:
                if sys.modules.get(name):
                    self._patch(name, sys.modules[name])

    def release(self) -> None:
        with self._lock:
            self.users -= 1
            if not self.users:
                self._undo.close()

    def _patch(self, name: str, module: Any) -> None:
        with self._lock:
            for owner, method, ours in list(_CLIENTS[name](module)) if self.users else ():
                self._undo.callback(_restore, owner, method, ours, getattr(owner, method))
                setattr(owner, method, ours)

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in _CLIENTS:
            return None
        others = (finder for finder in sys.meta_path if finder is not self)
        spec = next(filter(None, (other.find_spec(name, path, target) for other in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = _ThenPatch(spec.loader, self._patch)  # type: ignore[assignment]
        return spec


class _ThenPatch:
    """A loader that patches its module after loading it."""

    def __init__(self, loader: Any, patch: Callable[[str, Any], None]) -> None:
        self._loader = loader
        self._patch = patch

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(module.__name__, module)


def _restore(owner: type, method: str, ours: object, plain: object) -> None:
    if getattr(owner, method) is ours:  # If another library has wrapped ours, it stays, idle.
        setattr(owner, method, plain)


def _set_variable(name: str, value: str | None) -> None:
    if value is None:
        os.environ.pop(name, None)
    else:
        os.environ[name] = value


_PATCHER = _Patcher()


@contextlib.contextmanager
def patched_clients() -> Iterator[None]:
    """Keep the clients patched for the length of a run."""
    _PATCHER.acquire()
    try:
        yield
    finally:
        _PATCHER.release()


def patch_for_good() -> None:
    """Patch the clients in a worker process, which ends with its run."""
    if not _PATCHER.users:
        _PATCHER.acquire()
