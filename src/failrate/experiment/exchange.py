"""One request to a model's server and its reply, as a trial collects and records them."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

Caller = Literal["system", "judge", "user"]
"""Who made a call. `user` is a simulated user."""

_KEPT_HEADERS = (
    "content-type",
    "location",
    "request-id",
    "retry-after",
    "retry-after-ms",
    "x-request-id",
    "x-should-retry",
)


@dataclass(slots=True)
class Exchange:
    """A request, and what its sender received. It holds no request header, and so no key."""

    upstream: str
    """The name of the server: a captured upstream such as `openai`, or a `chat` protocol."""
    method: str
    path: str
    """With its query."""
    request: bytes
    by: Caller = "system"
    status: int = 0
    """0 if no reply came."""
    headers: dict[str, str] = field(default_factory=dict)
    """Those of the reply's headers that a client acts on, in lower case."""
    reply: bytes = b""
    """The whole body, streamed or not, with any compression undone."""
    error: str | None = None
    """Why there was no reply, or why it broke off."""
    fault: str | None = None
    """The kind of fault that a perturbation injected."""
    whole: bool = True
    """False if a body was too large to keep, or couldn't be decompressed."""
    started_s: float = 0.0
    """On the machine's monotonic clock. A recording counts from the trial's first call."""
    first_byte_s: float | None = None
    duration_s: float = 0.0
    source: Literal["live", "replayed", "refused"] = "live"
    """Who answered. A replay refuses a request that its recording lacks."""

    def answer(self, status: int, headers: Mapping[str, str], reply: bytes) -> None:
        """Set the reply. `headers` ignore case, or are in lower case."""
        self.status, self.reply = status, reply
        self.headers = {name: headers[name] for name in _KEPT_HEADERS if name in headers}


Send = Callable[[Exchange], Awaitable[None]]
"""Sends an exchange's request, and fills in its reply. A replay may have changed the request."""
