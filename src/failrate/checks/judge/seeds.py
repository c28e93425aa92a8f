"""A seed for each call to a judge. Calls that shared one would agree for that reason alone."""

from __future__ import annotations

from contextvars import ContextVar

from failrate.jsondata import digest

JUDGING: ContextVar[int] = ContextVar("failrate_judging", default=0)
"""Which of the repeated judgings of one output is under way."""


def derived_seed(*origin: object) -> int:
    return int(digest(origin), 16) % 2**31


def seed_for(call: int, calls: int, fixed: object, *origin: object) -> int:
    """The seed of one of a judging's `calls`. A `fixed` seed is that of the very first."""
    if isinstance(fixed, int):
        return fixed + JUDGING.get() * calls + call
    return (derived_seed(*origin) + call) % 2**31
