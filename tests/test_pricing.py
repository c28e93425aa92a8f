import subprocess
import sys

import pytest
from genai_prices import Usage, calc_price

from failrate.pricing import make_pricer

USAGE = {"input_tokens": 2000, "output_tokens": 500}


def listed(model, **options):
    return float(calc_price(Usage(**USAGE), model, **options).total_price)


def test_the_users_prices_are_for_a_million_tokens():
    assert (
        make_pricer({"input_per_million": 3, "output_per_million": 10}, "any")(USAGE, None) == 0.011
    )


def test_cached_tokens_are_part_of_the_input():
    usage = {**USAGE, "cached_tokens": 1500}
    assert (
        make_pricer(
            {"input_per_million": 3, "output_per_million": 10, "cached_per_million": 1}, None
        )(usage, None)
        == 0.008
    )
    assert (
        make_pricer({"input_per_million": 3, "output_per_million": 10}, None)(usage, None) == 0.011
    )


def test_a_model_is_found_by_its_dated_name_but_not_by_a_longer_one():
    prices = {
        "models": {"Big": {"input_per_million": 10, "output_per_million": 0}},
        "input_per_million": 1,
        "output_per_million": 0,
    }
    price = make_pricer(prices, None)
    assert price(USAGE, "big-2025-01-31") == 0.02
    assert price(USAGE, "big-mini") == 0.002


def test_a_free_model_costs_zero_and_an_unknown_one_is_unknown():
    assert make_pricer({"input_per_million": 0, "output_per_million": 0}, "smol")(USAGE, None) == 0
    assert make_pricer(None, "smol")(USAGE, "smol") is None
    assert make_pricer(None, "gpt-999-imaginary")(USAGE, None) is None
    assert (
        make_pricer({"input_per_million": 1, "output_per_million": 1}, None)(
            {"input_tokens": 5}, None
        )
        is None
    )


@pytest.mark.parametrize("name", ["gpt-4o-mini", "openai/gpt-4o-mini", "GPT-4o-mini-2024-07-18"])
def test_list_prices_come_from_the_extra(name):
    assert make_pricer(None, None)(USAGE, name) == pytest.approx(listed("gpt-4o-mini"))


def test_list_prices_are_not_mixed_into_another_currency():
    assert make_pricer({"currency": "EUR"}, "gpt-4o-mini")(USAGE, None) is None


def test_an_open_model_has_a_list_price_only_at_its_provider():
    """The address is only matched against a table: pricing opens no connection."""
    assert make_pricer(None, "deepseek-chat", "http://127.0.0.1:8080/v1")(USAGE, None) is None
    hosted = make_pricer(None, "mistral-large-latest", "https://api.mistral.ai/v1")
    assert hosted(USAGE, None) == pytest.approx(
        listed("mistral-large-latest", provider_id="mistral")
    )


def test_many_short_requests_never_reach_a_long_context_price():
    usage = {"input_tokens": 2000 * 500, "output_tokens": 500 * 500, "requests": 500}
    price = make_pricer(None, "gemini-2.5-pro")(usage, None)
    assert price == pytest.approx(500 * listed("gemini-2.5-pro"))


def test_a_local_model_never_loads_the_list_and_a_missing_extra_is_no_error():
    program = f"""
import sys
from failrate.pricing import make_pricer
print(make_pricer(None, "smol", "http://127.0.0.1:1/v1")({USAGE}, "smol"))
print("genai_prices" in sys.modules)
sys.modules["genai_prices"] = None
print(make_pricer(None, "gpt-4o")({USAGE}, None))
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.split() == ["None", "False", "None"], done.stderr


def test_tokens_that_are_written_to_a_cache_have_their_own_price():
    usage = {**USAGE, "cache_write_tokens": 1000}
    rates = {"input_per_million": 3, "output_per_million": 10, "cache_write_per_million": 4}
    assert make_pricer(rates, None)(usage, None) == 0.012
    expected = float(calc_price(Usage(**usage), "claude-sonnet-4-5").total_price)
    assert expected > listed("claude-sonnet-4-5")
    assert make_pricer(None, "claude-sonnet-4-5")(usage, None) == pytest.approx(expected)
