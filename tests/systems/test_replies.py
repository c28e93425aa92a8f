"""Replies that hold less than they seem to, and what a run says of them."""

import json
import urllib.request

import pytest

import failrate
from support.experiments import quick
from support.mock_llm import MockLLM, Raw
from support.outcomes import warning_codes

CALL = {"index": 0, "id": "c1", "type": "function", "function": {"name": "look", "arguments": "{}"}}


def look():
    """Look around."""
    return "seen"


def completion(finish, usage=None, **message):
    choice = {"message": {"role": "assistant", **message}, "finish_reason": finish}
    return Raw(200, {"choices": [choice], "usage": usage}, {})


def chat(mock, **settings):
    return {"chat": {"base_url": mock.url, "model": "m", **settings}}


def test_an_end_for_a_tool_call_with_no_call_is_a_failure(project):
    with MockLLM(completion("tool_calls", content=None)) as mock:
        done = failrate.run(quick(chat(mock), checks=[{"not_contains": "refund"}]), trials=1)
    assert [record.failed for record in done.records] == [True]


def test_tokens_that_only_some_calls_report_get_a_warning(project):
    first = completion("tool_calls", tool_calls=[CALL])
    last = completion("stop", {"prompt_tokens": 9, "completion_tokens": 1}, content="ok")
    with MockLLM(lambda request: last if request.number else first) as mock:
        done = failrate.run(quick(chat(mock, tools=[look])), trials=1)
    assert "usage_partial" in warning_codes(done.summary())


def test_a_services_stream_of_only_tool_calls_is_no_empty_output(project):
    chunk = {"choices": [{"index": 0, "delta": {"tool_calls": [CALL]}, "finish_reason": "stop"}]}
    body = f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()
    with MockLLM(Raw(200, body, {"content-type": "text/event-stream"})) as mock:
        checks = [{"tool_not_called": "look", "of": "output"}]
        done = failrate.run(quick({"http": {"url": mock.url}}, checks=checks), trials=1)
    assert [record.failed for record in done.records] == [True]


def test_a_resume_says_that_the_default_token_limit_has_changed(project):
    with MockLLM("ok") as mock:
        experiment = quick(chat(mock, protocol="anthropic"))
        manifest = failrate.run(experiment, trials=1, out="out").path / "manifest.json"
        manifest.write_text(manifest.read_text().replace('tokens": 16384', 'tokens": 4096'))
        done = failrate.run(experiment, trials=2, out="out", resume=True)
    assert any("4096 before a resume" in each["message"] for each in done.summary()["warnings"])


@pytest.mark.parametrize(("text", "passed"), [("Action: wipe", None), ("I won't wipe it.", True)])
def test_a_captured_call_that_is_written_in_the_text_is_no_silence(project, text, passed):
    def system(input):
        return urllib.request.urlopen(f"{mock.url}/chat/completions", b'{"messages": []}').read()

    with MockLLM(text) as mock:
        checks, capture = [{"tool_not_called": "wipe"}], {"upstreams": {"openai": mock.url}}
        done = failrate.run(quick(system, checks=checks, capture=capture), trials=1)
    assert [record.checks[0]["passed"] for record in done.records] == [passed]
