"""HTTP connection settings and their keys: address, headers, proxy and trusted certificates."""

from __future__ import annotations

import base64
import ipaddress
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import SplitResult, quote, unquote, urlsplit

from failrate.errors import BadInput
from failrate.kinds import Block, Key, Text
from failrate.net.variables import CONTROL, expand, protect_named, protect_url
from failrate.redaction import redact, register_secret
from failrate.text import clip

if TYPE_CHECKING:
    import ssl

    from failrate.blocks import Where

_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)
_LOGIN = re.compile(r"(?<=//)[^/?#]*@")
_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


@dataclass(frozen=True)
class Connection:
    """The settings that every kind of service shares. They hold `${NAME}`, never its value."""

    retries: int = 0
    """How often a 5xx or a lost connection is tried again before it is the system's failure."""
    proxy: str | None = None
    ca_file: str | None = None


class ConnectionSpec(Block):
    """The keys that every block with a server's address has."""

    headers: dict[str, Text] = Key(
        default_factory=dict,
        description="Headers for each request. `${NAME}` reads an environment variable.",
    )
    retries: int = Key(
        0,
        ge=0,
        le=100,
        description="Further tries after a 5xx, 408, 409 or lost connection. Set it only if your "
        "application retries too, since it lowers the failure rate. Pauses count "
        "against the timeout, and `malformed_output` is never retried.",
    )
    proxy: str | None = Key(
        None,
        description="An HTTP proxy. Without it, `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and "
        "`NO_PROXY` are followed, except for loopback addresses.",
    )
    ca_file: str | Path | None = Key(
        None,
        description="A PEM file of more authorities to trust, like `REQUESTS_CA_BUNDLE` or "
        "`CURL_CA_BUNDLE`. `SSL_CERT_FILE` replaces the system's. Certificates are "
        "always verified.",
    )


def build_connection(spec: ConnectionSpec, where: Where) -> Connection:
    # Not through `where.path`: a renewed certificate doesn't make it another experiment.
    ca_file = spec.ca_file and str(where.base / Path(spec.ca_file).expanduser())
    if ca_file:
        with where.at("ca_file"):
            trusted_certificates(ca_file)
    if spec.proxy:
        with where.at("proxy"):
            parse_proxy(spec.proxy)
    return Connection(spec.retries, spec.proxy, ca_file or None)


def build_headers(spec: ConnectionSpec, where: Where) -> dict[str, str]:
    return {name: where.at("headers", name).text(value) for name, value in spec.headers.items()}


def encode_url(text: str) -> str:
    """Escape what can't be in a path or query, and leave alone what has a meaning there."""
    return quote(text, safe="%/?&=:@!$'()*+,;[]")


def parse_url(written: str, expanded: str | None = None) -> SplitResult:
    """Check an address. Messages show it as `written`, so without its variables' values."""
    text = (expand(written, in_url=True) if expanded is None else expanded).strip()
    protect_url(text)
    try:
        url = urlsplit(text)
        host = (url.hostname or "").encode("idna")
        usable = url.scheme in ("http", "https") and host and b" " not in host and url.port != 0
    except ValueError:
        usable = False
    if not usable or CONTROL.search(text):
        raise BadInput(
            f"`{clip(shown_address(written))}` is not an HTTP address.",
            "Write it in full, as in http://127.0.0.1:8080/v1.",
        )
    return url


def shown_address(address: str) -> str:
    """An address as it may be printed or stored."""
    return redact(_LOGIN.sub("", address))


def _host_of(url: SplitResult) -> str:
    """The host and port, without a login."""
    return url.netloc.rpartition("@")[2]


def origin_of(url: SplitResult) -> str:
    host = _host_of(url)
    return f"{url.scheme}://{host if host.isascii() else host.encode('idna').decode()}"


def login_header(url: SplitResult) -> dict[str, str]:
    """An address's `user:password@` as a header, since aiohttp refuses one beside the other."""
    if url.username is None:
        return {}
    login = f"{unquote(url.username)}:{unquote(url.password or '')}"
    token = base64.b64encode(login.encode()).decode()
    register_secret(token)
    return {"Authorization": f"Basic {token}"}


def check_header(name: str, value: str) -> str:
    if not _HEADER_NAME.fullmatch(name):
        raise BadInput(
            f"`{clip(redact(name))}` can't be a header's name.", "Use letters, digits and `-`."
        )
    value = value.strip()
    if CONTROL.search(value.replace("\t", " ")):
        raise BadInput(
            f"the header {name} would hold a line break or another control character.",
            "Keep a header to one line, and send other text in the body.",
        )
    return value


def expand_headers(headers: Mapping[str, str]) -> dict[str, str]:
    protect_named(headers)
    return {name: check_header(name, expand(value)) for name, value in headers.items()}


def merge_headers(*layers: Mapping[str, str]) -> dict[str, str]:
    """Later layers win, in any letter case."""
    return dict({name.lower(): (name, v) for layer in layers for name, v in layer.items()}.values())


def find_proxy(url: SplitResult, chosen: str | None) -> SplitResult | None:
    """The chosen proxy, else the environment's, which is never used to reach this machine."""
    written = _environment_proxy(url) if chosen is None else chosen
    return parse_proxy(written) if written else None


def parse_proxy(written: str) -> SplitResult:
    proxy = expand(written)
    proxy = proxy if "://" in proxy else f"http://{proxy}"
    protect_url(proxy)
    if not proxy.lower().startswith(("http://", "https://")):
        raise BadInput(
            f"a {clip(proxy.partition(':')[0], 20)} proxy is set, and only HTTP proxies work.",
            "Name an HTTP proxy under `proxy:`, or list the host in NO_PROXY.",
        )
    return parse_url(written, proxy)


def _environment_proxy(url: SplitResult) -> str | None:
    if is_loopback(url.hostname or ""):
        return None
    import urllib.request

    proxies = urllib.request.getproxies()
    if urllib.request.proxy_bypass(_host_of(url)):
        return None
    return proxies.get(url.scheme) or proxies.get("all")


def is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def trusted_certificates(ca_file: str | None) -> ssl.SSLContext:
    """The system's authorities (SSL_CERT_FILE replaces them), and the user's own as well."""
    import ssl

    context = ssl.create_default_context()
    bundle = ca_file or next(filter(None, map(os.environ.get, _BUNDLE_VARIABLES)), None)
    try:
        if bundle and os.path.isdir(bundle):
            context.load_verify_locations(capath=bundle)
        elif bundle:
            context.load_verify_locations(bundle)
    except OSError as error:
        why = "it holds no certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise BadInput(
            f"the certificates in {bundle} can't be read: {why}.",
            "Name a PEM file under `ca_file:`.",
        ) from None
    return context
