"""Apply one check, written as a spec would write it, to evidence that a test makes up."""

import asyncio
from pathlib import Path

import pytest

from failrate.blocks import Where
from failrate.errors import BadInput
from failrate.experiment.case import Case, Evidence
from failrate.experiment.trial import Trial
from failrate.spec.checks import build_checks


def build(entry):
    [check] = build_checks([entry], Where(Path.cwd(), keys=("checks",)))
    return check


def verdict(entry, output=None, *, expected=None, input=None, **evidence):
    check, case = build(entry), Case("c", input, expected)
    check.prepare(case)
    return asyncio.run(check.measure(Evidence(case, output, input=input, **evidence), Trial(case)))


def refusal(entry, expected=None):
    """What the user is told, before any trial."""
    with pytest.raises(BadInput) as refused:
        build(entry).prepare(Case("c", "question", expected))
    return str(refused.value)


def call(tool, **arguments):
    return {"type": "tool_call", "tool": tool, "arguments": arguments}
