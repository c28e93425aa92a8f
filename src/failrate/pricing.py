"""The cost of a trial's and its judges' tokens, at the user's prices or those of genai-prices."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import cache, lru_cache
from typing import Any
from urllib.parse import urlsplit

from failrate.experiment.defaults import DEFAULT_CURRENCY
from failrate.jsondata import JsonObject

Pricer = Callable[[Mapping[str, float], str | None], float | None]
"""From a trial's usage and the model that answered, its cost, or None if that isn't known."""

# Nobody can host these for themselves, so their list price holds even behind a local proxy.
_HOSTED_ONLY = re.compile(r"(?:[\w-]+/)?((?:gpt-\d|chatgpt-|o\d\b|claude-|gemini-|grok-\d).*)")
_VERSION = re.compile(r"[-@](?:\d{4}-\d\d-\d\d|\d{8}|\d{4}|latest)$")


def currency_of(prices: JsonObject | None) -> str:
    """The currency of a `prices` block."""
    return str((prices or {}).get("currency") or DEFAULT_CURRENCY)


def make_pricer(
    prices: JsonObject | None, model: str | None, base_url: str | None = None
) -> Pricer:
    """A `Pricer` for the resolved `prices` block and the system's `model` and `base_url`."""
    prices = prices or {}
    by_model = {name.lower(): rates for name, rates in (prices.get("models") or {}).items()}
    in_dollars = currency_of(prices).upper() in ("USD", "$")
    provider_url = base_url if base_url and _may_be_a_provider(base_url) else None

    @lru_cache(maxsize=100)
    def tariff(reported_model: str | None) -> Callable[[Mapping[str, float]], float | None]:
        names = [name.lower() for name in (reported_model, model) if isinstance(name, str)]
        aliases = [alias for name in names for alias in (name, _VERSION.sub("", name))]
        rates = next((by_model[name] for name in aliases if name in by_model), prices)
        if rates.get("input_per_million") is not None:
            return lambda usage: _at_rates(usage, rates)
        found = (_look_up(name, provider_url) for name in names if in_dollars)
        listed = next(filter(None, found), None)
        return lambda usage: _at_list_price(usage, *listed) if listed else None

    def price(usage: Mapping[str, float], reported_model: str | None) -> float | None:
        if usage.get("input_tokens") is None or usage.get("output_tokens") is None:
            return None
        return tariff(reported_model if isinstance(reported_model, str) else None)(usage)

    return price


def _at_rates(usage: Mapping[str, float], rates: JsonObject) -> float:
    """The cost at the user's prices. Cached tokens are part of the input, unless priced apart."""
    cached = min(usage.get("cached_tokens") or 0, usage["input_tokens"])
    sent, cached_price = rates["input_per_million"], rates.get("cached_per_million")
    stored = min(usage.get("cache_write_tokens") or 0, usage["input_tokens"] - cached)
    stored_price = rates.get("cache_write_per_million")
    amount = (usage["input_tokens"] - cached - stored) * sent
    amount += stored * (sent if stored_price is None else stored_price)
    amount += cached * (sent if cached_price is None else cached_price)
    amount += usage["output_tokens"] * rates["output_per_million"]
    return float(round(amount / 1e6, 12))


def _may_be_a_provider(url: str) -> bool:
    parts = urlsplit(url)
    return parts.scheme == "https" and (parts.hostname or "").rpartition(".")[2].isalpha()


@cache
def _look_up(name: str, provider_url: str | None) -> tuple[str, str] | None:
    """The listed model and provider. The list takes 0.4 s to import, so a local model skips it."""
    attempts: list[tuple[str, Any]] = [(name, provider_url)] if provider_url else []
    if hosted := _HOSTED_ONLY.fullmatch(name):
        attempts.append((hosted.group(1), None))
    for model, url in attempts:
        try:
            from genai_prices import Usage, calc_price

            return model, calc_price(Usage(input_tokens=1), model, provider_api_url=url).provider.id
        except (ImportError, LookupError, ValueError):
            continue
    return None


def _at_list_price(usage: Mapping[str, float], model: str, provider: str) -> float | None:
    """Price the average request: a trial's sum could reach a long-context tier that none did."""
    from genai_prices import Usage, calc_price

    requests = max(1, usage.get("requests") or 1)
    sent, written = usage["input_tokens"], usage["output_tokens"]
    cached = min(usage.get("cached_tokens") or 0, sent)
    average = Usage(
        input_tokens=sent / requests,
        cache_read_tokens=cached / requests,
        cache_write_tokens=min(usage.get("cache_write_tokens") or 0, sent - cached) / requests,
        output_tokens=written / requests,
    )
    try:
        each = calc_price(average, model, provider_id=provider).total_price
    except (LookupError, ValueError):
        return None
    return round(float(each) * requests, 12)


def named_prices(prices: JsonObject | None) -> JsonObject:
    """The prices for a judge or a simulated user. Those that name no model are the system's."""
    return {key: value for key, value in (prices or {}).items() if key in ("models", "currency")}


def judge_pricer(prices: JsonObject | None) -> Callable[[JsonObject], None]:
    """A function that fills in a measurement's `usage.cost`, if every judge's price is known.

    If not, it sets `unpriced`.
    """
    by_model = named_prices(prices)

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
        if None in costs:
            measurement["unpriced"] = True
        elif costs:
            counted = sum(judge["usage"].get("cost", 0) for judge in judges)
            usage["cost"] = round(usage.get("cost", 0) - counted + sum(filter(None, costs)), 12)

    return fill


def _is_a_judge(details: JsonObject) -> bool:
    return details.keys() >= {"votes", "model", "usage"} and bool(details["usage"])
