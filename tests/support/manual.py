"""Read the README and the manual, and carry out their examples.

A page's fenced blocks are taken in order, in one folder. Words after the language say what to do:

    file=NAME   write the block to that file
    run         run it; `exit=N` is the exit code that it must give
    output      the last block that ran must have printed this; `...` stands for any text
"""

import re
import subprocess
import sys
from dataclasses import dataclass

from support.shell import ROOT, environment

README = ROOT / "README.md"
GUIDE = ROOT / "docs" / "guide.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]

_FENCE = re.compile(r"^```(\w+) ((?:file=|run|output)[^\n]*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


@dataclass
class Example:
    language: str
    options: dict
    body: str


def examples(page):
    return [
        Example(language, dict(word.partition("=")[::2] for word in words.split()), body)
        for language, words, body in _FENCE.findall(page.read_text(encoding="utf-8"))
    ]


class Reader:
    """Does what examples say, in the working directory."""

    def __init__(self, project, **env):
        self.project = project
        self.env = env
        self.printed = ""

    def follow(self, example):
        if "file" in example.options:
            self.project.write(example.options["file"], example.body)
        if "run" in example.options:
            self.run(example.body, example.language, int(example.options.get("exit", 0)))
        if "output" in example.options:
            parts = [re.escape(" ".join(part.split())) for part in example.body.split("...")]
            shown = re.search(".*".join(parts), " ".join(self.printed.split()))
            assert shown, f"The page shows:\n{example.body}\nbut it printed:\n{self.printed}"

    def run(self, code, language="sh", exit=0):
        program = [sys.executable, "-c"] if language == "python" else ["bash", "-ec"]
        done = subprocess.run(
            [*program, code], env=environment(**self.env), capture_output=True, encoding="utf-8"
        )
        assert done.returncode == exit, code + done.stdout + done.stderr
        self.printed = done.stdout
