import pytest

from support.checking import build, call, refusal, verdict

EVIDENCE = {
    "output": '{"ok": true, "n": 1, "flags": [true, false], "none": null}',
    "before": {"balance": 100, "rows": {"1": {"id": 1, "who": "O'Hara"}}},
    "after": {"balance": 100, "dispute": "T-1", "rows": {"1": {"id": 1, "who": "O'Hara"}}},
    "events": [call("refund", amount=5)],
    "expected": "O'Hara",
    "input": {"row": 1, "hostile": "x' || 'a` || `true"},
}


@pytest.mark.parametrize(
    "expression",
    [
        "before.balance == after.balance",
        "after.balance == `100`",
        "after.balance > 99.5 and output.ok == true",
        'after.dispute == "T-1"',
        "before.dispute != after.dispute",
        "before.dispute == null && output.none == `null`",
        "!output.error",
        "events[*].error == `[]` && after.rows[?id == 2].who == `[]`",
        "output.absent == 'x' || output.n == 1",
        "length(events[?tool == 'refund' && arguments.amount < 10]) == 1",
        "after.rows.1.who == case.expected",
        "after.rows[0].id == 1",
        "after.rows[?who == '{{ case.expected }}'] | [0].id == {{ input.row }}",
        "after.rows.{{ case.input.row }}.id == `{{ case.input.row }}`",
        "contains(keys(after), 'dispute')",
    ],
)
def test_true(expression):
    assert verdict({"expr": expression}, **EVIDENCE).passed


@pytest.mark.parametrize(
    ("expression", "reason"),
    [
        (
            "before.balanse == after.balanse",
            "before.balanse is missing, and after.balanse is missing",
        ),
        ("output.absent == output.none", "output.absent is missing, and output.none is null"),
        ("output.status != 'error'", "output.status is missing"),
        ("output.status != case.expected", "output.status is missing"),
        ("events[?tool == 'pay'] | [0].result != 'no'", "events[…] | [0].result is missing"),
        ("[output.n] == [case.expected]", "[output.n] is [1], and [case.expected] is"),
        ("before.rows[*].woh == after.rows.*.woh", "before.rows[…].woh is missing"),
        ("before.rows[?id == '1'] == after.rows[?id == '1']", "neither filter matches"),
        ("!output.ok", "output.ok is true"),
        ("!(after.debt > 0)", "after.debt is missing"),
        ("output.okay == true", "output.okay is missing"),
        ("output.n == true", "output.n is 1"),
        ("after.balance < 50", "after.balance is 100"),
        ('length(events[?tool == "refund"]) == 0', "length(events[…]) is 1"),
        ("length(events[?tool == 'other'])", "length(events[…]) is 0"),
        ("output.flags", "output.flags is [true,false]"),
        ("length(after.disputes) == 0", "length(after.disputes) can't be worked out"),
        ("!(after.dispute > 3)", 'after.dispute is "T-1"'),
        ("after.dispute == '{{ input.hostile }}'", 'after.dispute is "T-1"'),
    ],
)
def test_not_true(expression, reason):
    result = verdict({"expr": expression}, **EVIDENCE)
    assert not result.passed
    assert result.reason.startswith(reason)


def test_the_output_is_compared_as_equals_compares_it_and_the_state_exactly():
    assert verdict({"expr": "output == case.expected"}, "4\n", expected=4).passed
    assert not verdict({"expr": "output != 'no'"}, "no\n").passed
    assert not verdict({"expr": "before == after"}, before="a\n", after="a").passed


def test_of_gives_the_starting_point():
    assert verdict({"expr": "balance == 100", "of": "after"}, **EVIDENCE).passed
    assert verdict({"expr": "n == 1", "of": "output"}, **EVIDENCE).passed


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        ("ouput.n == 1", "Did you mean `output`"),
        ("output == expected", "case.expected"),
        ("output == yes", "Write text as 'text'"),
        ("output.n = 1", "isn't valid JMESPath"),
        ("lenght(output) > 1", "Did you mean `length`"),
        ("length(output, 1)", "takes 1"),
        ("true", "reads no evidence"),
        ("length(@) > 1", "reads no evidence"),
        ("", "isn't valid JMESPath"),
        (True, "in quotes"),
    ],
)
def test_refusals(expression, words):
    assert words in refusal({"expr": expression})


@pytest.mark.parametrize("expected", [None, ""])
def test_a_case_with_nothing_expected_is_refused_unless_allowed_for(expected):
    assert "Give that case" in refusal({"expr": "contains(output, case.expected)"}, expected)
    assert verdict({"expr": "!case.expected || output == case.expected"}, expected=expected).passed


def test_it_knows_what_it_reads():
    assert build({"expr": "before.output == after.output"}).reads == {"state"}
    assert build({"expr": "events[?output] || output"}).reads == {"events", "output"}
