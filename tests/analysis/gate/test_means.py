import json
import xml.etree.ElementTree as ET

import pytest

import failrate
from failrate import BadInput
from failrate.api.gate import exit_code
from failrate.exporters.baseline import baseline_of, baseline_text
from failrate.records import outcome_record
from failrate.report.html.pages import comparison_page
from failrate.report.junit import render_junit
from failrate.report.markdown import render_markdown
from failrate.report.terminal.gate import print_gate
from support.gating import decision_on
from support.outcomes import screen, source_from, warning_codes

COST = {"max_increase": {"cost": 0.2}}


def run(times=1.0, gate=None, *, score=0.8, unpriced=lambda case, repeat: False, crashes=0, **spec):
    """Ten cases of 20 trials, whose mean cost is `times` 5.5 cents."""
    records = []
    for case in range(10):
        for repeat in range(20):
            cost = times * (case + 1) / 100 * (0.9, 1.1)[repeat % 2]
            check = {"name": "tone", "passed": True, "score": score and score + repeat % 2 / 10}
            keys = {"usage": {} if unpriced(case, repeat) else {"cost": cost}, "checks": [check]}
            if crashed := case == 0 and repeat < crashes:
                keys = {"error": {"kind": "error", "message": "boom"}}
            records.append(outcome_record(f"c{case}", crashed, repeat=repeat, duration_s=2, **keys))
    return source_from(records, manifest={"spec": {"gate": gate or {}, **spec}})


def row(decision, quantity):
    return next(row for row in decision["means"] if row["quantity"] == quantity)


def saved(path, source, edit=lambda document: None):
    document = baseline_of(source)
    edit(document)
    path.write_bytes(baseline_text(document))
    return failrate.load(path).sources[0]


def test_without_a_limit_five_times_the_cost_is_reported_and_passes():
    decision = decision_on(run(5), run())
    cost = row(decision, "cost")
    assert (decision["outcome"], cost["outcome"], cost["confidence"]) == ("pass", None, 0.95)
    assert (cost["baseline"], cost["candidate"], cost["change"]) == pytest.approx((0.055, 0.275, 4))
    assert 3.7 < cost["interval"][0] < 4 < cost["interval"][1] < 4.3
    assert [row["quantity"] for row in decision["means"]] == ["cost", "duration", "score"]


@pytest.mark.parametrize(
    ("times", "outcome"), [(0.5, "pass"), (1.2, "pass"), (1.21, "pass"), (1.3, "fail")]
)
def test_a_limit_fails_only_when_it_is_shown_to_be_exceeded(times, outcome):
    assert decision_on(run(times, COST), run())["outcome"] == outcome


@pytest.mark.parametrize(("score", "outcome"), [(0.9, "pass"), (0.75, "pass"), (0.7, "fail")])
def test_a_score_drop(score, outcome):
    decision = decision_on(run(gate={"max_score_drop": 0.05}, score=score), run())
    assert decision["outcome"] == outcome
    assert row(decision, "score")["change"] == pytest.approx(score - 0.8)


def test_the_limits_share_five_percent():
    gate = {"max_increase": {"cost": 0.2, "duration": 0}, "max_score_drop": 0}
    decision = decision_on(run(gate=gate), run())
    assert decision["outcome"] == "pass"
    assert [row["confidence"] for row in decision["means"]] == pytest.approx([1 - 0.1 / 3] * 3)


@pytest.mark.parametrize(
    ("candidate", "words"),
    [
        (run(gate={"max_increase": {"tokens": 0.2}}), "neither run has any tokens"),
        (run(gate=COST, unpriced=lambda *_: True), "the candidate has no cost"),
        (run(gate=COST, unpriced=lambda _, n: n % 2), "100 of the candidate's 200 trials gave no"),
        (run(gate=COST, unpriced=lambda case, _: case == 9), "(all those of c9)"),
        (run(gate=COST, prices={"currency": "EUR"}), "in USD and the candidate's in EUR"),
        (run(gate={"max_score_drop": 0.1}, score=None), 'the candidate has no score of "tone"'),
    ],
)
def test_what_was_not_measured_never_passes(candidate, words):
    decision = decision_on(candidate, run())
    assert words in decision["sentence"]
    assert exit_code(decision, allow_inconclusive=True) == 3


