import pytest

from failrate.redaction import register_secret
from support.checking import verdict


@pytest.mark.parametrize(
    ("wanted", "output", "passes", "strictly"),
    [
        ("yes", "yes", True, True),
        ("yes", "yes\r\n", True, False),
        ("a\nb", "a\r\nb", True, False),
        ("yes", "Yes", False, False),
        (4, 4.0, True, True),
        (4, "4\n", True, False),
        ("4", 4, True, False),
        (4, "44", False, False),
        ("007", 7, False, False),
        ("1.10", "1.1", False, False),
        (True, 1, False, False),
        (0, False, False, False),
        (True, "1", False, False),
        (True, "True\n", True, False),
        ([True], [1], False, False),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, True, True),
        ({"a": 1}, '{"a": 1}\n', True, False),
        ({"a": 1}, '```json\n{"a": 1}\n```', True, False),
        ('{"a": 1}', '{"a":1}', True, False),
        ({"a": 1}, 'Here: {"a": 1}', False, False),
        ({"a": 1}, {"a": "1"}, False, False),
        ({"a": 1}, {"a": 1, "b": 2}, False, False),
        ("", None, False, False),
        (None, None, True, True),
        (None, "", False, False),
        (2**63 - 1, str(2**63 - 2), False, False),
    ],
)
def test_equality(wanted, output, passes, strictly):
    assert verdict({"equals": wanted}, output).passed is passes
    assert verdict({"equals": wanted, "strict": True}, output).passed is strictly


@pytest.mark.parametrize("expected", [0, False, []])
def test_a_falsy_expectation_is_still_one(expected):
    assert verdict({"equals": "{{ case.expected }}"}, expected, expected=expected).passed


def test_a_reason_shows_where_values_differ():
    assert verdict({"equals": 4}, "5\n").reason == 'expected 4, got "5\\n"'
    reason = verdict({"equals": {"a": {"b": 1, "c": 2}}}, {"a": {"b": 1}}).reason
    assert reason == "expected 2 at a.c, got nothing"
    reason = verdict({"equals": "x" * 500 + "left"}, "x" * 500 + "right").reason
    assert 'xleft", got "…' in reason
    assert reason.endswith('xright"')


def test_a_clipped_reason_holds_no_part_of_a_key():
    register_secret("made-up-key-for-equals-0123456789")
    assert (
        "made-up"
        not in verdict({"equals": 1}, "x" * 85 + "made-up-key-for-equals-0123456789").reason
    )


def test_of_reaches_any_turn_and_into_json_text():
    turns = [{"input": "hi", "output": "hello"}, {"input": "total?", "output": '{"total": [3]}'}]
    assert verdict({"equals": "hello", "of": "turns[0].output"}, turns=turns).passed
    assert verdict({"equals": 3, "of": "turns[-1].output.total[0]"}, turns=turns).passed


@pytest.mark.parametrize("check", [{"equals": None}, {"not_contains": "x"}, {"regex": "^$"}])
@pytest.mark.parametrize("of", ["output.rely", "turns[2].output", "output.rows[*].id"])
def test_a_path_that_finds_nothing_never_passes(check, of):
    result = verdict({**check, "of": of}, {"reply": None})
    assert not result.passed
    assert result.reason.startswith(f"found nothing at {of}")


def test_null_is_something():
    assert verdict({"equals": None, "of": "output.reply"}, {"reply": None}).passed
