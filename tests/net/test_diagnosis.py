"""Whose fault each kind of error is, and how many requests it costs."""

import gzip
import json
import socket
import time

import pytest

from failrate.errors import InvalidTrial, RunAborted
from failrate.net import transport
from support.asking import ask, chat
from support.mock_llm import HANG_UP, PROTOCOLS, MockLLM, Raw, error, rate_limited

pytestmark = pytest.mark.usefixtures("short_pauses")


def anthropic_error(status, kind, message, **more):
    return Raw(status, {"type": "error", "error": {"type": kind, "message": message, **more}})


def gemini_error(status, *details, message="You exceeded your current quota"):
    word = {429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}[status]
    inner = {"code": status, "message": message, "status": word, "details": details}
    return Raw(status, [{"error": inner}])


def wrapped(status, inner):
    return error(
        status, "Provider returned error", code=status, metadata={"raw": json.dumps(inner)}
    )


def spend_limit(code):
    return anthropic_error(429, "rate_limit_error", "Limit", details={"error_code": code})


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (error(401, "Incorrect API key provided", code="invalid_api_key"), "auth"),
        (error(403, "No", code="invalid_api_key"), "auth"),
        (error(422, "Over", type="budget_exceeded"), "quota"),
        (error(400, "Budget has been exceeded! Current cost: 5"), "quota"),
        (error(402, headers={"retry-after": "86400"}), "quota"),
        (gemini_error(429, {"violations": [{"quotaId": "RequestsPerDayPerModel"}]}), "quota"),
        (wrapped(429, {"error": {"code": "insufficient_quota"}}), "quota"),
        (Raw(400, [{"error": {"message": "API key not valid."}}]), "auth"),
        (error(429, type="insufficient_quota"), "quota"),
        (error(429, code="insufficient_quota"), "quota"),
        (error(429, code="credit_balance_exhausted"), "quota"),
        (error(429, code="project_spend_limit_exceeded"), "quota"),
        (spend_limit("enforced_spend_limit_reached"), "quota"),
        (spend_limit("contract_spend_limit_reached"), "quota"),
        (anthropic_error(400, "invalid_request_error", "Your credit balance is too low"), "quota"),
        (anthropic_error(400, "billing_error", "Pay"), "quota"),
        (error(402), "quota"),
        (error(200, "No credit", code=402), "quota"),
        (error(404, "The model `m` does not exist", code="model_not_found"), "unknown_model"),
        (error(400, "m is not a valid model ID"), "unknown_model"),
        (Raw(404, b"<h1>Not found</h1>"), "unknown_model"),
    ],
)
def test_what_no_trial_can_get_past_stops_the_run_at_once(response, code):
    with MockLLM(response) as mock:
        stopped = ask(chat(mock, retries=3)).error
    assert (type(stopped), stopped.code, len(mock.requests)) == (RunAborted, code, 1)


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (error(400, "Bad"), "http_4xx"),
        (error(500, headers={"x-should-retry": "false"}), "http_5xx"),
        (error(500, "Failed to parse input at pos 22: <tool_call>"), "malformed_output"),
        (error(500, "Failed to parse tool call arguments as JSON"), "malformed_output"),
        (error(400, "Filtered", code="content_filter"), "refused"),
        (error(400, "Long", code="context_length_exceeded"), "context_overflow"),
        (error(400, "Your input exceeds the context window of this model"), "context_overflow"),
        (anthropic_error(400, "x", "prompt is too long: 9 tokens > 8"), "context_overflow"),
        (Raw(400, {"object": "error", "message": "maximum context length"}), "context_overflow"),
        (error(400, "max_tokens must be at least 1, got -52.", code=400), "context_overflow"),
        (error(400, "Long", type="exceed_context_size_error"), "context_overflow"),
        (wrapped(400, {"error": {"message": "prompt is too long"}}), "context_overflow"),
        (anthropic_error(403, "permission_error", "No"), "refused"),
        (error(400, "max_tokens or model output limit was reached"), "truncated"),
        (error(400, "Failed to call a function", code="tool_use_failed"), "malformed_output"),
        (Raw(413, b"<html>Too large</html>"), "context_overflow"),
        (Raw(200, b"<html>Welcome</html>"), "malformed_reply"),
        (Raw(200, b""), "malformed_reply"),
        (Raw(200, b'{"choices": [{"mess'), "malformed_reply"),
        (Raw(200, {"choices": []}), "malformed_reply"),
        (Raw(200, [1]), "malformed_reply"),
    ],
)
def test_failures_that_no_retry_may_hide(response, kind):
    with MockLLM(response, "Fine") as mock:
        failure = ask(chat(mock, retries=3)).error
    assert (failure.kind, len(mock.requests)) == (kind, 1)


PASSING = [
    (error(500), "http_5xx"),
    (error(503, "Down"), "http_5xx"),
    (Raw(502, b"<html>Bad gateway</html>"), "http_5xx"),
    (error(408), "http_4xx"),
    (error(409), "http_4xx"),
    (error(400, headers={"x-should-retry": "true"}), "http_4xx"),
    (Raw(200, {"error": {"message": "Upstream died"}, "choices": [{"message": {}}]}), "http_5xx"),
    (Raw(200, {"status": "failed", "output": [], "error": {"code": "server_error"}}), "http_5xx"),
    (HANG_UP, "connection"),
    (Raw(200, b"{", {"content-length": 99, "connection": "close"}), "connection"),
]


