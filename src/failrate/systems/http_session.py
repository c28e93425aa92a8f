"""What an `http` system remembers between the turns of one trial: cookies, and values to keep."""

from __future__ import annotations

import contextlib
import email.message
import http.cookiejar
import urllib.request
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError

from failrate.jsondata import Json, JsonObject, mapping
from failrate.net.network import is_loopback
from failrate.net.response import Response


class Session:
    """One trial's session with a service. `keep` is the spec's: a JMESPath for each name."""

    def __init__(self, keep: Mapping[str, str], host: str) -> None:
        self._keep = keep
        self.kept: JsonObject = dict.fromkeys(keep)
        """The latest value that a reply gave for each name, or None."""
        # Like a browser, send a `Secure` cookie to this machine without TLS too.
        secure = ("https", "http") if is_loopback(host) else ("https",)
        policy = http.cookiejar.DefaultCookiePolicy(secure_protocols=secure)
        self._jar = http.cookiejar.CookieJar(policy)

    def with_cookies(self, url: str, headers: Mapping[str, str]) -> dict[str, str]:
        """The headers with the cookies for `url`, which replace the spec's own of the same name."""
        request = urllib.request.Request(url)
        self._jar.add_cookie_header(request)
        if not (cookies := request.get_header("Cookie")):
            return dict(headers)
        name = next((name for name in headers if name.lower() == "cookie"), "Cookie")
        pairs = (pair.strip() for pair in f"{headers.get(name, '')};{cookies}".split(";"))
        by_name = {pair.partition("=")[0]: pair for pair in pairs if pair}
        return {**headers, name: "; ".join(by_name.values())}

    def take_cookies(self, url: str, response: Response) -> None:
        headers = email.message.Message()
        for name, value in response.headers.items():
            if name.lower() == "set-cookie":
                headers[name] = value
        reply: Any = SimpleNamespace(info=lambda: headers)
        self._jar.extract_cookies(reply, urllib.request.Request(url))

    def keep_from(self, response: Response, values: list[Json]) -> None:
        """Look in a reply's JSON, or in each event of its stream, and under `headers`."""
        headers = {name.lower(): value for name, value in response.headers.items()}
        for value in values or [None]:
            place = value if isinstance(value, list) else {"headers": headers, **mapping(value)}
            for name, path in self._keep.items():
                with contextlib.suppress(JMESPathError):
                    if (found := jmespath.search(path, place)) is not None:
                        self.kept[name] = found
