import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate import BadInput
from failrate.probes import quant_floor
from failrate.probes.quantization import parse_params, read_bits, read_size

BITS = {
    "Q4_K_M": 4,
    "Q4_0": 4,
    "q4km": 4,
    "Q5_1": 5,
    "Q6_K": 6,
    "Q8_0": 8,
    "Q3_K_L": 3,
    "Q2_K": 2,
    "UD-Q2_K_XL": 2,
    "iq3_xs": 3,
    "IQ4_NL": 4,
    "IQ1_S": 1,
    "TQ1_0": 1,
    "BF16": 16,
    "F16": 16,
    "torch.bfloat16": 16,
    "float32": 32,
    "fp8_e4m3": 8,
    "MXFP4": 4,
    "nf4": 4,
    "INT8": 8,
    "w4a16": 4,
    "q3f16_1": 3,
    "AWQ": 4,
    "GPTQ": 4,
    "GPTQ-Int3": 3,
    "gptq-8bit-128g-actorder_True": 8,
    "exl2-3.5bpw": 3.5,
    "1.58-bit": 1.58,
    "mlx-community/Qwen3-4B-3bit": 3,
    "TheBloke/Mistral-7B-Instruct-v0.2-AWQ": 4,
    "llama3.1:8b-instruct-q4_K_M": 4,
    "qwen2.5:0.5b-instruct-q2_K": 2,
    "hf.co/bartowski/Llama-3.2-3B-Instruct-GGUF:IQ3_M": 3,
    "Meta-Llama-3-70B.Q5_K_S.gguf": 5,
    "model-f16.Q3_K_M.gguf": 3,
    "/models/q2_k/big-Q8_0-00001-of-00003.gguf": 8,
    "C:\\models\\Q6_K\\model.gguf": 6,
    "  Q4_K_S\n": 4,
}


@pytest.mark.parametrize(("label", "bits"), BITS.items())
def test_labels_are_read_in_any_letter_case(label, bits):
    for spelling in (label, label.lower(), label.upper()):
        assert read_bits(spelling)[0] == bits
        below, reason = quant_floor(spelling, 70)
        assert below is (bits < 4)
        assert ("below" in reason) is below
        assert "unknown" not in reason


@pytest.mark.parametrize(
    "label",
    ["", None, "banana", "Q9_K", "Q44", "Qwen2-7B", "llama3:8b", "gemma3:4b", "gpt-4o", "0bit"],
)
def test_an_unrecognised_label_is_unknown_and_not_a_pass(label):
    below, reason = quant_floor(label, 70)
    assert below is None
    assert "unknown" in reason


@pytest.mark.parametrize(
    ("label", "params_b", "caution"),
    [
        ("Q4_K_M", 3, True),
        ("BF16", 0.135, True),
        ("Q4_K_M", 7, False),
        ("Q8_0", 70, False),
        ("Q8_0", 0, False),
        ("Q8_0", float("nan"), False),
        ("llama3.2:1b-instruct-q8_0", 0, True),
        ("llama3.2:1b-instruct-q8_0", 70, False),
    ],
)
def test_a_small_model_above_the_floor_gets_a_caution(label, params_b, caution):
    below, reason = quant_floor(label, params_b)
    assert below is False
    assert ("Caution" in reason) is caution


def test_a_width_that_is_only_usual_is_said_to_be_assumed():
    assert "assumed" in quant_floor("AWQ", 70)[1]
    assert "assumed" not in quant_floor("AWQ-int4", 70)[1]


@pytest.mark.parametrize(
    ("label", "size"),
    [
        ("SmolLM2-135M-Instruct", 0.135),
        ("Mixtral-8x7B", 56),
        ("Qwen3-30B-A3B", 30),
        ("Qwen2.5-7B-Instruct-1M", 7),
        ("model-4bit", None),
    ],
)
def test_the_size_is_read_from_a_name(label, size):
    assert read_size(label) == size


@pytest.mark.parametrize("typed", [0.135, "0.135", "135M", "135 m", "0.135B", "135,000,000"])
def test_a_size_is_taken_as_people_type_it(typed):
    assert parse_params(typed) == pytest.approx(0.135)


@pytest.mark.parametrize("typed", ["big", "-3", "nan", "inf", "1,5", ""])
def test_anything_else_is_not_a_size(typed):
    with pytest.raises(BadInput, match="8B or 135M"):
        parse_params(typed)


@given(st.text(), st.floats())
def test_any_label_gets_a_reason(label, params_b):
    below, reason = quant_floor(label, params_b)
    assert below in (True, False, None)
    assert reason


def test_the_helpers_load_nothing_heavy():
    code = (
        "import sys; from failrate.probes import quant_floor, context_candidates, score;"
        "quant_floor('Q4_0', 7); context_candidates(4096);"
        "print(*{'aiohttp', 'asyncio', 'jsonschema', 'numpy', 'pydantic'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
