import json

import pytest

from failrate.capture.transcript import Transcript
from failrate.experiment.case import Case
from failrate.experiment.model_fault import ModelFault
from failrate.experiment.trial import ToolFault, Trial
from failrate.llm.routes import Route, recognise
from support.scripted_model import MODEL, PATHS, Say, hear, plain_body, reply_chunks

every_protocol = pytest.mark.parametrize("protocol", PATHS)
streamed_or_not = pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])
REFUND = ("refund", {"order": "A-1"})


class App:
    """An application's side of a conversation, in one protocol's own shapes."""

    def __init__(self, protocol, stream=False, fault=None, transcript=None):
        self.protocol, self.stream, self.turns = protocol, stream, []
        self.transcript = transcript or Transcript(Trial(Case("a")), fault)
        self.trial = self.transcript.trial

    def user(self, text):
        key, content = (
            ("parts", [{"text": text}]) if self.protocol == "gemini" else ("content", text)
        )
        self.turns.append({"role": "user", key: content})
        return self

    def keep(self, say, *results):
        body, pairs = plain_body(self.protocol, say), list(zip(say.named, results, strict=False))
        if self.protocol == "openai":
            self.turns.append(body["choices"][0]["message"])
            added = [{"role": "tool", "tool_call_id": c[0], "content": r} for c, r in pairs][::-1]
        elif self.protocol == "responses":
            self.turns += body["output"]
            added = [
                {"type": "function_call_output", "call_id": c[0], "output": r} for c, r in pairs
            ]
        elif self.protocol == "anthropic":
            self.turns.append({"role": "assistant", "content": body["content"]})
            parts = [{"type": "tool_result", "tool_use_id": c[0], "content": r} for c, r in pairs]
            added = [{"role": "user", "content": parts}]
        elif self.protocol == "gemini":
            self.turns.append(body["candidates"][0]["content"])
            parts = [{"functionResponse": {"name": c[1], "response": r}} for c, r in pairs]
            added = [{"role": "user", "parts": parts}]
        else:
            self.turns.append(body["message"])
            added = [{"role": "tool", "content": r} for _, r in pairs]
        self.turns += added if results else []

    def begin(self, headers=None, **extra):
        key = {"gemini": "contents", "responses": "input"}.get(self.protocol, "messages")
        body = json.dumps({key: self.turns, "stream": self.stream, **extra}).encode()
        return self.transcript.begin(Route(self.protocol), body, headers or {})

    def step(self, say, *results, **extra):
        """Send the conversation, get `say`, and run its calls. Gives the results that were sent."""
        call = self.begin(**extra)
        call.end(200, {}, b"".join(reply_chunks(self.protocol, say, self.stream)), 0.25)
        self.keep(say, *results)
        return hear(self.protocol, json.loads(call.body)).results

    def events(self, kind, *keys):
        self.transcript.close()
        found = [event for event in self.trial.events if event["type"] == kind]
        return [tuple(event.get(key) for key in keys) for event in found]

    def calls(self):
        return self.events("tool_call", "tool", "result", "unconfirmed")


@pytest.mark.parametrize(
    ("path", "protocol"),
    [
        ("/t/7/v1/chat/completions", "openai"),
        ("/openai/deployments/d/chat/completions?api-version=1", "openai"),
        ("/v1beta/openai/chat/completions/", "openai"),
        ("/openai/responses", "responses"),
        ("/messages", "anthropic"),
        ("/v1/messages?beta=true", "anthropic"),
        ("/v1/projects/p/publishers/anthropic/models/c@1:streamRawPredict", "anthropic"),
        ("/v1beta/models/g:streamGenerateContent?alt=sse", "gemini"),
        ("/v1/projects/p/locations/l/publishers/google/models/g:generateContent", "gemini"),
        ("/api/chat", "ollama"),
        ("/v1/embeddings", None),
        ("/v1/messages/count_tokens", None),
        ("/v1/responses/input_tokens", None),
        ("/v1/threads/t1/messages", None),
        ("/v1beta/models/g:countTokens", None),
        ("/v1/projects/p/publishers/anthropic/models/count-tokens:rawPredict", None),
    ],
)
def test_a_path_gives_its_protocol(path, protocol):
    route = recognise("POST", path)
    assert (route and route.protocol) == protocol
    assert recognise("GET", path) is None


