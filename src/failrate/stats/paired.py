"""Exact tests of whether a candidate does worse than a baseline on the same cases.

Given a case's passes over both runs, the candidate's share of them is hypergeometric if
nothing changed. Everything here follows from that, so no figure needs a large sample.
"""

from __future__ import annotations

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence
from functools import cached_property, lru_cache
from statistics import pvariance

from failrate.stats.discrete import TIE, Distribution, hypergeometric, total
from failrate.stats.estimates import Drop, FailureRate
from failrate.stats.scores import Count

Pair = tuple[Count, Count]
"""One case's counts in the baseline and in the candidate."""

_NAMING_LEVEL = 0.05
_WRONGLY_NAMED_SHARE = 0.10


class PairedTest:
    """The evidence that the candidate is worse. Every count needs at least one valid trial.

    `pinned` is for runs whose repeats aren't independent, so that a case has no spread of its
    own to show. The drop's spread is then that of the cases' differences.
    """

    def __init__(self, pairs: Sequence[Pair], *, pinned: bool = False) -> None:
        self._pairs = pairs
        self._groups = Counter(pairs)
        self.baseline = FailureRate.of([before for before, _ in pairs])
        self.candidate = FailureRate.of([after for _, after in pairs])
        self.drop = Drop(self.baseline, self.candidate)
        if pinned:
            falls = [s0 / n0 - s1 / n1 for (s0, n0), (s1, n1) in pairs]
            self.drop.variance = pvariance(falls) / len(pairs)
        self._nulls: Counter[Distribution] = Counter()
        self._fisher: dict[Pair, float] = {}
        for pair, cases in self._groups.items():
            (s0, n0), (s1, n1) = pair
            null = hypergeometric(s0 + s1, n0 + n1, n1)
            self._nulls[null] += cases
            self._fisher[pair] = null.at_most(s1)
        self._false_alarm_rates: dict[float, float] = {}
        self._suite_null = total(self._nulls.items())

    @cached_property
    def p_suite(self) -> float:
        """The exact one-sided Cochran-Mantel-Haenszel test: finds a small drop spread widely."""
        passes = sum(s * cases for (_, (s, _)), cases in self._groups.items())
        return _snapped(self._suite_null.at_most(passes))

    @cached_property
    def p_case(self) -> float:
        """The chance that any case looks as bad as the worst one does: finds one broken case.

        Cases that always pass can't look bad, so they cost nothing here, as they would with
        a Bonferroni correction.
        """
        return _snapped(self._chance_of_any(min(self._fisher.values())))

    @cached_property
    def p_value(self) -> float:
        """Both tests together, each with half of the error rate."""
        return min(1.0, 2 * min(self.p_suite, self.p_case))

    def case_p_values(self) -> list[float]:
        """Each case's own one-sided Fisher p, with no allowance for how many cases there are."""
        return [_snapped(self._fisher[pair]) for pair in self._pairs]

    def worse_cases(self) -> list[int]:
        """The positions of the cases to blame, clearest first.

        A case is named when its own p is at most 0.05 and chance would account for at most a
        tenth of those named (Benjamini-Hochberg, on the p-values that each case can attain).
        """
        levels: Counter[float] = Counter()
        for pair, cases in self._groups.items():
            levels[self._fisher[pair]] += cases
        cut, named = -1.0, 0
        for level in sorted(level for level in levels if level <= _NAMING_LEVEL * TIE):
            named += levels[level]
            by_chance = sum(null.attainable(level) * cases for null, cases in self._nulls.items())
            if by_chance <= _WRONGLY_NAMED_SHARE * named:
                cut = level
        found = [i for i, pair in enumerate(self._pairs) if self._fisher[pair] <= cut * TIE]
        return sorted(found, key=lambda i: self._fisher[self._pairs[i]])

    def false_alarm_rate(self, level: float) -> float:
        """The exact chance of `p_value <= level` if nothing changed, given each case's total.

        It is below `level`, often far below: counts are discrete, and the two tests overlap.
        """
        if level not in self._false_alarm_rates:
            self._false_alarm_rates[level] = self._false_alarm_rate(level)
        return self._false_alarm_rates[level]

    def _false_alarm_rate(self, level: float) -> float:
        case_level = self._largest_case_level(level / 2)
        quiet_cases = total(
            (null.only_above(null.critical(case_level)), cases)
            for null, cases in self._nulls.items()
        )
        return max(0.0, 1 - quiet_cases.above(self._suite_null.critical(level / 2)))

    def _chance_of_any(self, level: float) -> float:
        """The chance that some case's Fisher p is at most `level`."""
        log_none = 0.0
        for null, cases in self._nulls.items():
            chance = null.attainable(level)
            if chance >= 1:
                return 1.0
            log_none += cases * math.log1p(-chance)
        return abs(math.expm1(log_none))

    def _largest_case_level(self, level: float) -> float:
        """The largest Fisher p with which the worst case would give `p_case <= level`."""
        tails = sorted(
            {
                null.at_most(count)
                for null in self._nulls
                for count in range(null.first, null.critical(level) + 1)
            }
        )
        index = bisect_right(tails, level * TIE, key=self._chance_of_any)
        return tails[index - 1] if index else 0.0


@lru_cache(maxsize=65536)
def fisher_p(before: Count, after: Count) -> float:
    """The one-sided p of one case's fall. It is 1 with no trial after, and never 0."""
    null = hypergeometric(before[0] + after[0], before[1] + after[1], after[1])
    return max(null.at_most(after[0]), 1e-150)


def _snapped(probability: float) -> float:
    """Undo the rounding in a sum of chances that is 1."""
    return 1.0 if probability * TIE >= 1 else probability
