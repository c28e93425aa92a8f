import pytest

import failrate

pytestmark = pytest.mark.real
QUESTION = "What is the capital of France? Answer in one sentence."


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def only_record(system):
    experiment = failrate.Experiment(
        cases=[{"id": "a", "input": QUESTION}], system=system, checks=[{"contains": "Paris"}]
    )
    [record] = failrate.run(experiment, trials=1).records
    assert record.execution["error"] is None
    return record


@pytest.mark.parametrize(
    ("protocol", "path"),
    [("openai", "chat/completions"), ("responses", "responses"), ("anthropic", "messages")],
)
def test_a_stream_gives_what_a_plain_reply_does(real_model, protocol, path):
    settings = {"model": "smol", "temperature": 0, "max_tokens": 24}
    chat = {"base_url": real_model, "protocol": protocol, **settings}
    plain = only_record({"chat": chat})
    streamed = only_record({"chat": chat | {"stream": True}})
    key = "input" if protocol == "responses" else "messages"
    body = {key: [{"role": "user", "content": "{{ input }}"}], "stream": True, **settings}
    served = only_record({"http": {"url": f"{real_model}/{path}", "body": body}})
    assert "Paris" in plain.evidence["output"]
    for record in (streamed, served):
        assert record.evidence["output"] == plain.evidence["output"]
        assert 0 < record.execution["observed"]["first_token_s"] < record.execution["duration_s"]
    for name in ("input_tokens", "output_tokens"):
        assert streamed.execution["usage"][name] == plain.execution["usage"][name]
