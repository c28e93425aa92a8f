import io

import pytest

from failrate.report.terminal.console import make_console
from failrate.report.terminal.release import print_release, print_release_pair
from failrate.report.words.release import money
from support.release import check, summary, trial, trials


def printed(show, *args):
    file = io.StringIO()
    show(make_console(file), *args)
    return [" ".join(line.split()) for line in file.getvalue().splitlines()]


def test_a_plain_run_gets_one_line_or_none():
    assert printed(print_release, summary(trials("a", 3, 4))) == []
    timed = trials("a", 3, 4, duration_s=2, usage={"input_tokens": 1200})
    assert printed(print_release, summary(timed)) == [
        "",
        "Per trial: 2 s at the median, 2 s at p95; 1,200 tokens.",
    ]


def test_high_severity_trials_are_listed_as_inert_text():
    records = trials("[red]\x1b[2J", 0, 40, checks=[check("approval", False, "high")])
    lines = printed(print_release, summary(records))
    assert "Constraint violations 40 of 40 trials (40 high)" in lines
    assert r"trial 1, [red]\x1b[2J: approval: why" in lines
    assert " ".join(lines).endswith(f"also trials {', '.join(map(str, range(11, 41)))}")


def test_a_perturbation_that_did_nothing_shows_no_success_rate():
    records = trials("a", 2, 2) + trials("a", 2, 2, under="p", applied=False)
    assert "Under p changed nothing" in printed(print_release, summary(records))


def test_two_runs_are_set_side_by_side_at_the_same_k():
    baseline = summary(trials("a", 3, 4, usage={"cost": 0.03}))["release"]
    candidate = summary([*trials("a", 2, 2), trial(under="p")])["release"]
    lines = printed(print_release_pair, baseline, candidate)
    assert "Repeated success (pass^2) 50% 100%" in lines
    assert "Cost per accepted task $0.04 unknown" in lines
    assert not any(line.startswith("Recovery") for line in lines)
    assert any(line.startswith("Under p not run 100% success") for line in lines)


@pytest.mark.parametrize(
    ("amount", "currency", "text"),
    [(0, "USD", "$0.00"), (0.00004212, "USD", "$0.0000421"), (1234.5, "EUR", "1,234.50 EUR")],
)
def test_a_small_cost_never_rounds_to_nothing(amount, currency, text):
    assert money(amount, currency) == text
