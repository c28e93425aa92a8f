"""Upstreams: the servers that the recorder forwards to, and the variables that name them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import SplitResult, urlsplit

from failrate.errors import BadInput
from failrate.experiment.capture import Capture
from failrate.llm.routes import recognise
from failrate.net.network import is_loopback, origin_of, parse_url, shown_address

DEFAULTS = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
    "gemini": "https://generativelanguage.googleapis.com",
    "ollama": "http://127.0.0.1:11434",
}
"""Each provider's own address."""

_VARIABLES = {
    "openai": {"OPENAI_BASE_URL": "/v1", "OPENAI_API_BASE": "/v1"},
    "anthropic": {"ANTHROPIC_BASE_URL": "", "ANTHROPIC_API_URL": "", "ANTHROPIC_API_BASE": ""},
    "gemini": {"GOOGLE_GEMINI_BASE_URL": "", "GEMINI_API_BASE": "/v1beta"},
    "ollama": {"OLLAMA_HOST": "", "OLLAMA_API_BASE": "", "OLLAMA_BASE_URL": "/v1"},
}
"""The variables that clients read, and what each client expects its value to end in."""

_VERTEX = "GOOGLE_VERTEX_BASE_URL"
_VERSION = re.compile(r"/v1(beta)?(?=(/messages)?/?$)")
_PROVIDERS = {"responses": "openai"}


@dataclass(frozen=True)
class Upstream:
    """One server. A trial reaches it under `/NAME` on the recorder."""

    name: str
    provider: str
    url: SplitResult
    written: str
    """Its address for messages, without any variable's value."""

    @cached_property
    def base_path(self) -> str:
        """The path that clients add to: for OpenAI's it holds the version, and for others not."""
        path = self.url.path.rstrip("/")
        return path if self.provider == "openai" else _VERSION.split(path)[0]

    @property
    def entry(self) -> str:
        """The path on the recorder that stands for `base_path`."""
        return f"/{self.name}/v1" if self.provider == "openai" else f"/{self.name}"

    def target(self, path: str, query: str) -> str:
        """The path and query on this server for a request under `/NAME`."""
        if self.provider == "openai":
            path = path[3:] if path.startswith("/v1/") else path
            if self.base_path.endswith("/v1") and path.startswith("/v1/"):
                path = path[3:]  # The application's own variable is for the root.
        elif self.provider == "anthropic" and path == "/messages":
            path = "/v1/messages"  # Vercel's client expects the version in its base URL.
        query = query or self.url.query
        return (self.base_path + path or "/") + (f"?{query}" if query else "")


class Upstreams:
    """A run's upstreams, worked out from the spec and the present environment.

    One that the spec lists takes all of its provider's calls. Otherwise each address that the
    application could have used is an upstream of its own, so that a key never goes to another.
    """

    def __init__(self, capture: Capture, environment: Mapping[str, str] = os.environ) -> None:
        self.by_name: dict[str, Upstream] = {}
        self.variables: dict[str, str] = {}
        """Each base-URL variable, and the path on the recorder that it is given."""
        self.addresses: list[tuple[str, str, str]] = []
        """Each base URL to capture, its provider, and the path on the recorder for it."""
        self._port = capture.port
        own = {_VERTEX: "gemini"} if environment.get(_VERTEX, "").strip() else {}
        own.update(capture.variables)
        for provider in DEFAULTS:
            endings: dict[str, str | None] = {
                **{name: end for name, end in _VARIABLES[provider].items() if name not in own},
                **{name: None for name in own if own[name] == provider},
            }
            self._add(provider, capture.upstreams.get(provider), endings, environment)

    def _add(
        self,
        provider: str,
        listed: str | None,
        endings: Mapping[str, str | None],
        environment: Mapping[str, str],
    ) -> None:
        present = {
            name: _from_variable(name, provider, value)
            for name in endings
            if (value := environment.get(name, "").strip())
        }
        default = _upstream(f"{provider}.default", provider, DEFAULTS[provider])
        usual = (found for name, found in present.items() if name in _VARIABLES[provider])
        chosen = _upstream(provider, provider, listed) if listed else next(usual, default)
        main = self._keep(Upstream(provider, provider, chosen.url, chosen.written), chosen.name)
        self._capture(main, main)
        routes = {}
        for found in [*present.values(), default]:
            same = listed or _address(found) == _address(main)
            routes[found.name] = main if same else self._keep(found, found.name)
            self._capture(found, routes[found.name])
        for name, ending in endings.items():
            if ending is None:  # The application's own variable keeps any version that it has.
                version = _VERSION.search(present.get(name, main).url.path)
                ending = "/v1" if provider == "openai" else version[0] if version else ""
            self.variables[name] = f"/{routes.get(name, main).name}{ending}"

    def _keep(self, upstream: Upstream, source: str) -> Upstream:
        url = upstream.url
        if self._port and url.port == self._port and is_loopback(url.hostname or ""):
            raise BadInput(
                f"{source} is {upstream.written}, which is the recorder's own address.",
                f"Give the model's real address: capture: {{upstreams: {{{upstream.provider}: "
                "URL}}. If the model is on this port, choose another `port`.",
            )
        self.by_name[upstream.name] = upstream
        return upstream

    def _capture(self, found: Upstream, route: Upstream) -> None:
        entry = (_address(found), found.provider, route.entry)
        if entry not in self.addresses:
            self.addresses.append(entry)


def provider_of(path: str, headers: Mapping[str, str]) -> str:
    """The provider that a request is meant for, where its address doesn't say."""
    if route := recognise("POST", path):
        return _PROVIDERS.get(route.protocol, route.protocol)
    if "anthropic-version" in headers or "x-api-key" in headers:
        return "anthropic"
    if "x-goog-api-key" in headers or path.startswith("/v1beta/"):
        return "gemini"
    return "ollama" if path.startswith("/api/") else "openai"


def comparable_origin(url: SplitResult) -> str:
    """The scheme, host and port, spelt the same however they were written."""
    host = "127.0.0.1" if url.hostname in ("localhost", "0.0.0.0") else url.hostname
    return f"{url.scheme}://{host}:{url.port or (443 if url.scheme == 'https' else 80)}"


def without_proxy(environment: Mapping[str, str]) -> dict[str, str]:
    """The variables to set so that calls to the recorder don't go to a proxy, if one is set."""
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in environment):
        return {}
    listed = environment.get("no_proxy") or environment.get("NO_PROXY")
    hosts = "*" if listed == "*" else f"{listed},127.0.0.1" if listed else "127.0.0.1"
    return {"no_proxy": hosts, "NO_PROXY": hosts}


def _address(upstream: Upstream) -> str:
    return comparable_origin(urlsplit(origin_of(upstream.url))) + upstream.base_path


def _upstream(name: str, provider: str, written: str) -> Upstream:
    return Upstream(name, provider, parse_url(written), shown_address(written))


def _from_variable(name: str, provider: str, value: str) -> Upstream:
    if provider == "ollama" and "://" not in value:  # OLLAMA_HOST may be only a host or a port.
        host, _, port = value.partition(":")
        value = f"http://{host or '127.0.0.1'}:{port or 11434}"
    try:
        url = parse_url(value, value)
    except BadInput as error:
        raise BadInput(f"in {name}, {error.cause}", error.remedy) from None
    return Upstream(name, provider, url, shown_address(value))
