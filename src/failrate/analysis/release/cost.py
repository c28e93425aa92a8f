"""What the trials used, and what an accepted result costs once failed attempts are paid for."""

from __future__ import annotations

import math
from array import array
from collections import Counter
from collections.abc import Mapping

from failrate.amounts import amount
from failrate.analysis.resources import Used
from failrate.analysis.shapes.release import Amount, BestOfK, Latency, Spent, TrialCosts
from failrate.jsondata import JsonObject, mapping
from failrate.records import Record
from failrate.stats.percentiles import percentiles
from failrate.stats.scores import Count, mean_and_variance

_COUNTED = ("input_tokens", "output_tokens", "cached_tokens", "requests", "retries")


class _Sum:
    __slots__ = ("total", "trials")

    def __init__(self) -> None:
        self.total: float = 0
        self.trials = 0

    def add(self, value: float | None) -> None:
        if value is not None:
            self.total += value
            self.trials += 1

    @property
    def known(self) -> float | None:
        """The total, without the noise that adding floats leaves in the last digits."""
        return round(self.total, 10) if self.trials else None


class CostCollector:
    """Sums what the valid trials used: those of the plain conditions, or of one perturbation."""

    def __init__(self) -> None:
        self._trials = 0
        self._accepted = 0
        self._seconds = array("d")
        self._money, self._tokens, self._calls = _Sum(), _Sum(), _Sum()
        self._counted = {name: _Sum() for name in (*_COUNTED, "review_seconds")}

    def add(self, record: Record, used: Used) -> None:
        seconds, tokens, tools, usage = used
        self._trials += 1
        self._accepted += not record["measurement"]["failure"]
        if seconds is not None:
            self._seconds.append(seconds)
        if tools is not None:
            self._calls.add(len(tools))
        if usage:
            self._tokens.add(tokens)
            for name, value in usage.items():
                total = self._money if name == "cost" else self._counted.get(name)
                if total is not None:
                    total.add(amount(value))

    def block(self) -> TrialCosts:
        """The totals. Money is None unless every trial states it, since a gap would look cheap."""
        money, accepted = self._money.known, self._accepted
        whole = money if self._money.trials == self._trials else None
        calls = self._calls if self._calls.total else _Sum()  # Its tools may just be unlogged.
        return {
            "trials": self._trials,
            "accepted": accepted,
            "priced_trials": self._money.trials,
            "total": whole,
            "per_trial": _ratio(whole, self._trials),
            "cost_per_accepted": _ratio(whole, accepted),
            "cost_per_accepted_at_least": _ratio(money, accepted) if whole is None else None,
            "tokens": self._spread(self._tokens),
            "tool_calls": self._spread(calls),
            "input_tokens": self._spread(self._counted["input_tokens"]),
            "output_tokens": self._spread(self._counted["output_tokens"]),
            "cached_tokens": self._spread(self._counted["cached_tokens"]),
            "requests": self._spread(self._counted["requests"]),
            "retries": self._spread(self._counted["retries"]),
            "review_seconds": self._spread(self._counted["review_seconds"]),
            "latency_s": self._latency(),
        }

    def _spread(self, used: _Sum) -> Amount | None:
        if not used.trials:
            return None
        return {
            "total": used.known,
            "trials": used.trials,
            "per_trial": used.total / used.trials,
            "per_accepted": _ratio(used.total, self._accepted),
        }

    def _latency(self) -> Latency | None:
        if not self._seconds:
            return None
        p50, p90, p95, p99, most = percentiles(self._seconds, [0.5, 0.9, 0.95, 0.99, 1.0])
        mean = math.fsum(self._seconds) / len(self._seconds)
        return {"mean": mean, "p50": p50, "p90": p90, "p95": p95, "p99": p99, "max": most}


class SpendCollector:
    """The bill for the whole run, with its invalid and perturbed trials and its judges."""

    def __init__(self) -> None:
        self._system, self._judges, self._judge_tokens = _Sum(), _Sum(), _Sum()

    def add(self, record: Record, usage: JsonObject) -> None:
        if usage:
            self._system.add(amount(usage.get("cost")))
        if judged := mapping(record.measurement.get("usage")):
            self._judges.add(amount(judged.get("cost")))
            for key in ("input_tokens", "output_tokens"):
                self._judge_tokens.add(amount(judged.get(key)))

    def block(self) -> Spent:
        return {
            "system": self._system.known,
            "judges": self._judges.known,
            "judge_tokens": self._judge_tokens.known,
        }


def best_of_k(
    groups: Mapping[Count, int], most: int, per_trial: float | None
) -> dict[str, BestOfK]:
    """The success and cost of paying for k attempts and keeping one that passed.

    It assumes a selector that is free and never wrong.
    """
    failures = Counter({(trials - passes, trials): n for (passes, trials), n in groups.items()})
    table: dict[str, BestOfK] = {}
    for k in range(1, most + 1):
        success = 1 - mean_and_variance(failures, k)[0]
        cost = None if per_trial is None else k * per_trial
        table[str(k)] = {
            "success": success,
            "cost": cost,
            "cost_per_accepted": _ratio(cost, success),
        }
    return table


def _ratio(total: float | None, count: float) -> float | None:
    return None if total is None or not count else total / count
