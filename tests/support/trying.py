"""Run a small experiment in this process, from the working folder, and read its records."""

import tempfile

import failrate
from support.experiments import as_cases


def records_of(*, cases=("go",), trials=1, timeout=60, isolation="none", concurrency=None, **parts):
    parts.setdefault("checks", [{"not_contains": "never said"}])
    trial = {"target_trials": trials, "timeout": timeout, "step_timeout": 60}
    experiment = failrate.Experiment(cases=as_cases(cases), trial=trial, **parts)
    with tempfile.TemporaryDirectory() as folder:
        run = failrate.run(experiment, out=folder, isolation=isolation, concurrency=concurrency)
        return list(run.records)


def reasons_of(records):
    """Each case's reasons for failing; None stands for a pass."""
    assert {record["status"] for record in records} == {"valid"}, records
    reasons = {}
    for record in records:
        reasons.setdefault(record["case_id"], set()).add(record["measurement"]["reason"])
    return reasons
