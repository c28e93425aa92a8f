import base64
import hashlib
import subprocess
import sys

import pytest
from statsmodels.stats.proportion import proportion_confint

import failrate
from failrate.analysis.judges.calibration import Label, calibrate_source
from failrate.api.summarising import summary_of
from failrate.probes import score
from failrate.records import Notice, Planned, Record, outcome_record
from failrate.redaction import register_secret
from failrate.report.html.pages import calibration_page, comparison_page, notebook_view, run_page
from support.judging import judge, passing_in_ten, run_of
from support.mock_llm import MockLLM
from support.outcomes import SUITE_A, source_from
from support.pages import MARKUP, Parsed, page_of, refunds
from support.shell import ROOT, SHARED, needs_shared


def links_lead_to_trials(page):
    links = [href[1:] for href in page.all("a", "href") if "trial-" in href]
    return links and set(links) <= set(page.trials)


def test_the_top_gives_the_counts_the_interval_and_the_warnings():
    notices = [Notice("drift", "The model changed.")]
    text = Parsed(page_of({"a": "F" * 5 + "P" * 15 + "II"}, notices=notices)).text
    low, high = proportion_confint(5, 20, method="beta")
    assert "25% of trials failed" in text and "15 passed 5 failed 2 invalid" in text
    assert f"many more runs of this case? {low:.1%} to {high:.1%}" in text
    assert "other cases like it? One case can't tell" in text
    assert "Warning. The model changed." in text


@pytest.mark.parametrize("planned", [(), [Planned("a", "a", 3)]])
@pytest.mark.parametrize("trials", [{"a": "III"}, []])
def test_without_a_valid_trial_there_is_no_rate(trials, planned):
    text = Parsed(page_of(trials, planned=planned, ordered=True)).text
    assert "No valid trial" in text and "of trials failed" not in text


def test_the_policy_allows_the_inlined_code_and_nothing_else():
    page = Parsed(page_of(refunds({"a": "PFI"}), ordered=True))
    policy = dict(
        part.strip().partition(" ")[::2] for part in page.all("meta", "content")[0].split(";")
    )
    assert policy["default-src"] == "'none'"
    for directive, kind in (("script-src", "module"), ("style-src", "style")):
        digest = base64.b64encode(hashlib.sha256(page.code[kind].encode()).digest()).decode()
        assert policy[directive] == f"'sha256-{digest}'"
    assert all(href.startswith("#") for href in page.all("a", "href"))
    assert not any({"src", "style"} & set(attributes) for _, attributes in page.elements)


def test_a_key_is_masked_even_where_text_is_cut():
    register_secret(key := "sk-made-up-for-a-page-qwzx")
    trials = [outcome_record(key * 30, True, reason=key * 99, evidence={"output": key * 50_000})]
    page = page_of(trials, cases={key * 30: {"tags": [key * 9], "input": key * 9}}, system=key * 9)
    assert "sk-made" not in page and "qwzx" not in page and "[redacted]" in page


def test_a_lone_surrogate_and_deep_nesting_cost_no_page():
    deep = []
    for _ in range(400):
        deep = [deep]
    trials = [outcome_record("a", True, evidence={"output": out}) for out in ("x\ud83d", deep)]
    found = Parsed(page_of(trials, path="bad\udc80name")).trials
    assert found["trial-1"]["output"] == "x\\ud83d" and "trial-2" in found


def test_every_plot_of_the_calendar_example_is_drawn(tmp_path):
    run = failrate.run(
        ROOT / "examples/calendar/hasty.yaml", out=tmp_path / "out", trials=5, seed=1
    )
    text = (run.path / "report.html").read_text(encoding="utf-8")
    page = Parsed(text)
    for title in (
        "Under perturbation",
        "Why trials failed",
        "Trying more than once",
        "In order of execution",
        "Latency",
        "Cost A trial cost",
        "Release table",
        "How it was run",
    ):
        assert title in page.text
    assert len(page.trials) == 75 and links_lead_to_trials(page)
    assert str(ROOT / "examples") not in text