@pytest.mark.parametrize("gap", [{"crashes": 1}, {"unpriced": lambda *slot: slot == (3, 3)}])
def test_a_small_gap_is_a_warning(gap):
    decision = decision_on(run(gate=COST, **gap), run())
    assert decision["outcome"] == "pass"
    assert "partly_measured" in warning_codes(decision)


def test_a_limit_with_no_baseline_says_that_it_was_not_applied():
    assert "limit_needs_baseline" in warning_codes(decision_on(run(gate=COST), limit=0.1))


def test_a_baseline_file_gives_the_figures_of_its_run(tmp_path):
    baseline, candidate = run(crashes=3), run(1.37, COST)
    file = saved(tmp_path / "b.json", baseline)
    assert decision_on(candidate, file)["means"] == decision_on(candidate, baseline)["means"]
    assert baseline_of(file)["means"] == baseline_of(baseline)["means"]


def test_another_cost_changes_one_line_of_a_baseline_file():
    old, new = (baseline_text(baseline_of(run(times))).splitlines() for times in (1, 2))
    assert sum(a != b for a, b in zip(old, new, strict=True)) == 1


def test_an_older_baseline_file_says_what_it_lacks(tmp_path):
    file = saved(tmp_path / "b.json", run(), lambda document: document.pop("means"))
    assert decision_on(run(), file)["outcome"] == "pass"
    decision = decision_on(run(gate=COST), file)
    assert decision["outcome"] == "inconclusive"
    assert "the baseline file has no cost. Make the baseline file again" in decision["sentence"]


@pytest.mark.parametrize("cells", [[0, 1, 0], [2, -1, 0], [2, "x", 0], [2, 1], None, [2, 1e200, 0]])
def test_damaged_means_are_refused(tmp_path, cells):
    with pytest.raises(BadInput, match="`cost` of `c1` isn't"):
        saved(tmp_path / "b.json", run(), lambda file: file["means"]["cost"].update(c1=cells))


def test_every_format_shows_the_change():
    baseline, candidate = run(), run(2, COST)
    decision = decision_on(candidate, baseline)
    json.dumps(decision, allow_nan=False)
    junit = render_junit(decision=decision)
    for text in (
        screen(lambda console: print_gate(console, decision)),
        render_markdown(decision=decision),
        comparison_page(baseline, candidate, decision),
        junit,
    ):
        assert all(words in text for words in ("0.055", "0.11", "+100%", "score: tone"))
    failed = [t.get("name") for t in ET.fromstring(junit).iter("testcase") if t.findall("failure")]
    assert failed == ["gate", "cost rises by at most 20%"]


def test_imported_scores_are_summarised_and_gated_by_a_flag(project):
    for name, base in (("old.csv", 0.9), ("new.csv", 0.7)):
        rows = [f"c{case},{base + n % 2 / 20}" for case in range(10) for n in range(10)]
        project.write(name, "\n".join(["case_id,score", *rows]))
    old, new = (
        failrate.load(project.path / name, threshold=0.5) for name in ("old.csv", "new.csv")
    )
    assert new.summary().scores == {"score": {"mean": 0.725, "trials": 100, "cases": 10}}
    assert failrate.compare(old, new)
    assert failrate.gate(new, old, max_score_drop=0.3)
    flags = "--threshold", "0.5", "--max-score-drop", "0.1"
    result = project.failrate("compare", "old.csv", "new.csv", *flags, code=1)
    assert "changed by -0.2" in result.words
    with pytest.raises(BadInput, match="needs a baseline"):
        failrate.gate(new, max_failure_rate=0.1, max_increase={"cost": "20%"})
