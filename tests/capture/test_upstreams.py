"""Where each client's calls would go. Addresses are compared as values, and never connected to."""

import pytest

from failrate.capture.upstreams import Upstreams, without_proxy
from failrate.errors import BadInput
from failrate.experiment.capture import Capture

CLIENTS = [
    ("OPENAI_BASE_URL", "/responses", "https://api.openai.com/v1/responses"),
    ("OPENAI_API_BASE", "/chat/completions", "https://api.openai.com/v1/chat/completions"),
    ("ANTHROPIC_BASE_URL", "/v1/messages", "https://api.anthropic.com/v1/messages"),
    ("ANTHROPIC_BASE_URL", "/messages", "https://api.anthropic.com/v1/messages"),
    ("ANTHROPIC_API_URL", "/v1/messages", "https://api.anthropic.com/v1/messages"),
    ("ANTHROPIC_API_BASE", "/v1/messages", "https://api.anthropic.com/v1/messages"),
    ("GOOGLE_GEMINI_BASE_URL", "/v1/m", "https://generativelanguage.googleapis.com/v1/m"),
    ("GEMINI_API_BASE", "/m", "https://generativelanguage.googleapis.com/v1beta/m"),
    ("OLLAMA_HOST", "/api/chat", "http://127.0.0.1:11434/api/chat"),
    ("OLLAMA_API_BASE", "/api/chat", "http://127.0.0.1:11434/api/chat"),
    ("OLLAMA_BASE_URL", "/responses", "http://127.0.0.1:11434/v1/responses"),
]


def goes_to(variable, added, environment, **capture):
    """The address that a request reaches, when a client adds `added` to its variable."""
    upstreams = Upstreams(Capture(**capture), environment)
    _, name, path = (upstreams.variables[variable] + added).split("/", 2)
    upstream = upstreams.by_name[name]
    return f"{upstream.url.scheme}://{upstream.url.netloc}{upstream.target(f'/{path}', '')}"


@pytest.mark.parametrize(("variable", "added", "address"), CLIENTS)
def test_by_default_it_is_the_providers_address(variable, added, address):
    assert goes_to(variable, added, {variable: " "}) == address


@pytest.mark.parametrize(
    ("variable", "value", "added", "address"),
    [
        ("OPENAI_BASE_URL", "http://a.test/x/v1/", "/responses", "http://a.test/x/v1/responses"),
        ("OPENAI_BASE_URL", "http://a.test", "/responses", "http://a.test/responses"),
        ("OPENAI_BASE_URL", "http://a.test/x?v=1", "/responses", "http://a.test/x/responses?v=1"),
        ("ANTHROPIC_BASE_URL", "http://a.test/v1", "/messages", "http://a.test/v1/messages"),
        ("ANTHROPIC_BASE_URL", "http://a.test/v1/x", "/v1/m", "http://a.test/v1/x/v1/m"),
        ("GEMINI_API_BASE", "http://a.test/v1beta", "/m", "http://a.test/v1beta/m"),
        ("GOOGLE_VERTEX_BASE_URL", "http://a.test", "/v1/m", "http://a.test/v1/m"),
        ("OLLAMA_HOST", "a.test", "/api/chat", "http://a.test:11434/api/chat"),
        ("OLLAMA_HOST", ":8000", "/api/chat", "http://127.0.0.1:8000/api/chat"),
    ],
)
def test_a_variables_present_value_is_kept(variable, value, added, address):
    assert goes_to(variable, added, {variable: value}) == address


def test_variables_that_differ_keep_their_own_addresses_unless_the_spec_lists_one():
    values = {"OPENAI_BASE_URL": "http://a.test", "OPENAI_API_BASE": "http://b.test"}
    values["MINE"] = "http://c.test"
    own, listed = {"MINE": "openai"}, {"openai": "http://d.test/v1"}
    for name, value in values.items():
        assert goes_to(name, "/x", values, variables=own) == f"{value}/x"
        assert goes_to(name, "/x", values, variables=own, upstreams=listed) == "http://d.test/v1/x"
    assert goes_to("MINE", "/v1/x", {}, variables=own, upstreams=listed) == "http://d.test/v1/x"


def test_a_variable_that_is_no_address_is_named():
    with pytest.raises(BadInput, match="in OPENAI_BASE_URL, `nowhere` is not an HTTP address"):
        Upstreams(Capture(), {"OPENAI_BASE_URL": "nowhere"})


def test_a_proxy_is_kept_for_everything_but_the_recorder():
    assert without_proxy({"HTTPS_PROXY": "http://p.test"}) == {}
    added = without_proxy({"HTTP_PROXY": "http://p.test", "NO_PROXY": "a.test"})
    assert added == dict.fromkeys(["no_proxy", "NO_PROXY"], "a.test,127.0.0.1")
