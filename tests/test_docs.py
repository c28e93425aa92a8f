"""The README and the manual: their examples work, their links resolve, and they stay short."""

import re

import pytest

from support.manual import GUIDE, PAGES, README, Reader, examples
from support.shell import ROOT

# test_guide.py follows the other two.
REFERENCE = [page for page in PAGES if page not in (GUIDE, README) and examples(page)]
GENERATED = {"commands.md", "keys.md"}
OLDEST_ACTIONS = {"checkout": 5, "setup-python": 6, "upload-artifact": 6, "download-artifact": 7}


def text_of(page):
    return page.read_text(encoding="utf-8")


def outside_code(page):
    return re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)


def anchors(page):
    """What GitHub makes of the page's headings."""
    headings = re.findall(r"^#+ (.*)", outside_code(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", REFERENCE, ids=lambda page: page.name)
def test_examples_run(page, project):
    (project.path / "examples").symlink_to(ROOT / "examples")
    reader = Reader(project)
    for example in examples(page):
        reader.follow(example)


def test_links_lead_somewhere():
    broken = []
    for page in [*PAGES, ROOT / "benchmarks/README.md", *ROOT.glob("examples/*/README.md")]:
        prose = re.sub(r"`[^`\n]*`", "", outside_code(page))
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert broken == []


def test_the_manual_is_short():
    words = {page: len(text_of(page).split()) for page in PAGES if page.name not in GENERATED}
    assert words[GUIDE] < 5_000
    assert sum(words.values()) < 25_000


def test_workflows_use_current_actions():
    used = re.findall(r"actions/([\w-]+)@v(\d+)", "".join(map(text_of, PAGES)))
    assert {name for name, _ in used} == set(OLDEST_ACTIONS)
    assert [(name, version) for name, version in used if int(version) < OLDEST_ACTIONS[name]] == []
