import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.experiment.changes import identical
from failrate.jsondata import (
    TRUNCATED,
    TooDeep,
    digest,
    dump_json,
    load_json,
    to_json,
    to_json_whole,
)


def nested(leaves, keys):
    return st.recursive(
        leaves, lambda inner: st.lists(inner) | st.dictionaries(keys, inner), max_leaves=15
    )


SCALARS = st.none() | st.booleans() | st.integers(-(2**63), 2**63) | st.text()
AWKWARD = (
    st.floats()
    | st.integers()
    | st.binary()
    | st.text(st.characters(categories=["Cs", "Ll"]))
    | st.decimals(allow_nan=False)
    | st.dates()
    | st.uuids()
    | st.complex_numbers()
    | st.frozensets(st.integers())
)


@given(nested(SCALARS | st.floats(allow_nan=False, allow_infinity=False), st.text()))
def test_clean_json_is_left_as_it_is(value):
    assert to_json(value) == value


@given(nested(SCALARS | AWKWARD, SCALARS | AWKWARD))
def test_anything_becomes_strict_json(value):
    converted = to_json(value)
    assert json.loads(json.dumps(converted, allow_nan=False)) == converted
    assert json.loads(dump_json(converted)) == converted


def test_what_is_cut_is_marked():
    deep = []
    for _ in range(5000):
        deep = [deep]
    for value in ("x" * 5000, list(range(5000)), dict.fromkeys(range(5000)), deep):
        converted, whole = to_json_whole(value, limit=1000)
        assert not whole
        assert TRUNCATED in json.dumps(converted)
        assert len(json.dumps(converted)) < 2000


@pytest.mark.parametrize("lenient", [False, True])
@pytest.mark.parametrize("number", [2**64 - 1, 2**64 + 1, -(2**63) - 1, 10**30 + 1, 10**400 + 1])
def test_integers_of_any_size_stay_exact(number, lenient):
    for value in (number, [number], [0.5, number], {"a": number}):
        for text in (json.dumps(value), json.dumps(value, indent="\t").encode(), dump_json(value)):
            assert repr(load_json(text, lenient=lenient)) == repr(value)
        assert json.loads(dump_json(to_json(value))) == value


def test_an_integer_past_pythons_limit_is_kept_as_text():
    assert load_json("9" * 5000) == to_json(10**5000 - 1) == "9" * 5000


def test_a_big_integer_matches_its_digits_and_no_neighbour():
    number = 10**30 + 1
    assert digest([number]) == digest([str(number)])
    assert identical({"id": number}, {"id": str(number)})
    assert not any(
        identical(number, other) for other in (number - 1, str(number - 1), 1e30, object())
    )
    assert not identical([4], ["4"])


@pytest.mark.parametrize("other", [1, 10**30])
@pytest.mark.parametrize(("written", "read"), [("NaN", "NaN"), (r'"\ud83d"', r"\ud83d")])
def test_only_the_lenient_reader_takes_what_is_not_json(written, read, other):
    text = f"[{written}, {other}]"
    assert load_json(text, lenient=True) == [read, other]
    with pytest.raises(json.JSONDecodeError):
        load_json(text)


@pytest.mark.parametrize("depth", [101, 100_000])
def test_deep_nesting_is_refused(depth):
    with pytest.raises(TooDeep):
        load_json("[" * depth + "]" * depth, lenient=True, limit_depth=True)
