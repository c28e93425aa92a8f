import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.probes.server import ServerFacts, read_facts
from support.shell import SHARED, needs_shared


@needs_shared
def test_llama_cpp_gives_the_served_window_under_any_name():
    props, listed = (
        json.loads((SHARED / f"real-model/replies/{name}.json").read_text())["response"]["body"]
        for name in ("props", "models")
    )
    for name in ("smol", "anything"):
        assert read_facts(name, props, None, listed) == ServerFacts(2048, "smol-q8_0.gguf", 0.135)
    assert read_facts("smol", None, None, listed).window == 2048


def test_ollama_gives_the_loaded_models_own_facts():
    details = {"quantization_level": "Q4_K_M", "parameter_size": "8.0B"}
    loaded = [
        {"name": "other:latest", "context_length": 512},
        {"name": "llama3:latest", "context_length": 4096, "details": details},
    ]
    assert read_facts("llama3", None, {"models": loaded}, None) == ServerFacts(4096, "Q4_K_M", 8)


def test_another_models_window_is_never_taken():
    listed = {"data": [{"id": "other", "max_model_len": 8192}]}
    assert read_facts("m-7b-q5_0", None, None, listed) == ServerFacts(None, "m-7b-q5_0", 7)


@pytest.mark.parametrize(
    ("tokens", "window"),
    [(200_000, 200_000), (None, None), (0, None), (10**15, None), (True, None)],
)
def test_only_a_plausible_window_is_believed(tokens, window):
    assert read_facts("m", None, None, None, {"max_input_tokens": tokens}).window == window


def test_a_template_that_drops_tools_is_noticed():
    props = {"chat_template_caps": {"supports_tools": False}}
    assert read_facts("m", props, None, None).drops_tools


KEYS = ["models", "data", "id", "meta", "details", "n_params", "model_path", "root", "n_ctx"]
JSON = st.recursive(
    st.none() | st.floats() | st.just("m"),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=8,
)


@given(JSON, JSON, JSON)
def test_a_page_of_any_shape_is_survived(props, loaded, listed):
    assert read_facts("m", props, loaded, listed, listed).window is None
