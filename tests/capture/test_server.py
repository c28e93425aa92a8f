"""What the recorder passes on, and what it refuses."""

import contextlib
import gzip
import http.client
import json
import socket
import threading
import zlib
from dataclasses import dataclass
from urllib.parse import urlsplit

import pytest
import zstandard

import failrate
from failrate.capture import encodings, relay
from failrate.capture.recorder import Recorder
from failrate.experiment.capture import Capture
from failrate.experiment.case import Case
from failrate.experiment.trial import Trial
from support.capturing import ASK, HELLO, Stub, all_stored, free_port, post
from support.experiments import quick, wait_until
from support.scripted_model import Say, reply_chunks

CHAT = "/openai/v1/chat/completions"
STREAM = reply_chunks("openai", Say("one two three"), stream=True)


@dataclass
class Watched:
    trial: Trial
    port: int
    prefix: str

    def open(self, path, body=ASK, headers=None, method="POST", prefix=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=20)
        target = (self.prefix if prefix is None else prefix) + path
        connection.request(method, target, body, {"Connection": "close", **(headers or {})})
        return connection.getresponse()

    def ask(self, *args, **options):
        with self.open(*args, **options) as reply:
            return reply.status, reply.read()


@contextlib.contextmanager
def serving(upstream, port=None, **others):
    """Every provider is listed, so that no request here could go anywhere but to a stub."""
    roots = dict.fromkeys(["anthropic", "gemini", "ollama"], upstream.root)
    recorder = Recorder(Capture({"openai": upstream.base_url, **roots, **others}, {}, port), "test")
    with recorder.serving():
        yield recorder


@contextlib.contextmanager
def watched_by(recorder):
    trial = Trial(Case("a"))
    trial.exchanges = []
    with recorder.watching(trial) as watch:
        yield Watched(trial, urlsplit(recorder.url).port, f"/{watch.token}")


@contextlib.contextmanager
def watched(upstream, **settings):
    with upstream, serving(upstream, **settings) as recorder, watched_by(recorder) as seen:
        yield seen


@pytest.mark.parametrize(
    ("encoding", "pack"),
    [("gzip", gzip.compress), ("deflate", zlib.compress), ("zstd", zstandard.compress)],
)
def test_compressed_bytes_pass_both_ways_unchanged_and_are_still_read(encoding, pack):
    asked, packed = pack(ASK), pack(HELLO)
    upstream = Stub(lambda _: (200, {"content-encoding": encoding, "x-own": "kept"}, packed))
    headers = {"Content-Encoding": encoding, "Accept-Encoding": f"br, {encoding}", "X-Own": "1"}
    with watched(upstream) as seen, seen.open(f"{CHAT}?a=b%20c", asked, headers) as reply:
        assert (reply.read(), reply.headers["x-own"]) == (packed, "kept")
    [received], [exchange] = upstream.received, seen.trial.exchanges
    assert (received.path, received.body) == ("/v1/chat/completions?a=b%20c", asked)
    assert (received.headers["x-own"], received.headers["accept-encoding"]) == ("1", encoding)
    assert (exchange.request, exchange.reply) == (ASK, HELLO)
    assert seen.trial.used == {"requests": 1, "input_tokens": 11, "output_tokens": 7}


def test_a_stream_reaches_the_application_as_it_arrives():
    was_read = threading.Semaphore(0)

    def each_after_the_last_is_read():
        for piece in STREAM:
            yield piece
            assert was_read.acquire(timeout=20)

    upstream = Stub(lambda _: (200, {}, each_after_the_last_is_read()))
    with watched(upstream) as seen, seen.open(CHAT) as reply:
        for piece in STREAM:
            assert reply.read(len(piece)) == piece
            was_read.release()
        assert reply.read() == b""
    assert seen.trial.events[-1]["content"] == "one two three"


def test_a_reply_that_breaks_off_does_so_for_the_application_too():
    def breaking():
        yield from STREAM[:2]
        wait_until(lambda: begun)
        raise ConnectionError

    begun = False
    with watched(Stub(lambda _: (200, {}, breaking()))) as seen, seen.open(CHAT) as reply:
        begun = reply.read(len(STREAM[0]))
        with pytest.raises(http.client.IncompleteRead):
            reply.read()
    assert "broke off" in seen.trial.exchanges[0].error
    assert [e["finish"] for e in seen.trial.events if e["type"] == "model_call"] == ["error"]


def test_a_call_still_under_way_at_the_end_is_dropped_and_is_a_gap():
    over = threading.Event()
    upstream = Stub(lambda _: over.wait(20) and (200, {}, HELLO))
    with watched(upstream) as seen:
        connection = http.client.HTTPConnection("127.0.0.1", seen.port)
        connection.request("POST", seen.prefix + CHAT, ASK)
        wait_until(lambda: upstream.received)
    over.set()
    with contextlib.closing(connection), pytest.raises(ConnectionError):
        connection.getresponse()
    assert "under way" in seen.trial.gaps[0]["reason"]
    assert seen.trial.exchanges[0].error == "cancelled"


def test_other_paths_pass_through_and_are_counted():
    upstream = Stub(lambda received: (404 if "models" in received.path else 200, {}, b"[1]"))
    with watched(upstream) as seen:
        assert seen.ask("/openai/v1/embeddings") == (200, b"[1]")
        assert seen.ask("/openai/v1/models", None, method="GET") == (404, b"[1]")
    assert (seen.trial.used, seen.trial.events) == ({"other_requests": 2}, [])


