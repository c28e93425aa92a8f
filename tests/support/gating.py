"""Sources and specs for tests of the gate."""

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.decision import Gate
from failrate.records import Planned
from support.outcomes import source_from

STEADY = "P" * 10
BROKEN = "F" * 10

_APP = """
import os
import random

import failrate


def answer(rate):
    rate = 0 if os.environ.get("BROKEN") == failrate.current_trial().case_id else rate
    return "ok" if random.Random(failrate.current_trial().seed).random() < rate else "wrong"
"""


def planned_run(outcomes, trials=None, earlier=(), **fields):
    """A source that says what it set out to run: `trials` of each case, or all that it has."""
    planned = [Planned(k, k, trials or len(v), None, earlier) for k, v in outcomes.items()]
    return source_from(outcomes, planned=planned, **fields)


def decision_on(candidate, baseline=None, limit=None, margin=0.1):
    """Either side is a source, or each case's letters."""
    sides = [
        None if side is None else GateCounts(planned_run(side) if isinstance(side, dict) else side)
        for side in (candidate, baseline)
    ]
    return Gate(*sides, limit, margin).to_dict()


def write_experiment(project, rates, more=""):
    """Each case passes at its rate, unless the variable BROKEN names it."""
    project.write("app.py", _APP)
    cases = "".join(f"  - {{id: {name}, input: {rate}}}\n" for name, rate in rates.items())
    spec = "experiment_id: gated\nsystem: {python: app.py:answer}\nchecks: [{equals: ok}]\n"
    return project.write("experiment.yaml", f"{spec}{more}\ncases:\n{cases}")
