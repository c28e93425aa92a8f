import pytest
from playwright.sync_api import expect

import failrate
from failrate.api.summarising import summary_of
from failrate.records import Record, outcome_record
from failrate.report.html.pages import comparison_page, run_page
from support.outcomes import source_from
from support.pages import MARKUP, page_of, refunds
from support.shell import SHARED, needs_shared

expect.set_options(timeout=30_000)

SHOP = {"steady": "PPPP", "late": "PFPF", "gift": "FFFF", "down": "II"}
TAGS = {"late": {"tags": ["money"]}, "steady": {"tags": ["money", "easy"]}}


def shop():
    return page_of(refunds(SHOP), cases=TAGS, ordered=True)


def listed(page):
    return page.locator(".case .name strong")


def headings(page):
    return page.locator("dialog[open] h3")


def test_the_grid_is_searched_and_filtered(visit):
    page = visit(shop())
    expect(listed(page)).to_have_text(["gift", "late", "down", "steady"])
    page.get_by_label("Tag").select_option("money")
    expect(listed(page)).to_have_text(["late", "steady"])
    page.get_by_label("State").select_option(label="Flaky: passed and failed (1)")
    expect(listed(page)).to_have_text(["late"])
    page.get_by_label("Search cases").fill("GIF")
    expect(page.get_by_role("status")).to_have_text("No case matches.")
    for menu in ("Tag", "State"):
        page.get_by_label(menu).select_option(index=0)
    expect(listed(page)).to_have_text(["gift"])


def test_a_cell_opens_its_trial_beside_a_pass_and_the_link_can_be_shared(visit):
    page = visit(shop())
    page.get_by_label("Trial 6, failed").click()
    expect(headings(page)).to_have_text(["Trial 6 failed", "Trial 5 passed"])
    failed = page.locator(".story").first
    for words in (
        "Please refund late",
        "Let me look that up.",
        "it refunded too much",
        "1000 → 600",
    ):
        expect(failed).to_contain_text(words)
    expect(failed.locator(".step:has(.differs)")).to_contain_text("refund(amount=400)")

    other = page.context.new_page()
    other.goto(page.url)
    expect(headings(other)).to_have_text(["Trial 6 failed", "Trial 5 passed"])
    page.go_back()
    expect(headings(page)).to_have_count(0)
    page.get_by_role("link", name="Read a failed trial").click()
    expect(headings(page)).to_have_text(["Trial 6 failed", "Trial 5 passed"])


