"""What a measurement's judges cost, each at the price of its own model."""

from __future__ import annotations

from collections.abc import Callable

from failrate.jsondata import JsonObject
from failrate.pricing import make_pricer


def judge_pricer(prices: JsonObject | None) -> Callable[[JsonObject], None]:
    """A function that fills in a measurement's `usage.cost`, if every judge's price is known.

    Prices that name no model are the system's, and say nothing of a judge's.
    """
    by_model = {
        key: value for key, value in (prices or {}).items() if key in ("models", "currency")
    }

    def cost_of(details: JsonObject) -> float | None:
        usage: dict[str, float] = details["usage"]
        if "cost" in usage:
            return usage["cost"]
        return make_pricer(by_model, details["model"])(usage, details.get("reported_model"))

    def fill(measurement: JsonObject) -> None:
        if not (usage := measurement.get("usage")):
            return
        details = [check.get("details") for check in measurement["checks"]]
        judges = [each for each in details if isinstance(each, dict) and _is_a_judge(each)]
        costs = [cost_of(judge) for judge in judges]
        if costs and None not in costs:
            counted = sum(judge["usage"].get("cost", 0) for judge in judges)
            usage["cost"] = round(usage.get("cost", 0) - counted + sum(filter(None, costs)), 12)

    return fill


def _is_a_judge(details: JsonObject) -> bool:
    return details.keys() >= {"votes", "model", "usage"} and bool(details["usage"])
