"""The `capture` key."""

from __future__ import annotations

import re

from failrate.blocks import Where
from failrate.capture.upstreams import DEFAULTS
from failrate.experiment.capture import Capture
from failrate.experiment.parts import System
from failrate.net.network import parse_url
from failrate.spec.model import CaptureSpec
from failrate.text import suggest


def build_capture(spec: CaptureSpec, system: System, where: Where) -> Capture:
    capture = checked_capture(spec, where)
    if system.kind == "http" and spec.port is None:
        raise where.error(
            "a service that is already running needs a fixed address to send its model calls to.",
            "Write `capture: {port: 8765}`, and start the service with "
            "OPENAI_BASE_URL=http://127.0.0.1:8765/v1 or the like.",
        )
    return capture


def checked_capture(spec: CaptureSpec, where: Where) -> Capture:
    for provider, address in spec.upstreams.items():
        with where.at("upstreams", provider) as place:
            _require_provider(provider, place)
            parse_url(address)
    for name, provider in spec.env.items():
        place = where.at("env", name)
        _require_provider(provider, place)
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            remedy = "Write the variable, then its provider: {MY_LLM_URL: openai}."
            raise place.error(f"`{name}` can't be the name of an environment variable.", remedy)
    return Capture(spec.upstreams, spec.env, spec.port)


def _require_provider(name: str, where: Where) -> None:
    if name not in DEFAULTS:
        remedy = f"{suggest(name, DEFAULTS)} A server that is compatible with OpenAI's is `openai`."
        raise where.error(f"`{name}` is not a provider that capture knows.", remedy)