def test_it_works_by_keyboard(visit):
    page = visit(shop())
    page.get_by_label("Tag").focus()
    for key in ("Tab", "ArrowRight", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(headings(page).first).to_have_text("Trial 6 failed")
    page.keyboard.press("ArrowRight")
    expect(headings(page).first).to_have_text("Trial 8 failed")
    assert page.url.endswith("#trial-8")
    page.keyboard.press("Escape")
    expect(page.get_by_label("Trial 6, failed")).to_be_focused()
    expect(page).to_have_url(page.url.partition("#")[0])
    page.keyboard.press("Enter")
    expect(headings(page).first).to_have_text("Trial 6 failed")


def test_markup_stays_text_everywhere(visit):
    event = {"type": "tool_call", "tool": MARKUP, "arguments": {MARKUP: MARKUP}, "error": MARKUP}
    votes = [{"verdict": MARKUP, "reason": MARKUP, "reply": MARKUP}]
    check = {"name": MARKUP, "passed": False, "reason": MARKUP, "details": {"votes": votes}}
    evidence = {"input": MARKUP, "output": f"{MARKUP}\u202e", "events": [event], MARKUP: MARKUP}
    trials = [
        outcome_record(MARKUP, True, checks=[check], evidence=evidence),
        outcome_record("__proto__", None, stage=MARKUP, reason=MARKUP),
    ]
    names = dict.fromkeys(("experiment_id", "system", "path"), MARKUP)
    page = visit(page_of(trials, cases={MARKUP: {"tags": [MARKUP], "input": MARKUP}}, **names))
    expect(listed(page)).to_have_text([MARKUP, "__proto__"])
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_label("Trial 1, failed").click()
    expect(page.locator(".value").nth(1)).to_have_text(MARKUP)
    expect(page.locator("dialog")).to_contain_text(f"{MARKUP}\\u202e")
    assert page.locator("img, #planted").count() == 0
    assert page.evaluate("window.ran") is None


def test_odd_evidence_is_shown_as_it_was_recorded(visit):
    odd = [
        {"output": {"id": 2**63 + 1}, "events": [None, 3, [], {"type": "tool_call"}], "turns": 5},
        {"output": None, "events": "none", "changes": [1, {"path": [2]}], "before": 0},
        {"turns": [{"input": "hello", "output": "hi"}, {"input": "bye", "output": "so long"}]},
    ]
    trials = [outcome_record("a", True, evidence=evidence, error="broke") for evidence in odd]
    trials.append(Record(condition_id="a", status="valid", measurement={"failure": True}))
    page = visit(page_of(trials), "#trial-1")
    for words in ("9223372036854775809", "(none)", "so long", "No reason was recorded."):
        expect(page.locator("dialog[open]")).to_contain_text(words)
        page.keyboard.press("ArrowRight")


def test_a_trial_that_is_not_in_the_sample_gives_the_command_that_reads_it(visit):
    page = visit(page_of({"a": "P" * 300}, path="my runs/a"), "#trial-250")
    expect(page.locator("dialog")).to_contain_text("failrate show 'my runs/a' --trial 250")


def test_a_failure_late_in_a_long_row_is_two_clicks_away(visit):
    page = visit(page_of({"a": "P" * 300 + "F"}))
    page.get_by_role("button", name="Show 1 worth reading").click()
    page.get_by_label("Trial 301, failed").click()
    expect(headings(page).first).to_have_text("Trial 301 failed")


def test_a_regression_is_read_beside_the_baselines_pass(visit):
    before = source_from(refunds({"same": "PFPF", "worse": "P" * 12}))
    after = source_from(refunds({"same": "PFPF", "worse": "F" * 12}), path="new")
    page = visit(comparison_page(before, after, failrate.compare(before, after).to_dict()))
    expect(page.locator(".verdict h2")).to_have_text("The gate failed")
    page.get_by_role("link", name="Read a failed trial").click()
    expect(page.locator("dialog h2")).to_have_text("Case worse")
    expect(page.locator(".story.P header")).to_contain_text("Baseline")


def test_systems_keep_their_own_trials(visit):
    sources = [
        source_from(refunds({"a": letters}), system=name)
        for name, letters in (("weak", "FF"), ("strong", "PF"))
    ]
    page = visit(run_page(sources, summary_of(sources)))
    page.get_by_role("link", name="weak").click()
    page.locator("details[open]").get_by_label("Trial 1, failed").click()
    expect(page.locator(".story header")).to_contain_text("weak")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_nothing_spills_off_a_phone(visit, scheme):
    trials = refunds({**SHOP, "x" * 200: "PF" * 30})
    phone = {"viewport": {"width": 360, "height": 700}, "color_scheme": scheme}
    page = visit(page_of(trials, ordered=True), **phone)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.get_by_label("Trial 16, failed").click()
    assert page.locator("dialog[open]").evaluate("dialog => dialog.scrollWidth") <= 360


def test_the_figures_and_worst_cases_read_without_scripts(visit):
    page = visit(shop(), java_script_enabled=False)
    expect(page.locator(".rate")).to_have_text("50% of trials failed")
    expect(page.locator(".stand-in tbody th")).to_have_text(["gift", "late", "down", "steady"])


@needs_shared
def test_a_real_benchmarks_conversations_open(visit):
    run = failrate.load(SHARED / "data/tau-bench/gpt-4o-airline.json")
    page = visit(run_page(run.sources, run.summary()))
    page.get_by_role("button", name="Show more").click()
    expect(page.locator(".cells a:not(.absent)")).to_have_count(200)
    page.get_by_label("Trial 1, failed").click()
    expect(page.locator("dialog")).to_contain_text('get_user_details(user_id="mia_li_3668")')
