"""An `http` system in a conversation: its templates, cookies and kept values."""

import json

import pytest

import failrate
from support.conversing import replies, says, talk
from support.experiments import quick
from support.mock_llm import MockLLM, Raw

SCRIPT = [{"id": "a", "turns": ["one", "two", "three"]}]


def service(mock, **keys):
    return {"http": {"url": f"{mock.origin}/chat", "conversation": True, **keys}}


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_cookies_and_sessions_last_for_one_trial(project, isolation):
    def reply(request):
        first = request.body["text"] == "one"
        cookie = f"sid={request.body['session']}=/+; Path=/; Secure; Partitioned"
        return Raw(body=b"heard", headers={"Set-Cookie": cookie} if first else {})

    body = {"text": "{{ message }}", "session": "{{ trial.session }}"}
    with MockLLM(reply) as mock:
        system = service(mock, body=body, headers={"Cookie": "theme=dark"})
        options = {"isolation": isolation, "concurrency": 2}
        _, records = talk(project, system, cases=SCRIPT, trials=4, options=options)
    sessions = {record["execution_metadata"]["observed"]["session"] for record in records}
    assert len(sessions) == 4 and len(mock.requests) == 12
    for request in mock.requests:
        own = "" if request.body["text"] == "one" else f"; sid={request.body['session']}=/+"
        assert request.headers["cookie"] == f"theme=dark{own}"
        assert request.body["session"] in sessions


def test_templates_see_the_history_and_never_the_instructions(project):
    body = {key: f"{{{{ {key} }}}}" for key in ("message", "history", "messages", "case")}
    cases = [{"id": "a", "input": "one", "user": "PRIVATE"}]
    with MockLLM(Raw(body=b"heard")) as mock:
        system = {"http": {"url": mock.origin, "body": body}}
        talk(project, system, cases=cases, user=says("{{ case.user }}"))
    first, second = (request.body for request in mock.requests)
    history = [{"role": "user", "content": "one"}, {"role": "assistant", "content": "heard"}]
    assert (first["history"], second["history"]) == ([], history)
    assert second["messages"] == [*history, {"role": "user", "content": "{{ case.user }}"}]
    assert "PRIVATE" not in json.dumps([first, second])


def test_a_kept_value_goes_into_later_requests(project):
    first = Raw(body={"text": "heard", "chat": {"id": 17}}, headers={"X-Token": "t1"})
    later = Raw(body={"text": "heard again"}, headers={"X-Token": "t2"})
    with MockLLM(first, later) as mock:
        system = service(
            mock,
            url=mock.origin + "/chat?id={{ kept.id }}",
            body={"text": "{{ message }}", "id": "{{ kept.id }}"},
            headers={"X-Last": "{{ kept.last }}"},
            keep={"id": "chat.id", "last": 'headers."x-token"'},
            output="text",
        )
        result, [record] = talk(project, system, cases=SCRIPT)
    assert [(r.path, r.body["id"], r.headers.get("x-last")) for r in mock.requests] == [
        ("/chat?id=", None, None),
        ("/chat?id=17", 17, "t1"),
        ("/chat?id=17", 17, "t2"),
    ]
    assert replies(record) == ["heard", "heard again", "heard again"]
    assert "nothing_kept" not in [warning["code"] for warning in result["warnings"]]


def test_a_path_that_keeps_nothing_is_pointed_out(project):
    with MockLLM(Raw(body={"text": "heard", "id": 1})) as mock:
        result, _ = talk(project, service(mock, keep={"id": "idd"}), cases=SCRIPT)
    assert "nothing_kept" in [warning["code"] for warning in result["warnings"]]


def test_without_a_conversation_a_service_gets_the_whole_list(project):
    with MockLLM(Raw(body=b"heard")) as mock:
        talk(project, {"http": mock.origin}, cases=SCRIPT)
    assert [request.body for request in mock.requests] == [["one", "two", "three"]]


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"conversation": True, "body": {"text": "{{ case.input }}"}}, "hold the turn's message"),
        ({"conversation": True, "body": ["{{ message }}", "{{ kept.id }}"]}, "kept.id"),
        ({"conversation": True, "keep": {"id": "a..b"}}, "not a JMESPath"),
        ({"keep": {"id": "id"}}, "conversation: true"),
    ],
)
def test_a_request_that_cannot_work_is_refused(keys, words):
    with pytest.raises(failrate.BadInput, match=words):
        quick({"http": {"url": "http://127.0.0.1:9/chat", **keys}})


def test_a_service_that_loses_every_session_fails_and_is_not_taken_for_a_wrong_set_up(project):
    with MockLLM(lambda r: Raw(body=b"heard") if r.body == "one" else Raw(404)) as mock:
        result, _ = talk(project, service(mock), cases=SCRIPT, trials=12)
    assert (result["trials"]["failed"], result["trials"]["valid"]) == (12, 12)
