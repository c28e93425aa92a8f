"""Which model to ask, and how."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from failrate.jsondata import Json
from failrate.net.network import Connection


@dataclass(frozen=True, kw_only=True)
class ChatSettings:
    """They hold the names of variables, never a key, so they are safe to pickle and to print."""

    base_url: str
    model: str
    protocol: str = "openai"
    api_key_env: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    seed: int | Literal["per_trial"] | None = None
    extra: Mapping[str, Json] = field(default_factory=dict)
    connection: Connection = field(default_factory=Connection)
