import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.errors import MeasurementError
from support.checking import refusal, verdict


def by_key(a, b):
    return {"rows": {"A": {"n": a}, "B": {"n": b}}}


def as_list(a, b):
    return {"rows": [{"id": "B", "n": b}, {"id": "A", "n": a}]}


@pytest.mark.parametrize("state", [by_key, as_list])
@pytest.mark.parametrize(
    ("after", "reason"),
    [
        ((1, 1), "rows.A didn't change"),
        ((2, 2), "also rows.B.n changed from 1 to 2"),
        ((1, 2), "rows.A didn't change; instead rows.B.n changed from 1 to 2"),
        ((2, 1), None),
    ],
)
def test_change_row_a_only(state, after, reason):
    result = verdict({"only_changed": "rows.A"}, before=state(1, 1), after=state(*after))
    assert (result.passed, result.reason) == (reason is None, reason)


@pytest.mark.parametrize("state", [by_key, as_list])
@pytest.mark.parametrize(
    ("check", "passes"),
    [
        ("unchanged", False),
        ({"unchanged": None}, False),
        ({"unchanged": "rows.B"}, True),
        ({"unchanged": "after.rows.B"}, True),
        ({"unchanged": "after"}, False),
        ({"unchanged": ["rows.B", "rows.A.n"]}, False),
        ({"unchanged": "rows.*.n"}, False),
        ({"unchanged": "rows[*].n"}, False),
        ({"unchanged": "length(rows)"}, True),
        ({"unchanged": True, "of": "rows.B"}, True),
        ({"unchanged": {"except": "rows.{{ case.expected }}"}}, True),
        ({"unchanged": {"except": "rows.B"}}, False),
    ],
)
def test_when_row_a_changes(state, check, passes):
    assert verdict(check, before=state(1, 1), after=state(2, 1), expected="A").passed is passes


def test_a_place_goes_with_whatever_held_it():
    gone = {"before": by_key(1, 1), "after": {"rows": {"B": {"n": 1}}}}
    assert verdict({"unchanged": "rows.A.n"}, **gone).reason == "rows.A was removed"
    assert not verdict({"only_changed": "rows.A.n"}, **gone).passed


@pytest.mark.parametrize(
    ("place", "passes"),
    [
        *((place, True) for place in ("src/a.py", '"src/a.py"', "./src/", "src", "*.py")),
        ("src/**/*.py", True),
        *((place, False) for place in ("src/a", "sr", "*.txt", "a.py")),
    ],
)
def test_places_among_files(place, passes):
    before = {"src/a.py": "1", "b.txt": "1"}
    after = {**before, "src/a.py": "2"}
    assert verdict({"only_changed": place}, before=before, after=after).passed is passes


@pytest.mark.parametrize(
    ("before", "after"), [(1, True), ([{"id": 1}, {"id": 2}], [{"id": 2}, {"id": 1}]), ({}, [])]
)
def test_subtle_changes_are_changes(before, after):
    assert not verdict("unchanged", before={"x": before}, after={"x": after}).passed


VALUES = st.recursive(
    st.sampled_from([None, 2, "a"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "k"]), inner)
    ),
    max_leaves=4,
)


@given(VALUES, VALUES)
def test_unchanged_means_equal(before, after):
    assert verdict("unchanged", before=[before], after=[after]).passed is (before == after)


@pytest.mark.parametrize(
    "place",
    ["rows.C", "balanse", "rowz[*].n", "rows[*].m", "rows[?n == 5]", "rows[?n == 1].m", "output"],
)
def test_a_place_that_is_never_there_is_not_unchanged(place):
    with pytest.raises(MeasurementError, match="neither before nor after"):
        verdict({"unchanged": place}, before=by_key(1, 1), after=by_key(1, 1))


@pytest.mark.parametrize("check", ["unchanged", {"expr": "before == after"}])
def test_no_snapshot_is_no_pass(check):
    with pytest.raises(MeasurementError, match="no environment gave a snapshot"):
        verdict(check)


@pytest.mark.parametrize(
    "check",
    [{"unchanged": False}, {"unchanged": []}, {"only_changed": True}, {"only_changed": None}],
)
def test_refusals(check):
    assert refusal(check)
