"""A mistake in a `chat` or `http` block is named, with its line, before any request."""

import pytest

from failrate import BadInput, Experiment
from support.mock_llm import MockLLM

SPEC = """
experiment_id: e
cases: [{{id: a, input: Hi}}]
checks: [{{contains: Hello}}]
environment: {{python: "shop.py:Shop"}}
system:
  {kind}:
    {first}
    {second}
    {third}
"""
SHOP = "class Shop:\n    def refund(self, order: int): ...\n"
PASTED = "gsk_Made0Up1Key2Made3Up4"


@pytest.fixture(scope="module")
def url():
    with MockLLM() as mock:
        yield mock.url
    assert mock.requests == []


def refusal(project, kind, first, second, third):
    project.write("shop.py", SHOP)
    path = project.write("e.yaml", SPEC.format(kind=kind, first=first, second=second, third=third))
    with pytest.raises(BadInput) as caught:
        Experiment.from_file(path)
    return caught.value


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("temprature: 0", "Did you mean `temperature`?"),
        ("protocol: gemini", "'anthropic'"),
        ("seed: random", "`per_trial`"),
        ("max_steps: 0", "greater than or equal to 1"),
        ("api_key_env: NO_SUCH_KEY", "NO_SUCH_KEY is not set"),
        (f"api_key_env: {PASTED}", "not the key"),
        (f"api_key_env: sk-{PASTED}", "not the key"),
        (f"api_key: {PASTED}", "api_key_env"),
        ('headers: {X-Key: "${NO_SUCH_KEY}"}', "NO_SUCH_KEY is not set"),
        ('headers: {X-Key: "a\\nb"}', "line break"),
        ("headers: {X Key: a}", "header's name"),
        ("extra: {stream: true}", "can't set `stream`"),
        ("ca_file: missing.pem", "missing.pem"),
        ("ca_file: shop.py", "holds no certificate"),
        ("proxy: socks5://127.0.0.1", "only HTTP proxies"),
        ("tools: [refnd]", "Did you mean `refund`?"),
        ("tools: [refund, refund]", "two tools"),
        ('tools: ["shop.py:nothing"]', "has no `nothing`"),
        ("messages: [{role: human, content: Hi}]", "'user'"),
        ("messages: [{role: user}]", "no `content`"),
        ("messages: [{role: tool, content: x}]", "no `tool_call_id`"),
        ("messages: [{role: assistant, tool_calls: [{id: 1}]}]", "needs an id, a name"),
    ],
)
def test_a_mistake_in_chat(project, url, line, words):
    error = refusal(project, "chat", f"base_url: {url}", "model: m", line)
    assert words in str(error)
    assert error.line == 9
    assert PASTED not in str(error)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("protocol: anthropic", "has no `base_url`"),
        ("base_url: 127.0.0.1:8080/v1", "not an HTTP address"),
        ("base_url: http://127.0.0.1:port/v1", "not an HTTP address"),
        ("base_url: ${NO_SUCH_URL}", "NO_SUCH_URL is not set"),
    ],
)
def test_there_is_no_default_address(project, line, words):
    assert words in str(refusal(project, "chat", line, "model: m", ""))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("output: a..b", "not a JMESPath"),
        ("method: FETCH", "'POST'"),
        ('body: {q: "{{ input | }}"}', "template"),
        ("body: '{\"q\": {{ input }} }'", "not valid JSON"),
        ('headers: {X-A: "{% if input %}a{% endif %}"}', "whole {{ ... }} expressions"),
    ],
)
def test_a_mistake_in_http(project, url, line, words):
    error = refusal(project, "http", f"url: {url}", "retries: 1", line)
    assert words in str(error)
    assert error.line == 9
