"""`ModelFault`: a fault to inject into a trial's requests to its model."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class ModelFault:
    kind: str
    """`rate_limit`, `error`, `timeout`, `disconnect`, `truncated` or `empty`."""
    call: int = 1
    """The first request that is struck, from 1. A retry counts as a request."""
    times: int = 1
    """How many requests in a row are struck."""
    seconds: float | None = None
    """How long a `timeout` holds the request, or the wait that a `rate_limit` asks for."""

    def strikes(self, request: int) -> bool:
        return self.call <= request < self.call + self.times
