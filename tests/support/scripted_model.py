"""A scripted model that speaks five protocols, streamed or not, and counts what it served.

It shares no code with failrate. tests/frameworks checks it against the providers' own SDKs.
"""

import contextlib
import itertools
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PATHS = {
    "openai": "/v1/chat/completions",
    "responses": "/v1/responses",
    "anthropic": "/v1/messages",
    "gemini": "/v1beta/models/scripted:generateContent",
    "ollama": "/api/chat",
}
MODEL = "scripted-1"
_numbers = itertools.count(1)


@dataclass
class Say:
    """A reply. Each call is a name and its arguments."""

    text: str = ""
    calls: list = field(default_factory=list)
    input_tokens: int = 11
    output_tokens: int = 7
    number: int = field(default_factory=lambda: next(_numbers))

    def __post_init__(self):
        self.ids = [f"call_{self.number}_{n}" for n in range(len(self.calls))]

    @property
    def named(self):
        return [(id, *call) for id, call in zip(self.ids, self.calls, strict=True)]


@dataclass
class Heard:
    """A request: the user's last message, and the text of each tool result in it."""

    protocol: str
    body: dict
    said: str
    results: list


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def _chat(say):
    calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": json.dumps(given)}}
        for id, name, given in say.named
    ]
    message = {"role": "assistant", "content": say.text or None}
    finish = "tool_calls" if calls else "stop"
    usage = {
        "prompt_tokens": say.input_tokens,
        "completion_tokens": say.output_tokens,
        "total_tokens": say.input_tokens + say.output_tokens,
    }
    head = {"id": f"chatcmpl-{say.number}", "created": 1, "model": MODEL}
    whole = {"index": 0, "message": message | ({"tool_calls": calls} if calls else {})}
    body = head | {"object": "chat.completion", "usage": usage}
    deltas = [{"role": "assistant", "content": ""}] + [{"content": p} for p in _pieces(say.text)]
    for index, call in enumerate(calls):
        opening = call | {"index": index, "function": call["function"] | {"arguments": ""}}
        deltas.append({"tool_calls": [opening]})
        for piece in _pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    head["object"] = "chat.completion.chunk"
    choices = [{"index": 0, "delta": delta, "finish_reason": None} for delta in deltas]
    choices.append({"index": 0, "delta": {}, "finish_reason": finish})
    events = [head | {"choices": [choice]} for choice in choices]
    events.append(head | {"choices": [], "usage": usage})
    return body | {"choices": [whole | {"finish_reason": finish}]}, events


def _responses(say):
    usage = {
        "input_tokens": say.input_tokens,
        "output_tokens": say.output_tokens,
        "total_tokens": say.input_tokens + say.output_tokens,
        "input_tokens_details": {"cached_tokens": 0, "cache_write_tokens": 0},
        "output_tokens_details": {"reasoning_tokens": 0},
    }
    head = {"id": f"resp_{say.number}", "object": "response", "created_at": 1, "model": MODEL}
    head |= {"parallel_tool_calls": True, "tool_choice": "auto", "tools": []}
    items, events = [], [("created", {"response": head | {"status": "in_progress", "output": []}})]
    if say.text:
        part = {"type": "output_text", "text": say.text, "annotations": []}
        item = {"type": "message", "id": f"msg_{say.number}", "role": "assistant"}
        place = {"output_index": 0, "item_id": item["id"], "content_index": 0}
        items.append(item | {"status": "completed", "content": [part]})
        begun = item | {"status": "in_progress", "content": []}
        events.append(("output_item.added", {"output_index": 0, "item": begun}))
        events.append(("content_part.added", place | {"part": part | {"text": ""}}))
        for piece in _pieces(say.text):
            events.append(("output_text.delta", place | {"delta": piece, "logprobs": []}))
        events.append(("output_item.done", {"output_index": 0, "item": items[0]}))
    for id, name, given in say.named:
        item = {"type": "function_call", "id": f"fc_{id}", "call_id": id, "name": name}
        place = {"output_index": len(items)}
        items.append(item | {"arguments": json.dumps(given), "status": "completed"})
        events.append(("output_item.added", place | {"item": item | {"arguments": ""}}))
        for piece in _pieces(json.dumps(given)):
            step = place | {"item_id": item["id"], "delta": piece}
            events.append(("function_call_arguments.delta", step))
        events.append(("output_item.done", place | {"item": items[-1]}))
    body = head | {"status": "completed", "output": items, "usage": usage}
    events.append(("completed", {"response": body}))
    numbered = enumerate(events)
    return body, [{"type": f"response.{k}", "sequence_number": n} | e for n, (k, e) in numbered]


