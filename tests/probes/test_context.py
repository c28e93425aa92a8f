import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate import BadInput, RunAborted
from failrate.probes import context_candidates, describe_context, measure_effective_context
from failrate.probes.asking import converse
from failrate.probes.context import climb, context_block
from failrate.probes.options import ModelOptions
from support.mock_llm import PROTOCOLS, MockLLM, Say, error, rate_limited
from support.probe_models import CHAT, Windowed, by_characters, by_words, recall


def ladder(step, advertised, **options):
    with MockLLM(step) as mock:
        model = ModelOptions(base_url=mock.url, **options).connect("m")
        lengths = context_candidates(advertised)
        attempts = converse(model, lambda asker: climb(asker, lengths, 1), 100, None)
    return context_block(advertised, attempts), mock.requests


@pytest.mark.parametrize(
    ("advertised", "lengths"),
    [
        (2048, [256, 512, 1024, 2048]),
        (3000, [256, 512, 1024, 2048, 3000]),
        (257, [256, 257]),
        (100, [100]),
        (0, []),
        (-4096, []),
        (None, []),
    ],
)
def test_the_ladder_ends_at_the_advertised_window(advertised, lengths):
    assert context_candidates(advertised) == lengths


@given(st.integers(1, 10**9))
def test_each_length_at_most_doubles_the_last(advertised):
    lengths = context_candidates(advertised)
    assert lengths[-1] == advertised
    assert all(low < high <= 2 * low for low, high in pairwise(lengths))


@pytest.mark.parametrize(
    ("effective", "advertised", "words"),
    [
        (4096, 32768, "4096 tokens usable of 32768 advertised (12%)"),
        (256, 2**20, "256 tokens usable of 1048576 advertised (under 1%)"),
        (8192, 8192, "8192 tokens usable, the full advertised window of 8192"),
        (4096, 0, "4096 tokens usable (no window advertised)"),
        (0, 8192, "no usable context: the smallest failed (8192 tokens advertised)"),
        (None, None, "not measured"),
    ],
)
def test_zero_and_not_measured_read_differently(effective, advertised, words):
    assert describe_context(effective, advertised) == words


@pytest.mark.parametrize("split", [by_words, by_characters(4), by_characters(1)])
@pytest.mark.parametrize(
    ("beyond", "failure"),
    [("refuses", "refused"), ("shortens", "shortened"), ("forgets", "not_recalled")],
)
def test_a_known_window_is_measured_whatever_the_tokeniser(split, beyond, failure):
    context, _ = ladder(Windowed(4096, beyond, split), 32768)
    assert (context["effective"], context["failed_at"]) == (4096, 8192)
    assert context["failure"] == failure
    assert context["token_counts"] == "server"
    passed = context["attempts"][:-1]
    assert all(item["prompt_tokens"] <= item["length"] - 32 for item in passed)
    assert all(item["prompt_tokens"] > 0.95 * 4096 for item in passed[-3:])


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("window", [1024, 3000])
def test_the_whole_window_passes_with_room_for_the_reply(protocol, window):
    context, _ = ladder(Windowed(window, "refuses"), window, protocol=protocol)
    assert (context["effective"], context["failure"]) == (window, None)


@pytest.mark.parametrize("split", [by_words, by_characters(3), by_characters(1)])
@pytest.mark.parametrize("seed", range(5))
def test_one_long_candidate_fits_with_no_shorter_ones_to_learn_from(split, seed):
    with MockLLM(Windowed(32768, "refuses", split)) as mock:
        assert measure_effective_context("m", [32768], base_url=mock.url, seed=seed) == 32768


def test_each_length_plants_a_fresh_fact_at_the_start_middle_and_end():
    _, requests = ladder(Windowed(1024, "refuses"), 1024)
    facts = [
        re.search(r"The secret number for the \w+ is (\d+)\.", item.prompt) for item in requests[2:]
    ]
    assert len({fact[1] for fact in facts}) == 9
    assert all(fact.string.count(fact[1]) == 1 for fact in facts)
    assert [round(fact.start() / len(fact.string) * 2) for fact in facts] == [0, 1, 2] * 3


def test_a_model_that_loses_the_middle_stops_there_and_is_asked_nothing_longer():
    def reader(request):
        text = request.prompt
        return Say(recall(text[:1500] + text[-1500:]), input_tokens=len(text) // 4)

    context, requests = ladder(reader, 8192)
    assert context["effective"] == 512
    assert "didn't recall the fact at the middle of 1024 tokens" in context["description"]
    assert max(len(request.prompt) for request in requests) < 4 * 1024


def test_a_shortened_prompt_fails_even_if_the_fact_survived():
    def server(request):
        return Say(recall(request.prompt), input_tokens=min(len(request.prompt) // 4, 600))

    context, _ = ladder(server, 4096)
    assert (context["effective"], context["failure"]) == (512, "shortened")


def test_a_count_that_never_changes_is_not_taken_for_shortening():
    context, _ = ladder(lambda request: Say(recall(request.prompt), input_tokens=11), 2048)
    assert (context["effective"], context["token_counts"]) == (2048, "estimated")


@pytest.mark.parametrize(("step", "failure"), [(CHAT, "not_recalled"), (error(500), "error")])
def test_failing_the_smallest_is_zero(step, failure):
    context, _ = ladder(step, 4096)
    assert (context["effective"], context["failure"]) == (0, failure)


def test_a_model_that_reasons_first_is_given_room_within_the_window():
    reader = Windowed(8192, "refuses")

    def thinker(request):
        enough = request.body["max_tokens"] > 500
        return reader(request) if enough else Say("<think>Let me", finish="length")

    context, _ = ladder(thinker, 8192)
    assert context["effective"] == 8192


def test_a_rate_limit_is_never_taken_for_the_end_of_the_window():
    reader = Windowed(8192, "refuses")
    limit = rate_limited()
    limit.headers["x-should-retry"] = "false"
    with pytest.raises(RunAborted, match="rate limited"):
        ladder(lambda request: limit if len(request.prompt) > 3000 else reader(request), 8192)


def test_a_function_is_measured_on_candidates_in_any_order(capsys):
    def model(messages):
        return recall(messages[-1]["content"][-4 * 2048 :])

    assert measure_effective_context(model, [4096, 0, 512, -1, 2048, 2**17]) == 2048
    assert "costs up to 413,184 tokens" in capsys.readouterr().err
    assert measure_effective_context(model, [4096]) == 0
    assert measure_effective_context(model, [0, -5]) is None


@pytest.mark.parametrize("candidates", [4096, ["4096"], [10**12], [float("inf")]])
def test_what_is_not_a_list_of_lengths_is_refused(candidates):
    with pytest.raises(BadInput):
        measure_effective_context(lambda messages: "", candidates)


def test_an_error_for_a_used_up_limit_gets_the_model_room_to_think():
    def model(request):
        if request.body["max_tokens"] < 100:
            return error(400, "Could not finish: max_tokens or model output limit was reached.")
        return recall(request.prompt)

    assert ladder(model, 2048)[0]["effective"] >= 1024
