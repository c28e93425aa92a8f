"""The providers' own SDKs, as the independent check of what failrate reads and writes."""

import contextlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from failrate.capture.transcript import Transcript
from failrate.experiment.case import Case
from failrate.experiment.model_fault import ModelFault
from failrate.experiment.trial import Trial
from failrate.llm.routes import recognise
from support.scripted_model import PATHS, Say, reply_chunks

pytestmark = [
    pytest.mark.real,
    pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"]),
    pytest.mark.parametrize("protocol", PATHS),
]
ASKED = [{"role": "user", "content": "Go."}]
TEXT = "One moment, café ☕."


def ask_openai(root, stream):
    openai = pytest.importorskip("openai")
    chat = openai.OpenAI(base_url=f"{root}/v1", api_key="none", max_retries=0).chat.completions
    if stream:
        with chat.stream(model="m", messages=ASKED) as events:
            for _ in events:
                pass
            reply = events.current_completion_snapshot
    else:
        reply = chat.create(model="m", messages=ASKED)
    [choice] = reply.choices
    calls = [(c.function.name, c.function.arguments) for c in choice.message.tool_calls or ()]
    return choice.message.content, calls, choice.finish_reason, reply.usage.completion_tokens


def ask_responses(root, stream):
    openai = pytest.importorskip("openai")
    api = openai.OpenAI(base_url=f"{root}/v1", api_key="none", max_retries=0).responses
    if stream:
        with api.stream(model="m", input="Go.") as events:
            reply = list(events)[-1].response
    else:
        reply = api.create(model="m", input="Go.")
    calls = [(item.name, item.arguments) for item in reply.output if item.type == "function_call"]
    end = reply.incomplete_details.reason if reply.incomplete_details else reply.status
    return reply.output_text, calls, end, reply.usage.output_tokens


def ask_anthropic(root, stream):
    anthropic = pytest.importorskip("anthropic")
    api = anthropic.Anthropic(base_url=root, api_key="none", max_retries=0).messages
    if stream:
        with api.stream(model="m", messages=ASKED, max_tokens=9) as events:
            reply = events.get_final_message()
    else:
        reply = api.create(model="m", messages=ASKED, max_tokens=9)
    text = "".join(block.text for block in reply.content if block.type == "text")
    calls = [(b.name, json.dumps(b.input)) for b in reply.content if b.type == "tool_use"]
    return text, calls, reply.stop_reason, reply.usage.output_tokens


def ask_gemini(root, stream):
    genai = pytest.importorskip("google.genai")
    with genai.Client(api_key="none", vertexai=False, http_options={"base_url": root}) as client:
        send = client.models.generate_content_stream if stream else client.models.generate_content
        reply = send(model="m", contents="Go.")
        chunks = list(reply) if stream else [reply]
    parts = [part for chunk in chunks for part in chunk.parts]
    calls = [(c.name, json.dumps(c.args)) for part in parts if (c := part.function_call)]
    end, usage = chunks[-1].candidates[0].finish_reason.value, chunks[-1].usage_metadata
    return "".join(part.text or "" for part in parts), calls, end, usage.candidates_token_count


def ask_ollama(root, stream):
    reply = pytest.importorskip("ollama").Client(root).chat("m", ASKED, stream=stream)
    chunks = list(reply) if stream else [reply]
    asked = [call.function for chunk in chunks for call in chunk.message.tool_calls or ()]
    calls = [(call.name, json.dumps(call.arguments)) for call in asked]
    text = "".join(chunk.message.content for chunk in chunks)
    return text, calls, chunks[-1].done_reason, chunks[-1].eval_count


ASK = dict(
    zip(PATHS, (ask_openai, ask_responses, ask_anthropic, ask_gemini, ask_ollama), strict=True)
)


@contextlib.contextmanager
def serving(protocol, stream, say, fault=None):
    """A server that answers through a `Transcript`. It gives its address and the trial."""
    transcript = Transcript(Trial(Case("a")), fault)
    real = b"".join(reply_chunks(protocol, say, stream))
    headers = {"content-type": "text/event-stream" if stream else "application/json"}

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            call = transcript.begin(recognise("POST", self.path), body, self.headers)
            status, sent, reply, missing = 200, headers, real, 0
            if call.fault is None:
                call.end(status, sent, reply)
            else:
                answer = call.strike(status, sent, reply) if call.needs_reply else call.strike()
                status, sent, reply = answer.status, answer.headers, answer.body
                missing = answer.abort
            if status:
                self.send_response(status)
                for name, value in (sent | {"content-length": len(reply) + missing}).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply)

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", transcript.trial
        finally:
            server.shutdown()


def test_the_transcript_says_what_the_sdk_saw(protocol, stream):
    say = Say(TEXT, [("refund", {"order": "A-1", "items": [1, 2]}), ("notify", {})])
    with serving(protocol, stream, say) as (root, trial):
        text, calls, _, tokens = ASK[protocol](root, stream)
    events = trial.events
    assert (
        [e["content"] for e in events if e["type"] == "message"] == ["Go.", text] == ["Go.", TEXT]
    )
    seen = [(e["tool"], e["arguments"]) for e in events if e["type"] == "tool_call"]
    assert seen == [(name, json.loads(arguments)) for name, arguments in calls] == say.calls
    assert trial.used["output_tokens"] == tokens == say.output_tokens


@pytest.mark.parametrize(
    ("kind", "status"), [("rate_limit", 429), ("error", 500), ("timeout", 504)]
)
def test_the_sdk_reads_an_injected_error(protocol, stream, kind, status):
    with (
        serving(protocol, stream, Say(TEXT), ModelFault(kind)) as (root, _),
        pytest.raises(Exception, match=r"Rate limit|had an error|timed out") as raised,
    ):
        ASK[protocol](root, stream)
    error = raised.value
    assert (error.code if protocol == "gemini" else error.status_code) == status
    if status == 429 and protocol != "ollama":
        name = {"gemini": "status", "anthropic": "type"}.get(protocol, "code")
        assert getattr(error, name) in (
            "RESOURCE_EXHAUSTED",
            "rate_limit_error",
            "rate_limit_exceeded",
        )


def test_the_sdk_notices_a_dropped_connection(protocol, stream):
    with (
        serving(protocol, stream, Say(TEXT), ModelFault("disconnect")) as (root, _),
        pytest.raises(Exception, match=r"(?i)connect"),
    ):
        ASK[protocol](root, stream)


@pytest.mark.parametrize("calls", [[], [("refund", {"order": "A-1"})]], ids=["text", "call"])
def test_the_sdk_reads_a_truncated_or_empty_reply(protocol, stream, calls):
    say = Say("0123456789", calls)
    with serving(protocol, stream, say, ModelFault("truncated")) as (root, _):
        text, asked, end, tokens = ASK[protocol](root, stream)
    assert end.lower() in ("length", "max_tokens", "max_output_tokens")
    assert (text, tokens) == (say.text if calls else "01234", say.output_tokens)
    assert "A-1" not in str(asked)
    with serving(protocol, stream, say, ModelFault("empty")) as (root, _):
        text, asked, end, _ = ASK[protocol](root, stream)
    assert (text or "", asked) == ("", [])
    assert end.lower() in ("stop", "completed", "end_turn")
