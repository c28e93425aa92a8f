"""Recordings, a scripted shop and its agent, for tests of replay."""

import asyncio
import json
import sys

from failrate.experiment.case import Case
from failrate.experiment.exchange import Exchange
from failrate.experiment.trial import Trial
from support.scripted_model import Say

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


class Shop:
    """A scripted model: it looks an order up, refunds it, and answers. `amounts` says how much."""

    def __init__(self, amounts):
        self.amounts = amounts

    def __call__(self, heard):
        if not heard.results:
            return Say(calls=[("look_up", {"order": 7})])
        if len(heard.results) == 1:
            return Say(calls=[("refund", {"amount": self.amounts(heard)})])
        return Say(f"Done: {heard.results[-1]}")


def first_failed(run):
    return next(record.trial_id for record in run.records if record.failed)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


APP = """
import json, os, sys, urllib.request

def look_up(order):
    return "order 7 cost 20"

def refund(amount):
    return f"refunded {amount}"

def agent(said):
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"]}
    messages = [{"role": "user", "content": said}]
    while True:
        body = json.dumps({"model": "m", "messages": messages}).encode()
        reply = json.load(urllib.request.urlopen(urllib.request.Request(url, body, headers)))
        messages.append(reply := reply["choices"][0]["message"])
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            tool = globals()[call["function"]["name"]]
            result = tool(**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})

if __name__ == "__main__":
    print(agent(sys.stdin.read()), end="")
"""


def write_shop(project, kind, url, app=APP, more=""):
    """The spec of an agent that may refund only 20. `kind` is `command`, `python` or `chat`."""
    project.write("app.py", app)
    tools = "[app.py:look_up, app.py:refund]"
    chat = f"base_url: '{url}', model: m, api_key_env: OPENAI_API_KEY, tools: {tools}"
    system = {
        "command": f"{{command: ['{sys.executable}', -S, app.py]}}",
        "python": "{python: app.py:agent}",
        "chat": f"{{chat: {{{chat}, stream: true, seed: per_trial}}}}",
    }[kind]
    cases = "cases: [{id: boots, input: Refund order 7.}]\nchecks: [{regex: 'refunded 20$'}]"
    return project.write("experiment.yaml", f"system: {system}\ncapture: true\n{cases}\n{more}")
