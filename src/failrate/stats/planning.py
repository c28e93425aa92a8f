"""How many trials a question needs, worked out before any is paid for."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from statistics import fmean

from failrate.stats._numeric import numpy
from failrate.stats.discrete import TIE, Distribution, binomial, binomial_at_least, total
from failrate.stats.gate import ALPHA, DEFAULT_MARGIN, Outcome, against_baseline
from failrate.stats.intervals import normal_quantile
from failrate.stats.paired import PairedTest
from failrate.stats.scores import Count, these_cases_interval

MOST_GATE_REPEATS = 1000

_MOST_TRIALS = 10**12
_QUICK_RUNS = 40
_QUANTILES = 10


def miss_chance(fault_rate: float, trials: int) -> float:
    """The chance that every trial passes although the fault is there."""
    return 0.0 if fault_rate == 1 else math.exp(trials * math.log1p(-fault_rate))


def trials_to_detect(fault_rate: float, miss: float) -> int:
    """The fewest trials that miss a fault of this rate with a chance of at most `miss`."""
    if not 0 < fault_rate <= 1:
        raise ValueError(f"the fault rate must be above 0 and at most 1, not {fault_rate}")
    if not 0 < miss < 1:
        raise ValueError(f"the chance of a miss must lie between 0 and 1, not {miss}")
    if fault_rate == 1:
        return 1
    return max(1, math.ceil(math.log(miss) / math.log1p(-fault_rate) - 1e-9))


def trials_to_prove(limit: float, alpha: float = ALPHA, failures: int = 0) -> int:
    """The fewest trials that show a failure rate of at most `limit`, if `failures` of them fail."""
    flawless = trials_to_detect(limit, alpha)
    if failures == 0:
        return flawless
    trials = smallest(
        lambda n: 1 - binomial_at_least(failures + 1, n, limit) <= alpha * TIE,
        max(flawless, failures + 1),
        _MOST_TRIALS,
    )
    if trials is None:
        raise ValueError(f"showing a rate of {limit} would take over {_MOST_TRIALS:,} trials")
    return trials


def detectable_rate(trials: int, miss: float = ALPHA) -> float:
    """The fault rate that this many clean trials would still miss with a chance of `miss`."""
    return -math.expm1(math.log(miss) / trials)


def repeats_for_precision(rates: Sequence[float], reach: float, alpha: float = ALPHA) -> int | None:
    """The repeats that bring both ends of the these-cases interval within `reach` of the estimate.

    `rates` holds each case's expected success rate.
    """
    cases = len(rates)
    mean = math.fsum(rates) / cases
    spread = math.fsum(p * (1 - p) for p in rates) / cases**2

    def narrow_enough(repeats: int) -> bool:
        # One trial of each case can't show that cases differ, so it is as good as pooled.
        variance = math.inf if 1 in (cases, repeats) else spread / repeats
        lower, upper = these_cases_interval(mean, variance, cases * repeats, alpha)
        return max(mean - lower, upper - mean) <= reach

    return smallest(narrow_enough, 1, _MOST_TRIALS)


def cases_for_precision(rates: Sequence[float], reach: float, alpha: float = ALPHA) -> int:
    """About how many cases bring the similar-cases interval within `reach` of the estimate."""
    mean = math.fsum(rates) / len(rates)
    spread = math.fsum((p - mean) ** 2 for p in rates) / max(1, len(rates) - 1)
    by_spread = normal_quantile(1 - alpha / 2) ** 2 * spread / reach**2
    # Cases that all look alike still leave room for a rare kind that none of them is.
    by_unseen = trials_to_detect(min(1, reach / max(mean, 1 - mean)), alpha / 2)
    return max(math.ceil(by_spread), by_unseen)


def majority_passes(rate: float, votes: int) -> float:
    """The chance that more than half of the votes pass. A tie does not."""
    return binomial_at_least(votes // 2 + 1, votes, rate)


def votes_to_settle(rate: float, flip: float) -> int | None:
    """The fewest votes, an odd number, whose majority goes the unlikely way at most so often."""
    unlikely = min(rate, 1 - rate)
    pairs = smallest(lambda k: majority_passes(unlikely, 2 * k + 1) <= flip * TIE, 0, 10**8)
    return None if pairs is None else 2 * pairs + 1


def threshold_rejections(rates: Sequence[float], threshold: float, repeats: int = 1) -> float:
    """The exact chance that a run of cases with these success rates scores below a threshold."""
    return _passes(rates, repeats).at_most(math.ceil(threshold * len(rates) * repeats - 1e-9) - 1)


def safe_threshold(rates: Sequence[float], repeats: int = 1, alpha: float = ALPHA) -> float:
    """The highest raw threshold that rejects such a run with a chance of at most `alpha`."""
    return (_passes(rates, repeats).critical(alpha) + 1) / (len(rates) * repeats)


def likely_rates(counts: Sequence[Count]) -> list[float]:
    """Cases' success rates to plan with, from too few trials to take as true.

    Chance makes cases look less alike, and so steadier, than they are. The rates are drawn
    towards their mean until the spread that chance explains is gone. One trial shows no spread.
    """
    rates = [passes / trials for passes, trials in counts]
    mean = fmean(rates)
    seen = fmean((rate - mean) ** 2 for rate in rates)
    by_chance = fmean(
        rate * (1 - rate) / (trials - 1) if trials > 1 else mean * (1 - mean)
        for rate, (_, trials) in zip(rates, counts, strict=True)
    )
    kept = math.sqrt(max(0.0, 1 - by_chance / seen - 1e-12)) if seen else 0.0
    return [mean + kept * (rate - mean) for rate in rates]


def possible_rates(rates: Sequence[float], repeats: int) -> list[list[float]]:
    """Equally likely versions of the true rates, lowest first, if so few repeats gave `rates`.

    Their means are evenly spaced quantiles of the these-cases interval.
    """
    mean, cases = fmean(rates), len(rates)
    variance = math.fsum(p * (1 - p) for p in rates) / cases**2 / repeats
    tails = [(step + 0.5) / _QUANTILES for step in range(_QUANTILES)]
    ends = sorted(
        end
        for alpha in tails
        for end in these_cases_interval(mean, variance, cases * repeats, alpha)
    )
    return [
        [1 - p for p in lowered([1 - p for p in rates], end - mean)]
        if end > mean
        else lowered(rates, mean - end)
        for end in ends
    ]


def threshold_risks(
    versions: Sequence[Sequence[float]], threshold: float, repeats: int
) -> tuple[float, float]:
    """`threshold_rejections` and `safe_threshold`, where any of these rates may be the truth."""
    trials = len(versions[0]) * repeats
    totals = [_passes(rates, repeats) for rates in versions]

    def below(passes: int) -> float:
        return fmean(each.at_most(passes - 1) for each in totals)

    unsafe = bisect_left(range(trials + 1), True, key=lambda passes: below(passes) > ALPHA * TIE)
    return below(math.ceil(threshold * trials - 1e-9)), (unsafe - 1) / trials


def _passes(rates: Sequence[float], repeats: int) -> Distribution:
    return total((binomial(repeats, rate), cases) for rate, cases in Counter(rates).items())


def lowered(rates: Sequence[float], drop: float, cases: int | None = None) -> list[float]:
    """The rates after the mean falls by `drop`, or after the best `cases` each fall by it."""
    if cases is None:
        mean = math.fsum(rates) / len(rates)
        return [rate * max(0.0, 1 - drop / mean) if rate else 0.0 for rate in rates]
    hit = set(sorted(range(len(rates)), key=lambda i: -rates[i])[:cases])
    return [max(0.0, rate - drop) if i in hit else rate for i, rate in enumerate(rates)]


def outcome_chances(
    before: Sequence[float], after: Sequence[float], repeats: int, margin: float, runs: int
) -> dict[Outcome, float]:
    """How the gate ends when both sides get this many repeats, by seeded simulation."""
    generator = numpy().random.default_rng(repeats)
    outcomes: dict[Outcome, int] = {"pass": 0, "fail": 0, "inconclusive": 0}
    for _ in range(runs):
        passes = generator.binomial(repeats, [before, after]).T.tolist()
        pairs = [((s0, repeats), (s1, repeats)) for s0, s1 in passes]
        outcomes[against_baseline(PairedTest(pairs), margin).outcome] += 1
    return {outcome: count / runs for outcome, count in outcomes.items()}


def repeats_to_catch(
    before: Sequence[float], after: Sequence[float], power: float, runs: int
) -> tuple[int, float] | None:
    """The repeats on each side with which the gate fails that often, and how often it does.

    Sizes are tried in steps of a tenth, since the simulation can't tell closer ones apart.
    """
    steps = math.ceil(math.log(MOST_GATE_REPEATS, 1.1))
    sizes = sorted({min(MOST_GATE_REPEATS, round(1.1**step)) for step in range(steps + 1)})

    @cache
    def caught(repeats: int, runs: int) -> float:
        return outcome_chances(before, after, repeats, DEFAULT_MARGIN, runs)["fail"]

    def enough(index: int) -> bool:
        hopeless = caught(sizes[index], _QUICK_RUNS) < power - 1.5 / math.sqrt(_QUICK_RUNS)
        return not hopeless and caught(sizes[index], runs) >= power

    index = smallest(enough, 0, len(sizes) - 1)
    return None if index is None else (sizes[index], caught(sizes[index], runs))


def smallest(enough: Callable[[int], bool], low: int, high: int) -> int | None:
    """The least number from `low` to `high` that is enough, given that more is never worse."""
    top = low
    while not enough(top):
        if top >= high:
            return None
        low, top = top + 1, min(high, 2 * top + 1)
    return low + bisect_left(range(low, top), True, key=enough)
