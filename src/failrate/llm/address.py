"""From a base URL to a request's path, Azure's deployments included."""

from __future__ import annotations

import re
from urllib.parse import SplitResult, quote

from failrate.llm.protocols import PROTOCOLS
from failrate.net.network import encode_url

_DEPLOYMENT = re.compile(r"(?<=/openai)/deployments/[^/]+$")


def is_dated_azure(base: SplitResult) -> bool:
    """Whether the key belongs in `api-key`. Azure's v1 addresses work as any other server's."""
    return "api-version=" in base.query or "/openai/deployments/" in base.path


def base_path(base: SplitResult) -> str:
    """The base URL's path, also when someone has pasted a whole request's."""
    path = base.path.rstrip("/")
    for protocol in PROTOCOLS.values():
        path = path.removesuffix(protocol.PATH)
    return path


def request_path(base: SplitResult, protocol: str, model: str) -> str:
    path = base_path(base)
    if is_dated_azure(base):
        path = path or "/openai"
        if protocol == "responses":
            path = _DEPLOYMENT.sub("", path)
        elif protocol == "openai" and path.endswith("/openai"):
            path += f"/deployments/{quote(model, safe='')}"
    return path + PROTOCOLS[protocol].PATH


def with_query(path: str, base: SplitResult) -> str:
    return encode_url(f"{path}?{base.query}" if base.query else path)
