"""Keys, addresses, proxies and certificates. Only servers started here are ever contacted."""

import base64
import os
import pickle
import ssl
from urllib.parse import parse_qs, urlsplit

import pytest
import trustme

from failrate.errors import BadInput
from failrate.net.network import find_proxy
from failrate.redaction import redact
from support.asking import ask, chat
from support.mock_llm import PROTOCOLS, MockLLM, Raw, error

KEY = "made-up-key-4f1d+x/9="
KEY_HEADERS = ("authorization", "x-api-key", "api-key")


@pytest.fixture(autouse=True)
def clean_variables(monkeypatch):
    for name in list(os.environ):
        if name.lower().endswith(("_proxy", "_ca_bundle")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("THE_KEY", f"{KEY}\r\n")


def request_to(path="/v1", **block):
    with MockLLM() as mock:
        assert ask(chat(mock.origin + path, **block)).output == "Hello."
    return mock.requests[0]


def keys_in(request):
    return {name: request.headers[name] for name in KEY_HEADERS if name in request.headers}


@pytest.mark.parametrize("protocol", ["openai", "responses"])
def test_a_bearer_key_and_further_headers(protocol):
    request = request_to(protocol=protocol, api_key_env="THE_KEY", headers={"OpenAI-Project": 7})
    assert keys_in(request) == {"authorization": f"Bearer {KEY}"}
    assert request.headers["openai-project"] == "7"


@pytest.mark.parametrize(
    ("headers", "version", "keys"),
    [
        ({}, "2023-06-01", {"x-api-key": KEY}),
        ({"Anthropic-Version": "2026-10-21"}, "2026-10-21", {"authorization": f"Bearer {KEY}"}),
    ],
)
def test_anthropics_version_decides_the_keys_header(headers, version, keys):
    request = request_to(protocol="anthropic", api_key_env="THE_KEY", headers=headers)
    assert (request.headers["anthropic-version"], keys_in(request)) == (version, keys)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_key_is_sent_that_the_user_did_not_name(protocol, monkeypatch, tmp_path):
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login me password made-up")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "AZURE_OPENAI_API_KEY"):
        monkeypatch.setenv(name, KEY)
    assert keys_in(request_to(protocol=protocol)) == {}


@pytest.mark.parametrize(
    ("base", "protocol", "path"),
    [
        ("/openai/deployments/d", "openai", "/openai/deployments/d/chat/completions"),
        ("/openai/deployments/d/", "responses", "/openai/responses"),
        ("/openai", "responses", "/openai/responses"),
        ("", "openai", "/openai/deployments/m/chat/completions"),
    ],
)
def test_azures_dated_addresses(base, protocol, path):
    request = request_to(f"{base}?api-version=V", protocol=protocol, api_key_env="THE_KEY")
    assert (request.path, keys_in(request)) == (f"{path}?api-version=V", {"api-key": KEY})


@pytest.mark.parametrize("base", ["/openai/v1/", "/openai/v1/chat/completions"])
def test_azures_v1_address_and_a_pasted_request_path(base):
    request = request_to(base, api_key_env="THE_KEY")
    assert request.path == "/openai/v1/chat/completions"
    assert keys_in(request) == {"authorization": f"Bearer {KEY}"}


def test_variables_in_headers_and_addresses():
    headers = {"authorization": "Token ${THE_KEY}", "X-Team": "${NO_SUCH_TEAM:-red}"}
    request = request_to("/v1?k=${THE_KEY}", headers=headers, api_key_env="THE_KEY")
    assert parse_qs(urlsplit(request.path).query) == {"k": [KEY]}
    assert (keys_in(request), request.headers["x-team"]) == (
        {"authorization": f"Token {KEY}"},
        "red",
    )


@pytest.mark.parametrize("padding", [0, 390, 3990])
@pytest.mark.parametrize("status", [200, 401, 429, 500])
def test_an_echoed_key_is_masked_even_where_the_text_is_cut(status, padding, short_pauses):
    with MockLLM(Raw(status, b"." * padding + KEY.encode())) as mock:
        failure = ask(chat(mock, api_key_env="THE_KEY")).error
    assert "made-" not in f"{failure} {vars(failure)}"


def test_each_part_of_a_variable_that_could_be_a_key_is_masked(monkeypatch):
    monkeypatch.setenv("AUTH", "Bearer first-made-up-token")
    with MockLLM() as mock:
        monkeypatch.setenv("URL", f"{mock.origin}/second-made-up-token-long/v1?key=third-token")
        chat("${URL}", headers={"X-Auth": "${AUTH}"}, extra={"api_key": "fourth-token"})
    echo = "first-made-up-token second-made-up-token-long third-token fourth-token"
    assert redact(echo).split() == ["[redacted]"] * 4


def test_a_pickle_holds_the_variables_name_and_not_its_value():
    with MockLLM() as mock:
        data = pickle.dumps(chat(mock, api_key_env="THE_KEY", headers={"X-Key": "${THE_KEY}"}))
        ask(pickle.loads(data))
    assert KEY.encode() not in data
    assert mock.requests[0].headers["x-key"] == KEY


def test_a_redirect_is_not_followed():
    with MockLLM() as other, MockLLM(Raw(307, b"", {"location": other.url})) as mock:
        stopped = ask(chat(mock, protocol="anthropic", api_key_env="THE_KEY")).error
    assert (stopped.kind, other.requests) == ("http_3xx", [])
    assert f"redirects to {other.url}" in stopped.message


def test_a_proxy_gets_the_request_and_its_own_login(monkeypatch):
    with MockLLM() as server, MockLLM("From the proxy") as proxy:
        monkeypatch.setenv("PROXY", proxy.origin.replace("//", "//me:made-up-password@"))
        assert ask(chat(server, proxy="${PROXY}", api_key_env="THE_KEY")).output == "From the proxy"
    (request,) = proxy.requests
    assert request.path == f"{server.url}/chat/completions"
    login = base64.b64encode(b"me:made-up-password").decode()
    assert request.headers["proxy-authorization"] == f"Basic {login}"
    assert request.headers["authorization"] == f"Bearer {KEY}"


def test_the_environments_proxy_is_not_used_for_this_machine(monkeypatch):
    with MockLLM(error(502)) as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.origin)
        request_to()
    assert proxy.requests == []


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("http://model.invalid/v1", "http://plain.invalid:1"),
        ("https://model.invalid/v1", "https://secure.invalid:2"),
        ("https://a.inside.invalid:8443/v1", None),
    ],
)
def test_which_proxy_the_environment_names(url, proxy, monkeypatch):
    monkeypatch.setenv("http_proxy", "plain.invalid:1")
    monkeypatch.setenv("HTTPS_PROXY", "https://secure.invalid:2")
    monkeypatch.setenv("NO_PROXY", "other.invalid, .inside.invalid")
    assert find_proxy(urlsplit(url), None) == (proxy and urlsplit(proxy))


