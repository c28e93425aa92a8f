"""The figures of `explain`: its likely cost, what it spent, and the failure rate by step."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from failrate.analysis.shapes.replay import Amount, Forecast, HeldRate
from failrate.jsondata import JsonObject
from failrate.records import Record
from failrate.replaying.actions import reply_of
from failrate.replaying.replayer import Recording
from failrate.stats.intervals import clopper_pearson
from failrate.stats.step_search import confirming_trials
from failrate.usage import has_tokens, total_tokens

_TRIALS_FOR_A_HALVING = 4.5
"""About how many the search takes to halve the steps left, when one step does decide."""


@dataclass(frozen=True)
class Continuation:
    """A trial that replayed the first `held` replies, and then went on live."""

    held: int
    failed: bool | None
    """None if it is invalid, or didn't make the calls that it was to replay."""
    is_invalid: bool
    following: str | None
    """What the model did in its first live call."""
    live_calls: int
    paid: Sequence[JsonObject]
    """The usage of its live calls: the system's, and the judges'."""


def forecast_of(record: Record, recording: Recording, max_trials: int) -> Forecast:
    """What `explain` will spend, if its continuations are like the recorded trial.

    The likely figure takes every step to be as likely to decide. The most is for the whole
    budget with every call live.
    """
    calls, steps = recording.calls, recording.steps
    blocks = record.execution, record.measurement, record.execution.get("user") or {}
    usages = [block.get("usage") or {} for block in blocks]
    sizes = [_tokens([reply.usage]) or 1 if (reply := reply_of(call)) else 1 for call in calls]
    starts = [0, *(place + 1 for place in steps)]
    tokens, cost = _tokens(usages), _cost(usages)
    seconds = record.execution.get("duration_s") or 0.0

    def amount(trials: int, firsts: Sequence[int]) -> Amount:
        """`firsts` are the equally likely places of a continuation's first live call."""
        live = trials * sum(len(calls) - first for first in firsts) / len(firsts)
        paid = trials * sum(sum(sizes[first:]) for first in firsts) / len(firsts) / sum(sizes)
        return {
            "trials": trials,
            "calls": round(live),
            "tokens": tokens and round(tokens * paid),
            "cost": cost and cost * paid,
            "seconds": round(seconds * live / len(calls), 3),
        }

    searching = 1 + round(_TRIALS_FOR_A_HALVING * math.log2(len(steps)))
    likely = min(max_trials, searching + 2 * confirming_trials(max_trials))
    return {"likely": amount(likely, starts), "most": amount(max_trials, [0])}


def spent_on(continuations: Sequence[Continuation], seconds: float) -> Amount:
    usages = [usage for each in continuations for usage in each.paid]
    return {
        "trials": len(continuations),
        "calls": sum(each.live_calls for each in continuations),
        "tokens": _tokens(usages),
        "cost": _cost(usages),
        "seconds": round(seconds, 3),
    }


def rates_by_step(continuations: Iterable[Continuation]) -> list[HeldRate]:
    outcomes: dict[int, list[bool]] = {}
    for each in continuations:
        if each.failed is not None:
            outcomes.setdefault(each.held, []).append(each.failed)
    return [
        {
            "held": held,
            "failed": sum(failures),
            "trials": len(failures),
            "interval": list(clopper_pearson(sum(failures), len(failures))),
        }
        for held, failures in sorted(outcomes.items())
    ]


def _tokens(usages: Sequence[JsonObject]) -> int | None:
    counts = [total_tokens(usage) for usage in usages if has_tokens(usage)]
    return round(sum(counts)) if counts else None


def _cost(usages: Sequence[JsonObject]) -> float | None:
    costs = [usage["cost"] for usage in usages if "cost" in usage]
    return sum(costs) if costs else None
