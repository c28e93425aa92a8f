"""Scripted models for the probe's tests, as steps for `MockLLM` or as functions."""

import json
import re
from dataclasses import dataclass
from typing import Any

from failrate.probes.battery import battery_cases
from support.mock_llm import Say, error
from support.probe_answers import ANSWERS

CHAT = "Happy to help! Could you tell me a little more about what you need?"


def _last_prompt(messages):
    return [message["content"] for message in messages if message["role"] == "user"][-1]


PROBE_OF_PROMPT = {_last_prompt(case.input["messages"]): case.id for case in battery_cases()}


def recall(text):
    found = re.search(r"is (\d+)\.", text)
    return found[1] if found else "I don't know."


def right_answer(prompt):
    probe = PROBE_OF_PROMPT.get(prompt)
    return ANSWERS[probe][0] if probe else recall(prompt)


def perfect_function(messages, tools):
    return right_answer(_last_prompt(messages))


def perfect(request):
    answer = right_answer(request.prompt)
    tokens = len(request.prompt) // 4
    if isinstance(answer, str):
        return Say(answer, input_tokens=tokens)
    called = answer["tool_calls"][0]["function"]
    return Say(calls=[(called["name"], json.loads(called["arguments"]))], input_tokens=tokens)


def by_words(text):
    return re.findall(r"\S+\s*", text)


def by_characters(count):
    return lambda text: re.findall(rf"(?s).{{1,{count}}}", text)


@dataclass
class Windowed:
    """A perfect reader of `window` tokens, beyond which it refuses, shortens or forgets."""

    window: int
    beyond: str
    split: Any = by_words
    template: int = 25

    def __call__(self, request):
        pieces = self.split(request.prompt)
        count = len(pieces) + self.template
        limit = request.body.get("max_tokens") or request.body["max_output_tokens"]
        if self.beyond == "refuses" and count + limit > self.window:
            return error(400, f"This model's maximum context length is {self.window} tokens.")
        seen = "".join(pieces[self.template - self.window :])
        reported = min(count, self.window) if self.beyond == "shortens" else count
        return Say(recall(seen), input_tokens=reported)
