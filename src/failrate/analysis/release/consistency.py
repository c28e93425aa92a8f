"""How alike the repeats of each plain case are, in outcome, route and resources."""

from __future__ import annotations

import math
from array import array
from collections.abc import Iterable
from statistics import fmean

from failrate.analysis.resources import Used
from failrate.analysis.shapes.release import Consistency, ResourceConsistency, TrajectoryConsistency
from failrate.records import Record
from failrate.stats.consistency import (
    mean_similarity,
    outcome_consistency,
    tool_count_distance,
    tool_order_distance,
    variation,
)
from failrate.stats.scores import Count

MOST_CASES = 1000
MOST_TRIALS = 100
MOST_CALLS = 200
MOST_PAIRS = 10_000
"""Pairs of different routes. Over this, each case keeps only its earlier trials."""

_RESOURCES = ("seconds", "tokens", "tool_calls")
_MOST_TOOLS = 50_000  # A route is text with a character for each call, which keeps it small.


class _Sample:
    __slots__ = ("amounts", "routes", "trials")

    def __init__(self) -> None:
        self.trials = 0
        self.routes: list[str] = []
        self.amounts = [array("d") for _ in _RESOURCES]


class ConsistencyCollector:
    """Keeps the first trials of the first cases, since the routes are compared pair by pair."""

    def __init__(self) -> None:
        self._samples: dict[str, _Sample] = {}
        self._letters: dict[str, str] = {}
        self._sampled = False

    def add(self, record: Record, used: Used) -> None:
        sample = self._samples.get(record["condition_id"])
        if sample is None and len(self._samples) < MOST_CASES:
            sample = self._samples[record["condition_id"]] = _Sample()
        if sample is None or sample.trials >= MOST_TRIALS:
            self._sampled = True
            return
        sample.trials += 1
        seconds, tokens, tools, _ = used
        if seconds is not None:
            sample.amounts[0].append(seconds)
        if tokens is not None:
            sample.amounts[1].append(tokens)
        if tools is not None:
            sample.amounts[2].append(len(tools))
            if not record["measurement"]["failure"]:
                sample.routes.append(self._route(tools) if tools else "")

    def _route(self, tools: list[str]) -> str:
        self._sampled |= len(tools) > MOST_CALLS
        letters = self._letters
        for tool in tools[:MOST_CALLS]:
            if tool not in letters and len(letters) < _MOST_TOOLS:
                letters[tool] = chr(1 + len(letters))
        return "".join(letters.get(tool, "\0") for tool in tools[:MOST_CALLS])

    def block(self, counts: Iterable[Count]) -> Consistency:
        trajectory, resources = self._trajectory(), self._resources()
        return {
            "outcome": outcome_consistency(counts),
            "trajectory": trajectory,
            "resources": resources,
            "sampled": self._sampled and bool(trajectory or resources),
        }

    def _trajectory(self) -> TrajectoryConsistency | None:
        cases = [sample.routes for sample in self._samples.values() if len(sample.routes) > 1]
        if not any(any(routes) for routes in cases):
            return None
        keep = MOST_TRIALS
        while sum(math.comb(len(set(routes[:keep])), 2) for routes in cases) > MOST_PAIRS:
            keep = keep * 2 // 3
            self._sampled = True
        return {
            "cases": len(cases),
            "tool_counts": fmean(mean_similarity(r[:keep], tool_count_distance) for r in cases),
            "tool_order": fmean(mean_similarity(r[:keep], tool_order_distance) for r in cases),
        }

    def _resources(self) -> ResourceConsistency | None:
        variations = {}
        for index, name in enumerate(_RESOURCES):
            cases = [s.amounts[index] for s in self._samples.values() if len(s.amounts[index]) > 1]
            if any(any(amounts) for amounts in cases):
                variations[name] = fmean(map(variation, cases))
        if not variations:
            return None
        seconds, tokens, tool_calls = map(variations.get, _RESOURCES)
        return {
            "score": math.exp(-fmean(variations.values())),
            "variation": {"seconds": seconds, "tokens": tokens, "tool_calls": tool_calls},
        }
