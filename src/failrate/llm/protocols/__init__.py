"""The model APIs. Each turns Chat Completions messages into its request, and reads its reply."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from failrate.jsondata import Json, JsonObject
from failrate.llm.protocols import anthropic, openai, responses
from failrate.llm.reply import Reply


class ModelProtocol(Protocol):
    PATH: str
    LIMIT: str
    """Its name for `max_tokens`."""
    SCHEMA: str
    """The key under which it takes a response schema."""
    SEEDED: bool
    DEFAULTS: JsonObject
    """What it requires, and the user may leave out."""

    def headers(self, key: str | None, given: Mapping[str, str]) -> dict[str, str]: ...

    def request(self, messages: Sequence[JsonObject], tools: Sequence[JsonObject]) -> JsonObject:
        """The keys of the body that carry the conversation and the tools."""

    def schema_format(self, schema: JsonObject) -> JsonObject: ...

    def read(self, body: Json, sent: JsonObject) -> Reply:
        """A reply of the wrong shape raises LookupError, TypeError or AttributeError."""


PROTOCOLS: dict[str, ModelProtocol] = {
    "openai": openai,
    "responses": responses,
    "anthropic": anthropic,
}