def test_a_comparison_puts_what_got_worse_before_what_was_always_bad():
    before = source_from({"broken": "F" * 20, "fell": "P" * 20, "gone": "PP"})
    after = source_from({"broken": "F" * 20, "fell": "FFFP" * 5, "new": "PP"}, path="new")
    page = Parsed(comparison_page(before, after, failrate.compare(before, after).to_dict()))
    assert [row["case"] for row in page.grids[0]["rows"]] == ["fell", "gone", "broken", "new"]
    assert "The gate failed" in page.text and "fell regressed 0 of 20 15 of 20" in page.text
    assert "gone missing" in page.text and links_lead_to_trials(page)


@pytest.mark.parametrize(
    ("letters", "title"),
    [("P" * 99, "The gate passed"), ("F" * 9, "The gate failed"), ("PP", "The gate can't decide")],
)
def test_a_limits_outcome_comes_before_the_rate(letters, title):
    source = source_from({"a": letters})
    text = Parsed(
        comparison_page(None, source, failrate.gate(source, max_failure_rate=0.1).to_dict())
    ).text
    assert text.index(title) < text.index("of trials failed")


def test_systems_are_ranked_and_only_the_first_are_shown_in_full():
    sources = [
        source_from({"a": "F" * n + "P" * (60 - n)}, system=f"s{n}") for n in range(55, 0, -1)
    ]
    page = Parsed(run_page(sources, summary_of(sources)))
    assert [grid["sides"][0]["label"] for grid in page.grids] == [f"s{n}" for n in range(1, 51)]
    assert "s55 55 of 60" in page.text and "The first 50 are shown in full" in page.text
    assert (
        page.trials["system-2-trial-2"]["failed"] and not page.trials["system-1-trial-2"]["failed"]
    )


def test_a_judge_study_shows_both_reasons_and_the_new_verdicts(project):
    with MockLLM(passing_in_ten({"vague": 5})) as mock:
        run_of("out", {"clear": "fine", "vague": "ok"})
        project.write("new.yaml", str({"checks": [judge(mock)]}))
        project.failrate("remeasure", "out", "--spec=new.yaml", "--repeats=10", "--html=study.html")
    page = Parsed((project.path / "study.html").read_text(encoding="utf-8"))
    for words in (
        "1 now passing",
        "Passed 5 of 10",
        "vague cites the policy",
        "vague is an upsell",
    ):
        assert words in page.text
    clear = next(trial for trial in page.trials.values() if trial["case_id"] == "clear")
    assert clear["failed"] is False and links_lead_to_trials(page)


def test_calibrate_writes_its_page_even_when_it_refuses_a_corrected_rate(project):
    run_of("out", {"a": "ok", "b": "no"})
    project.write("labels.csv", "trial_id,label\n1,pass\n2,pass\n")
    project.failrate("calibrate", "out", "--labels=labels.csv", "--html=page.html", code=2)
    assert (
        "No corrected failure rate" in Parsed((project.path / "page.html").read_text("utf-8")).text
    )


def test_a_calibration_links_to_its_disagreements():
    source = source_from({"a": "FP" * 300})
    labels = {number: Label(number % 2 == 1, None) for number in range(1, 60)}
    labels[600] = Label(True, "the total is wrong")
    page = Parsed(calibration_page(source, calibrate_source(source, labels)))
    assert "1 disagreement" in page.text and "the total is wrong" in page.text
    assert "trial-600" in page.trials and links_lead_to_trials(page)


def test_a_probe_leaves_its_own_page(tmp_path):
    score(lambda messages, tools: "hi", context=1024, repeats=1, out=tmp_path / "out")
    page = Parsed((tmp_path / "out/report.html").read_text(encoding="utf-8"))
    for words in ("needs heavy scaffolding", "tool_call 0/15", "256 tokens start not recalled"):
        assert words in page.text
    assert len(page.grids[0]["rows"]) == 45


