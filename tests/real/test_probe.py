"""The whole battery takes minutes on this model, so benchmarks/probe_real_model.py runs that."""

import pytest

from failrate.probes import measure_effective_context
from failrate.probes.asking import converse
from failrate.probes.context import climb, context_block
from failrate.probes.options import ModelOptions
from support.mock_llm import PROTOCOLS

pytestmark = pytest.mark.real


def connect(url, protocol="openai"):
    return ModelOptions(base_url=url, protocol=protocol).connect("smol")


def test_the_server_reports_its_window_and_its_weights(real_model):
    facts = converse(connect(real_model), lambda asker: asker.model.ask_server(), 100, None)
    assert (facts.window, facts.label, facts.params_b) == (2048, "smol-q8_0.gguf", 0.135)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_fact_is_recalled_over_each_protocol(real_model, protocol):
    options = {"base_url": real_model, "protocol": protocol, "seed": 1}
    assert measure_effective_context("smol", [256], **options) == 256


def test_a_length_beyond_the_window_is_refused_as_too_long(real_model):
    attempts = converse(connect(real_model), lambda asker: climb(asker, [2304], 1), 150, None)
    context = context_block(2304, attempts)
    assert (context["effective"], context["failure"]) == (0, "refused")