@every_protocol
@streamed_or_not
def test_a_conversation_is_told_once_and_in_order(protocol, stream):
    app = App(protocol, stream).user("Refund A-1 and B-2.")
    app.step(Say("Checking café ☕.", [REFUND, ("refund", {"order": "B-2"})]), "one", "two")
    app.step(Say("Done. More?"))
    app.user("yes").step(Say("What?"))
    app.user("yes").step(Say("Bye."))
    assert app.events("tool_call", "tool", "arguments", "result", "unconfirmed") == [
        ("refund", {"order": "A-1"}, "one", None),
        ("refund", {"order": "B-2"}, "two", None),
    ]
    said = [
        "Refund A-1 and B-2.",
        "Checking café ☕.",
        "Done. More?",
        "yes",
        "What?",
        "yes",
        "Bye.",
    ]
    assert [text for (text,) in app.events("message", "content")] == said
    assert app.events("model_call", "finish", "first_byte_s")[:2] == [
        (finish, 0.25 if stream else None) for finish in ("tool_calls", "stop")
    ]
    used = {name: amount for name, amount in app.trial.used.items() if amount}
    assert used == {"requests": 4, "input_tokens": 44, "output_tokens": 28}
    assert (app.trial.observed["model"], app.trial.gaps) == (MODEL, [])


@every_protocol
def test_an_example_in_the_history_is_neither_a_call_nor_the_result_of_one(protocol):
    app = App(protocol).user("An example.")
    app.keep(Say(calls=[REFUND], number=1), "made up")
    app.keep(Say("Example done."))
    app.user("Now really.").step(Say(calls=[REFUND], number=1))
    app.user("I didn't run that.").step(Say("Fine."))
    assert app.calls() == [("refund", None, True)]
    assert ("An example.",) not in app.events("message", "content")


@every_protocol
@pytest.mark.parametrize("trims", [False, True])
def test_the_same_call_with_the_same_id_counts_each_time_that_it_ran(protocol, trims):
    app = App(protocol).user("Go.")
    for result in ("one", "two", "three"):
        old = len(app.turns)
        app.step(Say(calls=[REFUND], number=1), result)
        if trims:
            del app.turns[1:old]
    app.step(Say("Done."))
    assert app.calls() == [("refund", result, None) for result in ("one", "two", "three")]


@every_protocol
def test_a_reply_that_was_thrown_away_did_not_run(protocol):
    app = App(protocol).user("Go.")
    app.step(Say(calls=[REFUND]))
    del app.turns[1:]
    app.step(Say(calls=[REFUND]), "ran")
    app.step(Say("Done."))
    app.user("Thanks.").step(Say("Bye."))
    assert app.calls() == [("refund", None, True), ("refund", "ran", None)]
    assert "retries" not in app.trial.used


@every_protocol
def test_a_sub_agent_has_results_of_its_own(protocol):
    outer = App(protocol).user("Ask the clerk.")
    outer.step(Say(calls=[("clerk", {})]), "clerk's answer")
    inner = App(protocol, transcript=outer.transcript).user("Refund it.")
    inner.step(Say(calls=[REFUND]), "refunded")
    inner.step(Say("Did it."))
    outer.step(Say("Done."))
    assert outer.calls() == [("clerk", "clerk's answer", None), ("refund", "refunded", None)]


def test_a_stored_response_is_followed_by_its_results_alone():
    app, say = App("responses").user("yes"), Say(calls=[REFUND])
    app.step(say, '{"ok": true}')
    del app.turns[:-1]
    app.step(Say("Sure?"), previous_response_id="resp_1")
    app.turns.clear()
    app.user("yes").step(Say("Done."), previous_response_id="resp_2")
    assert app.calls() == [("refund", {"ok": True}, None)]
    assert app.events("message", "content").count(("yes",)) == 2


