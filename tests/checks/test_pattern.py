import pytest

from failrate.checks import pattern
from failrate.errors import MeasurementError
from support.checking import refusal, verdict


def test_a_pattern_is_searched_for():
    assert verdict({"regex": r"T-\d{3}\b"}, "See T-204.").passed
    assert verdict({"regex": "^yes$", "ignore_case": True}, "Yes\r\n").passed
    assert not verdict({"regex": r"\w+"}, None).passed
    assert verdict({"regex": r"^\d+$"}, "4a").reason == r'expected a match for /^\d+$/, got "4a"'


def test_a_case_s_text_can_be_escaped():
    check = {"regex": "^{{ case.expected | regex_escape }}$"}
    assert verdict(check, "1.5", expected="1.5").passed
    assert not verdict(check, "125", expected="1.5").passed


@pytest.mark.parametrize(
    "wrap", [lambda p: {"regex": p}, lambda p: {"json_schema": {"pattern": p}}]
)
def test_runaway_backtracking_is_a_measurement_error(monkeypatch, wrap):
    monkeypatch.setattr(pattern, "MAX_SECONDS", 0.05)
    with pytest.raises(MeasurementError, match="no answer within"):
        verdict(wrap("^(a|aa)+$"), "a" * 200 + "!")


@pytest.mark.parametrize(("source", "words"), [("(", "valid"), ("", "empty"), ("\bx", "backspace")])
def test_refusals(source, words):
    assert words in refusal({"regex": source})
