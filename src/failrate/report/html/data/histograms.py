"""Histograms of outcomes: along the order of execution, or by what a trial used."""

from __future__ import annotations

import math

from failrate.amounts import amount
from failrate.analysis.resources import used_by
from failrate.analysis.shapes.summary import SummaryJson
from failrate.records import Record
from failrate.report.html.data.grid import FAILED, INVALID, PASSED

_STRETCHES = 40
_SHORTEST_STRETCH = 5
_BINS = 20
_MEANS_SHOWN = 2.5


class Histogram:
    """Counts of outcomes in bins of one width, from 0. The last bin also takes all beyond it."""

    def __init__(self, width: float, bins: int) -> None:
        self.width = width
        self.bins = [{PASSED: 0, FAILED: 0, INVALID: 0} for _ in range(bins)]
        self._last = bins - 1

    def add(self, value: float, outcome: str) -> None:
        place = value / self.width
        self.bins[int(place) if place < self._last else self._last][outcome] += 1


def timeline(trials: int) -> Histogram:
    """An empty histogram over the trials' positions, with bins wide enough to have a rate."""
    length = max(math.ceil(trials / _STRETCHES), _SHORTEST_STRETCH if trials > _STRETCHES else 1)
    return Histogram(length, max(1, math.ceil(trials / length)))


def round_up(value: float) -> float:
    """The next number that makes a tidy end for an axis."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10) if step * power >= value * 0.999999)


class UsageHistograms:
    """Histograms of the valid plain trials' seconds, and of their money or else their tokens."""

    def __init__(self, summary: SummaryJson) -> None:
        cost = summary["cost"]
        self.seconds = _up_to(cost["latency_s"]["p99"] if cost["latency_s"] else None)
        self.money = _up_to((cost["per_trial"] or 0) * _MEANS_SHOWN)
        tokens = cost["tokens"]["per_trial"] * _MEANS_SHOWN if cost["tokens"] else None
        self.tokens = None if self.money else _up_to(tokens)

    def add(self, record: Record, outcome: str) -> None:
        if not (execution := record.get("execution_metadata")):
            return
        if self.seconds and (seconds := amount(execution.get("duration_s"))) is not None:
            self.seconds.add(seconds, outcome)
        if isinstance(usage := execution.get("usage"), dict):
            if self.money and (money := amount(usage.get("cost"))) is not None:
                self.money.add(money, outcome)
            if self.tokens and (tokens := used_by(record)[1]) is not None:
                self.tokens.add(tokens, outcome)


def _up_to(value: float | None) -> Histogram | None:
    return Histogram(round_up(value) / _BINS, _BINS) if value and value > 1e-100 else None