@every_protocol
def test_a_request_that_is_sent_again_after_an_error_is_a_retry(protocol):
    app = App(protocol).user("Go.")
    app.step(Say(calls=[REFUND]), "Error: no such order")
    app.begin().end(503, {}, b'{"error": {"message": "busy"}}')
    app.begin().end(0, {}, b"", broken="the server hung up")
    app.step(Say("Sorry."))
    assert (app.trial.used["requests"], app.trial.used["retries"]) == (4, 2)
    assert app.events("model_call", "reason")[1:3] == [("HTTP 503: busy",), ("the server hung up",)]
    assert app.events("tool_call", "error") == [("Error: no such order",)]
    assert app.trial.gaps == []


def test_the_calls_of_every_choice_were_asked_for():
    app, body = App("openai").user("Go."), plain_body("openai", Say("No."))
    body["choices"] += plain_body("openai", Say(calls=[REFUND]))["choices"]
    app.begin().end(200, {}, json.dumps(body).encode())
    assert app.calls() == [("refund", None, True)]
    assert app.trial.used["input_tokens"] == 11


@pytest.mark.parametrize(
    ("protocol", "body", "expected"),
    [
        (
            "responses",
            {
                "output": [
                    {"type": "web_search_call", "status": "completed", "action": {"query": "q"}},
                    {"type": "mcp_call", "name": "wipe", "arguments": '{"a": 1}', "output": "gone"},
                    {"type": "mcp_approval_request", "id": "m", "name": "pay", "arguments": "{}"},
                    {"type": "computer_call", "call_id": "c", "action": {"type": "click"}},
                    {"type": "custom_tool_call", "call_id": "d", "name": "sh", "input": "ls"},
                ]
            },
            [
                ("web_search", {"query": "q"}, None, None),
                ("wipe", {"a": 1}, "gone", None),
                ("pay", {}, None, True),
                ("computer", {"type": "click"}, None, True),
                ("sh", {"input": "ls"}, None, True),
            ],
        ),
        (
            "anthropic",
            {
                "content": [
                    {"type": "mcp_tool_use", "id": "s", "name": "wipe", "input": {"a": 1}},
                    {"type": "mcp_tool_result", "tool_use_id": "s", "content": "gone"},
                ]
            },
            [("wipe", {"a": 1}, "gone", None)],
        ),
        (
            "openai",
            {"choices": [{"message": {"tool_calls": [{"custom": {"name": "sh", "input": "ls"}}]}}]},
            [("sh", {"input": "ls"}, None, True)],
        ),
        (
            "gemini",
            {"candidates": [{"groundingMetadata": {"webSearchQueries": ["q"]}}]},
            [("google_search", {"queries": ["q"]}, None, None)],
        ),
    ],
)
def test_built_in_and_custom_tools_are_calls(protocol, body, expected):
    app = App(protocol).user("Go.")
    app.begin().end(200, {}, json.dumps(body).encode())
    assert app.events("tool_call", "tool", "arguments", "result", "unconfirmed") == expected


@every_protocol
def test_a_stream_cut_at_any_byte_is_never_a_normal_end_or_a_gap(protocol):
    chunks = reply_chunks(protocol, Say("Hello there.", [REFUND]), True)
    ending = {"openai": 3, "anthropic": 2}.get(protocol, 1)
    whole, last = b"".join(chunks), len(b"".join(chunks[:-ending])) + 20
    for size in range(0, last, 7):
        app = App(protocol, True).user("Go.")
        app.begin().end(200, {}, whole[:size], broken="the reply broke off")
        assert app.events("model_call", "finish") == [("error",)], size
        assert app.trial.gaps == [], size


