import re

import pytest
from playwright.sync_api import expect

import failrate
from failrate.api.summarising import summary_of
from failrate.records import Record, outcome_record
from failrate.report.html.pages import comparison_page, run_page
from support.outcomes import source_from
from support.pages import MARKUP, page_of, refunds
from support.shell import SHARED, needs_shared
from support.visiting import PHONE, headings, listed, section

SHOP = {"steady": "PPPP", "late": "PFPF", "gift": "FFFF", "down": "II"}
TAGS = {"late": {"tags": ["money"]}, "steady": {"tags": ["money", "easy"]}}


def shop():
    return page_of(refunds(SHOP), cases=TAGS, ordered=True)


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
    other.close()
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
    page = visit(page_of(trials, ordered=True), **PHONE)
    page.emulate_media(color_scheme=scheme)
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
    expect(section(page, "Expected tool calls")).to_contain_text(
        'book_reservation(user_id="mia_li_3668", origin="JFK"'
    )


def compared(before, after, **fields):
    old, new = source_from(before, path="old", **fields), source_from(after, path="new")
    return comparison_page(old, new, failrate.compare(old, new).to_dict())


def perturbed(case, failed, **evidence):
    record = outcome_record(case, failed, evidence=evidence)
    perturbation = {"id": "typos", "kind": "typos", "applied": True}
    return Record(record, condition_id=f"{case}@typos", perturbation=perturbation)


def violation(case, severity="high"):
    check = {"name": "no wipe", "passed": False, "constraint": True, "severity": severity}
    return outcome_record(case, True, checks=[{**check, "reason": "it wiped the table"}])


def test_a_comparison_leads_with_before_and_now_though_the_plain_rate_improved(visit):
    def trials(plain, typos):
        records = [outcome_record("a", letter == "F") for letter in plain]
        return records + [perturbed("a", letter == "F") for letter in typos]

    page = visit(compared(trials("F" * 4 + "P" * 16, "P" * 20), trials("P" * 20, "F" * 20)))
    before, now = page.locator("main > :first-child .before-and-now > div").all()
    expect(before).to_have_text(re.compile(r"Before \(baseline\)10% failedold4 of all 40"))
    expect(now).to_have_text(re.compile(r"Now \(candidate\)50% failednew20 of all 40"))
    expect(page.locator(".rate")).to_have_count(2)
    expect(section(page, "What got worse").locator("tbody th")).to_have_text(["a@typos regressed"])


def test_a_baseline_file_has_counts_and_no_trials(visit, project):
    project.write("old.csv", "case,passed\n" + "a,true\n" * 9 + "a,false\n")
    project.failrate("export", "old.csv", "--out", "baseline.json")
    (old,), new = failrate.load("baseline.json").sources, source_from(refunds({"a": "F" * 10}))
    decision = failrate.compare(old, new).to_dict()
    for text in (comparison_page(old, new, decision), run_page([new], summary_of([new]), decision)):
        page = visit(text, "#baseline-trial-1")
        before = page.locator(".case .line").first
        expect(before).to_contain_text("Beforecounts only1 of 10")
        expect(page.locator(".before-and-now .rate")).to_have_text(["10% failed", "100% failed"])
        assert page.locator("dialog[open], [href^='#baseline']").count() == 0
        page.get_by_role("link", name="Read a failure").click()
        expect(headings(page)).to_have_text(["Trial 1 failed"])


def test_a_table_of_counts_has_no_trials_either(visit, project):
    run = failrate.load(project.write("counts.csv", "case,passed,total\na,7,10\nb,9,10\n"))
    page = visit(run_page(run.sources, run.summary()), "#trial-1")
    expect(page.locator(".case .failed")).to_have_text(["3 of 10", "1 of 10"])
    assert page.locator("dialog[open], main a").count() == 0


def test_a_violation_is_told_apart_and_is_the_failure_to_read(visit):
    ordinary = [outcome_record(case, True) for case in "a" * 6 + "b" * 7]
    after = [*ordinary, violation("a"), violation("c", "low")]
    page = visit(compared({"a": "P" * 7, "b": "P" * 7, "c": "P"}, after))
    page.get_by_role("row", name="violation").get_by_role("link", name="Read a failure").click()
    expect(page.locator(".story").first).to_contain_text("it wiped the table")
    page.keyboard.press("Escape")
    page.get_by_label("State").select_option("Violated a constraint")
    expect(listed(page)).to_have_text(["a", "c"])
    page.get_by_label("State").select_option("Violated a high-severity constraint")
    expect(listed(page)).to_have_text(["a"])
    sign = "square => getComputedStyle(square, '::before').content"
    assert (
        page.get_by_label("Trial 14, failed, violated a high-severity constraint").evaluate(sign)
        == '"!"'
    )
    assert page.get_by_label("Trial 6, failed").evaluate(sign) == '"✕"'


