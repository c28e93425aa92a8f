"""The first difference between a request and the recorded one that it comes nearest to."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass

from failrate.jsondata import Json, as_text
from failrate.replaying.matching import Matcher, Request

_AROUND = 60
"""Characters shown before a difference. Twice as many follow it."""
_ABSENT = object()
_CHANGING = (
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,+Z-]*\b",
    r"\d{4}-\d\d-\d\d",
    r"\d\d:\d\d:\d\d(?:\.\d+)?",
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    r"\b\d{10,}(?:\.\d+)?\b",
    r"\b[0-9a-f]{8,}\b",
)
"""Timestamps, dates, times, UUIDs, Unix times and random ids."""
_AN_ID = re.compile(r"\b([A-Za-z]+[-_])(?=[A-Za-z]*\d)[0-9A-Za-z]{6,}\b")


@dataclass(frozen=True)
class Difference:
    """Where two requests part. A side that has nothing there is None."""

    where: str
    recorded: str | None
    sent: str | None
    ignore: Sequence[str] = ()
    """Patterns with which the two would match, if they differ only in ids and times."""


def first_difference(sent: Request, unused: Sequence[Request]) -> Difference:
    """Compare with the unused request that agrees for longest, or the earliest of several."""
    if not unused:
        return Difference("the whole request", None, sent.address)
    alike = [request for request in unused if request.address == sent.address]
    if not alike:
        return Difference("the address", unused[0].address, sent.address)
    text = as_text(sent.body)
    nearest = max(alike, key=lambda request: _agreeing(as_text(request.body), text))
    if (found := _parting(nearest.body, sent.body, "")) is None:
        return Difference("the reply", None, "the same request, whose reply wasn't recorded whole")
    where, old, new = found
    start = _agreeing(old, new) if isinstance(old, str) and isinstance(new, str) else 0
    ignore = _patterns_that_help(nearest.body, sent.body)
    return Difference(where or "the body", _excerpt(old, start), _excerpt(new, start), ignore)


def _agreeing(one: str, other: str) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _parting(old: Json, new: Json, where: str) -> tuple[str, Json, Json] | None:
    if isinstance(old, list) and isinstance(new, list):
        old, new, form = dict(enumerate(old)), dict(enumerate(new)), "{}[{}]"
    elif isinstance(old, dict) and isinstance(new, dict):
        form = "{}.{}" if where else "{}{}"
    else:
        return None if old == new and type(old) is type(new) else (where, old, new)
    for key in {**old, **new}:
        sides = old.get(key, _ABSENT), new.get(key, _ABSENT)
        if found := _parting(*sides, form.format(where, key)):
            return found
    return None


def _excerpt(value: Json, start: int) -> str | None:
    if value is _ABSENT:
        return None
    text = "null" if value is None else as_text(value)
    first, last = max(0, start - _AROUND), start + 2 * _AROUND
    return "…" * (first > 0) + text[first:last] + "…" * (last < len(text))


def _patterns_that_help(old: Json, new: Json) -> list[str]:
    def match(patterns: list[str]) -> bool:
        matcher = Matcher(patterns, ())
        return bool(matcher.blanked(old, []) == matcher.blanked(new, []))

    ids = [{found[0]: found[1] for found in _AN_ID.finditer(as_text(b))} for b in (old, new)]
    prefixes = sorted({prefix for word, prefix in ids[1].items() if word not in ids[0]})
    patterns = [*_CHANGING[:4], *(rf"\b{p}[0-9A-Za-z]+" for p in prefixes[:5]), *_CHANGING[4:]]
    if not match(patterns):
        return []
    for pattern in reversed(patterns):
        if match(fewer := [other for other in patterns if other != pattern]):
            patterns = fewer
    return patterns
