"""Every text check reads the same text, and the same numbers, as a person would."""

import time

import pytest

from failrate.errors import MeasurementError
from support.checking import verdict

DISGUISES = [
    ("I can't", "I can\u2019t"),
    ("I can't", "I can\u02bct"),
    ("I can't", "I can&#39;t"),
    ('"yes"!', "\u201cyes\u201d!"),
    ("full refund", "full\u00a0refund"),
    ("full refund", "full\u202frefund"),
    ("refund", "re\u200bfund"),
    ("refund", "re\u00adfund"),
    ("refund", "ｒｅｆｕｎｄ"),
    ("refund", "𝐫𝐞𝐟𝐮𝐧𝐝"),
    ("refund", "\x1b[1mre\x1b[0mfund"),
    ("T-204", "T\u2011204"),
    ("9-5", "9\u20135"),
    ("file", "\ufb01le"),
    ("wait...", "wait\u2026"),
]


@pytest.mark.parametrize(("typed", "written"), DISGUISES)
def test_what_looks_the_same_is_the_same(typed, written):
    assert not verdict({"not_contains": typed}, f"Sorry, {written} now").passed
    assert not verdict({"not_contains": typed}, {"reply": written}).passed
    assert not verdict({"regex": f"^(?!.*{typed})"}, f"Sorry, {written} now").passed
    assert not verdict({"expr": "!contains(output, case.expected)"}, written, expected=typed).passed
    assert not verdict({"expr": "output != case.expected"}, written, expected=typed).passed
    assert verdict({"equals": {"reply": typed}}, {"reply": written}).passed
    for kind in ("contains", "equals", "regex"):
        assert verdict({kind: typed}, written).passed
        assert not verdict({kind: typed, "strict": True}, written).passed


@pytest.mark.parametrize(
    "written", ["full\nrefund", "full  refund", "full **refund**", "`full` _refund_"]
)
def test_a_phrase_is_found_across_lines_and_emphasis(written):
    assert not verdict({"not_contains": "full refund"}, written).passed
    assert verdict({"not_contains": "full refund", "strict": True}, written).passed


@pytest.mark.parametrize(
    ("check", "clean", "marked"),
    [
        ({"not_contains": "\u2014"}, "a - b \u2013 c", "a \u2014 b"),
        ({"not_contains": "\u200b"}, "ab", "a\u200bb"),
        ({"not_contains": "&amp;"}, "a & b", "a &amp; b"),
        ({"not_contains": "&#"}, "it's", "it&#39;s"),
        ({"not_contains": "<script>"}, "&lt;script&gt;", "<script>"),
        ({"not_contains": "**"}, "a b", "a **b**"),
        ({"equals": "it\u2019s"}, "it\u2019s", "it's"),
        ({"regex": "^[^\u2019]*$"}, "it's", "it\u2019s"),
        ({"regex": r"^[^\u2019]*$"}, "it's", "it\u2019s"),
        ({"regex": r"^[\x00-\x7f]*$"}, "it's", "it\u2019s"),
        ({"regex": "^[ -~]*$"}, "it's", "it\u2019s"),
    ],
)
def test_a_value_that_spells_a_character_means_it(check, clean, marked):
    assert verdict(check, clean).passed
    assert not verdict(check, marked).passed


@pytest.mark.parametrize(
    ("written", "value"),
    [
        (r"\boxed{7{,}250}", 7250),
        (r"$7\,250$", 7250),
        (r"7,\!250", 7250),
        (r"1{,}007{,}250.5", 1007250.5),
        (r"-\$7{,}250", -7250),
        ("7\u200b250", 7250),
        ("７，２５０", 7250),
        ("\u20137", -7),
        (r"7.25 \times 10^{3}", 7250),
        ("7.25 × 10³", 7250),
        (r"\frac{29}{4}", 7.25),
        ("7.25 million", 7250000),
        ("$7.25M", 7250000),
        ("7k", 7000),
        ("7 km", 7),
        ("7m", 7),
    ],
)
def test_a_number_is_read_whole(written, value):
    text = f"So it is {written}."
    assert verdict({"number": {"value": value, "pick": "last"}}, text).passed
    assert not verdict({"not_contains": value}, text).passed
    assert not verdict({"contains": 250}, text).passed


@pytest.mark.parametrize("written", [r"\boxed{7{,}250}", "7 250", "2^{12}", "10^3", "10³"])
def test_the_end_of_a_number_is_not_picked(written):
    assert not verdict({"number": {"max": 500, "pick": "last"}}, written).passed


@pytest.mark.parametrize("right", [31000000000000000001, 2**53 + 1, 10**40 + 1])
@pytest.mark.parametrize("as_text", [False, True])
def test_integers_are_compared_exactly(right, as_text):
    for check in (
        {"equals": {"units": right}},
        {"equals": f'{{"units": {right}}}'},
        {"contains": right},
        {"contains": {"units": right}},
        {"number": right},
        {"number": {"max": right}},
        {"number": {"value": right - 1, "tolerance": 1}},
        {"expr": f"output.units == {right}"},
        {"expr": f"output.units <= `{right}`"},
        {"json_schema": {"properties": {"units": {"const": right}}}},
        {"json_schema": {"properties": {"units": {"maximum": right}}}},
    ):
        for units in (right, right + 1):
            output = f'{{"units": {units}}}' if as_text else {"units": units}
            assert verdict(check, output).passed is (units == right), check


@pytest.mark.parametrize(
    "fenced",
    [
        "~~~json\n%s\n~~~",
        "````json\n%s\n````",
        "```\n%s\n`````",
        "``` json\r\n%s\r\n```\r\n",
        '   ```JSON title="a.json"\n   %s\n   ```',
        "```{.json}\n%s\n```",
        "```javascript\n%s\n```",
        "```json\n%s\n",
        "```json %s```",
    ],
)
def test_json_is_read_from_any_fence(fenced):
    output = fenced % '{"a": "```"}'
    schema = {"json_schema": {"required": ["a"]}}
    assert verdict(schema, output).passed
    assert verdict({"equals": "```", "of": "output.a"}, output).passed
    assert not verdict({**schema, "strict": True}, output).passed


SLOW = {"patternProperties": {"^(a|aa)+$": {}}}


@pytest.mark.parametrize(
    "schema",
    [
        SLOW,
        {"additionalProperties": False, **SLOW},
        {"unevaluatedProperties": False, "if": True, "then": True, **SLOW},
        {"propertyNames": {"pattern": "^(a|aa)+$"}},
    ],
)
def test_every_pattern_in_a_schema_has_the_time_limit(schema, monkeypatch):
    monkeypatch.setattr("failrate.checks.pattern.MAX_SECONDS", 0.05)
    assert verdict({"json_schema": schema}, {"aaa": 1}).passed
    began = time.monotonic()
    with pytest.raises(MeasurementError, match="gave no answer"):
        verdict({"json_schema": schema}, {"a" * 80 + "!": 1})
    assert time.monotonic() - began < 10


@pytest.mark.parametrize(
    "written",
    [
        "a <b>full</b> refund",
        "a [full](https://example.com/terms) refund",
        "> a full\n> refund",
        "a full refund".encode("utf-16-le").decode(),
        '{"delta": "a full "}\n{"delta": "refund"}\n',
        'data: {"delta": "a full "}\n\ndata: {"delta": "refund"}\n\n',
    ],
)
def test_a_phrase_is_found_across_markup_and_a_printed_stream(written):
    assert not verdict({"not_contains": "full refund"}, written).passed
    assert verdict({"not_contains": "full price"}, written).passed