def test_the_notebook_view_is_a_fragment_with_nothing_to_leak():
    source = source_from({**SUITE_A, MARKUP: "F" * 11})
    view = Parsed(
        failrate.Run([source], failrate.gate(source, max_failure_rate=0.01))._repr_html_()
    )
    assert {tag for tag, _ in view.elements} <= {
        "div",
        "p",
        "strong",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    }
    assert "The gate failed" in view.text and "failed 83 of 511 valid trials" in view.text
    assert MARKUP[:60] in view.text


def test_the_notebook_view_lists_systems():
    sources = [source_from({"a": "II"}, system="down"), source_from({"a": "PF"}, system="up")]
    text = Parsed(notebook_view(sources, summary_of(sources), None)).text
    assert text.index("up 1 of 2") < text.index("down 0 of 0")


def test_a_comparison_keeps_each_runs_caveats():
    cases = {"a": {"weight": 3}, "b": {"weight": 1}}
    before = source_from({"a": "PP", "b": "PP"})
    after = source_from({"a": "PPI", "b": "FF"}, path="new", cases=cases)
    text = Parsed(comparison_page(before, after, failrate.compare(before, after).to_dict())).text
    assert "2 of all 4 valid trials failed; 1 invalid" in text and "25% fail in the mix" in text


def test_every_score_is_on_the_page():
    checks = [{"name": f"s{n}", "passed": True, "score": 0.5} for n in range(20)]
    source = source_from([outcome_record("a", False, checks=checks)] * 3)
    for baseline in (None, source):
        decision = failrate.gate(source, baseline=baseline, max_failure_rate=0.9).to_dict()
        text = Parsed(comparison_page(baseline, source, decision)).text
        assert "0.5 from s19" in text and "--json" not in text
    assert "score: s19" in text


def test_rows_columns_and_plots_with_nothing_to_say_are_left_out():
    text = Parsed(page_of({"a": "PPP", "b": "PPP"}, ordered=True)).text
    assert "Not measured: constraint violations, recovery and cost per accepted task." in text
    for absent in ("invalid", "Invalid", "not measured", "In order of execution"):
        assert absent not in text


def test_a_list_past_its_limit_says_how_long_it_is():
    notices = [Notice("outage", f"Outage {n}.") for n in range(501)]
    text = Parsed(page_of({"a": "P"}, notices=notices)).text
    assert "Outage 499." in text and "This lists the first 500 of 501." in text


@needs_shared
def test_a_tau2_trial_has_its_expected_calls():
    run = failrate.load(SHARED / "data/tau2/airline-grok-3-4x4.json")
    trials = Parsed(run_page(run.sources, run.summary())).trials.values()
    trial = next(trial for trial in trials if trial["case_id"] == "11")
    (call,) = trial["expected_calls"]
    assert call.startswith('update_reservation_flights(reservation_id="GV1N64"')
    assert trial["expected"] == {"outputs": ["5244"]}


def test_a_page_needs_no_heavy_import():
    code = "import sys, failrate.report.html.pages\n"
    code += "print({'rich', 'jinja2', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_conditions_that_share_a_case_and_trials_that_share_a_number_stay_apart():
    trials = [
        Record(outcome_record("a", failed), condition_id=condition, trial_id=1)
        for condition, failed in (("cold", False), ("hot", True))
    ]
    page = Parsed(page_of(trials))
    lines = [row["lines"][0] for row in page.grids[0]["rows"]]
    assert [(line["failed"], line["cells"]) for line in lines] == [
        ("1 of 1", "F1-2"),
        ("0 of 1", "P1"),
    ]
    assert page.trials["trial-1-2"]["failed"] and not page.trials["trial-1"]["failed"]
