import json
import time

import pytest

import failrate
from support.scripted_model import PATHS, Say, ScriptedModel, reply_chunks

CHAT_PROTOCOLS = ["openai", "responses", "anthropic"]
SSE, LINES = "/v1/chat/completions", "/api/chat"  # The scripted model labels its reply by the path.
PIECES = [b'data: {"delta": "full "}\n\n', b'data: {"delta": "refund."}\n\n']


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(system, script):
    with ScriptedModel(script) as model:
        experiment = failrate.Experiment(
            cases=[{"id": "a", "input": "Hello."}],
            system=system(model),
            checks=[{"not_contains": "full refund"}],
        )
        done = failrate.run(experiment, trials=1)
    return done, model


def served(chunks, path=SSE, stream_label=True, piece=None, **keys):
    def system(model):
        return {
            "http": {
                "url": model.root + path,
                "body": {"stream": stream_label},
                "stream": piece,
                **keys,
            }
        }

    [record] = run(system, lambda heard: chunks)[0].records
    return record


def chat(protocol, **keys):
    return lambda model: {
        "chat": {"base_url": model.base_url, "model": "m", "protocol": protocol, **keys}
    }


def kind_of(record):
    return (record.execution["error"] or {}).get("kind")


@pytest.mark.parametrize(
    ("chunks", "keys"),
    [
        ([b"data: full \n\n", b"data: refund.\n\n"], {}),
        ([b"data: full \n\n", b"data: refund.\n\n"], {"stream_label": False}),
        ([b'data: "full "\n\n', b'data: "refund."\n\n', b"event: done\ndata: bye\n\n"], {}),
        ([b"\xef\xbb\xbf: hi\r\n\r\ndata:full \r\n\r\nid: 2\r\nda", b"ta:refund.\r\n\r\n"], {}),
        ([*PIECES, b'data: {"usage": 3}\n\n', b"data: [DONE]"], {"piece": "delta"}),
        ([*PIECES, b"data: [DONE]\n\n"], {"piece": "delta", "stream_end": "data == '[DONE]'"}),
        ([b'{"t": "full "}\n', b'{"t": "refund."}'], {"piece": "t", "path": LINES}),
        ([b'{"t": "full "}\n', b'{"t": "refund."}\n'], {"piece": "t", "stream_label": False}),
        (
            [b'{"t": "full ", "u": "}{"}', b'{"t": "refund."}'],
            {"piece": "t", "stream_label": False},
        ),
        ([b'f:{"id": 1}\n0:"full "\n', b'0:"refund."\nd:{"n": 2}\n'], {"stream_label": False}),
        (
            [
                b'event: status\ndata: {"t": "busy"}\n\n',
                b'event: token\ndata: {"t": "full refund."}\n\n',
            ],
            {"piece": "event == 'token' && t"},
        ),
    ],
)
def test_a_stream_is_judged_as_one_text(chunks, keys):
    record = served(chunks, **keys)
    assert (record.evidence["output"], record.failed) == ("full refund.", True)


def test_plain_pieces_keep_their_digits_and_lines():
    chunks = [b"data: 1.50\n\n", b"data: \ndata: [1]\n\n", b"data:  true\n\n"]
    assert served(chunks).evidence["output"] == "1.50\n[1] true"


def test_a_plain_reply_that_begins_like_an_event_is_not_cut_down_to_it():
    text = "data: none\n\nA full refund.\n"
    assert served([text.encode()], stream_label=False).execution["error"]["detail"] == text


@pytest.mark.parametrize("end", [b"\n", b"\r\n", b""])
def test_an_unlabelled_stream_of_objects_stops_the_run(end):
    with pytest.raises(failrate.RunAborted, match="stream: tok"):
        served([b'{"tok": "full "}' + end, b'{"tok": "refund."}' + end], stream_label=False)


