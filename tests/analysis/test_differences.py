import pytest

from failrate.analysis.differences import ABSENT, differences


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ({"a": [1, {"b": 2}]}, {"a": [1, {"b": 2.0}]}, []),
        ({"a": {"b": 1}}, {"a": {"b": True}}, [("a.b", 1, True)]),
        ({"old": None}, {"new": None}, [("old", None, ABSENT), ("new", ABSENT, None)]),
        ({"rows": [1, 2, 3]}, {"rows": [1, 3]}, [("rows[1]", 2, ABSENT)]),
        ([1], [1, 1], [("[0]", ABSENT, 1)]),
        ("x", ["x"], [("", "x", ["x"])]),
    ],
)
def test_differences(before, after, expected):
    assert list(differences(before, after)) == expected