@pytest.mark.parametrize(("response", "kind"), PASSING)
def test_a_passing_error_is_a_failure_unless_the_user_retries(response, kind):
    with MockLLM(response, response, response, "Fine") as mock:
        assert ask(chat(mock)).error.kind == kind
        assert len(mock.requests) == 1
        retried = ask(chat(mock, retries=2))
    assert retried.output == "Fine"
    assert (retried.trial.used["requests"], retried.trial.used["retries"]) == (3, 2)


def test_retries_are_bounded_and_the_exact_status_can_be_named():
    with MockLLM(error(502, headers={"x-request-id": "r-9"})) as mock:
        asked = ask(chat(mock, retries=2))
    assert (asked.error.kinds, len(mock.requests)) == (("http_5xx", "http_502"), 3)
    assert asked.trial.observed == {"request_id": "r-9"}


LOADING = error(503, "Loading model", type="unavailable_error")
OVERLOADED = anthropic_error(529, "overloaded_error", "Overloaded")
GEMINI_OVERLOADED = gemini_error(503, message="The model is overloaded. Please try again later.")
TOO_MANY_TOKENS = error(413, "Request too large", code="rate_limit_exceeded")
PAY_SOON = error(402, "Too much is in flight", {"retry-after": "0"})


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize(
    "busy",
    [
        rate_limited(),
        error(200, code=429),
        LOADING,
        OVERLOADED,
        GEMINI_OVERLOADED,
        TOO_MANY_TOKENS,
        PAY_SOON,
    ],
)
def test_a_busy_server_is_waited_for(protocol, busy):
    with MockLLM(busy, busy, "Fine") as mock:
        assert ask(chat(mock, protocol=protocol)).output == "Fine"
    assert len(mock.requests) == 3


@pytest.mark.parametrize(
    ("busy", "outcome"),
    [
        (rate_limited(), InvalidTrial),
        (LOADING, RunAborted),
        (OVERLOADED, InvalidTrial),
        (TOO_MANY_TOKENS, InvalidTrial),
        (PAY_SOON, RunAborted),
    ],
)
def test_waiting_is_bounded(busy, outcome):
    with MockLLM(busy) as mock:
        assert isinstance(ask(chat(mock)).error, outcome)
    assert len(mock.requests) == 7


def test_a_rate_limit_that_says_not_to_retry_is_invalid_at_once():
    with MockLLM(error(429, headers={"x-should-retry": "false"})) as mock:
        assert ask(chat(mock)).error.stage == "rate_limit"
    assert len(mock.requests) == 1


def test_no_connection_stops_the_run():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        stopped = ask(chat(f"http://127.0.0.1:{silent.getsockname()[1]}/v1")).error
    assert stopped.code == "no_connection"
    assert "connection refused" in stopped.cause
    with MockLLM() as mock:
        system = chat(mock)
        ask(system)
    assert ask(system).error.code == "no_connection"


def test_a_delay_that_is_given_in_the_body_is_followed():
    began = time.monotonic()
    with MockLLM(gemini_error(429, {"retryDelay": "0.3s"}), "Fine") as mock:
        assert ask(chat(mock)).output == "Fine"
    assert time.monotonic() - began >= 0.3


def test_connections_have_tcp_keep_alive(monkeypatch):
    found, plain = [], transport.open_socket

    def watched(address):
        opened = plain(address)
        found.append(opened.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
        return opened

    monkeypatch.setattr(transport, "open_socket", watched)
    with MockLLM() as mock:
        ask(chat(mock))
    assert found and all(found)


def test_a_reply_that_unpacks_past_the_limit_is_cut_off(monkeypatch):
    monkeypatch.setattr("failrate.net.transport.MAX_REPLY_BYTES", 1_000_000)
    with MockLLM(Raw(200, gzip.compress(b" " * 3_000_000), {"content-encoding": "gzip"})) as mock:
        failure = ask(chat(mock)).error
    assert (failure.kind, failure.message) == ("reply_too_large", "the reply is over 1 MB")


@pytest.mark.parametrize("depth", [101, 600, 100_000])
def test_a_deeply_nested_reply_is_refused(depth):
    with MockLLM(Raw(200, b"[" * depth + b"]" * depth)) as mock:
        assert "nested over 100 deep" in ask(chat(mock)).error.message


@pytest.mark.parametrize(
    ("body", "text"),
    [
        (b'\xef\xbb\xbf{"choices": [{"message": {"content": "a"}}], "x": NaN}', "a"),
        (b'{"choices": [{"message": {"content": "a\\ud83d"}}]}', "a\\ud83d"),
        (b'{"choices": [{"message": {"content": "a\xff"}}]}', "a\ufffd"),
        (b'{"choices": [{"message": {"content": "error"}}], "error": null}', "error"),
    ],
)
def test_a_reply_that_is_not_quite_clean_json_is_still_read(body, text):
    with MockLLM(Raw(200, body)) as mock:
        assert ask(chat(mock)).output == text
