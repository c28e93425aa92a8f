import asyncio
import json

from failrate.probes.asking import converse
from failrate.probes.determinism import determinism_block, measure_determinism
from failrate.probes.function import FunctionModel


def measure(function, concurrency=8):
    model = FunctionModel(function, None)
    return converse(model, lambda asker: measure_determinism(asker, 5, concurrency), 100, None)


def test_agreement_is_only_no_difference_seen():
    block = measure(lambda messages: f"On {messages[0]['content']}")
    assert block["description"] == "no difference seen in 10"
    assert (block["distinct_outputs"], block["first_divergence"]) == (1, None)
    assert "deterministic" not in json.dumps(block)


def test_a_difference_that_only_load_brings_is_found():
    busy = []

    async def batching(messages):
        busy.append(1)
        for _ in range(20):
            await asyncio.sleep(0)
        crowded = len(busy) > 1
        busy.pop()
        return "The gulls woke late." if crowded else "The gulls woke early."

    block = measure(batching)
    assert block["alone"]["description"] == "no difference seen in 5"
    assert block["distinct_outputs"] == 2
    assert block["first_divergence"] == {
        "offset": 15,
        "after": "The gulls woke ",
        "continuations": ["early.", "late."],
    }
    assert measure(batching, concurrency=1)["under_load"]["description"] == "not measured"


def test_the_earliest_divergence_counts_even_where_one_reply_only_stops_sooner():
    block = determinism_block(["abcd", "abcx"], ["ab", None])
    assert (block["distinct_outputs"], block["first_divergence"]["offset"]) == (3, 2)
    assert block["description"].endswith("(1 request failed)")
    assert block["alone"]["first_divergence"]["offset"] == 3
    assert block["under_load"]["distinct_outputs"] is None


def test_empty_replies_are_not_agreement():
    assert measure(lambda messages: "")["distinct_outputs"] is None
