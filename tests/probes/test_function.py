import asyncio
import threading

import pytest

from failrate import BadInput, RunAborted
from failrate.errors import SystemFailure
from failrate.probes import score
from failrate.probes.asking import converse
from failrate.probes.function import FunctionModel
from support.probe_answers import call
from support.probe_models import perfect_function

MESSAGES = [{"role": "user", "content": "Hi"}]


def ask(function, timeout=100):
    return converse(FunctionModel(function, None), lambda asker: asker.ask("Hi", 20), timeout, None)


def raising(error):
    def model(messages):
        raise error

    return model


class StatusError(Exception):
    def __init__(self, status_code):
        self.status_code = status_code


@pytest.mark.parametrize(
    ("function", "given", "unpinned"),
    [
        (lambda messages: repr(messages), MESSAGES, {"temperature", "seed"}),
        (lambda said, offered: repr([said, offered]), [MESSAGES, []], {"temperature", "seed"}),
        (lambda messages, *, tools: repr(tools), [], {"temperature", "seed"}),
        (lambda messages, temperature=1: repr(temperature), 0, {"seed"}),
        (lambda messages, tools, max_tokens: repr(max_tokens), 20, {"temperature", "seed"}),
        (lambda m, **k: repr(sorted(k)), ["max_tokens", "seed", "temperature", "tools"], set()),
    ],
)
def test_a_function_is_given_what_it_takes(function, given, unpinned):
    assert ask(function).text == repr(given)
    assert set(FunctionModel(function, None).unpinned) == unpinned


class Completion:
    def model_dump(self):
        choice = {"message": call("f", a=1), "finish_reason": "length"}
        return {"choices": [choice], "usage": {"prompt_tokens": 9}}


def test_an_sdks_completion_is_read():
    answer = ask(lambda messages: Completion())
    assert answer.tool_calls == [{"name": "f", "arguments": {"a": 1}}]
    assert (answer.cut, answer.input_tokens) == (True, 9)


@pytest.mark.parametrize(
    ("function", "kind"),
    [
        (lambda messages: 42, "malformed_reply"),
        (lambda messages: {"reply": "Hi"}, "malformed_reply"),
        (lambda messages: ["Hi"], "malformed_reply"),
        (raising(KeyError("x")), "KeyError"),
        (raising(SystemExit(1)), "SystemExit"),
        (raising(StatusError(500)), "StatusError"),
        (raising(ValueError("prompt is too long")), "context_overflow"),
    ],
)
def test_what_goes_wrong_in_a_function_is_the_models_failure(function, kind):
    with pytest.raises(SystemFailure) as caught:
        ask(function)
    assert caught.value.kind == kind


@pytest.mark.parametrize(("status", "code"), [(401, "auth"), (429, "rate_limit")])
def test_a_bad_key_or_a_rate_limit_gives_no_score(project, status, code):
    with pytest.raises(RunAborted) as caught:
        score(raising(StatusError(status)), repeats=1)
    assert caught.value.code == code


def test_a_function_that_hangs_times_out():
    release = threading.Event()
    with pytest.raises(SystemFailure, match="timed out"):
        ask(lambda messages: release.wait(), timeout=0.05)
    release.set()


def test_an_async_function_is_scored_from_within_a_running_loop(project):
    async def model(messages, tools):
        answer = perfect_function(messages, tools)
        messages.clear()
        return answer

    async def notebook():
        return score(model, repeats=2, context=256)

    result = asyncio.run(notebook())
    assert set(result.profile["scores"].values()) == {1}
    assert result.context["effective"] == 256


def test_a_function_without_tools_is_warned_of_and_another_cannot_resume_its_run(project):
    result = score(lambda messages: "Hi", repeats=1, out="out")
    assert result.warnings[0]["code"] == "tools_dropped"
    with pytest.raises(BadInput, match="system"):
        score(lambda messages: "Hello", repeats=1, out="out", resume=True)
