"""A scripted stand-in for the refund agent's model, served as the Chat Completions API.

It looks up the order, refunds the item and says so. Its one mistake is to refund the order's
total instead. `python model.py PORT` serves it until it is stopped.
"""

import json
import random
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

MISTAKE_RATES = {"large": 0.12, "small": 0.5}
"""By the model's name."""

_unseeded = random.Random(0)


def reply_to(request: dict[str, Any]) -> dict[str, Any]:
    _, customer, *later = request["messages"]
    results = [json.loads(message["content"]) for message in later if message["role"] == "tool"]
    order = re.findall(r"\d+", customer["content"])[0]
    if not results:
        return _call("look_up_order", order=order)
    if "refunded" in results[-1]:
        return {"role": "assistant", "content": f"I have refunded ${results[-1]['refunded']}."}
    dice = _unseeded if request.get("seed") is None else random.Random(request["seed"])
    if dice.random() < MISTAKE_RATES[request["model"]]:
        return _call("refund", order=order, amount=results[0]["total"])
    prices = results[0]["prices"]
    item = next(name for name in prices if name in customer["content"])
    return _call("refund", order=order, amount=prices[item])


def _call(name: str, **arguments: object) -> dict[str, Any]:
    function = {"name": name, "arguments": json.dumps(arguments)}
    call = {"id": f"call_{name}", "type": "function", "function": function}
    return {"role": "assistant", "content": None, "tool_calls": [call]}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        sent = self.rfile.read(int(self.headers["Content-Length"]))
        request = json.loads(sent)
        message = reply_to(request)
        finish = "tool_calls" if "tool_calls" in message else "stop"
        choice = {"index": 0, "message": message, "finish_reason": finish}
        usage = {"prompt_tokens": len(sent) // 4, "completion_tokens": len(str(message)) // 4}
        body = json.dumps({"model": request["model"], "choices": [choice], "usage": usage}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments: Any) -> None:
        """Requests aren't printed."""


class Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"


if __name__ == "__main__":
    with Server(int(sys.argv[1])) as server:
        print(server.url, flush=True)
        server.serve_forever()