@pytest.mark.parametrize("port", [lambda: None, free_port], ids=["own addresses", "fixed port"])
def test_no_request_reaches_another_address(port):
    upstream = Stub(lambda _: (307, {"location": f"{other.root}/v1/chat/completions"}, b""))
    with Stub() as other, watched(upstream, port=port()) as seen:
        host = other.root.removeprefix("http://")
        assert seen.ask(CHAT, headers={"Host": host, "X-Forwarded-Host": host})[0] == 307
        assert seen.ask(f"{other.root}/v1/chat/completions", prefix="")[0] == 400
        assert seen.ask(host, None, method="CONNECT", prefix="")[0] == 400
        for path in (f"/openai@{host}/", f"/{host}/v1", f"//{host}/v1"):
            assert seen.ask(path)[0] == 404
        for path in ("/openai/v1/../admin", "/openai/v1/%2E%2e/admin", "/openai/v1/..%2fadmin"):
            assert seen.ask(path)[0] == 400
        for path in (f"/anthropic//{host}/", f"/anthropic/@{host}/", f"/anthropic?@{host}"):
            assert seen.ask(path)[0] == 307
    assert (len(upstream.received), other.received) == (4, [])


def test_it_listens_on_loopback_and_serves_only_running_trials():
    with Stub() as upstream, serving(upstream) as recorder:
        assert recorder._server._socket.getsockname()[0] == "127.0.0.1"
        with watched_by(recorder) as seen:
            for prefix in ("", "/" + "0" * 32):
                assert seen.ask(CHAT, prefix=prefix)[0] == 404
        assert seen.ask(CHAT)[0] == 410
    assert not upstream.received
    with pytest.raises(ConnectionRefusedError):
        seen.ask(CHAT)


@pytest.mark.parametrize("prefixed", [True, False], ids=["named", "told from the path"])
def test_a_key_goes_to_its_own_upstream_only(prefixed):
    openai = Stub()
    with Stub() as anthropic, watched(openai, port=free_port(), anthropic=anthropic.root) as seen:
        for name, path, headers in [
            ("/openai", "/v1/chat/completions", {"Authorization": "Bearer one"}),
            ("/openai", "/v1/embeddings", {"Authorization": "Bearer one"}),
            ("/anthropic", "/v1/messages", {"x-api-key": "two"}),
            ("/anthropic", "/v1/messages/count_tokens", {"x-api-key": "two"}),
        ]:
            seen.ask(name * prefixed + path, headers=headers, prefix="")
    keys = [
        [(each.headers.get("authorization"), each.headers.get("x-api-key")) for each in s.received]
        for s in (openai, anthropic)
    ]
    assert keys == [[("Bearer one", None)] * 2, [(None, "two")] * 2]


def test_no_key_is_stored_even_if_the_upstream_quotes_it(project):
    keys = {"Authorization": "Bearer sk-in-a-header-1", "x-goog-api-key": "in-another-2"}

    def quoting(received):
        sent = [received.path, *(received.headers[name.lower()] for name in keys)]
        return 200, {"x-request-id": sent[-1]}, HELLO.replace(b"ok", " ".join(sent).encode(), 1)

    def system(said):
        url = f"{upstream.base_url}/chat/completions?key=in-the-query-3"
        return post(url, json.loads(ASK), keys)

    with Stub(quoting) as upstream:
        capture = {"upstreams": {"openai": upstream.base_url}}
        run = failrate.run(quick(system, capture=capture, trials=1))
    stored = all_stored(run.path)
    assert "chat/completions?key=[redacted]" in stored
    assert not [key for key in ("in-a-header", "in-another", "in-the-query") if key in stored]


@pytest.mark.parametrize(
    ("asked", "headers", "reply"),
    [
        (ASK + b" " * 300_000, {}, HELLO),
        (ASK, {}, HELLO + b" " * 300_000),
        (ASK, {"content-encoding": "gzip"}, gzip.compress(HELLO + b" " * 300_000)),
        (ASK, {"content-encoding": "gzip"}, b"not gzip"),
        (ASK, {"content-encoding": "br"}, HELLO),
        (b"\xff not JSON", {}, HELLO),
        (ASK, {}, b"<html>\xff"),
    ],
    ids=["request", "reply", "unpacked", "bad gzip", "brotli", "bad request", "bad reply"],
)
def test_oversized_and_malformed_traffic_is_passed_on_and_is_a_gap(
    monkeypatch, asked, headers, reply
):
    for module in (relay, encodings):
        monkeypatch.setattr(module, "MAX_BODY", 100_000)
    upstream = Stub(lambda _: (200, headers, reply))
    with watched(upstream) as seen:
        assert seen.ask(CHAT, asked) == (200, reply)
    assert upstream.received[0].body == asked
    assert {gap["part"] for gap in seen.trial.gaps} == {"events"}


def test_what_is_not_http_and_websockets_are_refused_and_it_serves_on(capfd):
    with watched(Stub()) as seen:
        with socket.create_connection(("127.0.0.1", seen.port)) as raw:
            raw.sendall(b"POST / HTTP/1.1\r\nBad header: sk-secret\r\n\r\n")
            assert b" 400 " in raw.recv(100)
        upgrade = {"Upgrade": "websocket", "Connection": "Upgrade"}
        status, said = seen.ask("/openai/v1/responses", None, upgrade, "GET")
        assert status == 400
        assert b"WebSocket" in said
        assert seen.ask(CHAT) == (200, HELLO)
    assert "WebSocket" in seen.trial.gaps[0]["reason"]
    assert capfd.readouterr().err == ""
