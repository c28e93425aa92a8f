import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.errors import MeasurementError
from failrate.jsondata import to_json
from support.checking import refusal, verdict

HOLD_TEN = [
    *("10 items", "It is 10.", "10", "(10)", "$10.00", "10%", "9, 10, 11", "9,10,11", "5-10"),
    *("****-10", "••••-10"),
    *("100 or 10", "共10个", "so...10", "- 10", "[9,10]", 10, 10.0, {"count": 10}, [100, 10]),
]
LACK_TEN = [
    *("100 items", "3.10", "10.5", "1,10,000", "-10", "−10", "-$10", "10,000", "10 000", "110"),
    "**-10**",
    *(".10", "010", "1.10.2", "10e5", "10_000", "10,5", "", None, 100, -10, {"count": 100}),
]


@pytest.mark.parametrize("ten", [10, "10"])
@pytest.mark.parametrize("output", [*HOLD_TEN, *LACK_TEN], ids=repr)
def test_a_number_never_matches_inside_a_longer_one(ten, output):
    holds = output in HOLD_TEN
    assert verdict({"contains": "{{ case.expected }}"}, output, expected=ten).passed is holds
    assert verdict({"not_contains": ten}, output).passed is not holds


@given(st.integers(-(10**7), 10**7), st.integers(-(10**7), 10**7))
def test_a_whole_number_matches_only_itself_however_it_is_grouped(wanted, other):
    assert verdict({"contains": wanted}, f"It is {wanted:,}.").passed
    assert verdict({"contains": wanted}, f"It is {other:,}.").passed is (wanted == other)


@pytest.mark.parametrize(
    ("wanted", "output", "passes"),
    [
        ("T-204", "Ticket T-204.", True),
        ("T-204", "T-203,T-204,T-205", True),
        ("T-204", "Ticket T-2045", False),
        ("T-204", "XT-204 or T-204B", False),
        ("T-204", "T-2045, then T-204", True),
        ("10 items", "110 items", False),
        ("10 items", "2.10 items", False),
        ("$10", "$10.00", True),
        ("$10", "$10.05", False),
        ("007", "7", False),
        ("3.10", "Python 3.1", False),
        ("3.10", "Python 3.10.", True),
        (12.5, "$12.50", True),
        ("refund", "refunded", True),
        ("paris", "Paris", False),
        ("café", "cafe\u0301", True),
        ('say "hi"\nnow', {"reply": 'I say "hi"\nnow'}, True),
        ("café", '{"place": "caf\\u00e9"}', True),
        ("null", None, False),
        (["a", "b"], "a b", True),
        (["a", "b"], "a", False),
        ({"id": 1}, {"rows": [{"id": 1, "name": "x"}]}, True),
        ({"id": 1}, {"rows": [{"id": True}]}, False),
    ],
)
def test_text_and_structure(wanted, output, passes):
    assert verdict({"contains": wanted}, output).passed is passes


@pytest.mark.parametrize(("wanted", "passes"), [(1200, True), (0, True), (1.2, False), (7, False)])
def test_a_long_text_gives_the_same_answers(wanted, passes):
    assert verdict({"contains": wanted}, "word " * 30_000 + "1,200 or 0").passed is passes


def test_case_is_ignored_when_asked():
    assert verdict({"contains": "STRASSE", "ignore_case": True}, "Straße").passed


def test_reasons_show_what_was_expected_and_got():
    assert verdict({"contains": 10}, "100 items").reason == 'expected to find 10, got "100 items"'
    reason = verdict({"not_contains": ["x1", "sorry"]}, "a" * 900 + " sorry " + "b" * 900).reason
    assert reason.startswith('found "sorry" in "…aaa')
    assert " sorry " in reason
    assert len(reason) < 120


@pytest.mark.parametrize("kind", ["contains", "not_contains", "equals", "regex", "tool_called"])
@pytest.mark.parametrize("template", ["{{ case.expected }}", "No. {{ case.expected | trim }}"])
@pytest.mark.parametrize("expected", [None, "", "  "])
def test_a_case_with_nothing_expected_is_refused(kind, template, expected):
    assert "Give that case an `expected`" in refusal({kind: template}, expected)


@pytest.mark.parametrize("wanted", ["", None, [], ["a", ""], {}])
def test_nothing_to_look_for_is_refused(wanted):
    assert "empty" in refusal({"contains": wanted})


def test_absence_from_a_cut_text_is_unknown():
    with pytest.raises(MeasurementError, match="cut"):
        verdict({"not_contains": "secret"}, to_json("x" * 999 + "secret", limit=300))


def test_a_template_may_name_what_the_trial_made():
    check = {"contains": "{{ after.ticket }}"}
    assert verdict(check, "It is T-1", before={}, after={"ticket": "T-1"}).passed
    assert not verdict(check, "It is T-1", before={}, after={"ticket": None}).passed
    assert "has no value" in verdict(check, "It is T-1", before={}, after={}).reason