def test_a_socks_proxy_is_refused_rather_than_bypassed(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://proxy.invalid:1")
    with pytest.raises(BadInput, match="socks5"):
        find_proxy(urlsplit("https://model.invalid"), None)


@pytest.fixture(scope="module")
def private_authority(tmp_path_factory):
    authority, pem = trustme.CA(), tmp_path_factory.mktemp("tls") / "ca.pem"
    authority.cert_pem.write_to_path(str(pem))
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return context, str(pem)


def test_an_unknown_authority_stops_the_run_until_it_is_named(private_authority):
    context, pem = private_authority
    with MockLLM(tls=context) as mock:
        assert "ca_file" in ask(chat(mock)).error.remedy
        assert mock.requests == []
        assert ask(chat(mock, ca_file=pem)).output == "Hello."


@pytest.mark.parametrize("variable", ["SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_an_authority_from_the_environment(private_authority, variable, monkeypatch):
    context, pem = private_authority
    monkeypatch.setenv(variable, pem)
    with MockLLM(tls=context) as mock:
        assert ask(chat(mock)).output == "Hello."


def test_https_goes_through_a_tunnel_that_alone_sees_the_proxys_login(private_authority):
    context, pem = private_authority
    with MockLLM(tls=context) as server, MockLLM(tunnel_to=server) as proxy:
        address = proxy.origin.replace("//", "//me:made-up-password@")
        system = chat(server, proxy=address, ca_file=pem, api_key_env="THE_KEY")
        assert ask(system).output == "Hello."
    (tunnel,), (request,) = proxy.requests, server.requests
    assert tunnel.method == "CONNECT"
    assert KEY not in str(tunnel.headers)
    assert "proxy-authorization" in tunnel.headers
    assert "proxy-authorization" not in request.headers


def test_a_login_in_the_address_is_sent_and_never_shown():
    with MockLLM(error(401)) as mock:
        system = chat(mock.url.replace("//", "//me:pw@"))
        stopped = ask(system).error
    assert keys_in(mock.requests[0]) == {"authorization": "Basic bWU6cHc="}
    assert "pw@" not in f"{stopped} {system.controlled()}"
