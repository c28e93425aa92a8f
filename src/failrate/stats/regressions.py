"""Likelihood ratios of the regressions that a run of the planned size would probably catch.

A run that passes early gives up the chance to find them. If it passes only when the trials so far
are k times likelier with nothing changed, it loses each of them at most about 1/k of the time.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from failrate.stats._numeric import Floats, numpy
from failrate.stats.paired import fisher_p
from failrate.stats.scores import Count

_GRID = 41
_FITTING_STEPS = 30

# Cases of every rate that are added to the baseline's, so that no rate is taken as impossible.
_IMAGINED_CASES = 1.0

# The share of its passes that a case loses, in the regression that strikes only a few cases.
_DEEP = 0.4

# The suite's test is at 2.5%, and a regression counts if it is caught 80% of the time.
_Z_TEST, _Z_POWER = 1.96, 0.84


class Regressions:
    """Two regressions of equal size: every case a little worse, and a few cases much worse.

    A case's true rate is known only from its baseline counts and from how the suite's rates are
    spread, which is fitted by EM on a grid. `planned` is each case's trials in the full run.
    """

    def __init__(self, before: Sequence[Count], planned: Sequence[int]) -> None:
        np = numpy()
        self._before, self._planned = before, planned
        # Closer together near 0 and 1, where a small difference matters most.
        self._rates: Floats = np.sin((np.arange(_GRID) + 0.5) * np.pi / (2 * _GRID)) ** 2
        groups = Counter(before)
        likelihoods = np.array([_likelihood(self._rates, count) for count in groups])
        likelihoods = np.exp(likelihoods - likelihoods.max(axis=1, keepdims=True))
        cases, spread = np.array(list(groups.values())), np.ones(_GRID)
        for _ in range(_FITTING_STEPS):
            beliefs = likelihoods * spread
            beliefs /= beliefs.sum(axis=1, keepdims=True)
            spread = cases @ beliefs + _IMAGINED_CASES / _GRID
        self._beliefs = dict(zip(groups, beliefs, strict=True))
        self._loss = _detectable_loss(before, planned)
        self._ratios: dict[tuple[Count, Count], tuple[float, float]] = {}

    def log_ratio(self, after: Sequence[Count]) -> float:
        """The log likelihood ratio of the likelier regression, against no change."""
        struck = min(1.0, self._loss / _DEEP)
        wide = deep = 0.0
        groups = Counter(zip(self._before, after, self._planned, strict=True))
        for (old, new, planned), cases in groups.items():
            slight, severe = self._case_ratios(old, new)
            if new[1] >= planned:
                # One finished case may be far likelier to be worse, and still be too little for
                # the full run to fail. So it weighs about as much as it will there.
                most = 1 / fisher_p(old, new)
                slight, severe = min(slight, 4 * most), min(severe, most)
            wide += cases * math.log(slight)
            deep += cases * math.log(1 - struck + struck * severe)
        return max(wide, deep) if struck < 1 else wide

    def case_ratio(self, case: int, after: Count) -> float:
        """The likelihood ratio of this case being much worse, against no change."""
        return self._case_ratios(self._before[case], after)[1]

    def _case_ratios(self, before: Count, after: Count) -> tuple[float, float]:
        if (before, after) not in self._ratios:
            np = numpy()
            kept = np.array([[1], [1 - self._loss], [1 - _DEEP]])
            logs = _likelihood(kept * self._rates, after)
            same, slight, severe = np.exp(logs - logs.max()) @ self._beliefs[before] + 1e-150
            self._ratios[before, after] = float(slight / same), float(severe / same)
        return self._ratios[before, after]


def _likelihood(rates: Floats, count: Count) -> Floats:
    """The log likelihood of the count at each rate."""
    passes, trials = count
    logs: Floats = passes * numpy().log(rates) + (trials - passes) * numpy().log1p(-rates)
    return logs


def _detectable_loss(before: Sequence[Count], planned: Sequence[int]) -> float:
    """The share of all passes whose loss the full run catches, by a normal approximation."""
    groups = Counter(zip(before, planned, strict=True))
    passes = sum(s / n * cases for ((s, n), _), cases in groups.items())
    loss = 0.1
    for _ in range(8 if passes else 0):
        pooled = actual = 0.0
        for ((s, n), repeats), cases in groups.items():
            old, new = s / n, s / n * (1 - loss)
            both = (s + new * repeats) / (n + repeats)
            pooled += cases * both * (1 - both) * (1 / n + 1 / repeats)
            actual += cases * (old * (1 - old) / n + new * (1 - new) / repeats)
        loss = min(0.9, (_Z_TEST * math.sqrt(pooled) + _Z_POWER * math.sqrt(actual)) / passes)
    return loss
