"""The README and the manual: their examples work, their links resolve, and they stay short."""

import re

import pytest

from support.manual import GUIDE, PAGES, Reader, examples
from support.shell import ROOT

REFERENCE = [page for page in PAGES if page != GUIDE]  # test_guide.py follows the guide.


@pytest.mark.parametrize("page", [*filter(examples, REFERENCE)], ids=lambda page: page.name)
def test_examples_run(page, project):
    (project.path / "examples").symlink_to(ROOT / "examples")
    reader = Reader(project)
    for example in examples(page):
        reader.follow(example)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_guide_is_short():
    assert len(GUIDE.read_text(encoding="utf-8").split()) < 5_000
