"""Intervals for one proportion, and the quantiles that other intervals are built from."""

from __future__ import annotations

import math
from functools import lru_cache
from statistics import NormalDist

from failrate.stats._numeric import special

Interval = tuple[float, float]


@lru_cache(maxsize=65536)
def clopper_pearson(successes: float, trials: float, alpha: float = 0.05) -> Interval:
    """Bound a success rate from independent trials, leaving at most alpha/2 on each side.

    Exact, because good systems often show no failures, and there the normal approximation
    has no width. Twenty clean trials still allow a failure rate of 17%. The counts may be
    fractions, as effective sample sizes are. No trials give (0, 1).
    """
    if not 0 <= successes <= trials:
        raise ValueError(f"successes must lie between 0 and trials, not {successes} of {trials}")
    check_alpha(alpha)
    failures = trials - successes
    return _lower_bound(successes, trials, alpha), 1 - _lower_bound(failures, trials, alpha)


def beta_quantile(a: float, b: float, probability: float) -> float:
    """The value that Beta(a, b) falls below with the given probability."""
    if math.isclose(b, 1):  # A closed form, so that a run with no failures never loads scipy.
        return float(probability ** (1 / a))
    return float(special().betaincinv(a, b, probability))


def normal_quantile(probability: float) -> float:
    """The value that a standard normal variable falls below with the given probability."""
    return NormalDist().inv_cdf(probability)


def check_alpha(alpha: float) -> None:
    """Refuse an error rate that no interval can have."""
    if not 0 < alpha < 1:
        raise ValueError(f"alpha must lie between 0 and 1, not {alpha}")


def _lower_bound(successes: float, trials: float, alpha: float) -> float:
    if successes == 0:
        return 0.0
    return beta_quantile(successes, trials - successes + 1, alpha / 2)
