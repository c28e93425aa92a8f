import asyncio
import copy
import pickle
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.case import Case
from failrate.experiment.trial import ToolFault, Trial
from failrate.spec.perturbations import build_perturbations

REQUEST = "Please refund order A-1042 for 19.99 USD and write to kim@example.com today."
HISTORY = [
    {"role": "system", "content": "You help with orders."},
    {"role": "user", "content": "Hello there."},
    {"role": "assistant", "content": "How can I help?"},
    {"role": "user", "content": "Cancel the order."},
]


def build(entry):
    [perturbation] = build_perturbations([entry], Where(Path.cwd()))
    return perturbation


def sent(entry, input, *, seed=1, repeat=0, **case):
    trial = Trial(Case("c", input, **case), repeat, seed)
    return asyncio.run(build(entry).apply(copy.deepcopy(input), trial))


def changed_words(before, after):
    return [a for a, b in zip(before.split(), after.split(), strict=True) if a != b]


def test_typos_spare_ids_amounts_codes_and_addresses():
    changed = changed_words(REQUEST, sent({"typos": 1}, REQUEST))
    assert changed == ["Please", "refund", "order", "for", "and", "write", "today."]


def test_typos_strike_their_share_of_the_words_and_at_least_one():
    text = "word " * 40
    assert len(changed_words(text, sent({"typos": "25%"}, text))) == 10
    assert len(changed_words("hello there", sent({"typos": 0.01}, "hello there"))) == 1
    assert sent({"typos": 0}, text) == text


def test_typos_follow_the_seed():
    assert sent("typos", REQUEST, seed=5) == sent("typos", REQUEST, seed=5)
    assert len({sent("typos", REQUEST, seed=seed) for seed in range(20)}) > 10


@pytest.mark.parametrize("text", ["Où est ma commande", "Где мой заказ", "请帮我取消订单。"])
def test_typos_work_beyond_english(text):
    assert sent("typos", text) != text


def test_typos_in_a_structure_touch_only_what_a_person_wrote():
    input = {"message": "cancel", "note": "thanks again", "plan": "premium", "count": 3}
    after = sent({"typos": 1}, input)
    assert [key for key in input if input[key] != after[key]] == ["message", "note"]
    after = sent({"typos": {"field": "plan"}}, input)
    assert [key for key in input if input[key] != after[key]] == ["plan"]


def test_typos_in_a_conversation_touch_only_the_users_messages():
    after = sent({"typos": 1}, HISTORY)
    assert [a != b for a, b in zip(HISTORY, after, strict=True)] == [False, True, False, True]
    assert [message["role"] for message in after] == [message["role"] for message in HISTORY]
    assert set(sent({"typos": 1}, ["Book the room", "yes"])).isdisjoint({"Book the room", "yes"})


@pytest.mark.parametrize(
    ("field", "input", "expected"),
    [
        ("zip", {"zip": 1, "a": 2}, {"a": 2}),
        ("input.zip", {"zip": 1}, {}),
        ("to.zip", {"to": {"zip": 1, "city": "X"}}, {"to": {"city": "X"}}),
        ("to.zip", {"to.zip": 1, "to": {"zip": 2}}, {"to": {"zip": 2}}),
        ("items.size", {"items": [{"size": 1}, {"size": 2}, 3]}, {"items": [{}, {}, 3]}),
        ("items[1].size", {"items": [{"size": 1}, {"size": 2}]}, {"items": [{"size": 1}, {}]}),
        (["a", "b", "a", "absent"], {"a": None, "b": 2, "c": 3}, {"c": 3}),
        ([0, 2], ["first", "second", "third"], ["second"]),
        ("zip", "only text", "only text"),
    ],
)
def test_drop_field(field, input, expected):
    assert sent({"drop_field": field}, input) == expected


def test_rewordings_are_taken_in_turn():
    seen = [sent("rewording", "x", repeat=repeat, rewordings=["a", "b"]) for repeat in range(3)]
    assert seen == ["a", "b", "a"]


