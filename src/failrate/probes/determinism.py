"""Repeat one request at temperature 0, and see whether the replies differ.

Servers batch concurrent requests, and a batch's size can change the rounding. So the request
is sent both alone and among others.
"""

from __future__ import annotations

import asyncio
import os.path
from collections.abc import Sequence

from failrate.analysis.shapes.probe import Determinism, Divergence, RepeatedReplies
from failrate.errors import SystemFailure
from failrate.probes.asking import Asker
from failrate.redaction import redact
from failrate.text import plural

# Open-ended, so that near ties between tokens are common, and a small change shows.
_REQUEST = "Invent a small harbour town, and describe one morning there."
_OTHER_REQUEST = "Name {count} things that are found in a kitchen.{padding}"
_REPLY_TOKENS = 48
_SHOWN_CHARACTERS = 40
_SHOWN_BRANCHES = 5


async def measure_determinism(asker: Asker, repeats: int, concurrency: int) -> Determinism:
    """The `determinism` block, from `repeats` requests alone and as many under load."""
    alone = [await _reply(asker, _REQUEST) for _ in range(repeats)]
    loaded = await _replies_under_load(asker, repeats, concurrency) if concurrency > 1 else []
    return determinism_block(alone, loaded)


def determinism_block(alone: Sequence[str | None], loaded: Sequence[str | None]) -> Determinism:
    """Compare replies, among which None stands for a request that ended in an error."""
    return {**_compare([*alone, *loaded]), "alone": _compare(alone), "under_load": _compare(loaded)}


async def _replies_under_load(asker: Asker, repeats: int, concurrency: int) -> list[str | None]:
    lanes = asyncio.Semaphore(concurrency)

    async def in_turn(prompt: str) -> str | None:
        async with lanes:
            return await _reply(asker, prompt)

    prompts = []
    for index in range(repeats):
        padding = " Keep it short." * (index % 5 * 3)
        prompts += [_OTHER_REQUEST.format(count=index + 2, padding=padding), _REQUEST]
    tasks = [asyncio.ensure_future(in_turn(prompt)) for prompt in prompts]
    try:
        return (await asyncio.gather(*tasks))[1::2]
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def _reply(asker: Asker, prompt: str) -> str | None:
    """None where there is no text to compare: empty replies would all look alike."""
    try:
        return redact((await asker.ask(prompt, _REPLY_TOKENS)).text) or None
    except SystemFailure:
        return None


def _compare(replies: Sequence[str | None]) -> RepeatedReplies:
    texts = [reply for reply in replies if reply is not None]
    distinct = list(dict.fromkeys(texts))
    divergence = _first_divergence(distinct) if len(distinct) > 1 else None
    errors = len(replies) - len(texts)
    if divergence:
        where = f"first diverging after {plural(divergence['offset'], 'character')}"
        description = f"{len(distinct)} distinct outputs in {len(texts)}, {where}"
    else:
        description = f"no difference seen in {len(texts)}" if len(texts) > 1 else "not measured"
    return {
        "replies": len(texts),
        "errors": errors,
        "distinct_outputs": len(distinct) if len(texts) > 1 else None,
        "first_divergence": divergence,
        "description": description + (f" ({plural(errors, 'request')} failed)" if errors else ""),
    }


def _first_divergence(distinct: Sequence[str]) -> Divergence:
    shared = os.path.commonprefix(distinct)  # noqa: RUF071
    branches = dict.fromkeys(text[len(shared) :][:_SHOWN_CHARACTERS] for text in distinct)
    return {
        "offset": len(shared),
        "after": shared[-_SHOWN_CHARACTERS:],
        "continuations": list(branches)[:_SHOWN_BRANCHES],
    }
