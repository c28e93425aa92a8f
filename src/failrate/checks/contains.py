"""The `contains` and `not_contains` checks."""

from __future__ import annotations

import asyncio
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from failrate.checks.builtin import IGNORE_CASE, PASSED, STRICT, BuiltIn, one_or_more
from failrate.checks.numerals import SIGN, Numeral, as_number, cleaned, numerals
from failrate.checks.reading import as_prose, as_seen, as_written, is_exact
from failrate.checks.values import MISSING, includes, parts, shown, shown_around, structured
from failrate.experiment.case import Verdict
from failrate.jsondata import Json, as_text
from failrate.kinds import Block, Key
from failrate.text import listing

_LONG = 100_000
_SEPARATORS = dict.fromkeys(map(ord, ".,_'’ \u00a0\u2009\u202f"))

_ANSWERED_TURNS = re.compile(r"turns($|\[[*0]?\])")

_CHUNK_TEXT = {"content", "text", "delta", "response", "token"}
_CHUNK_DEPTH = 5

_ORDINARY_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d*[1-9])?")
_MARKUP = re.compile(r"[\\{}&~\x1b]")
_PADDED = re.compile(r"\D*0\d")
_IDENTIFIER = re.compile(r"[A-Za-z][\w-]*\d[\w-]*", re.ASCII)

_NO_NUMBER_BEFORE = re.compile(rf"(?<!\d)(?<!\d[.,])(?<!{SIGN})")
_NO_NUMBER_AFTER = re.compile(r"(?=(?:\.0+)?+(?![.,]?\d))")
_NO_WORD_BEFORE = re.compile(r"(?<![A-Za-z0-9])")
_NO_WORD_AFTER = re.compile(r"(?![A-Za-z0-9])")


class _Needle:
    """One thing to look for: a number by its value, a text as it is, or part of a mapping."""

    def __init__(self, wanted: Json, ignore_case: bool, strict: bool) -> None:
        self.wanted = wanted
        self.ignore_case = ignore_case or isinstance(wanted, bool)
        self.text = as_written(as_text(wanted), self.ignore_case)
        self.exact = strict or is_exact(self.text)
        by_value = not isinstance(wanted, str) or _ORDINARY_NUMBER.fullmatch(wanted)
        self.number = as_number(wanted) if by_value else None
        self.starts = [_NO_NUMBER_BEFORE] if self.text[0].isdigit() else []
        self.ends = [_NO_NUMBER_AFTER] if self.text[-1].isdigit() else []
        if len(self.text) < 200 and _IDENTIFIER.fullmatch(self.text):
            self.starts.append(_NO_WORD_BEFORE)
            self.ends.append(_NO_WORD_AFTER)

    async def place_in(self, found: Json) -> str | None:
        """Where it first occurs. A long search leaves the loop free for the trials under way."""
        if len(as_text(found)) > _LONG:
            return await asyncio.to_thread(self._search, found)
        return self._search(found)

    def _search(self, found: Json) -> str | None:
        if isinstance(self.wanted, (dict, list)):
            holders = (part for part in parts(structured(found)) if includes(self.wanted, part))
            return next(map(shown, holders), None)
        for text in _texts(found, whole_too=self.number is None):
            if self.number is not None:
                if numeral := self._numeral_in(self.number, text):
                    end = numeral.start + len(numeral.text)
                    return shown_around(cleaned(text), numeral.start, end)
                continue
            for reading in self._readings(text):
                if (start := next(self._occurrences(reading), None)) is not None:
                    return shown_around(text, start, start + len(self.text))
        return None

    def _readings(self, text: str) -> Iterator[str]:
        if self.exact:
            yield as_written(text, self.ignore_case)
            return
        seen = as_seen(cleaned(text), self.ignore_case)
        yield seen
        if (prose := as_prose(seen)) != seen:
            yield prose
        if _MARKUP.search(self.text):  # It may be looking for markup.
            yield as_written(text, self.ignore_case)

    def _numeral_in(self, number: Decimal, text: str) -> Numeral | None:
        digits = "".join(map(str, number.as_tuple().digits)).strip("0")
        if len(text) > _LONG and digits not in cleaned(text).translate(_SEPARATORS):
            return None
        same = (each for each in numerals(text) if each.value == number)
        return next((each for each in same if not _PADDED.match(each.text)), None)

    def _occurrences(self, text: str) -> Iterator[int]:
        start = -1
        while (start := text.find(self.text, start + 1)) >= 0:
            end = start + len(self.text)
            if all(edge.match(text, start) for edge in self.starts) and all(
                edge.match(text, end) for edge in self.ends
            ):
                yield start


