import json

import orjson
from hypothesis import given
from hypothesis import strategies as st

from failrate.jsondata import TRUNCATED, to_json, to_json_whole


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
    assert orjson.loads(orjson.dumps(converted)) == converted


def test_what_is_cut_is_marked():
    deep = []
    for _ in range(5000):
        deep = [deep]
    for value in ("x" * 5000, list(range(5000)), dict.fromkeys(range(5000)), deep):
        converted, whole = to_json_whole(value, limit=1000)
        assert not whole
        assert TRUNCATED in json.dumps(converted)
        assert len(json.dumps(converted)) < 2000
