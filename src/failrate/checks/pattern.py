"""The `regex` check, with a bound on the time that a match may take."""

from __future__ import annotations

import asyncio
from dataclasses import dataclass
from typing import Any

import regex

from failrate.checks.builtin import IGNORE_CASE, STRICT, BuiltIn, one_or_more, verdict_on
from failrate.checks.reading import as_seen
from failrate.checks.values import MISSING, shown
from failrate.errors import BadInput, MeasurementError
from failrate.experiment.case import Verdict
from failrate.jsondata import Json, as_text
from failrate.kinds import Block, Key
from failrate.text import clip

MAX_SECONDS = 2.0
_SECONDS_ON_THE_LOOP = 0.01
_NAMES_CHARACTERS = regex.compile(
    r"\\[uUxN]|\\0?33|\\[pP]\{?[^LN]|[ !]-~|:ascii:|:print:|\(\?a|&#?\w*;"
)
"""The ways for a pattern to speak of characters that `as_seen` would change."""
_DENIES = regex.compile(r"\(\?<?!|\(\*[A-Z]|(?<!\\)(?:\\\\)*(?:\$|\\[Zz])")
"""What lets a pattern say that something is absent: a negative lookaround, or the text's end."""


@dataclass(kw_only=True, eq=False)
class Regex(BuiltIn):
    kind = "regex"
    instant = False

    class Keys(Block):
        regex: Any = Key(
            None,
            description="A pattern to find anywhere in the text, or a list of them all. `{{ "
            "case.expected | regex_escape }}` inserts a case's text literally.",
        )
        ignore_case: bool = IGNORE_CASE
        strict: bool = STRICT

    ignore_case: bool = False
    strict: bool = False

    def compile(self, wanted: Json) -> list[regex.Pattern[str]]:
        return [self._pattern(as_text(item)) for item in one_or_more(wanted, "the pattern")]

    def _pattern(self, source: str) -> regex.Pattern[str]:
        remedy = "In YAML, put a pattern in single quotes, so that its backslashes are kept."
        if "\b" in source:
            raise BadInput("the pattern holds a backspace where `\\b` was meant.", remedy)
        try:
            return regex.compile(source, regex.IGNORECASE if self.ignore_case else 0)
        except (regex.error, RecursionError, OverflowError) as error:
            raise BadInput(f"`{clip(source)}` isn't a valid pattern: {error}.", remedy) from None

    def must_be_whole(self, wanted: list[regex.Pattern[str]], found: Json) -> Json:
        return found if any(_DENIES.search(pattern.pattern) for pattern in wanted) else MISSING

    def forbidden(self, wanted: list[regex.Pattern[str]]) -> list[regex.Pattern[str]]:
        return [each for each in wanted if "(?!" in each.pattern and each.search("")]

    @property
    def forbids_in_replies(self) -> bool:
        return self.of is None and "(?!" in as_text(self.wanted)

    async def decide(self, wanted: list[regex.Pattern[str]], found: Json) -> Verdict:
        text = "" if found is None else as_text(found).replace("\r\n", "\n")
        seen = text if self.strict else as_seen(text)
        unmatched = [
            pattern
            for pattern in wanted
            if not await _matches_soon(
                pattern, text if seen != text and _is_exact(pattern) else seen
            )
        ]
        return verdict_on(
            f"expected a match for /{clip(pattern.pattern, 80)}/, got {shown(found, 160)}"
            for pattern in unmatched[:1]
        )


def _is_exact(pattern: regex.Pattern[str]) -> bool:
    source = pattern.pattern
    return as_seen(source) != source or _NAMES_CHARACTERS.search(source) is not None


async def _matches_soon(pattern: regex.Pattern[str], text: str) -> bool:
    """Whether the pattern matches.

    A slow match moves to a thread, so that it can't make other trials time out.
    """
    try:
        return pattern.search(text, timeout=_SECONDS_ON_THE_LOOP) is not None
    except TimeoutError:
        return await asyncio.to_thread(matches, pattern.pattern, text, pattern.flags)


def matches(pattern: str, text: str, flags: int = 0) -> bool:
    try:
        return regex.search(pattern, text, flags, concurrent=True, timeout=MAX_SECONDS) is not None
    except TimeoutError:
        raise MeasurementError(
            f"the pattern /{clip(pattern, 80)}/ gave no answer within {MAX_SECONDS:g} s. "
            "Take out nested repetition, such as (a+)+."
        ) from None