def _texts(found: Json, whole_too: bool) -> Iterator[str]:
    """Each key and value on its own, so that JSON's escapes and commas don't get in the way."""
    data = structured(found)
    if whole_too and data is not found:
        yield found
    if data is found and isinstance(found, str) and ("}\n" in found or "}\r" in found):
        lines = (structured(line.removeprefix("data:")) for line in found.splitlines())
        yield from _streamed([line for line in lines if isinstance(line, dict)])  # A stream's own.
    for part in parts(data):
        if isinstance(part, list):
            yield from _streamed(part)
        elif part is not None and not isinstance(part, dict):
            yield as_text(part)


def _streamed(chunks: list[Json]) -> Iterator[str]:
    """The texts that a list spells out, if its items are the chunks of a streamed reply."""
    texts: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for chunk in chunks:
        for path, piece in _pieces(chunk, ()):
            texts[path].append(piece)
    for path, pieces in texts.items():
        # Plain texts are a list of values, unless they keep the spaces between words.
        if len(pieces) > 1 and (path or any(piece != piece.strip() for piece in pieces)):
            yield "".join(pieces)


def _pieces(chunk: Json, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(chunk, str) and (not path or path[-1] in _CHUNK_TEXT):
        yield path, chunk
    elif isinstance(chunk, dict) and len(path) < _CHUNK_DEPTH:
        for key, item in chunk.items():
            yield from _pieces(item, (*path, key))
    elif isinstance(chunk, list) and path and chunk:
        yield from _pieces(chunk[0], path)


@dataclass(kw_only=True, eq=False)
class Contains(BuiltIn):
    kind = "contains"

    class Keys(Block):
        contains: Any = Key(None, description="A text or a number to find, or a list of them all.")
        ignore_case: bool = IGNORE_CASE
        strict: bool = STRICT

    ignore_case: bool = False
    strict: bool = False

    def compile(self, wanted: Json) -> list[_Needle]:
        items = one_or_more(wanted, "what to look for")
        return [_Needle(item, self.ignore_case, self.strict) for item in items]

    def must_be_whole(self, wanted: list[_Needle], found: Json) -> Json:
        return MISSING

    async def decide(self, wanted: list[_Needle], found: Json) -> Verdict:
        absent = [shown(needle.wanted, 60) for needle in wanted if not await needle.place_in(found)]
        if absent:
            return Verdict(False, f"expected to find {listing(absent)}, got {shown(found, 160)}")
        return PASSED


@dataclass(kw_only=True, eq=False)
class NotContains(Contains):
    kind = "not_contains"

    class Keys(Block):
        not_contains: Any = Key(None, description="A text or a number, or a list, never to find.")
        ignore_case: bool = IGNORE_CASE
        strict: bool = STRICT

    async def decide(self, wanted: list[_Needle], found: Json) -> Verdict:
        for needle in wanted:
            if place := await needle.place_in(found):
                return Verdict(False, f"found {shown(needle.wanted, 60)} in {place}")
        return PASSED

    def must_be_whole(self, wanted: list[_Needle], found: Json) -> Json:
        return found

    def forbidden(self, wanted: list[_Needle]) -> list[_Needle]:
        return wanted

    @property
    def forbids_in_replies(self) -> bool:
        return self.of is None or bool(_ANSWERED_TURNS.match(self.of))
