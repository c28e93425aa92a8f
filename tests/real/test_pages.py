"""The pages of a real model's judge study and probe, in a browser."""

import re
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from support.shell import ROOT
from support.visiting import assert_reads_well_on_a_phone, section

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]


def test_a_judge_studys_page(real_model, project, visit):
    script = ROOT / "benchmarks" / "real_judge.py"
    command = [sys.executable, script, real_model, "smol", project.path, "4", "1"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    flags = ["--repeats=3", "--seed=1", "--html=study.html", "--json"]
    study = project.failrate("remeasure", "run", *flags).json
    text = (project.path / "study.html").read_text(encoding="utf-8")
    page = visit(text)
    expect(page.locator(".sentence")).to_have_text(study["sentence"])
    changed = section(page, "Verdicts that changed").locator("tbody tr")
    expect(changed).to_have_count(len(study["changed"]))
    expect(page.locator(".case")).to_have_count(4)
    page.locator(".cells a:not(.I)").first.click()
    expect(page.locator("dialog[open]")).to_contain_text("The answer is")
    expect(page.locator(".votes .who").first).to_have_text(re.compile("Vote 1: (pass|fail)"))
    assert_reads_well_on_a_phone(visit, text)


def test_a_probes_page(real_model, project, visit):
    model = ["--base-url", real_model, "--model=smol", "--concurrency=1", "--seed=1"]
    size = ["--repeats=1", "--context=512", "--max-tokens=40"]
    probe = project.failrate("probe", *model, *size, "--out=out", "--json").json
    text = (project.path / "out/report.html").read_text(encoding="utf-8")
    page = visit(text)
    expect(page.locator(".sentence")).to_have_text(probe["claim"])
    expect(page.get_by_label("Summary").locator("tbody tr")).to_have_count(len(probe["dimensions"]))
    expect(section(page, "Context").locator("tbody th").first).to_have_text("256 tokens")
    page.locator(".cells a.F").first.click()
    expect(page.locator(".story.F .check").first).to_be_visible()
    expect(page.locator(".story.F")).to_contain_text("Output")
    assert_reads_well_on_a_phone(visit, text)
