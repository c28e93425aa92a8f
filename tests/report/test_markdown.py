from markdown_it import MarkdownIt

from failrate.analysis.summary import summarise
from failrate.report.markdown import render_markdown
from support.gating import BROKEN, STEADY, decision_on
from support.outcomes import SUITE_A, source_from

HOSTILE = "a|b `c` <img src=x> [d](http://e) *f* _g_ @all &lt; \\ ~~h~~ \x1b[31m\n# i"


def cells(markdown):
    """The inline parts of each paragraph and cell, as a CommonMark parser with tables sees them."""
    tokens = MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(markdown)
    return [token.children for token in tokens if token.type == "inline"]


def texts(markdown):
    return ["".join(part.content for part in cell) for cell in cells(markdown)]


def test_a_chance_over_several_tries_claims_no_more_digits_than_it_has():
    markdown = render_markdown(summarise(source_from({"a": "PF" * 50})))
    assert "likely 78.4% to over 99.9%" in " ".join(texts(markdown))
    assert "over 99.9%" not in texts(markdown)  # Its range for ten tries starts at 69%.


def test_a_decision_leads_with_its_outcome_and_lists_the_regressed_case_first():
    decision = decision_on(SUITE_A | {"six": BROKEN, "steady-7": BROKEN}, SUITE_A)
    found = texts(render_markdown(decision=decision))
    assert "fail" in found[0]
    assert found[1] == decision["sentence"]
    row = found.index("steady-7")
    assert found[row : row + 5] == ["steady-7", "0 of 10", "10 of 10", "regressed", "six"]


def test_a_summary_holds_the_claim_and_both_intervals():
    summary = summarise(source_from(SUITE_A))
    found = texts(render_markdown(summary))
    assert {summary["claim"], "14.4%", "13% to 15.8%", "6.4% to 26.7%"} <= set(found)
    assert "two" in texts(render_markdown({"systems": {"one": summary, "two": summary}}))


def test_a_case_id_stays_text():
    source = source_from({HOSTILE: BROKEN, "snake_case": BROKEN}, experiment_id=HOSTILE)
    decision = decision_on(source, {HOSTILE: STEADY, "snake_case": STEADY})
    markdown = render_markdown(summarise(source), decision)
    assert {part.type for cell in cells(markdown) for part in cell} == {"text"}
    shown = HOSTILE.replace("\x1b", "\\x1b").replace("\n", " ").replace("@", "@\u2060")
    assert shown in texts(markdown)
    assert "| snake_case |" in markdown


def test_a_huge_suite_still_fits_in_a_comment():
    names = [f"{'long-name-' * 40}{number}" for number in range(500)]
    source = source_from(dict.fromkeys(names, "FFF"))
    decision = decision_on(source, dict.fromkeys(names, "PPP"))
    assert len(render_markdown(summarise(source), decision)) < 65_536
