"""How alike the repeats of a case are. These describe a system; none of them is a failure."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import combinations
from statistics import fmean

from failrate.stats.scores import Count

Route = Sequence[Hashable]
"""The tools that one trial called, in order."""


def outcome_consistency(counts: Iterable[Count]) -> float | None:
    """The mean of (2p - 1)², leaving out cases with one trial, which can't disagree."""
    scores = [(2 * passes / trials - 1) ** 2 for passes, trials in counts if trials > 1]
    return fmean(scores) if scores else None


def mean_similarity(routes: Sequence[Route], distance: Callable[[Route, Route], float]) -> float:
    """1 - the mean distance over all pairs of two or more routes, measuring each kind once."""
    kinds = Counter(routes)
    total = sum(kinds[a] * kinds[b] * distance(a, b) for a, b in combinations(kinds, 2))
    return 1 - total / math.comb(len(routes), 2)


def tool_count_distance(a: Route, b: Route) -> float:
    """The Jensen-Shannon distance, base 2, between the shares of calls that each tool got."""
    if not a or not b:
        return float(bool(a or b))
    first, second = Counter(a), Counter(b)
    divergence = 0.0
    for tool in first.keys() | second.keys():
        p, q = first[tool] / len(a), second[tool] / len(b)
        divergence += sum(share * math.log2(2 * share / (p + q)) for share in (p, q) if share) / 2
    return math.sqrt(min(1.0, max(0.0, divergence)))


def tool_order_distance(a: Route, b: Route) -> float:
    """The Levenshtein distance, as a share of the longer route.

    Myers's method holds a whole column of the usual table in the bits of two integers, which
    makes long routes about fifty times cheaper in Python.
    """
    if not a or not b:
        return float(bool(a or b))
    positions: dict[Hashable, int] = {}
    for index, tool in enumerate(a):
        positions[tool] = positions.get(tool, 0) | 1 << index
    column, last = (1 << len(a)) - 1, 1 << (len(a) - 1)
    rises, falls, edits = column, 0, len(a)
    for tool in b:
        matches = positions.get(tool, 0) | falls
        same = (((matches & rises) + rises) ^ rises) | matches
        grows, shrinks = falls | ~(same | rises), same & rises
        edits += bool(grows & last) - bool(shrinks & last)
        grows = grows << 1 | 1
        rises, falls = (shrinks << 1 | ~(same | grows)) & column, same & grows & column
    return edits / max(len(a), len(b))


def variation(amounts: Sequence[float]) -> float:
    """The sample standard deviation of two or more amounts, as a share of their mean."""
    mean = fmean(amounts)
    if mean == 0:
        return 0.0
    return math.sqrt(sum((amount / mean - 1) ** 2 for amount in amounts) / (len(amounts) - 1))
