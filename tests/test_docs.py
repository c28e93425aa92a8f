"""The examples in the README and the manual work as they are written.

A page's fenced blocks are taken in order, in one empty folder. `file=NAME` after the language
writes the block to that file; `run` runs it, and `exit=N` is the exit code that it must give.
"""

import re
import subprocess
import sys

import pytest

from support.shell import ROOT, environment

FENCE = re.compile(r"^```(\w+) ((?:file=|run)[^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return FENCE.findall(page.read_text(encoding="utf-8"))


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda p: p.name)
def test_examples_run(page, project):
    (project.path / "examples").symlink_to(ROOT / "examples")
    for language, words, body in examples(page):
        options = dict(word.partition("=")[::2] for word in words.split())
        if "file" in options:
            project.write(options["file"], body)
        if "run" in options:
            program = [sys.executable, "-c"] if language == "python" else ["bash", "-ec"]
            done = subprocess.run(
                [*program, body], env=environment(), capture_output=True, text=True
            )
            assert done.returncode == int(options.get("exit", 0)), body + done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