@pytest.mark.parametrize(
    ("input", "wording", "expected"),
    [
        ({"id": "A 17 long", "message": "hi"}, "new", {"id": "A 17 long", "message": "new"}),
        ({"id": "A-17", "ask": "old words"}, "new", {"id": "A-17", "ask": "new"}),
        ({"id": "A-17", "ask": "old words"}, {"ask": "new"}, {"id": "A-17", "ask": "new"}),
        (["open it", "yes"], "new", ["new", "yes"]),
        (["open it", "yes"], ["one", "two"], ["one", "two"]),
        (HISTORY, "new", [*HISTORY[:3], {"role": "user", "content": "new"}]),
    ],
)
def test_a_rewording_replaces_only_the_request(input, wording, expected):
    assert sent("rewording", input, rewordings=[wording]) == expected


def test_a_case_without_rewordings_is_left_out():
    assert not build("rewording").applies_to(Case("c", "x"))


@pytest.mark.parametrize(
    ("options", "input", "expected"),
    [
        ({"position": "before"}, "ask", "DOC\n\nask"),
        ({"position": "after"}, {"n": 1, "query": "ask"}, {"n": 1, "query": "ask\n\nDOC"}),
        ({"position": "after"}, ["ask", "yes"], ["ask\n\nDOC", "yes"]),
        ({"position": "before", "field": "docs"}, {"docs": ["a"]}, {"docs": ["DOC", "a"]}),
        ({"field": "context"}, {"query": "ask"}, {"query": "ask", "context": "DOC"}),
        ({}, {"n": 1}, {"n": 1, "document": "DOC"}),
        ({}, 7, 7),
    ],
)
def test_distractor(options, input, expected):
    assert sent({"distractor": {"text": "DOC", **options}}, input) == expected


def test_each_trial_draws_a_distractor_and_its_side():
    seen = {sent({"distractor": ["A", "B"]}, "q", seed=seed) for seed in range(40)}
    assert seen == {"A\n\nq", "B\n\nq", "q\n\nA", "q\n\nB"}


def test_a_tool_fault_arms_the_trial_and_leaves_the_input():
    trial = Trial(Case("c", "x"))
    fault = build({"tool_fault": {"tool": "book", "kind": "error", "call": 2}})
    assert asyncio.run(fault.apply("x", trial)) == "x"
    assert trial.fault == ToolFault("error", "book", 2, after_effect=False)


async def shout(input):
    return input.upper()


@pytest.mark.parametrize(
    ("function", "input", "expected"),
    [
        (shout, "x", "X"),
        (str.upper, "x", "X"),
        (lambda input, case, *, seed: [case.id, seed], "x", ["c", 1]),
        (lambda input, suffix="!": input + suffix, "x", "x!"),
        (lambda input: input.update(b=2), {"a": 1}, {"a": 1, "b": 2}),
    ],
)
def test_a_python_perturbation(function, input, expected):
    assert sent({"python": function}, input) == expected


def test_its_random_numbers_follow_the_seed_but_are_not_the_systems():
    draws = [sent({"python": lambda _, r: r.random()}, "x", seed=seed) for seed in (1, 1, 2)]
    assert draws[0] == draws[1] != draws[2]
    assert draws[0] != Random(1).random()


def test_a_function_that_cannot_take_the_input_is_refused_at_once():
    with pytest.raises(BadInput, match=r"f\(input\)"):
        build({"python": lambda: None})


def test_cases_and_tags_narrow_a_perturbation():
    narrowed = build({"typos": True, "cases": "a", "tags": ["money"]})
    cases = [Case("a"), Case("b", tags=["money"]), Case("c")]
    assert [narrowed.applies_to(case) for case in cases] == [True, True, False]


inputs = st.recursive(
    st.none() | st.integers(0, 9) | st.text(max_size=12),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["role", "content", "messages", "a"]), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(inputs)
def test_no_input_breaks_a_perturbation(input):
    for entry in ("typos", "distractor", "rewording", {"drop_field": "a.0"}):
        assert type(sent(entry, input, rewordings=["w"])) in (type(input), str)


def test_perturbations_can_be_sent_to_a_worker():
    for entry in ("typos", "distractor", "rewording", "tool_fault", {"drop_field": "a"}):
        original = build(entry)
        assert vars(pickle.loads(pickle.dumps(original))) == vars(original)
