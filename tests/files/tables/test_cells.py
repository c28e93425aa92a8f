import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.files.tables.cells import defuse, read_number, undo_defuse


@pytest.mark.parametrize(
    ("text", "number"),
    [
        ("0,75", 0.75),
        ("0,750", 0.75),
        ("1.234,5", 1234.5),
        ("1,234.5", 1234.5),
        ("1\xa0234,5", 1234.5),
        ("1,234,567", 1234567),
        ("12.5 %", 0.125),
        ("−2", -2),
        ("1,234", None),
        ("inf", None),
        ("about 3", None),
    ],
)
def test_numbers_as_they_are_typed(text, number):
    assert read_number(text) == number


@given(st.text("'=+-@\t\r 1a", max_size=5))
def test_defused_text_is_no_formula_and_comes_back(text):
    safe = defuse(text)
    assert undo_defuse(safe) == text
    assert not safe.lstrip().startswith(("=", "+", "@", "-")) or float(safe) < 0
