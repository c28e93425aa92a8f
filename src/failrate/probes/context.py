"""The context ladder: the greatest length at which a model still recalls a planted fact."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from failrate.analysis.shapes.probe import ContextAttempt, ContextJson
from failrate.errors import SystemFailure
from failrate.probes.haystack import POSITIONS, Haystack, Ruler, plant
from failrate.redaction import redact
from failrate.text import clip, plural

if TYPE_CHECKING:
    from failrate.probes.asking import Asker
    from failrate.probes.model import Answer

LARGE_LADDER = 200_000
"""Tokens in all, which a window of 32k stays under."""

_SHORTEST = 256
_REPLY_TOKENS = 32

_STOPS = {
    "not_recalled": "didn't recall the fact at the {position} of {length} tokens",
    "refused": "{length} tokens were refused as too long",
    "shortened": "{length} tokens were silently shortened to {prompt_tokens}",
    "error": "{length} tokens ended in an error: {detail}",
}


def context_candidates(advertised: int | None) -> list[int]:
    """Powers of two from 256, then the advertised window itself. Empty at zero or less."""
    if advertised is None or advertised < 1:
        return []
    window = int(advertised)
    powers = (2**exponent for exponent in range(window.bit_length()))
    return [*(length for length in powers if _SHORTEST <= length < window), window]


def describe_context(effective: int | None, advertised: int | None) -> str:
    """One phrase for a report. An `effective` of 0 is a failure, and None is no measurement."""
    window = advertised if advertised is not None and advertised > 0 else None
    if effective is None or effective <= 0:
        found = "not measured" if effective is None else "no usable context: the smallest failed"
        return f"{found} ({window} tokens advertised)" if window else found
    if window is None:
        return f"{effective} tokens usable (no window advertised)"
    if effective >= window:
        return f"{effective} tokens usable, the full advertised window of {window}"
    share = 100 * effective // window or "under 1"
    return f"{effective} tokens usable of {window} advertised ({share}%)"


def ladder_cost(lengths: Iterable[int]) -> int:
    """The most tokens that a ladder can take, which is when every length passes."""
    return len(POSITIONS) * sum(lengths)


def describe_cost(lengths: Sequence[int]) -> str:
    return (
        f"The context ladder has {plural(len(lengths), 'length')} up to {lengths[-1]:,} tokens, "
        f"and costs up to {ladder_cost(lengths):,} tokens. It stops at the first that fails."
    )


def context_block(advertised: int | None, attempts: Sequence[ContextAttempt] = ()) -> ContextJson:
    """The `context` block of a probe's result. Only the last attempt can be a failed one."""
    stop = attempts[-1] if attempts and attempts[-1]["outcome"] != "recalled" else None
    passed = [item["length"] for item in attempts if not stop or item["length"] < stop["length"]]
    effective = max(passed, default=0) if attempts else None
    description = describe_context(effective, advertised)
    if stop:
        description += "; " + _STOPS[stop["outcome"]].format(**stop)
    counted = all(item["expected_tokens"] for item in attempts)
    return {
        "effective": effective,
        "advertised": advertised,
        "failed_at": stop["length"] if stop else None,
        "failure": stop["outcome"] if stop else None,
        "token_counts": ("server" if counted else "estimated") if passed else None,
        "description": description,
        "attempts": list(attempts),
    }


async def climb(asker: Asker, lengths: Sequence[int], seed: int | None) -> list[ContextAttempt]:
    """Try the lengths, which ascend, up to the first attempt that fails."""
    if not lengths:
        return []
    ladder = _Ladder(asker, lengths[-1], random.Random(seed))
    await ladder.calibrate(lengths[0])
    attempts = []
    for length in lengths:
        for position in POSITIONS:
            attempts.append(await ladder.attempt(length, position))
            if attempts[-1]["outcome"] != "recalled":
                return attempts
    return attempts


@dataclass
class _Ladder:
    asker: Asker
    window: int
    chance: random.Random
    ruler: Ruler = field(default_factory=Ruler.estimated)

    async def calibrate(self, shortest: int) -> None:
        """Have the server count two prompts that are well under the shortest length."""
        bare = await self._count(0)
        usual = max(3, self.ruler.sentences(min(shortest // 2, 1024)))
        # The second is for a tokeniser so wasteful that the first doesn't fit.
        for sentences in (usual, usual // 3) if bare else ():
            if tokens := await self._count(sentences):
                self.ruler = Ruler.fitted(bare, sentences, tokens)
                return

    async def _count(self, sentences: int) -> int | None:
        try:
            haystack = plant(sentences, "end", self.chance)
            return (await self._ask(haystack, max(self.window // 2, _REPLY_TOKENS))).input_tokens
        except SystemFailure:
            return None  # The first attempt will say what is wrong, if anything still is.

    async def attempt(self, length: int, position: str) -> ContextAttempt:
        """A length holds the prompt and room for the reply, as a window must."""
        room = min(self.asker.model.limit(_REPLY_TOKENS), length // 2)
        sentences = self.ruler.sentences(length - room)
        haystack = plant(sentences, position, self.chance)
        expected = round(self.ruler.tokens(sentences)) if self.ruler.basis else None
        try:
            answer = await self._ask(haystack, self.window - length + room)
        except SystemFailure as failure:
            outcome = "refused" if "context_overflow" in failure.kinds else "error"
            tokens, detail = None, failure.message
        else:
            outcome = self._outcome(haystack, answer)
            tokens, detail = answer.input_tokens, answer.text
            if outcome == "error":
                detail = "the token limit was used up before any answer"
            if outcome == "recalled" and self.ruler.basis and tokens and sentences:
                self.ruler = Ruler.fitted(self.ruler.bare, sentences, tokens)
        return {
            "length": length,
            "position": position,
            "expected_tokens": expected,
            "prompt_tokens": tokens,
            "outcome": outcome,
            "detail": clip(redact(detail), 200),
        }

    def _outcome(self, haystack: Haystack, answer: Answer) -> str:
        least = self.ruler.tokens(haystack.sentences) - 2 * self.ruler.doubt(haystack.sentences)
        if self.ruler.basis and answer.input_tokens and answer.input_tokens < least:
            return "shortened"  # Even if the fact survived: the model never saw this length.
        if haystack.recalled_in(answer.text):
            return "recalled"
        return "error" if answer.thought_too_long else "not_recalled"

    async def _ask(self, haystack: Haystack, ceiling: int) -> Answer:
        return await self.asker.ask(haystack.prompt, _REPLY_TOKENS, ceiling=ceiling)
