"""Read a quantisation label, and hold it against the floor for agent work."""

from __future__ import annotations

import math
import re
from typing import Any

from failrate.analysis.shapes.probe import Quantization
from failrate.errors import BadInput
from failrate.text import clip

FLOOR_BITS = 4
SMALL_PARAMS_B = 7

# Each has one group, the bits of a weight, and must stand as a word of its own in the label.
_STATED_BITS = (
    r"q([2-68])(?:_?k(?:_?(?:s|m|l|xl))?|f(?:16|32))?",  # Q4_K_M, q4km, MLC's q4f16
    r"iq([1-4])(?:_?(?:xxs|xs|s|m|nl))?",
    r"tq([12])",
    r"q(1)_0",
    r"(?:b?f|fp|b?float)(16|32)",
    r"(?:fp|float|mxfp|nvfp|nf)([468])",
    r"u?int([1-68])",
    r"w([1-68])(?:a(?:4|8|16)|g\d+)",
    r"(\d{1,2}(?:\.\d+)?)[-_ ]?(?:bits?|bpw)",
    r"bpw[-_ ]?(\d(?:\.\d+)?)",
)
_USUAL_BITS = {"awq": 4.0, "gptq": 4.0, "bitnet": 1.58}
_SIZE = r"(?:(\d{1,3})x)?(\d{1,4}(?:\.\d+)?) ?([bm])"


def quant_floor(label: str | None, params_b: float | None = None) -> tuple[bool | None, str]:
    """Whether a quantisation is below the floor of 4 bits, and why. It is only advice.

    `label` is a name such as `Q4_K_M`, an Ollama tag or a file name. `params_b` is the model's
    size in billions of parameters; without it, or at 0, the label's own size is used. For a
    label that isn't recognised the answer is None, which is not a pass.
    """
    advice = assess_quantization(label, params_b)
    return advice["below_floor"], advice["reason"]


def assess_quantization(label: str | None, params_b: float | None) -> Quantization:
    """The `quantization` block of a probe's result."""
    label = (label or "").strip()
    bits, assumed = read_bits(label)
    if params_b is None or not 0 < params_b < math.inf:
        params_b = read_size(label)
    status, reason = _advise(label, bits, params_b)
    if assumed:
        reason += " The label gives no width, so its format's usual one is assumed."
    return {
        "label": label or None,
        "bits": bits,
        "params_b": params_b,
        "status": status,
        "below_floor": None if bits is None else bits < FLOOR_BITS,
        "reason": reason,
    }


def read_bits(label: str) -> tuple[float | None, bool]:
    """A weight's nominal bits, and whether that is only what the format usually has.

    The last part of a path speaks first. Where it names several widths, as a file made from
    an F16 original may, the lowest counts.
    """
    for part in _parts(label):
        stated = [float(bits) for pattern in _STATED_BITS for bits in _words(pattern, part)]
        if stated := [bits for bits in stated if 1 <= bits <= 32]:
            return min(stated), False
    usual = [bits for name, bits in _USUAL_BITS.items() if _words(name, label)]
    return (min(usual), True) if usual else (None, False)


def read_size(label: str) -> float | None:
    """Billions of parameters, from a name such as `llama3:8b`, `SmolLM2-135M` or `8x7B`."""
    for part in _parts(label):
        sizes = [
            int(experts or 1) * float(count) / (1000 if unit == "m" else 1)
            for experts, count, unit in _words(_SIZE, part)
        ]
        if any(sizes):
            return max(sizes)  # In `7B-Instruct-1M` the smaller one is the context window.
    return None


def parse_params(value: float | str) -> float:
    """Billions of parameters, typed as `8`, `8B`, `135M` or the whole count."""
    text = str(value).strip().lower()
    size: float | None
    try:
        size = float(text.replace(",", "") if text.count(",") > 1 else text)
    except ValueError:
        size = read_size(text) if re.fullmatch(_SIZE, text) else None
    if size is None or not 0 <= size < math.inf:
        raise BadInput(f"`{clip(text)}` is not a model's size.", "Write it as 8B or 135M.")
    return size / 1e9 if size >= 1e6 else size


def _parts(label: str) -> list[str]:
    return re.split(r"[/\\]", label)[::-1]


def _words(pattern: str, text: str) -> list[Any]:
    return re.findall(rf"(?<![a-z0-9]){pattern}(?![a-z0-9])", text.lower())


def _advise(label: str, bits: float | None, params_b: float | None) -> tuple[str, str]:
    if bits is None:
        cause = f"`{clip(label, 80)}` is not a label that failrate knows" if label else "no label"
        return "unknown", f"The quantisation is unknown ({cause}), so it wasn't checked."
    width = f"{clip(label, 80)} is {bits:g}-bit"
    if bits < FLOOR_BITS:
        return "below", (
            f"{width}, below the floor of {FLOOR_BITS} bits. "
            "Tool calls may break even where the prose still reads well."
        )
    meets = f"{width}, which meets the floor of {FLOOR_BITS} bits."
    if params_b is None:
        return "meets", f"{meets} The model's size wasn't given, so only the width was checked."
    if params_b < SMALL_PARAMS_B:
        return "caution", (
            f"{meets} Caution: at {params_b:.3g}B parameters the model is small, "
            "and may be unreliable at any width."
        )
    return "meets", meets