def _anthropic(say):
    blocks = [{"type": "text", "text": say.text}] if say.text else []
    blocks += [{"type": "tool_use", "id": i, "name": n, "input": a} for i, n, a in say.named]
    head = {"id": f"msg_{say.number}", "type": "message", "role": "assistant", "model": MODEL}
    end = {"stop_reason": "tool_use" if say.calls else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": say.input_tokens, "output_tokens": say.output_tokens}
    opening = head | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    events = [{"type": "message_start", "message": opening}, {"type": "ping"}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            begun = block | {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in _pieces(say.text)]
        else:
            begun, pieces = block | {"input": {}}, _pieces(json.dumps(block["input"]))
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        events.append({"type": "content_block_start", "index": index, "content_block": begun})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    so_far = {"output_tokens": say.output_tokens}
    events += [{"type": "message_delta", "delta": end, "usage": so_far}, {"type": "message_stop"}]
    return head | end | {"content": blocks, "usage": usage}, events


def _gemini(say):
    calls = [{"functionCall": {"name": name, "args": given}} for name, given in say.calls]
    usage = {"promptTokenCount": say.input_tokens, "candidatesTokenCount": say.output_tokens}

    def chunk(parts, last):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
        head = {"modelVersion": MODEL, "responseId": f"r{say.number}"}
        if last:
            head["usageMetadata"], candidate["finishReason"] = usage, "STOP"
        return head | {"candidates": [candidate]}

    events = [chunk([{"text": piece}], False) for piece in _pieces(say.text)]
    events.append(chunk(calls or [{"text": ""}], True))
    return chunk([{"text": say.text}] * bool(say.text) + calls, True), events


def _ollama(say):
    calls = [{"function": {"name": name, "arguments": given}} for name, given in say.calls]
    message = {"role": "assistant", "content": ""}
    head = {"model": MODEL, "created_at": "2026-01-01T00:00:00Z", "done": False}
    end = head | {"done": True, "done_reason": "stop"}
    end |= {"prompt_eval_count": say.input_tokens, "eval_count": say.output_tokens}
    events = [head | {"message": message | {"content": piece}} for piece in _pieces(say.text)]
    events += [head | {"message": message | {"tool_calls": [call]}} for call in calls]
    whole = message | {"content": say.text} | ({"tool_calls": calls} if calls else {})
    return end | {"message": whole}, [*events, end | {"message": message}]


_WRITERS = dict(zip(PATHS, (_chat, _responses, _anthropic, _gemini, _ollama), strict=True))


def plain_body(protocol, say):
    return _WRITERS[protocol](say)[0]


def reply_chunks(protocol, say, stream, usage=True):
    """The bytes of a reply: one piece, or one for each event of a stream."""
    body, events = _WRITERS[protocol](say)
    if not stream:
        return [json.dumps(body).encode()]
    if protocol == "ollama":
        return [f"{json.dumps(event)}\n".encode() for event in events]
    if protocol == "gemini":
        return [f"data: {json.dumps(event)}\r\n\r\n".encode() for event in events]
    if protocol == "openai":
        data = [*map(json.dumps, events if usage else events[:-1]), "[DONE]"]
        return [f"data: {each}\n\n".encode() for each in data]
    return [f"event: {e['type']}\ndata: {json.dumps(e)}\n\n".encode() for e in events]


def _text(content):
    if isinstance(content, list):
        return "".join(part.get("text", "") for part in content)
    return content if isinstance(content, str) else json.dumps(content)


def hear(protocol, body):
    said, results = "", []
    turns = body.get("messages") or body.get("contents") or body.get("input") or []
    for turn in [{"role": "user", "content": turns}] if isinstance(turns, str) else turns:
        content = turn.get("content", turn.get("parts"))
        if turn.get("role") == "tool" or turn.get("type") == "function_call_output":
            results.append(_text(turn.get("output", content)))
        elif turn.get("role") == "user":
            for part in content if isinstance(content, list) else ():
                if part.get("type") == "tool_result":
                    results.append(_text(part["content"]))
                elif "functionResponse" in part:
                    results.append(_text(part["functionResponse"]["response"]))
            said = _text(content) or said
    return Heard(protocol, body, said, results)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        model, path = self.server.model, self.path.partition("?")[0]
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        ends = {name: known.rpartition("/")[2] for name, known in PATHS.items()}
        protocol = next((name for name, end in ends.items() if path.endswith(end)), "gemini")
        stream = ":stream" in path or body.get("stream", protocol == "ollama")
        heard = hear(protocol, body)
        say = model.script(heard)
        if isinstance(say, Say):
            model.served.append((heard, say))
            usage = (body.get("stream_options") or {}).get("include_usage")
            say = reply_chunks(protocol, say, stream, usage)
        kind = "application/x-ndjson" if protocol == "ollama" else "text/event-stream"
        with contextlib.suppress(OSError):
            self.send_response(200)
            self.send_header("content-type", kind if stream else "application/json")
            self.send_header("transfer-encoding", "chunked")
            self.end_headers()
            for chunk in itertools.chain(say, [b""]):
                if chunk is None:
                    self.close_connection = True
                    return
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class ScriptedModel:
    """A server on loopback. `script` maps a `Heard` to a `Say`, or to the bytes to send.

    A None among those bytes drops the connection.
    """

    def __init__(self, script):
        self.script = script
        self.served = []
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        self.base_url = f"{self.root}/v1"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._server.shutdown()
        self._server.server_close()
