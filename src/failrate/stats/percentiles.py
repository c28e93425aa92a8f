"""Percentiles of many values, in little memory."""

from __future__ import annotations

from collections.abc import Sequence

from failrate.stats._numeric import numpy

_WORTH_NUMPY = 100_000  # From here a sorted list of Python floats costs more than the import.


def percentiles(values: Sequence[float], shares: Sequence[float]) -> list[float]:
    """Interpolate linearly between the two nearest of one or more values, as numpy does."""
    ranked = sorted(values) if len(values) < _WORTH_NUMPY else numpy().sort(values)
    found = []
    for share in shares:
        index, fraction = divmod(share * (len(ranked) - 1), 1)
        below, above = ranked[int(index)], ranked[min(int(index) + 1, len(ranked) - 1)]
        found.append(float(below + (above - below) * fraction))
    return found
