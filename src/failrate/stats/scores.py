"""A suite's score, with an interval for these cases and one for cases like them.

Trials of one case are more alike than trials of different cases, so they are never pooled:
each case is scored first, and the scores are averaged.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from failrate.stats.intervals import (
    Interval,
    beta_quantile,
    check_alpha,
    clopper_pearson,
    normal_quantile,
)

Count = tuple[int, int]
"""One case's passes and valid trials."""

_LARGEST_EXACT_K = 500  # Beyond this, exact integer arithmetic gets slow.


@dataclass(frozen=True)
class Score:
    """The mean of the cases' scores, and how far it can be trusted.

    `these_cases` bounds what many more repeats of this suite would show; more repeats narrow
    it. `similar_cases` bounds what other cases from the same population would show; only more
    cases narrow it, and one case gives none.
    """

    estimate: float
    these_cases: Interval
    similar_cases: Interval | None


def pass_hat_k(counts: Sequence[tuple[int, int]], k: int = 1, alpha: float = 0.05) -> Score:
    """The chance that k trials of a case all pass. With k = 1 it is the success rate.

    `counts` holds (passes, valid trials) for each case. Raising the average rate to the k-th
    power would be wrong: it can't tell a suite of coin flips from one that is half broken.
    """
    check_alpha(alpha)
    groups = group_counts(counts, k)
    scores = [(_all_pass(s, n, k), cases) for (s, n), cases in groups.items()]
    estimate, variance = mean_and_variance(groups, k)
    size = len(counts) * min(n for _, n in groups) / k
    if len(counts) == 1:
        return Score(estimate, clopper_pearson(estimate * size, size, alpha), None)
    misses = [(1 - score, cases) for score, cases in scores]
    similar = _population_lower(scores, alpha), 1 - _population_lower(misses, alpha)
    return Score(estimate, these_cases_interval(estimate, variance, size, alpha), similar)


def pass_at_k(counts: Sequence[tuple[int, int]], k: int = 1, alpha: float = 0.05) -> Score:
    """The chance that at least one of k trials of a case passes."""
    group_counts(counts, k)  # So that an error quotes the caller's counts, not their mirror.
    all_fail = pass_hat_k([(n - s, n) for s, n in counts], k, alpha)
    similar = None if all_fail.similar_cases is None else complement(all_fail.similar_cases)
    return Score(1 - all_fail.estimate, complement(all_fail.these_cases), similar)


def complement(interval: Interval) -> Interval:
    """Turn an interval on success into one on failure, or back."""
    return 1 - interval[1], 1 - interval[0]


def group_counts(counts: Sequence[Count], k: int = 1) -> Counter[Count]:
    """How many cases share each count. Even a huge suite has few distinct ones."""
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}")
    groups = Counter(counts)
    if not groups:
        raise ValueError("a score needs at least one case")
    for s, n in groups:
        if not 0 <= s <= n:
            raise ValueError(f"passes must lie between 0 and trials, not {s} of {n}")
        if n < k:
            raise ValueError(f"k = {k} needs {k} valid trials of every case, and one has {n}")
    return groups


def mean_and_variance(groups: Mapping[Count, int], k: int = 1) -> tuple[float, float]:
    """The mean of the cases' pass^k, and the jackknife variance of that mean over repeats."""
    total = sum(groups.values())
    sums, variances = [], []
    single_cases = single_passes = 0
    for (s, n), cases in groups.items():
        score = _all_pass(s, n, k)
        sums.append(cases * score)
        if n == k:
            single_cases += cases
            single_passes += cases * (s == n)
        elif s > 0:
            step = score * k * n / (s * (n - k))  # C(s-1, k-1) / C(n-1, k)
            variances.append(cases * (n - 1) * s * (n - s) / n**2 * step**2)
    if single_cases:
        # One observation shows no spread of its own, so those cases stand in for each other.
        share = single_passes / single_cases
        variances.append(single_cases * share * (1 - share))
    return math.fsum(sums) / total, math.fsum(variances) / total**2


def half_width(variance: float, size: float, z: float) -> float:
    """z standard errors, widened so that a run with no observed spread still has some."""
    floor = z * z / (2 * size)
    return floor + math.sqrt(floor * floor + z * z * variance)


def these_cases_interval(estimate: float, variance: float, size: float, alpha: float) -> Interval:
    """The interval from each case's own spread, never wider than pooled trials would give."""
    reach = half_width(variance, size, normal_quantile(1 - alpha / 2))
    lower, upper = clopper_pearson(estimate * size, size, alpha)
    return max(estimate - reach, lower), min(estimate + reach, upper)


def _all_pass(passes: int, trials: int, k: int) -> float:
    """C(passes, k) / C(trials, k): the share of k-trial subsets with no failure."""
    if passes < k:
        return 0.0
    if k <= _LARGEST_EXACT_K:
        return math.perm(passes, k) / math.perm(trials, k)
    lgamma = math.lgamma
    log_passes = lgamma(passes + 1) - lgamma(passes - k + 1)
    log_trials = lgamma(trials + 1) - lgamma(trials - k + 1)
    return min(1.0, math.exp(log_passes - log_trials))


def _population_lower(scores: Sequence[tuple[float, int]], alpha: float) -> float:
    """A lower bound on the population's mean, from (score, cases with it).

    It is a Beta fitted to the Bayesian bootstrap of the cases plus one unseen case that
    scores 0. That extra case is what keeps it honest for suites that nearly always pass.
    """
    size = sum(cases for _, cases in scores) + 1
    largest = max(score for score, _ in scores)
    if largest < 1e-100:  # Zero, or so near it that its square would underflow.
        return 0.0
    mean = math.fsum(score * cases for score, cases in scores) / size
    spread = math.fsum(cases * (score - mean) ** 2 for score, cases in scores) + mean**2
    strength = mean * (1 - mean) / (spread / size / (size + 1)) - 1
    return beta_quantile(mean * strength, (1 - mean) * strength, alpha / 2)
