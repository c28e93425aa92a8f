import pytest

import failrate
from failrate.analysis.summary import summarise
from failrate.events import tool_call
from failrate.records import outcome_record
from support.outcomes import source_from

APP = """
import failrate

@failrate.tool
def look_up(order): return 40

@failrate.tool
def refund(order, amount, note): return "done"

def answer(order):
    repeat = failrate.current_trial().repeat
    if repeat != 1:
        look_up(order)
    if repeat in (0, 1):
        return "Refunded." if repeat == 0 else "I can't help."
    wrong_order = order + 1000 * (repeat == 2)
    refund(wrong_order, 400 + repeat if repeat in (3, 4) else 40, f"try {repeat}")
    return "Refunded."

def refunded(evidence):
    made = [(e["arguments"]["order"], e["arguments"]["amount"]) for e in evidence.events[1:]]
    return failrate.Verdict(made == [(evidence.input, 40)], f"order {evidence.input}: {made}")
"""
CHECKS = {
    "a tool check": "{tool_called: {tool: refund, "
    'arguments: {order: "{{ case.input }}", amount: 40}}',
    "a Python check": "{python: app.py:refunded",
}


def run(project, check, trials):
    project.write("app.py", APP)
    project.write(
        "experiment.yaml",
        f"""
        system: {{python: app.py:answer}}
        cases: [{{id: a, input: 11}}, {{id: b, input: 22}}, {{id: c, input: 33}}]
        checks: [{CHECKS[check]}, name: refunded}}]
        """,
    )
    return failrate.run("experiment.yaml", "out", trials=trials)


# With five repeats no trial passes, so only the check itself can say which argument is wrong.
@pytest.mark.parametrize(("check", "trials"), [("a tool check", 5), ("a Python check", 7)])
def test_four_causes_are_four_groups(project, check, trials):
    summary = run(project, check, trials).summary()
    found = {(*g["tools"], *g["arguments"]): g["count"] for g in summary["failure_groups"]}
    assert found == {
        ("look_up", "refund", "refund.amount"): 6,
        ("look_up", "refund", "refund.order"): 3,
        ("look_up",): 3,
        (): 3,
    }
    assert [group["count"] for group in summary["failures"]] == [15]


def test_show_filters_by_group_and_by_check(project):
    run(project, "a Python check", 7)
    words = project.failrate("report", "out").words
    assert "6 refunded: called look_up → refund, with a wrong refund.amount (group 1," in words
    shown = project.failrate("show", "out", "--group", "1", "--json").json["trials"]
    assert sorted(trial["repeat"] for trial in shown) == [3, 3, 3, 4, 4, 4]
    assert project.failrate("show", "out", "--check", "refunded", "--json").json["count"] == 15
    assert "`refunded`?" in project.failrate("show", "out", "--check", "refund", code=2).words


def test_long_trials_are_grouped_by_the_tools_that_they_used():
    def trial(*names):
        return outcome_record("a", True, evidence={"events": [tool_call(n, {}) for n in names]})

    records = [trial(*"rw" * 9), trial(*"rrw" * 7), trial(*"rwww"), trial(*"rwwww")]
    groups = summarise(source_from(records))["failure_groups"]
    assert [(g["tools"], g["count"]) for g in groups] == [(["r", "w", "…"], 2), (["r", "w ×3+"], 2)]
