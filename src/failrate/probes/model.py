"""A model under probe, whether it is behind an API or is the user's function."""

from __future__ import annotations

import zlib
from abc import abstractmethod
from dataclasses import dataclass

from failrate.errors import SystemFailure
from failrate.experiment.parts import System
from failrate.experiment.trial import Trial
from failrate.jsondata import Json, JsonObject
from failrate.llm.reply import Reply
from failrate.probes.server import ServerFacts

_THINKING_TOKENS = 2048


@dataclass(frozen=True)
class Answer:
    """What an agent loop would see of a reply, which leaves out the model's reasoning."""

    text: str
    tool_calls: list[JsonObject]
    cut: bool
    input_tokens: int | None

    @classmethod
    def of(cls, reply: Reply) -> Answer:
        calls = [
            {"name": call.name, "arguments": call.raw if call.arguments is None else call.arguments}
            for call in reply.tool_calls
        ]
        tokens = int(reply.usage.get("input_tokens", 0)) or None
        return cls(reply.text, calls, reply.finish == "length", tokens)

    @property
    def thought_too_long(self) -> bool:
        return self.cut and not self.tool_calls and not self.text.strip()


class ProbedModel(System):
    """Its input is a request: `messages`, `tools` and `max_tokens`, in Chat Completions shape."""

    name: str

    def __init__(self, max_tokens: int | None) -> None:
        self.max_tokens = max_tokens
        self.unpinned: dict[str, str] = {}
        """Why, for each of `temperature` and `seed` that the model isn't given."""
        self._thinks = False

    @abstractmethod
    async def complete(self, request: JsonObject, seed: int, trial: Trial) -> Reply:
        """One call, at temperature 0 and with `seed`, but for what `unpinned` lists."""

    @abstractmethod
    def describe(self) -> JsonObject:
        """What the run's manifest says of the model. A resumed run must find it unchanged."""

    async def ask_server(self) -> ServerFacts:
        return ServerFacts()

    async def run(self, input: Json, trial: Trial, env: object) -> JsonObject:
        answer = await self.answer(input, trial)
        return {"text": answer.text, "tool_calls": answer.tool_calls, "cut": answer.cut}

    def limit(self, tokens: int) -> int:
        """The token limit for a reply whose visible part may take `tokens`."""
        return self.max_tokens or tokens + self._thinks * _THINKING_TOKENS

    async def answer(self, request: JsonObject, trial: Trial, ceiling: int | None = None) -> Answer:
        """Limits are tight, so a model whose reasoning uses one up is asked again with room."""
        tokens = request["max_tokens"]
        limit = self.limit(tokens)
        answer = await self._attempt(request, min(limit, ceiling or limit), trial)
        # Fewer characters than tokens: most of the limit went on something that isn't shown.
        hidden = answer.cut and not answer.tool_calls and len(answer.text) < tokens
        roomy = min(tokens + _THINKING_TOKENS, ceiling or tokens + _THINKING_TOKENS)
        if hidden and not self.max_tokens and roomy > limit:
            answer = await self._attempt(request, roomy, trial)
            self._thinks = self._thinks or not answer.cut
        return answer

    async def _attempt(self, request: JsonObject, limit: int, trial: Trial) -> Answer:
        # The same for each repeat, but not for each probe: that would tie their outcomes together.
        seed = zlib.crc32(trial.case_id.encode()) >> 1
        try:
            reply = await self.complete({**request, "max_tokens": limit}, seed, trial)
        except SystemFailure as failure:
            if failure.kind != "truncated":
                raise
            return Answer("", [], cut=True, input_tokens=None)
        finally:
            if self.unpinned:
                trial.observe(unpinned=self.unpinned)
        if reply.finish in ("error", "other"):
            raise SystemFailure("model_error", f"the server gave up on the reply ({reply.reason})")
        return Answer.of(reply)

    def controlled(self) -> JsonObject:
        decoding = "temperature 0 and a seed for each probe, but for a record's `unpinned`"
        return {**self.describe(), "decoding": decoding}

    def latent(self) -> list[str]:
        return [
            "the weights, quantisation and chat template behind the model's name",
            "the server's batching, caches and hardware, and whether it honours the seed",
        ]
