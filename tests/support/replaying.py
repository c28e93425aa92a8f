"""Trials that are answered from a recording, without the commands that are built on that."""

import asyncio
import json

from failrate.experiment.case import Case
from failrate.experiment.exchange import Exchange
from failrate.experiment.trial import Trial

PATH = "/v1/chat/completions"


def recorded(body, reply=b"", started_s=0.0, status=200, path=PATH, **facts):
    reply = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
    request = json.dumps(body).encode()
    return Exchange(
        "openai", "POST", path, request, status=status, reply=reply, started_s=started_s, **facts
    )


class Asker:
    """A trial under a replayer. Its model answers `live`, and keeps what it was sent."""

    def __init__(self, replayer, folder=None):
        self.trial = Trial(Case("a"), folder=folder)
        self.trial.replayer = replayer
        self.sent = []

    async def _send(self, exchange):
        self.sent.append(json.loads(exchange.request))
        exchange.answer(200, {}, b"live")

    async def asking(self, body, path=PATH):
        exchange = Exchange("openai", "POST", path, json.dumps(body).encode())
        await self.trial.exchange(exchange, self._send)
        return exchange

    def ask(self, body, path=PATH):
        return asyncio.run(self.asking(body, path))