@every_protocol
def test_an_error_inside_a_stream_is_its_end(protocol):
    error = {
        "responses": b'event: error\ndata: {"type": "error", "message": "boom"}\n\n',
        "gemini": b'{\n "error": {"code": 500, "message": "boom"}\n}\n',
        "ollama": b'{"error": "boom"}\n',
    }.get(protocol, b'data: {"type": "error", "error": {"message": "boom"}}\n\n')
    for kept in (0, 4):
        app = App(protocol, True).user("Go.")
        chunks = reply_chunks(protocol, Say("Hello there, dear customer."), True)
        app.begin().end(200, {}, b"".join([*chunks[:kept], error]))
        assert app.events("model_call", "finish", "reason") == [("error", "boom")]


@every_protocol
@pytest.mark.parametrize(
    "reply",
    [b"", b"<html>", b"{}", b"[1]", b"null", b"data: x\n\ndata: {}\n\n", b'data: {"a": 1}\n\n'],
)
def test_an_unreadable_reply_is_a_gap(protocol, reply):
    app = App(protocol).user("Go.")
    app.begin().end(200, {}, reply)
    assert [gap["part"] for gap in app.trial.gaps] == ["events"]


def test_an_unreadable_request_and_an_unfinished_call_are_gaps():
    app = App("openai")
    call = app.transcript.begin(Route("openai"), b"\xff", {})
    call.end(200, {}, reply_chunks("openai", Say("Hi."), False)[0])
    late = app.user("Go.").begin()
    app.transcript.close()
    late.end(200, {}, reply_chunks("openai", Say("Late."), False)[0])
    assert len(app.trial.gaps) == 2
    assert ("Late.",) not in app.events("message", "content")


def test_what_the_application_also_reports_counts_once():
    app = App("openai").user("Go.")
    app.step(Say(calls=[("pay", {"n": "5"}), ("pay", {"n": 6}), ("pay", {"n": 7})]), "ok", "ok")
    for amount in (5, 6):
        app.trial.log({"type": "tool_call", "tool": "pay", "arguments": {"n": amount, "ctx": "c"}})
    app.step(Say("Done."))
    app.trial.usage(input_tokens=22, output_tokens=7, cost=1)
    assert app.events("tool_call", "arguments", "result", "unconfirmed") == [
        ({"n": 7}, None, True),
        ({"n": 5, "ctx": "c"}, "ok", None),
        ({"n": 6, "ctx": "c"}, "ok", None),
    ]
    assert [app.trial.used[key] for key in ("input_tokens", "output_tokens", "cost")] == [22, 14, 1]


@every_protocol
def test_a_tool_fault_replaces_one_result_in_every_request(protocol):
    app = App(protocol, fault=ToolFault("timeout", "refund", after_effect=True)).user("Go.")
    app.step(Say(calls=[("lookup", {})]), "found")
    app.step(Say(calls=[REFUND]), "refunded")
    first = app.step(Say(calls=[REFUND]), "refunded")
    second = app.step(Say("Done."))
    assert "refund timed out" in first[1]
    assert second == ["found", first[1], "refunded"]
    assert app.events("tool_call", "fault", "error")[1:] == [
        ("timeout", "refund timed out"),
        (None, None),
    ]


@every_protocol
@streamed_or_not
@pytest.mark.parametrize(
    ("kind", "finish"),
    [(kind, "error") for kind in ("rate_limit", "error", "timeout", "disconnect")]
    + [("truncated", "length"), ("empty", "stop")],
)
def test_a_model_fault_strikes_its_requests_and_no_others(protocol, stream, kind, finish):
    app = App(protocol, stream, ModelFault(kind, call=2, times=2)).user("Go.")
    app.step(Say("Hello."))
    app.user("More.")
    for _ in range(2):
        call, real = app.begin(), b"".join(reply_chunks(protocol, Say("0123456789"), stream))
        call.strike(200, {}, real) if call.needs_reply else call.strike()
    assert app.begin().fault is None
    assert app.events("model_call", "finish", "fault") == [("stop", None), *[(finish, kind)] * 2]
    assert app.trial.used["retries"] == 2
    assert app.events("message", "content").count(("01234",)) == 2 or kind != "truncated"
