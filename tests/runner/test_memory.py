"""A finished trial, which holds its output, is freed without waiting for the garbage collector."""

import gc
import weakref

import failrate
from failrate.experiment.trial import CURRENT
from support.experiments import quick


def test_finished_trials_are_in_no_reference_cycle(project):
    trials, alive = [], []

    async def system(input):
        alive.append(sum(trial() is not None for trial in trials))
        trials.append(weakref.ref(CURRENT.get()))
        return "ok"

    gc.disable()
    try:
        failrate.run(quick(system, trials=30), "out", concurrency=1)
    finally:
        gc.enable()
    assert len(alive) == 30
    assert max(alive) <= 2
