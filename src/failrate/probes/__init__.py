"""Measure whether a model can drive an agent loop.

A `model` is the name of one at `base_url`, or a function `f(messages, tools)`, sync or async,
that returns text or a Chat Completions message.
"""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterable
from os import PathLike
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from failrate.errors import BadInput
from failrate.probes.battery import BATTERY_VERSION
from failrate.probes.context import (
    LARGE_LADDER,
    climb,
    context_block,
    context_candidates,
    describe_context,
    describe_cost,
    ladder_cost,
)
from failrate.probes.haystack import LONGEST
from failrate.probes.quantization import quant_floor

if TYPE_CHECKING:
    from failrate.probes.probing import ProbeResult

__all__ = [
    "BATTERY_VERSION",
    "context_candidates",
    "describe_context",
    "measure_effective_context",
    "quant_floor",
    "score",
]


class _ModelKeywords(TypedDict, total=False):
    base_url: str
    protocol: str
    api_key_env: str
    max_tokens: int
    max_rate: float
    timeout: float
    seed: int


class _ProbeKeywords(_ModelKeywords, total=False):
    repeats: int
    context: int | str
    quant: str
    params: float | str
    concurrency: int
    out: str | PathLike[str]
    resume: bool


def score(model: str | Callable[..., Any], **options: Unpack[_ProbeKeywords]) -> ProbeResult:
    """Do what `failrate probe` does. The options are its flags, and the result is its JSON.

    It gives no partial score: after `RunAborted` or `KeyboardInterrupt`, use `resume=True`.
    """
    from failrate.probes.options import ProbeOptions
    from failrate.probes.probing import Probing

    with contextlib.closing(Probing(model, ProbeOptions.read(options))) as probing:
        return probing.run(_announce)


def measure_effective_context(
    model: str | Callable[..., Any], candidates: Iterable[int], **options: Unpack[_ModelKeywords]
) -> int | None:
    """The greatest of `candidates`, in tokens, up to which the model recalls a planted fact.

    It is 0 if the smallest failed, and None if there is no candidate above zero.
    """
    from failrate.probes.asking import converse
    from failrate.probes.options import ModelOptions

    checked = ModelOptions.read(options)
    lengths = _positive_lengths(candidates)
    probed = checked.connect(model)
    _announce(lengths)
    attempts = converse(
        probed, lambda asker: climb(asker, lengths, checked.seed), checked.timeout, checked.max_rate
    )
    return context_block(None, attempts)["effective"]


def _positive_lengths(candidates: Iterable[int]) -> list[int]:
    try:
        lengths = sorted({int(length) for length in candidates if length >= 1})
    except (TypeError, OverflowError):
        remedy = "Give a list, such as context_candidates(8192)."
        raise BadInput("`candidates` should be lengths in tokens.", remedy) from None
    if lengths and lengths[-1] > LONGEST:
        raise BadInput(f"{lengths[-1]:,} tokens are over the limit of {LONGEST:,}.", "Lower it.")
    return lengths


def _announce(lengths: list[int]) -> bool:
    if ladder_cost(lengths) > LARGE_LADDER:
        print(describe_cost(lengths), file=sys.stderr)
    return True
