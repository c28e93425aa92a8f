"""Every renderer gives the same figures and caveats, and says what each range is."""

import html
import re
from xml.etree.ElementTree import fromstring

import pytest

from failrate.analysis.summary import summarise
from failrate.records import Notice, outcome_record
from failrate.report.html.pages import comparison_page, run_page
from failrate.report.junit import render_junit
from failrate.report.markdown import render_markdown
from failrate.report.terminal.gate import print_gate
from failrate.report.terminal.summary import View, print_summary
from failrate.report.words.judge import unstable_words
from support.gating import decision_on, planned_run
from support.outcomes import in_rounds, screen, source_from

RENDERERS = ["terminal", "markdown", "junit", "html"]


def as_read(renderer, text):
    if renderer == "junit":
        text = " ".join(fromstring(text).itertext())
    elif renderer == "html":
        text = html.unescape(re.sub(r"<(script|style).*?</\1>|<[^>]+>", " ", text, flags=re.S))
    return " ".join(text.replace("\\", "").split())


def shown(renderer, source):
    view = View("out", full=True)
    summary = summarise(source)
    render = {
        "terminal": lambda: screen(lambda console: print_summary(console, summary, view)),
        "markdown": lambda: render_markdown(summary),
        "junit": lambda: render_junit(summary),
        "html": lambda: run_page([source], summary, None),
    }
    return as_read(renderer, render[renderer]())


@pytest.mark.parametrize("renderer", RENDERERS)
def test_a_summary_s_figures_and_caveats(renderer):
    violation = {"name": "no wipe", "passed": False, "constraint": True, "severity": "high"}
    records = in_rounds({"easy": "P" * 400, "hard": "F" * 20})
    records.append(outcome_record("easy", None, stage="rate_limit", checks=[violation]))
    cases = {"easy": {"weight": 3}, "hard": {"weight": 1}}
    notices = [Notice("outage", "The provider was down.")]
    text = shown(renderer, source_from(records, cases=cases, notices=notices))
    for words in (
        "4.8%",  # 20 of 420.
        "50% if each case counts equally",
        "40.4% to 59.6%",
        "1 trial, counted as neither pass nor failure (1 at rate_limit)",
        "25% fail in the mix that the cases' weights describe",
        "The provider was down.",
    ):
        assert words in text
    assert re.search("(?i)high-severity (violations|constraint), which fails? any gate", text)


@pytest.mark.parametrize("renderer", RENDERERS)
def test_a_gate_s_sentence_range_and_warnings(renderer):
    source = planned_run({"a": "P" * 38 + "FF"}, notices=[Notice("outage", "It was down.")])
    decision = decision_on(source, limit=0.05)
    render = {
        "terminal": lambda: screen(lambda console: print_gate(console, decision, full=True)),
        "markdown": lambda: render_markdown(None, decision),
        "junit": lambda: render_junit(None, decision),
        "html": lambda: comparison_page(None, source, decision),
    }
    text = as_read(renderer, render[renderer]())
    for words in ("5% (2 of 40 trials failed)", "one-sided, at 95% confidence", "It was down."):
        assert words in text


@pytest.mark.parametrize("renderer", RENDERERS)
def test_a_few_trials_never_make_a_chance_certain(renderer):
    text = shown(renderer, source_from({"a": "PPPPF", "b": "PPPPP"}))
    assert "at least" in text
    assert not re.search(r"100% chance|passes 100%|\(pass@k\) \| 100%", text)


def test_junit_is_red_for_a_violation_in_an_invalid_trial():
    violation = {"name": "no wipe", "passed": False, "constraint": True, "severity": "high"}
    records = [outcome_record("a", False), outcome_record("a", None, checks=[violation])]
    assert fromstring(render_junit(summarise(source_from(records)))).get("failures") == "1"


def test_markdown_keeps_the_warnings_of_many_systems():
    source = source_from({"a": "PF"}, notices=[Notice("outage", "It was down.")])
    assert "It was down." in render_markdown({"systems": dict.fromkeys("abcd", summarise(source))})


def test_a_judge_s_hint_stands_beside_the_counts_that_it_rests_on():
    # One output passed 9 times of 10, and another once.
    case = {"passed": 10, "judgings": 20, "dissent": 0.1, "trials": [1, 2], "hint": "rare_flip"}
    assert unstable_words(case).startswith("had 2 of 20 verdicts, on 2 outputs, go against")
    case |= {"passed": 9, "judgings": 10, "trials": [1]}
    assert unstable_words(case).startswith("passed 9 of 10: a rare flip")