def test_every_regression_and_violation_can_be_reached(visit):
    names = [f"case-{n}" for n in range(35)]
    after = [outcome_record(name, True) for name in names for _ in range(11)]
    after += [*map(violation, names[:9]), *[outcome_record("same", False)] * 12]
    after = [Record(record, trial_id=number) for number, record in enumerate(after, 1)]
    text = compared(dict.fromkeys([*names, "same"], "P" * 12), after)
    assert "--json" not in text
    page = visit(text)
    for part, items, shown, total in (
        (section(page, "What got worse"), "tbody tr:visible", 12, 35),
        (page.locator(".danger"), "li:visible", 3, 9),
    ):
        expect(part.locator(items)).to_have_count(shown)
        part.get_by_text(f"Show all {total}").click()
        expect(part.locator(items)).to_have_count(total)
    page.get_by_label("State").select_option(label="Regressed (35)")
    expect(page.get_by_role("status")).to_have_text("Showing 20 of 35 that match")
    page.locator(".danger a").last.click()
    expect(page.locator("dialog h2")).to_have_text("Case case-8")


def test_a_case_missing_from_the_candidate_has_a_row_that_says_not_run(visit):
    page = visit(compared({"kept": "PP", "gone": "PF"}, {"kept": "PP"}))
    lines = page.locator(".case", has_text="gone").locator(".line")
    expect(lines).to_contain_text(["1 of 2", "Nownot run"])
    expect(section(page, "Cases")).not_to_contain_text("sample")


def test_a_large_run_says_what_it_leaves_out_and_keeps_a_plain_pass(visit):
    trials = [outcome_record(f"case-{n}", n < 3000) for n in range(3001)]
    trials += [outcome_record("odd", False, evidence={"output": "fine"})]
    page = visit(page_of([*trials, perturbed("odd", True), perturbed("odd", True)], path="out"))
    page.get_by_label("Search cases").fill("case-3000")
    expect(page.get_by_role("status")).to_contain_text("That case isn't on this page")
    expect(page.get_by_role("status")).to_contain_text("failrate show out --case")
    page.get_by_label("Search cases").fill("odd")
    page.get_by_label("Trial 3003, failed").click()
    expect(headings(page)).to_have_text(["Trial 3003 failed", "Trial 3002 passed"])
    expect(page.locator(".story.P header")).to_contain_text("with no perturbation")


def test_back_leaves_after_close_and_a_reload_keeps_the_filter(visit):
    start = visit(page_of({"a": "P"})).url
    page = visit(shop())
    here = page.url
    page.get_by_label("Tag").select_option("money")
    page.get_by_label("Search cases").fill("lat")
    for reload in (False, True):
        page.get_by_label("Trial 6, failed").click()
        page.get_by_role("button", name="Next").click()
        if reload:
            page.reload()
        page.get_by_role("button", name="Close").click()
        expect(page).to_have_url(here)
    page.reload()
    expect(listed(page)).to_have_text(["late"])
    expect(page.get_by_label("Tag")).to_have_value("money")
    page.go_back()
    expect(page).to_have_url(start)


def test_the_first_call_that_differs_goes_by_names_and_arguments(visit):
    def trial(failed, ticket, opening, amount):
        events = [
            {"type": "tool_call", "tool": "open", "arguments": opening, "result": {"id": ticket}},
            {"type": "tool_call", "tool": "pay", "arguments": {"amount": amount}},
        ]
        return outcome_record("a", failed, evidence={"events": events})

    trials = [trial(True, "T-1", {"x": 1, "y": 2}, 9), trial(False, "T-2", {"y": 2, "x": 1}, 5)]
    page = visit(page_of(trials), "#trial-1")
    marked = page.locator(".step:has(.differs) pre")
    expect(marked).to_have_text(["pay(amount=9)", "pay(amount=5)"])


def long_trial():
    said = [
        {"type": "message", "role": "user", "content": f"{'so ' * 400}end {n}"} for n in range(9)
    ]
    name = "tests/test_refunds.py::" * 9
    trial = outcome_record(name, True, evidence={"events": said}, printed="a print")
    return page_of([trial], experiment_id=name)


def test_a_long_id_leaves_a_phones_screen_to_the_trial(visit):
    page = visit(long_trial(), **PHONE)
    assert page.locator("h1").bounding_box()["height"] < 70
    page.get_by_label("Trial 1, failed").click()
    assert page.locator(".toolbar").bounding_box()["height"] < 105
    expect(page.locator(".story header")).to_contain_text("tests/test_refunds.py::" * 9)


@pytest.mark.parametrize("screen", [{}, PHONE])
def test_shift_tab_never_hides_the_focus_under_the_toolbar(visit, screen):
    page = visit(long_trial(), "#trial-1", **screen)
    page.locator("dialog summary").first.focus()
    for _ in range(9):
        page.keyboard.press("Shift+Tab")
        focus, bar = (page.locator(each).bounding_box() for each in (":focus", ".toolbar"))
        assert focus["y"] >= bar["y"] + bar["height"]


def test_paper_gets_whole_values_and_open_folds(visit):
    page = visit(long_trial(), "#trial-1")
    assert "end 8" not in page.locator("dialog").inner_text()
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    printed = page.locator("dialog").inner_text()
    assert "end 8" in printed and "a print" in printed and "Show all" not in printed