def test_events_of_an_unknown_shape_stop_the_run_unless_the_body_is_wanted():
    with pytest.raises(failrate.RunAborted, match="stream: delta"):
        served(PIECES)
    assert served(PIECES, piece=False).evidence["output"] == b"".join(PIECES).decode()


@pytest.mark.parametrize(
    ("chunks", "keys", "kind"),
    [
        ([PIECES[0], PIECES[1][:15]], {}, "stream_ended_early"),
        ([PIECES[0], None], {}, "stream_ended_early"),
        ([], {}, "stream_ended_early"),
        (PIECES[:1], {"stream_end": "event == 'end'"}, "stream_ended_early"),
        ([b'{"delta": "a", "done": false}\n'], {"path": LINES}, "stream_ended_early"),
        ([PIECES[0], b"event: error\ndata: boom\n\n"], {}, "stream_error"),
        ([PIECES[0], b'data: {"error": "boom"}\n\n'], {}, "stream_error"),
        ([PIECES[0], b'data: {"delta": "ref\n\n', PIECES[0]], {}, "malformed_reply"),
        ([b'data: {"text": "fine"}\n\n'], {}, "malformed_reply"),
    ],
)
def test_half_a_stream_is_a_failure(chunks, keys, kind):
    record = served(chunks, piece="delta", **keys)
    assert (record.failed, kind_of(record)) == (True, kind)


@pytest.mark.parametrize("protocol", PATHS)
def test_http_recognises_a_models_stream_and_its_end(protocol):
    path = LINES if protocol == "ollama" else SSE
    chunks = reply_chunks(protocol, Say("A full refund.", [("wipe", {"a": 1})]), True)
    whole = served(chunks, path)
    assert whole.evidence["output"] == "A full refund."
    assert [event["tool"] for event in whole.evidence["events"]] == ["wipe"]
    assert kind_of(served(chunks[:2], path)) == "stream_ended_early"


def slowly(protocol):
    """A stream that opens at once, and whose text begins after 0.1 s and ends 0.3 s later."""
    for chunk in reply_chunks(protocol, Say("AAAAABBBBB"), True):
        if b'"AAAAA"' in chunk or b'"BBBBB"' in chunk:
            time.sleep(0.1 if b"AAAAA" in chunk else 0.3)
        yield chunk


@pytest.mark.parametrize("protocol", CHAT_PROTOCOLS)
def test_the_first_token_is_timed(protocol):
    [asked] = run(chat(protocol, stream=True), lambda heard: slowly(protocol))[0].records
    for record in (asked, served(slowly(protocol))):
        first = record.execution["observed"]["first_token_s"]
        assert 0.1 <= first <= record.execution["duration_s"] - 0.15


def refund(order: str) -> str:
    return f"refunded {order}"


def refunding(heard):
    return Say(heard.results[0]) if heard.results else Say("", [("refund", {"order": "A-1"})])


@pytest.mark.parametrize("protocol", CHAT_PROTOCOLS)
def test_chat_streams_its_calls_and_usage(protocol):
    done, model = run(chat(protocol, stream=True, tools=[refund]), refunding)
    [record] = done.records
    assert record.evidence["output"] == "refunded A-1"
    assert record.execution["usage"]["output_tokens"] == 14
    assert [heard.body["stream"] for heard, _ in model.served] == [True, True]


@pytest.mark.parametrize("protocol", CHAT_PROTOCOLS)
@pytest.mark.parametrize(
    ("ending", "kind"),
    [
        ([], "stream_ended_early"),
        ([None], "stream_ended_early"),
        ([b"data: %b\n\n" % json.dumps({"error": {"message": "boom"}}).encode()], "http_5xx"),
    ],
)
def test_a_chat_stream_that_stops_is_a_failure(protocol, ending, kind):
    chunks = [*reply_chunks(protocol, Say("All is well, and so on."), True)[:4], *ending]
    [record] = run(chat(protocol, stream=True), lambda heard: chunks)[0].records
    assert (record.failed, kind_of(record)) == (True, kind)
