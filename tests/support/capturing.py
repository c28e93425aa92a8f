"""Servers and small applications for tests of capture."""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import zstandard

from support.scripted_model import Say, plain_body

HELLO = json.dumps(plain_body("openai", Say("ok"))).encode()
ASK = b'{"model": "m", "messages": [{"role": "user", "content": "hi"}]}'

AGENT = """
import json, os, sys, urllib.request

def post(url, body, headers={}):
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))

def agent(said, post=post, base=None):
    url = (base or os.environ["OPENAI_BASE_URL"]) + "/chat/completions"
    messages = [{"role": "user", "content": said}]
    while True:
        reply = post(url, {"model": "m", "messages": messages})["choices"][0]["message"]
        messages.append(reply)
        if not reply.get("tool_calls"):
            return reply["content"]
        for call in reply["tool_calls"]:
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": "found"})

if __name__ == "__main__":
    print(agent(sys.stdin.read()), end="")
"""
_names = {"__name__": "agent"}
exec(AGENT, _names)
agent, post = _names["agent"], _names["post"]


def look_up_then_answer(heard):
    """A script: look up what the user said, then answer. The tokens depend on what was said."""
    if heard.results:
        return Say("ok", input_tokens=100, output_tokens=len(heard.said))
    return Say(calls=[("look_up", {"what": heard.said})], input_tokens=10, output_tokens=1)


def assert_each_has_its_own_calls(records, count):
    """For trials of `look_up_then_answer`."""
    records = list(records)
    assert len(records) == count
    for record in records:
        said, usage = record.evidence["input"], record.execution["usage"]
        assert record.failed is False, record.reason
        calls = [e for e in record.evidence["events"] if e["type"] == "tool_call"]
        assert [(c["tool"], c["arguments"], c["result"]) for c in calls] == [
            ("look_up", {"what": said}, "found")
        ]
        tokens = usage["requests"], usage["input_tokens"], usage["output_tokens"]
        assert tokens == (2, 110, 1 + len(said))
        assert not record.evidence.get("gaps")


def warnings_of(run):
    return {warning["code"]: warning["message"] for warning in run.to_dict()["warnings"]}


def all_stored(folder):
    """The text of every file in a run's folder, with recordings decompressed."""
    stored = b""
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        with zstandard.open(path) if path.suffix == ".zst" else path.open("rb") as file:
            stored += file.read()
    return stored.decode(errors="replace")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@dataclass
class Received:
    path: str
    headers: dict
    body: bytes


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        received = Received(self.path, {k.lower(): v for k, v in self.headers.items()}, body)
        self.server.received.append(received)
        status, headers, reply = self.server.answer(received)
        self.send_response(status)
        whole = isinstance(reply, bytes)
        framing = {"content-length": len(reply)} if whole else {"transfer-encoding": "chunked"}
        for name, value in {"content-type": "application/json", **framing, **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in [reply] if whole else reply:
            self.wfile.write(piece if whole else b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"" if whole else b"0\r\n\r\n")

    do_GET = do_POST

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass


class Stub(ThreadingHTTPServer):
    """A server on loopback. `answer` maps a `Received` to a status, headers and a body."""

    request_queue_size = 128

    def __init__(self, answer=lambda received: (200, {}, HELLO)):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer = answer
        self.received = []
        self.root = f"http://127.0.0.1:{self.server_port}"
        self.base_url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()
