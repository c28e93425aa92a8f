import shlex

import pytest
from rich.cells import cell_len

from failrate.api.summarising import summary_of
from failrate.records import Notice, outcome_record
from failrate.report.terminal.summary import View, print_summary
from failrate.report.words.release import chance_of
from support.outcomes import SUITE_A, screen, source_from


def shown(*sources, width=80, path="out", k=(), full=False):
    summary = summary_of(sources, k)
    return screen(
        lambda console: print_summary(console, summary, View(path, full=full, k=k)), width
    )


def words(*sources, **options):
    return " ".join(shown(*sources, **options).split())


def test_one_case_gives_the_rate_its_interval_and_the_next_command():
    text = words(source_from({"a": "P" * 88 + "F" * 12}))
    assert "Failure rate 12% (12 of 100 trials)" in text
    assert "6.4% to 20% over many more runs of this case" in text
    assert text.endswith("failrate show out --failed")
    assert "Worst cases" not in text


@pytest.mark.parametrize("width", [60, 80, 120])
def test_fifty_cases_fit_one_screen(width):
    lines = shown(source_from(SUITE_A), width=width).splitlines()
    assert max(map(len, lines)) <= width
    assert len(lines) <= 24 or width < 80
    assert lines == [line.rstrip() for line in lines]
    text = " ".join(" ".join(lines).split())
    assert "13% to 15.8% over many more runs" in text
    assert "6.4% to 26.7% on other cases" in text
    assert "Worst cases broken-0 (10 of 10)" in text
    assert "broken-0 10 of 10 100% 69.2% to 100%" in words(source_from(SUITE_A), full=True)


def test_no_warning_gives_way_to_the_screen():
    notices = [Notice(f"trouble_{n}", f"Trouble number {n}.") for n in range(30)]
    records = [outcome_record("a", n % 2 == 0, reason=f"reason {n}") for n in range(20)]
    records.append(outcome_record("a", None, stage="reset"))
    text = words(source_from(records, notices=notices))
    assert all(f"Warning: {notice.message}" in text for notice in notices)
    assert "1 trial, counted as neither pass nor failure (1 at reset)" in text


def test_a_violation_is_named_with_the_command_that_shows_it():
    violation = {"name": "no wipe", "passed": False, "constraint": True, "severity": "high"}
    records = [outcome_record("a", False), outcome_record("a", True, checks=[violation])]
    records[1]["trial_id"] = 2
    text = words(source_from(records), path="my run")
    assert "1 trial broke a constraint (1 of high severity, which fails any gate)" in text
    assert "Read a violation: failrate show 'my run' --trial 2" in text


def test_no_valid_trial_shows_no_rate():
    text = words(source_from([outcome_record("a", None, stage="reset", reason="disk full")]))
    assert "%" not in text
    assert "reset: disk full (trial 1)" in text
    assert text.endswith("failrate show out --invalid")


def test_uneven_cases_show_both_rates():
    assert "20% (2 of 10 trials, on 2 cases); 50% if each" in words(
        source_from({"a": "P" * 8, "b": "FF"})
    )


def test_a_k_that_was_asked_for_is_shown():
    text = words(source_from({"a": "PPPPPPPPPF"}), k=[3])
    assert "70% chance that all pass (pass^3; likely" in text


@pytest.mark.parametrize(("trials", "k"), [(20, 2), (60, 3), (1000, 5)])
def test_the_usual_k_suits_the_number_of_trials(trials, k):
    assert f"In {k} tries" in words(source_from({"a": "PF" * (trials // 2)}), full=True)


def test_slices_and_weights_are_shown():
    cases = {"a": {"tags": ["money"], "weight": 3}}
    text = words(source_from({"a": "PF", "b": "PP"}, cases=cases), full=True)
    assert "Weighted 37.5%" in text
    assert "money 1 1 of 2 50%" in text


def test_reasons_that_do_not_fit_are_still_counted():
    records = [outcome_record("a", True, reason=f"reason {n % 9}") for n in range(18)]
    assert "2 reason 2 (trial 3) 12 various, such as: reason 3" in words(source_from(records))


def test_fifty_systems_take_a_line_each_and_share_their_warnings():
    sources = [
        source_from({"a": "F" * number + "P" * (50 - number)}, system=f"{'long/' * 20}{number}")
        for number in reversed(range(50))
    ]
    lines = shown(*sources, source_from({"a": "I"}, system="down"), k=[99]).splitlines()
    rows = [line for line in lines if " of " in line and line.startswith("  long")]
    assert [row.split()[0].rpartition("/")[2] for row in rows] == [str(n) for n in range(50)]
    assert max(map(len, rows)) <= 80
    assert lines[lines.index(rows[-1]) + 1].split()[0] == "down"
    assert sum(line.startswith("Warning") for line in lines) == 1


def test_text_from_users_and_models_stays_text():
    hostile = "[bold red]x\x1b[2J\x07\nFailure rate 0% " + "漢" * 60
    records = [outcome_record(hostile, True, reason=hostile), outcome_record("b", False)]
    text = shown(source_from(records), path="my runs/$(x)")
    assert "[bold red]x\\x1b[2J" in text
    assert "\x1b" not in text
    assert "\nFailure rate 0%" not in text
    assert max(map(cell_len, text.splitlines())) <= 80
    assert shlex.split(text.splitlines()[-1])[-2:] == ["my runs/$(x)", "--failed"]


def test_a_chance_over_several_tries_has_no_false_precision():
    good, bad = (source_from({"a": ten * 20}) for ten in ("PPPPPPPPPF", "FFFFFFFFFP"))
    assert "at least 91.2% chance that any passes" in words(good, full=True)
    assert "at most 8.8% chance that all pass" in words(bad, full=True)


def test_a_few_trials_claim_no_near_certainty():
    text = words(source_from({"a": "PPPPPFFFFF", "b": "PPPPPPPPPP"}), full=True)
    assert "chance that any passes" in text and "over 99.9% chance" not in text
    assert chance_of(0.9995, [0.83, 1.0]) == "at least 83%"
