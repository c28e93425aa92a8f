"""A scripted model server on loopback, which speaks all three protocols.

    with MockLLM(Say(calls=[("look_up", {"order": 17})]), "It has shipped.") as mock:
        ...  # base_url is mock.url; afterwards, read mock.requests

Steps are served in order and the last one repeats. A step is a text, a `Say`, a `Raw`, `HANG_UP`,
or a function from the `Request` to one of those.
"""

import json
import select
import socket
import sys
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PROTOCOLS = ("openai", "responses", "anthropic")
HANG_UP = object()


@dataclass
class Say:
    """A proper reply. `calls` are (name, arguments); arguments given as text are sent as is."""

    text: str = ""
    calls: list = field(default_factory=list)
    finish: str = "stop"
    """`stop`, `length` or `refusal`."""
    input_tokens: int = 11
    output_tokens: int = 3
    model: str = "mock-1"


@dataclass
class Raw:
    """Any response. A body that isn't bytes is sent as JSON."""

    status: int = 200
    body: object = b""
    headers: dict = field(default_factory=dict)


def error(status, message="Something went wrong", headers=None, **fields):
    return Raw(status, {"error": {"message": message, **fields}}, headers or {})


def rate_limited(milliseconds=1):
    headers = {"retry-after-ms": str(milliseconds)}
    return error(429, "Slow down", headers, code="rate_limit_exceeded")


@dataclass
class Request:
    method: str
    path: str
    headers: dict
    """With names in lower case."""
    raw: bytes
    number: int
    """From 0."""

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def protocol(self):
        last = self.path.partition("?")[0].rpartition("/")[2]
        return {"responses": "responses", "messages": "anthropic"}.get(last, "openai")

    @property
    def turns(self):
        """The conversation, in the protocol's own shape."""
        return self.body["input" if self.protocol == "responses" else "messages"]

    @property
    def prompt(self):
        """The user's last text."""
        said = [turn["content"] for turn in self.turns if turn.get("role") == "user"]
        return [text for text in said if isinstance(text, str)][-1]

    @property
    def tool_results(self):
        """The text of every tool result in the conversation."""
        results = []
        for turn in self.turns:
            if turn.get("role") == "tool":
                results.append(turn["content"])
            elif turn.get("type") == "function_call_output":
                results.append(turn["output"])
            elif isinstance(turn.get("content"), list):
                blocks = turn["content"]
                results += [item["content"] for item in blocks if item["type"] == "tool_result"]
        return results


class MockLLM:
    """`pages` maps a path to the JSON that a GET returns; other GETs then get 404.

    `tls` is a server's SSL context. With `tunnel_to`, it is a proxy to that one other mock.
    """

    def __init__(self, *steps, pages=None, tls=None, tunnel_to=None, port=0):
        self.tunnel_to = tunnel_to
        self.steps = list(steps) or ["Hello."]
        self.pages = pages or {}
        self.requests = []
        self.dead = False
        self._served = 0
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.mock = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.origin = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.die()

    def die(self):
        """Take no more connections, and close each open one after its next reply."""
        self.dead = True
        self._server.shutdown()
        self._server.server_close()

    def answer(self, method, path, headers, raw):
        with self._lock:
            request = Request(method, path, headers, raw, len(self.requests))
            self.requests.append(request)
            if method == "GET" and (self.pages or _asks_about_the_server(path)):
                return Raw(200, self.pages[path]) if path in self.pages else error(404)
            step = self.steps[min(self._served, len(self.steps) - 1)]
            self._served += 1
        step = step(request) if callable(step) else step
        step = Say(step) if isinstance(step, str) else step
        if not isinstance(step, Say):
            return step
        header = "request-id" if request.protocol == "anthropic" else "x-request-id"
        body = _SHAPES[request.protocol](step, request.number)
        return Raw(200, {"model": step.model, **body}, {header: f"req-{request.number}"})


def _asks_about_the_server(path):
    return path.startswith(("/props", "/api/ps", "/v1/models"))


def _calls(say, number):
    for index, (name, arguments) in enumerate(say.calls):
        raw = arguments if isinstance(arguments, str) else json.dumps(arguments)
        yield f"call_{number}_{index}", name, raw


def _openai(say, number):
    message = {"role": "assistant", "content": say.text or None}
    finish = "tool_calls" if say.calls and say.finish == "stop" else say.finish
    if say.finish == "refusal":
        message.update(content=None, refusal=say.text or None)
        finish = "stop" if say.text else "content_filter"
    if say.calls:
        message["tool_calls"] = [
            {"id": id, "type": "function", "function": {"name": name, "arguments": raw}}
            for id, name, raw in _calls(say, number)
        ]
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": finish}],
        "system_fingerprint": "fp-1",
        "usage": {"prompt_tokens": say.input_tokens, "completion_tokens": say.output_tokens},
    }


def _responses(say, number):
    part = {"type": "output_text", "text": say.text}
    if say.finish == "refusal":
        part = {"type": "refusal", "refusal": say.text}
    output = [{"type": "message", "role": "assistant", "content": [part]}]
    calls = [
        {"type": "function_call", "call_id": id, "name": name, "arguments": raw}
        for id, name, raw in _calls(say, number)
    ]
    cut = say.finish == "length"
    return {
        "status": "incomplete" if cut else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
        "error": None,
        "output": (output if say.text or not calls else []) + calls,
        "usage": {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens},
    }


def _anthropic(say, number):
    content = [{"type": "text", "text": say.text}] if say.text else []
    for (id, name, _), (_, arguments) in zip(_calls(say, number), say.calls, strict=True):
        content.append({"type": "tool_use", "id": id, "name": name, "input": arguments})
    usual = "tool_use" if say.calls else "end_turn"
    return {
        "type": "message",
        "role": "assistant",
        "content": content,
        "stop_reason": {"stop": usual, "length": "max_tokens"}.get(say.finish, say.finish),
        "usage": {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens},
    }


_SHAPES = {"openai": _openai, "responses": _responses, "anthropic": _anthropic}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        """A client may hang up on purpose; a mistake in a script should still be seen."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self):
        raw = self.rfile.read(int(self.headers.get("content-length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        reply = self.server.mock.answer(self.command, self.path, headers, raw)
        if reply is HANG_UP:
            self.close_connection = True
            return
        is_json = not isinstance(reply.body, bytes)
        body = json.dumps(reply.body).encode() if is_json else reply.body
        usual = {"content-type": "application/json" if is_json else "text/html"}
        self.send_response(reply.status)
        for name, value in {**usual, "content-length": len(body), **reply.headers}.items():
            self.send_header(name, str(value))
        if self.server.mock.dead:
            self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    def do_CONNECT(self):
        mock = self.server.mock
        headers = {name.lower(): value for name, value in self.headers.items()}
        mock.requests.append(Request(self.command, self.path, headers, b"", len(mock.requests)))
        self.send_response(200)
        self.end_headers()
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", mock.tunnel_to.port)) as far:
            across = {self.connection: far, far: self.connection}
            while data := (ready := select.select(across, [], [])[0][0]).recv(65536):
                across[ready].sendall(data)

    def log_message(self, *args):
        pass
