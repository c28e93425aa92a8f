"""Change points: where a series of runs stops having one failure rate.

Every test is made within cases, so adding or removing cases is never taken for a change. All
tests together share one 5% chance of a false alarm.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from failrate.stats._numeric import Floats, numpy, special
from failrate.stats.discrete import hypergeometric, total

# The shares of the 5%.
_SUITE_STEPS, _SLIDE, _CASE_STEPS = 0.025, 0.005, 0.02

_FEWEST_RUNS_FOR_SPREAD = 8
_KEPT, _MEAN_OF_KEPT = 0.8, 0.4377
"""The smallest 80% of squared standard normal values have this mean."""
_SPREAD_ALPHA = 0.01
_PRICE_OF_A_STEP = 8.0
"""How much better, in chi-square, each further step must fit than a straight line does."""


@dataclass(frozen=True)
class Change:
    """The runs `start` to `run - 1` differ from the runs `run` to `end - 1`."""

    start: int
    run: int
    end: int
    p_value: float
    """Already multiplied by the number of places that were tried."""
    slide: bool = False
    """Whether the rate moved gradually from `start` to `end`, and not at `run` alone."""
    case: int | None = None
    """Set if only this case changed."""
    cases: tuple[int, ...] = ()
    """The cases that, taken alone, clearly changed with the suite."""


@dataclass(frozen=True)
class Trend:
    changes: list[Change]
    extra_spread: float | None
    """The standard deviation of the rate from run to run, beyond what the trials explain.

    None unless that is clearly above 0.
    """


def find_trend(valid: Sequence[Sequence[int]], failed: Sequence[Sequence[int]]) -> Trend:
    """The changes in a table with a row for each run, oldest first, and a column for each case."""
    np = numpy()
    runs = _Runs(np.array(valid, dtype=float), np.array(failed, dtype=float))
    inflation = runs.inflation()
    steps = list(runs.steps(0, len(valid), _SUITE_STEPS, inflation))
    cuts = [0, *(run for run, _ in steps), len(valid)]
    slide = runs.slide(cuts, inflation, min((p for _, p in steps), default=1.0))
    changes = [slide] if slide else list(_between_neighbours(steps, 0, len(valid)))
    alone: list[Change] = []
    for start, end in pairwise(cuts) if slide is None else ():
        alone += runs.case_steps(start, end, _CASE_STEPS / (len(cuts) - 1))
    changes = [*(runs.with_cases(change, alone) for change in changes), *alone]
    changes.sort(key=lambda change: (change.run, change.case is not None, change.p_value))
    return Trend(changes, runs.extra_spread(cuts, slide is not None))


def _between_neighbours(
    steps: Sequence[tuple[int, float]], start: int, end: int, case: int | None = None
) -> Iterator[Change]:
    cuts = [start, *(run for run, _ in steps), end]
    for place, (run, p_value) in enumerate(steps):
        yield Change(cuts[place], run, cuts[place + 2], p_value, case=case)


class _Runs:
    def __init__(self, valid: Floats, failed: Floats) -> None:
        self.valid, self.failed = valid, failed

    def _excess(self, start: int, end: int) -> tuple[Floats, Floats]:
        """Each run's failures beyond those expected if no case changed, and their covariance."""
        np = numpy()
        valid, failed = self.valid[start:end], self.failed[start:end]
        trials = valid.sum(axis=0)
        rate = failed.sum(axis=0) / np.maximum(trials, 1)
        weight = rate * (1 - rate) / np.maximum(trials - 1, 1)
        covariance = np.diag(valid @ (weight * trials)) - (valid * weight) @ valid.T
        return failed.sum(axis=1) - valid @ rate, covariance

    def steps(
        self, start: int, end: int, alpha: float, inflation: float = 1.0
    ) -> Iterator[tuple[int, float]]:
        """Each run that begins a new level, with its p-value, by circular binary segmentation.

        A stretch in the middle is tried too, so that a fault that was later fixed is found.
        """
        count = end - start
        if count < 2:
            return
        np = numpy()
        excess, covariance = self._excess(start, end)
        sums = np.concatenate(([0.0], excess.cumsum()))
        joint = np.pad(covariance.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
        variance = joint.diagonal()[:, None] + joint.diagonal() - 2 * joint
        strength = np.triu((sums - sums[:, None]) ** 2 / np.maximum(variance, 1e-9), 1)
        # Row i and column j stand for the runs i to j - 1. The last column is a lasting step.
        tried = [(1 + int(strength[1:-1, -1].argmax()), count, count - 1)]
        if count > 2:
            first, last = np.unravel_index(strength[1:-1, 1:-1].argmax(), (count - 1, count - 1))
            tried.append((int(first) + 1, int(last) + 1, (count - 1) * (count - 2) // 2))
        found = [
            (self._p(start, start + i, start + j, end, inflation) * places * len(tried), i, j)
            for i, j, places in tried
            if strength[i, j] > 3
        ]
        # A stretch needs one more cut than a step, so it must fit clearly better.
        found = [each for each in found if each[0] <= alpha]
        if not found:
            return
        p_value, i, j = max(
            found,
            key=lambda f: strength[f[1], f[2]] / inflation - _PRICE_OF_A_STEP * (f[2] < count),
        )
        cuts = sorted({start, start + i, start + j, end})
        for left, right in pairwise(cuts):
            if left > start:
                yield left, p_value
            yield from self.steps(left, right, alpha / (len(cuts) - 1), inflation)

    def _p(self, start: int, first: int, last: int, end: int, inflation: float = 1.0) -> float:
        """The exact two-sided Cochran-Mantel-Haenszel p of runs `first` to `last - 1`."""
        columns = (self.failed[start:end], self.valid[start:end], self.valid[first:last])
        groups = Counter(
            zip(*(part.sum(axis=0).astype(int).tolist() for part in columns), strict=True)
        )
        seen = int(self.failed[first:last].sum())
        chances = total((hypergeometric(*group), cases) for group, cases in groups.items())
        tail = min(chances.at_most(seen), chances.above(seen - 1), 0.5)
        deviations = special().ndtri(max(tail, 1e-150))
        return 2 * float(special().ndtr(deviations / math.sqrt(inflation)))

    def case_steps(self, start: int, end: int, alpha: float) -> Iterator[Change]:
        failed, valid = self.failed[start:end].sum(axis=0), self.valid[start:end].sum(axis=0)
        mixed = ((failed > 0) & (failed < valid)).nonzero()[0].tolist()
        for case in mixed:
            steps = self._case(case).steps(start, end, alpha / len(mixed))
            adjusted = [(run, p_value * len(mixed)) for run, p_value in steps]
            yield from _between_neighbours(adjusted, start, end, case)

    def _case(self, case: int) -> _Runs:
        return _Runs(self.valid[:, case : case + 1], self.failed[:, case : case + 1])

    def with_cases(self, change: Change, alone: Sequence[Change]) -> Change:
        """A case that changed alone, before or after, isn't named as part of this change."""
        cases = self.valid.shape[1]
        elsewhere = {each.case for each in alone if change.start < each.run < change.end}
        span = change.start, change.run, change.end, change.end
        ranked = sorted((self._case(case)._p(*span), case) for case in range(cases))
        clear = (case for p_value, case in ranked if p_value <= 0.05 / cases)
        return replace(change, cases=tuple(case for case in clear if case not in elsewhere))

    def _rates(self) -> tuple[Floats, Floats, Floats]:
        """For each run that says anything: its place, its excess failure rate, and 1 / variance."""
        excess, covariance = self._excess(0, len(self.valid))
        places = (covariance.diagonal() > 1e-9).nonzero()[0]
        trials = self.valid.sum(axis=1)[places]
        return (
            places.astype(float),
            excess[places] / trials,
            trials**2 / covariance.diagonal()[places],
        )

    def inflation(self) -> float:
        """How many times larger the variance between runs is than their trials explain.

        It comes from neighbouring runs, less the largest jumps, so a real change hardly adds to it.
        """
        np = numpy()
        _, rates, weights = self._rates()
        if len(rates) < _FEWEST_RUNS_FOR_SPREAD:
            return 1.0
        jumps = np.sort(np.diff(rates) ** 2 / (1 / weights[1:] + 1 / weights[:-1]))
        return max(1.0, float(jumps[: int(len(jumps) * _KEPT)].mean()) / _MEAN_OF_KEPT)

    def _misfit(self, cuts: Sequence[int], line: bool) -> float:
        """The chi-square left over by a straight line, or by one level between each two cuts."""
        np = numpy()
        places, rates, weights = self._rates()
        terms = [places >= cut for cut in ([0] if line else cuts[:-1])] + [places] * line
        scaled = np.array(terms, dtype=float).T * np.sqrt(weights)[:, None]
        target = rates * np.sqrt(weights)
        return float(((target - scaled @ np.linalg.lstsq(scaled, target, None)[0]) ** 2).sum())

    def slide(self, cuts: Sequence[int], inflation: float, p_of_steps: float) -> Change | None:
        """A steady drift over all the runs, if one is shown and fits better than the steps do."""
        np = numpy()
        count = len(self.valid)
        if len(self._rates()[0]) < _FEWEST_RUNS_FOR_SPREAD:
            return None
        excess, covariance = self._excess(0, count)
        time = np.arange(count, dtype=float)
        deviations = abs(time @ excess) / math.sqrt(time @ covariance @ time * inflation)
        p_value = 2 * float(special().ndtr(-deviations))
        gain = (self._misfit(cuts, line=True) - self._misfit(cuts, line=False)) / inflation
        if p_value > _SLIDE or gain > _PRICE_OF_A_STEP * max(0, len(cuts) - 3):
            return None
        return Change(0, count // 2, count, min(p_value, p_of_steps), slide=True)

    def extra_spread(self, cuts: Sequence[int], line: bool) -> float | None:
        _, rates, weights = self._rates()
        freedom = len(rates) - (2 if line else len(cuts) - 1)
        if freedom < 2:
            return None
        misfit = self._misfit(cuts, line)
        if special().chdtrc(freedom, misfit) > _SPREAD_ALPHA:
            return None
        return math.sqrt((misfit / freedom - 1) / float(weights.mean()))
