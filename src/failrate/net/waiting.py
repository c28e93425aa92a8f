"""Back-off between retries: how long to wait before asking again, and when to give up."""

from __future__ import annotations

import random
import time
from collections.abc import Mapping
from dataclasses import dataclass

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 8.0
LONGEST_ADVICE = 120.0
"""A longer Retry-After is ignored, so that one header can't stall a run."""
MAX_WAITS_IN_VAIN = 6
MAX_WAITS = 100
MAX_WAITED = 600.0
MAX_RECONNECTS = 5
MAX_FIRST_CONNECTS = 3
"""Fewer for a server that has never answered, since its address may just be wrong."""
LONGEST_OUTAGE = 20.0

# Not the module's own generator, which the user's code may have seeded.
_jitter = random.Random()


def pause(attempt: int, headers: Mapping[str, str]) -> float:
    """Seconds before the next try: the server's advice, else a doubling back-off."""
    usual: float = min(FIRST_PAUSE * 2 ** min(attempt, 10), LONGEST_PAUSE)
    usual *= _jitter.uniform(0.8, 1)
    advised = _advice(headers)
    if advised is None or not 0 <= advised <= LONGEST_ADVICE:
        return usual
    # A server that keeps saying "now" is still given a little longer each time.
    return max(advised, usual / 20)


def gives_a_delay(headers: Mapping[str, str]) -> bool:
    """Whether the server says when to ask again, and that is soon enough to wait for."""
    advised = _advice(headers)
    return advised is not None and 0 <= advised <= LONGEST_ADVICE


def _advice(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        try:
            return float(headers[name]) * unit
        except (KeyError, ValueError):
            continue
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(headers.get("retry-after", ""))
        return None if date is None else max(mktime_tz(date) - time.time(), 0)
    except (ValueError, OverflowError):
        return None


@dataclass
class WaitBudget:
    """The limit on how long one request waits out a rate limit, or for a server to come back.

    While other requests get through, the limit is merely busy, so the back-off starts again.
    Otherwise high concurrency would turn unlucky trials invalid.
    """

    served: int
    waits: int = 0
    in_vain: int = 0
    waited: float = 0.0
    reconnects: int = 0
    _down_for: float = 0.0

    def next_reconnect(self, reached: bool, tried_for: float) -> float | None:
        """Seconds to wait for a server that takes no connection, or None to give up."""
        seconds = pause(self.reconnects, {})
        self.reconnects += 1
        self._down_for += tried_for + seconds
        most = MAX_RECONNECTS if reached else MAX_FIRST_CONNECTS
        return None if self.reconnects > most or self._down_for > LONGEST_OUTAGE else seconds

    def next_pause(self, headers: Mapping[str, str], served: int) -> float | None:
        """Seconds to wait, or None to give up. `served` counts the service's proper replies."""
        if served > self.served:
            self.served, self.in_vain = served, min(self.in_vain, 1)
        seconds = max(pause(self.in_vain, headers), self.waits * FIRST_PAUSE / 25)
        self.waits += 1
        self.in_vain += 1
        self.waited += seconds
        spent = self.in_vain > MAX_WAITS_IN_VAIN or self.waits > MAX_WAITS
        return None if spent or self.waited > MAX_WAITED else seconds
