"""What the output of well-known test runners says beyond their exit code."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from failrate.programs.running import Finished

_TOOLS = ("unittest", "pytest", "nose2", "tox", "nox", "coverage", "mypy", "ruff", "flake8")
"""Python modules that judge code, and so aren't what a system was asked to write."""

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_UNITTEST = re.compile(r"^Ran (\d+) tests? in .*\n\s*(?:OK(?: \(skipped=(\d+))?)?", re.M)
_PYTEST_ENDED = re.compile(r"\d+ (passed|skipped|xfailed|xpassed|deselected)|\[100%\]")
_NONE_RAN = re.compile(
    r"^[= ]*(no tests ran|(\d+ (skipped|deselected|warnings?),? )+)\s*in [\d.]+s"  # pytest
    r"|^[#ℹ] pass 0$"  # node --test
    r"|^\s*0 passing \(|^No tests? (files )?found"  # Mocha; Jest and Vitest
    r"|^test result: ok\. 0 passed|\[no test(s to run| files)\]$",  # Cargo; Go
    re.M,
)
_SOME_RAN = re.compile(r"\b[1-9]\d* pass(ed|ing)\b|^[#ℹ] pass [1-9]|^ok\s.*[^\]\n]$", re.M)
_FAILED_TEST = re.compile(r"^(?:FAIL: |ERROR: |FAILED [^(]|not ok \d|--- FAIL: ).*", re.M)
_NOT_FOUND = re.compile(r": ['‘]?([\w.+-]+)['’]?: (?:command not found|not found|No such file)")


def tool_module(words: Sequence[str]) -> str | None:
    """The test runner or linter that `python -m` runs, if the command does that."""
    found = re.search(r"\bpython[\d.]*(?:\.exe)? (?:-\w+ )*-m (\w+)", " ".join(words))
    return found[1] if found and found[1] in _TOOLS else None


def why_untested(words: Sequence[str], finished: Finished) -> str | None:
    """Why a command that exited with 0 tested nothing, if its output shows that."""
    text = _text(finished)
    counts = [int(ran) - int(skipped or 0) for ran, skipped in _UNITTEST.findall(text)]
    if any(count > 0 for count in counts):
        return None
    if (counts or _NONE_RAN.search(text)) and not _SOME_RAN.search(text):
        return "no test ran"
    # Only a runner that is called directly is sure to have its output here.
    name = os.path.basename(words[0])
    runner = tool_module(words) if name.startswith("python") else name
    ended = {"unittest": counts, "pytest": finished.cut or _PYTEST_ENDED.search(text)}
    return None if ended.get(runner or "", True) else f"{runner} ended before it gave a result"


def first_failure(finished: Finished) -> str | None:
    """The line that names the first test that failed."""
    found = _FAILED_TEST.search(_text(finished))
    return found[0] if found else None


def missing_program(words: Sequence[str], finished: Finished) -> str | None:
    """The program that the command names and a shell, `env` or `python -m` couldn't find."""
    last = finished.errors.strip().rpartition("\n")[2]
    if (module := tool_module(words)) and last.endswith(f": No module named {module}"):
        return module
    found = _NOT_FOUND.search(last) if finished.code == 127 else None
    return found[1] if found and found[1] in re.split(r"[\s;&|()]+", " ".join(words)) else None


def _text(finished: Finished) -> str:
    return _COLOUR.sub("", f"{finished.output[-1_000_000:]}\n{finished.errors}").replace("\r", "")
