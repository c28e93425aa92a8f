"""Read what a server says of its model: the window, the quantisation and the size."""

from __future__ import annotations

import re
from dataclasses import dataclass

from failrate.jsondata import Json, JsonObject, mapping
from failrate.llm.reply import amounts
from failrate.probes.haystack import LONGEST
from failrate.probes.quantization import read_bits, read_size
from failrate.text import clip

# vLLM's, Anthropic's, and what gateways use. A model's training length is not its window.
_WINDOW_KEYS = ("max_model_len", "max_input_tokens", "context_length", "context_window")


@dataclass(frozen=True)
class ServerFacts:
    window: int | None = None
    label: str | None = None
    """A name in which a quantisation was recognised."""
    params_b: float | None = None
    drops_tools: bool = False


def read_facts(
    model: str, props: Json, loaded: Json, listed: Json, card: Json = None
) -> ServerFacts:
    """From llama.cpp's /props, Ollama's /api/ps, /v1/models and /v1/models/ID, or None for each."""
    props = mapping(props)
    running = _entry(mapping(loaded).get("models"), model)
    entries = mapping(listed).get("data")
    # llama.cpp serves its one model under any name.
    alone = entries[0] if props and isinstance(entries, list) and len(entries) == 1 else None
    card = _entry(entries, model) or mapping(card) or mapping(alone)
    meta, details = mapping(card.get("meta")), mapping(running.get("details"))
    windows = [
        mapping(props.get("default_generation_settings")).get("n_ctx"),
        running.get("context_length"),
        meta.get("n_ctx"),
        *map(card.get, _WINDOW_KEYS),
    ]
    given = (details.get("quantization_level"), props.get("model_path"), model, card.get("root"))
    names = [clip(re.split(r"[/\\]", name)[-1], 200) for name in given if isinstance(name, str)]
    sizes = [
        round(amounts(count=meta.get("n_params")).get("count", 0) / 1e9, 3),
        *map(read_size, [clip(str(details.get("parameter_size"))), *names]),
    ]
    return ServerFacts(
        next((size for size in windows if type(size) is int and 0 < size <= LONGEST), None),
        next((name for name in names if read_bits(name)[0] is not None), None),
        next(filter(None, sizes), None),
        mapping(props.get("chat_template_caps")).get("supports_tools") is False,
    )


def _entry(entries: Json, model: str) -> JsonObject:
    """Only the probed model's own entry: another's window would pass for a measurement's bound."""
    for entry in map(mapping, entries if isinstance(entries, list) else ()):
        if any(entry.get(key) in (model, f"{model}:latest") for key in ("id", "name", "model")):
            return entry
    return {}
