import pickle
from urllib.parse import parse_qs, unquote, urlsplit

import pytest

from failrate.errors import BadInput, InvalidTrial
from failrate.experiment.case import Case
from support.asking import ask, http
from support.mock_llm import MockLLM, Raw, error, rate_limited

OK = Raw(200, {"answer": {"text": "Yes"}})
AWKWARD = 'a/../b?c=d&e#f +%41 "é" {{ 7 * 7 }} ${HOME}'


def call(path="/ask", input="Hi", response=OK, **block):
    with MockLLM(response) as mock:
        return ask(http(mock.origin + path, **block), input), mock.requests


@pytest.mark.parametrize("input", ["Hi", {"q": [1, None]}, None])
def test_by_default_the_input_is_posted_as_json(input):
    asked, (request,) = call(input=input)
    assert (request.method, request.body) == ("POST", input)
    assert request.headers["content-type"] == "application/json"
    assert asked.output == OK.body


def test_a_body_keeps_each_values_type_and_output_picks_from_the_reply():
    body = {"q": "Say {{ input.q }}", "n": "{{ input.n }}", "id": "{{ case.id }}-{{ trial.seed }}"}
    asked, (request,) = call(input={"q": AWKWARD, "n": 2}, body=body, output="answer.text")
    assert request.body == {"q": f"Say {AWKWARD}", "n": 2, "id": "case-77"}
    assert asked.output == "Yes"


@pytest.mark.parametrize("body", ['{"q": "{{ input }}"}', '{"q": {{ input | tojson }} }'])
def test_a_body_typed_as_one_string_of_json(body):
    assert call(input=AWKWARD, body=body)[1][0].body == {"q": AWKWARD}


def test_the_content_type_decides_how_the_body_is_written():
    form = {"content-type": "application/x-www-form-urlencoded"}
    (request,) = call(input=AWKWARD, body={"q": "{{ input }}"}, headers=form)[1]
    assert parse_qs(request.raw.decode()) == {"q": [AWKWARD]}
    (request,) = call(input=AWKWARD, headers={"Content-Type": "text/plain"})[1]
    assert request.raw.decode() == AWKWARD


@pytest.mark.parametrize("text", [AWKWARD, "..", "a\r\nb"])
def test_a_value_in_the_address_stays_one_value(text):
    path = "/find/{{ input }}?q={{ input | urlencode }}&lang=en gb"
    (request,) = call(path, text, method="get")[1]
    url = urlsplit(request.path)
    assert [unquote(part) for part in url.path.split("/")] == ["", "find", text]
    assert "/.." not in url.path
    assert (parse_qs(url.query), request.raw) == ({"q": [text], "lang": ["en gb"]}, b"")


def test_a_value_cannot_add_a_header():
    asked, requests = call(input="a\r\nX-Admin: 1", headers={"X-User": "{{ input }}"})
    assert (type(asked.error), requests) == (InvalidTrial, [])


def test_variables_and_templates_are_not_expanded_inside_each_other(monkeypatch):
    monkeypatch.setenv("TOKEN", "made-up-{{ input }}")
    with MockLLM(OK) as mock:
        data = pickle.dumps(http(mock.url, headers={"X-Both": "${TOKEN} {{ input }}"}))
        ask(pickle.loads(data), "${TOKEN}")
    assert mock.requests[0].headers["x-both"] == "made-up-{{ input }} ${TOKEN}"
    assert b"made-up" not in data


@pytest.mark.parametrize(
    "url", ["{{ input }}", "http://{{ input }}/a", "http://127.0.0.1{{ input }}"]
)
def test_a_case_cannot_choose_the_server(url):
    with pytest.raises(BadInput, match="can't choose the server"):
        http(url)


def test_a_name_that_a_case_lacks_is_found_before_any_request():
    with MockLLM(OK) as mock, pytest.raises(BadInput, match="Did you mean `question`"):
        http(mock.url, body={"q": "{{ input.questoin }}"}).prepare(Case("a", {"question": "?"}))


@pytest.mark.parametrize(
    ("response", "output"),
    [
        (Raw(200, b"42", {"content-type": "text/plain"}), "42"),
        (Raw(200, b"caf\xe9", {"content-type": "text/plain; charset=latin-1"}), "café"),
        (Raw(200, b'{"a": 1}'), {"a": 1}),
        (Raw(200, b"[1] is a footnote"), "[1] is a footnote"),
        (Raw(201, {"error": "the app's own word"}), {"error": "the app's own word"}),
        (Raw(204, b"", {"content-type": "application/json"}), ""),
    ],
)
def test_without_output_the_whole_reply_is_the_output(response, output):
    assert call(response=response)[0].output == output


@pytest.mark.parametrize(
    ("response", "kind"),
    [
        (error(500), "http_5xx"),
        (error(404), "http_4xx"),
        (Raw(200, b"<html>"), "malformed_reply"),
        (Raw(200, {"other": 1}), "malformed_reply"),
    ],
)
def test_failures(response, kind):
    asked, requests = call(response=response, output="answer")
    assert (asked.error.kind, len(requests)) == (kind, 1)


def test_a_401_is_a_bad_key_and_a_403_a_failure_unless_accepted():
    assert call(response=error(401))[0].error.code == "auth"
    assert call(response=error(403))[0].error.kind == "http_4xx"
    assert call(response=Raw(403, {"a": 1}), accept=[403])[0].output == {"a": 1}


def test_a_rate_limit_is_waited_out():
    with MockLLM(rate_limited(), OK) as mock:
        assert ask(http(mock.url, output="answer.text")).output == "Yes"
