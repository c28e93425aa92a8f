"""Each case's input says which of its repeats fail."""

import os

import failrate


def answer(failing):
    trial = failrate.current_trial()
    fails = trial.repeat in failing or os.environ.get("BROKEN") == trial.case_id
    return "wrong" if fails else "ok"
