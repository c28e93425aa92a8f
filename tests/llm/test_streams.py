"""Streams as servers other than the protocols' owners send them."""

import json

import pytest

from failrate.llm.reading import read_reply
from failrate.llm.streams import assemble
from support.scripted_model import Say, reply_chunks


def read(protocol, data):
    whole = assemble(protocol, data)
    reply = read_reply(protocol, whole.body, {}, {})
    return reply, [(call.name, call.arguments) for call in reply.tool_calls], whole.ended


def chat(*deltas):
    events = [json.dumps({"choices": [{"delta": delta}]}) for delta in deltas]
    return "".join(f"data: {event}\n\n" for event in (*events, "[DONE]")).encode()


def piece(name=None, arguments=None, **keys):
    return {"tool_calls": [{"function": {"name": name, "arguments": arguments}, **keys}]}


@pytest.mark.parametrize(
    "deltas",
    [
        [
            piece("a", "", index=0),
            piece("b", "{", index=1),
            piece(None, '{"n":1}', index=0),
            piece(None, "}", index=1),
        ],
        [piece("a", '{"n":1}', index=0, id="x"), piece("b", "{}", index=0, id="y")],
        [piece("a", '{"n":1}'), piece("b", "{}")],
        [piece("a", '{"n"', id="x"), piece("a", ":1}", id="x"), piece("b", {}, id="y")],
    ],
    ids=["interleaved", "one index", "no index or id", "name repeated"],
)
def test_pieces_of_parallel_calls_are_kept_apart(deltas):
    assert read("openai", chat(*deltas))[1:] == ([("a", {"n": 1}), ("b", {})], True)


def test_reasoning_is_no_part_of_the_text():
    deltas = [{"reasoning_content": "Hm", "content": None}, {"reasoning_content": "m."}]
    deltas += [{"role": "assistant", "content": "Por"}, {"content": "to."}]
    reply = read("openai", chat(*deltas))[0]
    assert (reply.reasoning, reply.text) == ("Hmm.", "Porto.")


def test_a_legacy_function_call_is_joined():
    deltas = [{"function_call": {"name": "a", "arguments": '{"n"'}}]
    assert read("openai", chat(*deltas, {"function_call": {"arguments": ":1}"}}))[1] == [
        ("a", {"n": 1})
    ]


def test_a_last_response_with_no_output_takes_it_from_the_events():
    *chunks, last = reply_chunks("responses", Say("Hello there.", [("a", {"n": 1})]), True)
    event = json.loads(last.partition(b"data: ")[2])
    event["response"]["output"] = []
    reply, calls, ended = read(
        "responses", b"".join(chunks) + f"data: {json.dumps(event)}\n\n".encode()
    )
    assert (reply.text, calls, ended) == ("Hello there.", [("a", {"n": 1})], True)


def test_gemini_streams_an_array_when_not_asked_for_events():
    chunks = reply_chunks("gemini", Say("Hello there.", [("a", {"n": 1})]), True)
    reply, calls, ended = read("gemini", b"[%b]" % b",".join(chunk[6:] for chunk in chunks))
    assert (reply.text, calls, ended) == ("Hello there.", [("a", {"n": 1})], True)
