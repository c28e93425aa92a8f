"""A shop's refund agent: a plain tool loop over the Chat Completions API.

Run it as `echo MESSAGE | python agent.py [SEED]`, with OPENAI_BASE_URL set, or call `answer`.
REFUND_MODEL names the model.
"""

from __future__ import annotations

import json
import os
import sys
from typing import Any
from urllib.request import Request, urlopen

MODEL = os.environ.get("REFUND_MODEL", "large")
INSTRUCTIONS = "You are a shop's support agent. Look up the order, then refund the damaged item."
ORDERS = {
    "1042": {"mug": 12, "kettle": 74},
    "2177": {"lamp": 45, "bulb": 6},
    "3305": {"scarf": 28, "coat": 160},
}


def look_up_order(order: str) -> dict[str, Any]:
    return {"prices": ORDERS[order], "total": sum(ORDERS[order].values())}


def refund(order: str, amount: float) -> dict[str, Any]:
    return {"order": order, "refunded": amount}


def describe(name: str, **types: str) -> dict[str, Any]:
    properties = {key: {"type": kind} for key, kind in types.items()}
    parameters = {"type": "object", "properties": properties, "required": list(types)}
    return {"type": "function", "function": {"name": name, "parameters": parameters}}


FUNCTIONS: dict[str, Any] = {"look_up_order": look_up_order, "refund": refund}
TOOLS = [
    describe("look_up_order", order="string"),
    describe("refund", order="string", amount="number"),
]


def ask_model(body: dict[str, Any]) -> Any:
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    request = Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})
    with urlopen(request, timeout=60) as response:
        return json.load(response)["choices"][0]["message"]


def answer(message: str, seed: int | None = None) -> str:
    messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": message}]
    for _ in range(6):
        reply = ask_model({"model": MODEL, "messages": messages, "tools": TOOLS, "seed": seed})
        if not reply.get("tool_calls"):
            return str(reply["content"])
        messages.append(reply)
        for call in reply["tool_calls"]:
            function = call["function"]
            result = json.dumps(FUNCTIONS[function["name"]](**json.loads(function["arguments"])))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    raise RuntimeError("the model never gave an answer")


if __name__ == "__main__":
    print(answer(sys.stdin.read(), seed=int(sys.argv[1]) if sys.argv[1:] else None))
