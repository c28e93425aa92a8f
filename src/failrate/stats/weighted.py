"""A suite's success rate when some cases matter more than others.

With equal weights this is `scores.pass_hat_k` at k = 1. With unequal ones the heavy cases
dominate the estimate, so they must also dominate its uncertainty.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from failrate.stats.intervals import beta_quantile, check_alpha, clopper_pearson, normal_quantile
from failrate.stats.scores import Count, Score, group_counts, half_width


def weighted_success(
    counts: Sequence[Count], weights: Sequence[float], alpha: float = 0.05
) -> Score:
    """The weighted mean of the cases' success rates. Only the ratios of the weights matter."""
    check_alpha(alpha)
    group_counts(counts)
    shares = _shares(weights)
    rates = [passes / trials for passes, trials in counts]
    estimate = min(1.0, _mean(rates, weights))
    # As if every trial counted as much as the one that counts most. Kish's effective size
    # would be too hopeful when a heavy case happens to show no failure.
    size = 1 / max(share / trials for share, (_, trials) in zip(shares, counts, strict=True))
    lower, upper = clopper_pearson(estimate * size, size, alpha)
    if len(counts) == 1:
        return Score(estimate, (lower, upper), None)
    reach = half_width(_variance(counts, shares), size, normal_quantile(1 - alpha / 2))
    these = max(estimate - reach, lower), min(estimate + reach, upper)
    misses = [1 - rate for rate in rates]
    similar = _population_lower(rates, shares, alpha), 1 - _population_lower(misses, shares, alpha)
    return Score(estimate, these, similar)


def effective_cases(weights: Sequence[float]) -> float:
    """How many equally weighted cases would hold as much information (Kish)."""
    return 1 / math.fsum(share**2 for share in _shares(weights))


def _shares(weights: Sequence[float]) -> list[float]:
    if not all(0 < weight < math.inf for weight in weights):
        raise ValueError("weights must be positive and finite")
    largest = max(weights)
    total = math.fsum(weight / largest for weight in weights)
    return [weight / largest / total for weight in weights]


def _mean(values: Sequence[float], weights: Sequence[float]) -> float:
    """Exactly 0 or 1 where every value is, and safe from overflow."""
    largest = max(weights)
    scaled = [weight / largest for weight in weights]
    return math.fsum(v * w for v, w in zip(values, scaled, strict=True)) / math.fsum(scaled)


def _variance(counts: Sequence[Count], shares: Sequence[float]) -> float:
    """Over repeats. Cases with one trial show no spread, so they stand in for each other."""
    singles = [passes for passes, trials in counts if trials == 1]
    pooled = sum(singles) / max(len(singles), 1)
    return math.fsum(
        share**2 * (pooled * (1 - pooled) if n == 1 else s * (n - s) / (n * n * (n - 1)))
        for (s, n), share in zip(counts, shares, strict=True)
    )


def _population_lower(rates: Sequence[float], shares: Sequence[float], alpha: float) -> float:
    """The unweighted method's bound, with an unseen failing case as heavy as the heaviest."""
    rates, shares = [*rates, 0.0], [*shares, max(shares)]
    mean = _mean(rates, shares)
    if mean < 1e-100:
        return 0.0
    size = effective_cases(shares)
    pairs = zip(rates, _shares(shares), strict=True)
    variance = math.fsum((share * (rate - mean)) ** 2 for rate, share in pairs) * size / (size + 1)
    strength = mean * (1 - mean) / variance - 1
    return beta_quantile(mean * strength, (1 - mean) * strength, alpha / 2)
