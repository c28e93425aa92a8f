"""Whether failures depend on when a trial ran.

If trials are comparable, any order of a case's outcomes is as likely as the one that was seen.
So each pattern is measured on residuals (an outcome minus its case's failure rate), and compared
with shuffles within cases: a hard case never looks like a bad moment.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from failrate.stats._numeric import numpy

LEVEL = 0.01
"""How often each of the four patterns may be reported by chance."""

MOST_SHUFFLED = 20_000
"""Above this many trials, tail bounds stand in for shuffles, so that the work stays linear."""

_SHUFFLES = 499
_BATCH = 25
_SEED = 20_260_101
_WIDTHS = (4, 6, 8, 11, 16, 22, 30, 45, 64, 90, 128)


@dataclass(frozen=True)
class Patterns:
    """What chance doesn't explain. Positions count the trials in their order, from 0."""

    drift: int | None = None
    """The first trial after the point at which the failure rate changed most."""
    burst: tuple[int, int] | None = None
    """The first and the last trial of the worst stretch."""
    dependence: int = 0
    """1 if successive outcomes are too alike, and -1 if they alternate."""
    carry_over: bool = False
    """Whether the cases' first trials differ from their later ones."""


def find_patterns(cases: Sequence[int], failures: Sequence[int]) -> Patterns:
    """Test trials, given in order of execution as a case number (from 0) and 1 for a failure."""
    np = numpy()
    case, failed = np.asarray(cases), np.asarray(failures)
    sizes = np.bincount(case)
    rates = np.bincount(case, failed) / np.maximum(sizes, 1)
    # A case with only one outcome reads the same in any order, and would only dilute a window.
    places = np.flatnonzero(((rates > 0) & (rates < 1))[case])
    if len(places) < 2 * _WIDTHS[0]:
        return Patterns()
    case = case[places]
    trials = _Trials(case, failed[places], rates[case], sizes[case])
    tests = trials.by_shuffling if len(places) <= MOST_SHUFFLED else trials.by_bounds
    drift, burst, dependence, carry_over = tests()
    first, last = trials.worst_stretch() if burst else (0, 0)
    return Patterns(
        int(places[trials.turning_point()]) if drift else None,
        (int(places[first]), int(places[last])) if burst else None,
        int(np.sign(trials.likeness(trials.residuals))) if dependence else 0,
        carry_over,
    )


class _Trials:
    """The trials of cases with both outcomes. Statistics take one order, or one in each row."""

    def __init__(self, case: Any, failed: Any, rate: Any, size: Any) -> None:
        np = numpy()
        self.case = case
        self.rate = rate
        self.residuals = failed - rate
        self.spread = rate * (1 - rate) * size / (size - 1)
        self.firsts = np.unique(case, return_index=True)[1]
        self.widths = [width for width in _WIDTHS if 2 * width <= len(case)]
        # Neighbours from one case share its fixed total, which makes them slightly unalike.
        self.usual_likeness = -float((self.spread / size)[1:][case[1:] == case[:-1]].sum())

    def likeness(self, residuals: Any) -> Any:
        """For one case this is, but for a constant, the number of switches turned round."""
        return (residuals[..., 1:] * residuals[..., :-1]).sum(axis=-1) - self.usual_likeness

    def statistics(self, residuals: Any) -> Any:
        """Drift, burst, dependence and carry-over, each larger when it is more suspect."""
        np = numpy()
        sums = _running_sums(residuals)
        windows = [_windows(sums, width).max(axis=-1) / math.sqrt(width) for width in self.widths]
        return np.array(
            [
                np.abs(sums).max(axis=-1),
                np.max(windows, axis=0),
                np.abs(self.likeness(residuals)),
                np.abs(residuals[..., self.firsts].sum(axis=-1)),
            ]
        )

    def by_shuffling(self) -> list[bool]:
        """Stops once enough shuffles have matched every statistic, which in a clean run is soon."""
        np = numpy()
        generator = np.random.default_rng(_SEED)
        seen = self.statistics(self.residuals)[:, None] - 1e-9
        home = np.argsort(self.case, kind="stable")
        too_many = round(LEVEL * (_SHUFFLES + 1))
        matched = np.zeros(len(seen), dtype=int)
        for done in range(0, _SHUFFLES, _BATCH):
            shuffled = np.empty((min(_BATCH, _SHUFFLES - done), len(home)))
            order = np.argsort(self.case + generator.random(shuffled.shape), axis=1)
            shuffled[:, home] = self.residuals[order]
            matched += (self.statistics(shuffled) >= seen).sum(axis=1)
            if matched.min() >= too_many:
                break
        return [bool(count < too_many) for count in matched]

    def by_bounds(self) -> list[bool]:
        """Tail bounds, chosen over normal approximations because failures may be very rare."""
        drift, _, dependence, carry_over = self.statistics(self.residuals)
        first_rates = self.rate[self.firsts]
        chances = (
            2 * math.exp(-2 * drift**2 / self.spread.sum()),  # A Brownian bridge's largest swing.
            self._burst_bound(),
            _bernstein(dependence, (self.spread[1:] * self.spread[:-1]).sum()),
            _bernstein(carry_over, (first_rates * (1 - first_rates)).sum()),
        )
        return [chance <= LEVEL for chance in chances]

    def _burst_bound(self) -> float:
        """Chernoff's bound for the worst window, times the number of windows looked at."""
        sums = _running_sums(self.residuals)
        surprise = 0.0
        for width in self.widths:
            start = int(_windows(sums, width).argmax())
            usual = float(self.rate[start : start + width].mean())
            seen = usual + max(0.0, sums[start + width] - sums[start]) / width
            sides = (seen, usual), (1 - seen, 1 - usual)
            surprise = max(surprise, width * sum(a * math.log(a / b) for a, b in sides if a > 0))
        return len(self.case) * len(self.widths) * math.exp(-surprise)

    def turning_point(self) -> int:
        return int(numpy().abs(_running_sums(self.residuals)).argmax())

    def worst_stretch(self) -> tuple[int, int]:
        """The stretch that keeps up at least half of the worst window's excess of failures."""
        np = numpy()
        sums = _running_sums(self.residuals)
        excesses = {width: _windows(sums, width).max() for width in self.widths}
        width = max(excesses, key=lambda width: excesses[width] / math.sqrt(width))
        sums = _running_sums(self.residuals - excesses[width] / width / 2)
        end = int((sums - np.minimum.accumulate(sums)).argmax())
        return int(sums[:end].argmin()), end - 1


def _running_sums(residuals: Any) -> Any:
    """The sum of what lies before each position, and then of everything."""
    np = numpy()
    sums = np.zeros((*residuals.shape[:-1], residuals.shape[-1] + 1))
    np.cumsum(residuals, axis=-1, out=sums[..., 1:])
    return sums


def _windows(sums: Any, width: int) -> Any:
    return sums[..., width:] - sums[..., :-width]


def _bernstein(distance: float, variance: float) -> float:
    """The chance that a sum of terms within ±1 lands this far from its mean, on either side."""
    return 2 * math.exp(-(distance**2) / (2 * (variance + distance / 3)))
