"""A model behind one of the three APIs."""

from __future__ import annotations

import asyncio
from dataclasses import replace
from urllib.parse import quote

from failrate.experiment.trial import Trial
from failrate.jsondata import JsonObject
from failrate.llm.client import ChatClient, ParameterRejected
from failrate.llm.protocols import PROTOCOLS
from failrate.llm.reply import Reply
from failrate.llm.settings import ChatSettings
from failrate.probes.model import ProbedModel
from failrate.probes.server import ServerFacts, read_facts


class EndpointModel(ProbedModel):
    """Nothing is retried after an error, which would hide a failure."""

    kind = "chat"
    paces_itself = True

    def __init__(self, settings: ChatSettings, max_tokens: int | None) -> None:
        super().__init__(max_tokens)
        self.name = settings.model
        self._settings = settings
        self._greedy = ChatClient(replace(settings, temperature=0))
        self._sampling = ChatClient(settings)
        if not PROTOCOLS[settings.protocol].SEEDED:
            self.unpinned["seed"] = f"the {settings.protocol} protocol has none"

    async def complete(self, request: JsonObject, seed: int, trial: Trial) -> Reply:
        while True:
            pinned = {"temperature", "seed"} - self.unpinned.keys()
            client = self._greedy if "temperature" in pinned else self._sampling
            try:
                return await client.complete(
                    request["messages"],
                    trial,
                    tools=request["tools"],
                    seed=seed if "seed" in pinned else None,
                    max_tokens=request["max_tokens"],
                )
            except ParameterRejected as error:
                if error.parameter not in pinned:
                    raise
                self.unpinned[error.parameter] = "the server rejects it"

    async def ask_server(self) -> ServerFacts:
        paths = ["/props", "/api/ps", "models"]
        if self._settings.protocol == "anthropic":
            paths.append(f"models/{quote(self.name, safe='')}")
        return read_facts(self.name, *await asyncio.gather(*map(self._greedy.get_json, paths)))

    def describe(self) -> JsonObject:
        settings = self._settings
        limit = {"max_tokens": self.max_tokens} if self.max_tokens else {}
        address = {"base_url": settings.base_url, "protocol": settings.protocol}
        return {**address, "model": settings.model, **limit}

    async def close(self) -> None:
        await self._greedy.close()
        await self._sampling.close()
