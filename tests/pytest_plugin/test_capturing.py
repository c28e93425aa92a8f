import subprocess
import sys

import failrate
from failrate.store.recordings import read_recording
from support.capturing import AGENT, Stub, look_up_then_answer
from support.scripted_model import ScriptedModel
from support.shell import environment

SUITE = """
import threading, pytest
from loop import agent

@pytest.fixture
def pointed(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", "{model}")
    agent("a fixture's call")

@pytest.mark.failrate(trials=3, capture=True)
def test_variable(pointed):
    assert agent("a") == "ok"

@pytest.mark.failrate(trials=3, capture={{"upstreams": {{"openai": "{model}"}}}})
def test_listed():
    thread = threading.Thread(target=agent, args=["a"], kwargs={{"base": "{model}"}})
    thread.start(), thread.join()

@pytest.mark.failrate(trials=50, capture=True)
def test_not_listed():
    agent("a", base="{model}")

@pytest.mark.failrate(trials=50, capture={{"upstreams": {{"openai": "{locked}"}}}})
def test_bad_key():
    agent("a", base="{locked}")
"""


def test_a_marked_test_is_captured_and_recorded(project):
    with ScriptedModel(look_up_then_answer) as model, Stub(lambda _: (401, {}, b"{}")) as locked:
        project.write("loop.py", AGENT)
        project.write("test_it.py", SUITE.format(model=model.base_url, locked=locked.base_url))
        command = [sys.executable, "-m", "pytest", "-q", "--failrate-out", "out"]
        done = subprocess.run(command, env=environment(), capture_output=True, text=True)
    assert "2 passed, 2 errors" in done.stdout
    assert "no model call was captured: a model call went to" in done.stdout
    assert "authentication failed" in done.stdout
    by_test = {}
    for record in failrate.load("out").records:
        by_test.setdefault(record.case_id.rpartition("::test_")[2], []).append(record)
    assert [record.failed for record in by_test["not_listed"]] == [False] * 4 + [None]
    assert [record.failed for record in by_test["bad_key"]] == [None]
    for record in by_test["variable"] + by_test["listed"]:
        assert record.execution["usage"] == {"requests": 2, "input_tokens": 110, "output_tokens": 2}
        calls = [event for event in record.evidence["events"] if event["type"] == "tool_call"]
        assert [call["arguments"] for call in calls] == [{"what": "a"}]
        assert len(read_recording(project.path / "out", record)) == 2
