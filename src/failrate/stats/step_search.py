"""Find the step at which a trial's failure rate jumps, by a noisy binary search.

Let f(k) be the failure rate when the first k replies are replayed and the rest are live. The
search assumes one level of f below the deciding step and a higher one from it on, and keeps a
posterior over the step and both levels. Its trials were chosen by their outcomes, so the step
that it proposes is then tested on fresh ones.
"""

from __future__ import annotations

from typing import Any

from failrate.stats._numeric import numpy
from failrate.stats.paired import fisher_p

_SURE = 0.95
_LEVELS = (0.02, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.98)
_LEAST_JUMP = 0.25
_USUAL_CONFIRMING = 12


class StepSearch:
    """The posterior for a trial of `steps` model calls. Steps count from 1."""

    def __init__(self, steps: int) -> None:
        np = numpy()
        pairs = [(low, high) for low in _LEVELS for high in _LEVELS if high - low > _LEAST_JUMP]
        self._low, self._high = np.array(pairs).T
        # The trial did fail, which is likelier the higher f is once the step is taken.
        self._weights = np.tile(self._high, (steps, 1))
        self._weights /= self._weights.sum()

    def add(self, held: int, failed: bool) -> None:
        """Take the outcome of a trial whose first `held` replies were replayed."""
        for rows, rate in ((self._weights[:held], self._high), (self._weights[held:], self._low)):
            rows *= rate if failed else 1 - rate
        self._weights /= self._weights.sum()

    def limit(self, steps: int) -> None:
        """Rule out the steps after this one, which must be 1 or more."""
        self._weights = self._weights[:steps] / self._weights[:steps].sum()

    @property
    def best(self) -> int:
        return int(self._weights.sum(axis=1).argmax()) + 1

    @property
    def is_sure(self) -> bool:
        return bool(self._weights.sum(axis=1).max() >= _SURE)

    def next_held(self) -> int:
        """How many replies to replay next: the number whose outcome says most about the step."""
        np = numpy()
        chances = self._weights.sum(axis=1) + 1e-300
        if_taken, if_not = self._weights @ self._high, self._weights @ self._low

        def by_held(taken: Any, untaken: Any) -> Any:
            """For each k from 0: the sum of `taken` up to step k, and of `untaken` after it."""
            return untaken.sum() + np.concatenate(([0.0], (taken - untaken).cumsum()))

        def entropy(rate: Any) -> Any:
            rate = rate.clip(1e-9, 1 - 1e-9)
            return -rate * np.log(rate) - (1 - rate) * np.log(1 - rate)

        noise = by_held(chances * entropy(if_taken / chances), chances * entropy(if_not / chances))
        return int((entropy(by_held(if_taken, if_not)) - noise).argmax())


def confirming_trials(max_trials: int) -> int:
    """How many fresh trials go on each side of the proposed step, out of a budget."""
    return max(min(_USUAL_CONFIRMING, max_trials * 3 // 10), max_trials * 3 // 20)


def rise_p_value(before: tuple[int, int], after: tuple[int, int]) -> float:
    """Fisher's one-sided p that failures are more frequent after. Each is (failed, trials)."""
    return fisher_p(after, before)
