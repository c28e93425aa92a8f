"""Whether the confidence that a system states predicts its success.

Each function takes the confidences, from 0 to 1, of the trials that passed and of those that
failed.
"""

from __future__ import annotations

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from typing import NamedTuple

_BINS = 10


class Bin(NamedTuple):
    """The trials whose confidence fell in one tenth of the range."""

    trials: int
    confidence: float
    success: float


def calibration_bins(passed: Sequence[float], failed: Sequence[float]) -> list[Bin]:
    """The tenths [0, 0.1), ..., [0.9, 1] that hold any trial."""
    trials, stated, passes = [0] * _BINS, [0.0] * _BINS, [0] * _BINS
    for outcome, confidences in enumerate((failed, passed)):
        for confidence in confidences:
            index = min(int(confidence * _BINS + 1e-9), _BINS - 1)
            trials[index] += 1
            stated[index] += confidence
            passes[index] += outcome
    return [Bin(n, stated[i] / n, passes[i] / n) for i, n in enumerate(trials) if n]


def calibration_error(bins: Sequence[Bin]) -> float:
    """The expected calibration error: the mean gap between confidence and success."""
    gaps = sum(part.trials * abs(part.confidence - part.success) for part in bins)
    return gaps / sum(part.trials for part in bins)


def auroc(passed: Sequence[float], failed: Sequence[float]) -> float | None:
    """The chance that a pass was more confident than a failure, ties counting half."""
    if not passed or not failed:
        return None
    ranked = sorted(failed)
    halves = sum(bisect_left(ranked, value) + bisect_right(ranked, value) for value in passed)
    return halves / (2 * len(passed) * len(failed))


def brier_score(passed: Sequence[float], failed: Sequence[float]) -> float:
    """The mean squared gap between confidence and outcome. 0 is perfect."""
    squares = math.fsum((1 - value) ** 2 for value in passed)
    return (squares + math.fsum(value**2 for value in failed)) / (len(passed) + len(failed))
