import pytest

from support.checking import refusal, verdict


@pytest.mark.parametrize(
    ("number", "output", "passes"),
    [
        (42, "The answer is 42.", True),
        (42, "42, yes, 42.0", True),
        (42, "-42", False),
        (42, "41 or 42", False),
        (42, {"answer": 42, "note": "step 2"}, True),
        (1, True, False),
        (0, "none", False),
        (0, "NaN", False),
        (0, None, False),
        (1234567.5, "$1,234,567.50", True),
        (110000, "1,10,000", True),
        ("1,200", 1200, True),
        (15, "1,5", False),
        (1500, "1.5e3", True),
        (0.3, 0.1 + 0.2, True),
        (10**17, 10**17 + 1, False),
        ({"value": 3.14, "tolerance": 0.01}, "3.15", True),
        ({"value": 3.14, "tolerance": 0.01}, "3.1501", False),
        ({"value": -200, "tolerance": "5%"}, -210, True),
        ({"value": -200, "tolerance": "5%"}, -211, False),
        ({"min": 0}, 0, True),
        ({"min": 0}, -0.001, False),
        ({"min": 1, "max": 5}, "5", True),
        ({"max": 0}, "6", False),
        ({"value": 4, "pick": "last"}, "2 + 2 = 4", True),
        ({"value": 4, "pick": "first"}, "2 + 2 = 4", False),
    ],
)
def test_numbers(number, output, passes):
    assert verdict({"number": number}, output).passed is passes


def test_the_short_form_takes_a_tolerance():
    check = {"number": "{{ case.expected }}", "tolerance": 0.5}
    assert verdict(check, "10.5", expected="10").passed
    assert (
        verdict(check, "about 11", expected=10).reason == 'expected 10 ± 0.5, got 11 in "about 11"'
    )


def test_several_numbers_are_named_with_the_remedy():
    reason = verdict({"number": 4}, "2 + 2 = 4").reason
    assert "several numbers (2 and 4)" in reason
    assert "pick: last" in reason


@pytest.mark.parametrize(
    ("number", "words"),
    [
        ({}, "nothing to compare"),
        (None, "nothing to compare"),
        ({"min": 1, "tolerance": 1}, "nothing to compare"),
        ({"min": 2, "max": 1}, "above"),
        ({"value": 1, "tolerance": -1}, "negative"),
        ({"value": 1, "tolerence": 1}, "Did you mean `tolerance`"),
        ("ten", "isn't a number"),
        (True, "isn't a number"),
        ("{{ case.expected }}", "has no value"),
    ],
)
def test_refusals(number, words):
    assert words in refusal({"number": number})
