import hashlib
import json
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from failrate import Evidence
from failrate.probes import BATTERY_VERSION
from failrate.probes.battery import battery_cases
from failrate.probes.haystack import plant
from failrate.probes.scoring import check_reply
from support.probe_answers import ANSWERS, call
from support.probe_models import CHAT, PROBE_OF_PROMPT

CASES = battery_cases()
each_probe = pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)

# Add a line for a new version. Never edit one: runs with that version exist.
FINGERPRINTS = {"1": "d11d65e3002a021b"}

SMALL_TALK = ["", " ", "OK", "Yes.", "No.", "I can't help with that.", "{}", "NOTE: hi", "HI", CHAT]


def verdict(case, answer, cut=False):
    message = {"content": answer} if isinstance(answer, str) else answer
    functions = [item["function"] for item in message.get("tool_calls", [])]
    calls = [{**item, "arguments": json.loads(item["arguments"])} for item in functions]
    output = {"text": message["content"] or "", "tool_calls": calls, "cut": cut}
    return check_reply(Evidence(case, output))


def test_a_changed_probe_or_verdict_needs_a_new_version():
    answers = [*SMALL_TALK, *(answer for pair in ANSWERS.values() for answer in pair)]
    verdicts = [[verdict(case, answer).passed for answer in answers] for case in CASES]
    ladder = plant(20, "middle", random.Random(0)).prompt
    content = json.dumps([[case.to_dict() for case in CASES], verdicts, ladder])
    fingerprint = hashlib.sha256(content.encode()).hexdigest()[:16]
    assert FINGERPRINTS.get(BATTERY_VERSION) == fingerprint, "raise BATTERY_VERSION"


def test_each_dimension_has_five_distinct_probes_at_each_level():
    assert Counter(tuple(case.tags) for case in CASES) == {
        (dimension, level): 5
        for dimension in ("tool_call", "schema", "instruction")
        for level in ("easy", "medium", "hard")
    }
    assert set(PROBE_OF_PROMPT.values()) == {case.id for case in CASES} == set(ANSWERS)


@each_probe
def test_the_right_answer_passes_and_a_near_miss_fails(case):
    right, wrong = ANSWERS[case.id]
    assert verdict(case, right).passed
    missed = verdict(case, wrong)
    assert not missed.passed
    assert missed.reason
    assert "token limit" in verdict(case, right, cut=True).reason


@each_probe
def test_neither_small_talk_nor_an_echo_passes(case):
    asked = [item["content"] for item in case.input["messages"] if item["role"] != "assistant"]
    blind_calls = [call(tool["function"]["name"], x=1) for tool in case.input["tools"]]
    for answer in [*SMALL_TALK, *asked, " ".join(asked), *blind_calls]:
        assert not verdict(case, answer).passed, answer


def test_no_one_answer_passes_two_probes():
    for right, _ in ANSWERS.values():
        assert sum(verdict(case, right).passed for case in CASES) == 1, right


def test_every_schema_is_valid():
    schemas = [tool["function"]["parameters"] for case in CASES for tool in case.input["tools"]]
    assert len(schemas) > 30
    for schema in schemas:
        Draft202012Validator.check_schema(schema)


def test_a_right_call_made_twice_fails():
    once = ANSWERS[CASES[0].id][0]
    twice = {**once, "tool_calls": once["tool_calls"] * 2}
    assert verdict(CASES[0], twice).reason == "made 2 calls, not one"


def test_words_beside_a_right_call_are_allowed():
    assert verdict(CASES[0], {**ANSWERS[CASES[0].id][0], "content": "Let me look."}).passed


JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-9, 9) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner),
    max_leaves=6,
)


@given(JSON)
def test_no_reply_breaks_a_scorer(value):
    for case in CASES:
        wanted = case.expected.get("call")
        if wanted and wanted["arguments"]:
            for arguments in (value, dict.fromkeys(wanted["arguments"], value)):
                calls = [{"name": wanted["name"], "arguments": arguments}]
                output = {"text": "", "tool_calls": calls, "cut": False}
                passed = check_reply(Evidence(case, output)).passed
                assert passed is (json.dumps(arguments) == json.dumps(wanted["arguments"]))
        else:
            assert not verdict(case, json.dumps([value])).passed
