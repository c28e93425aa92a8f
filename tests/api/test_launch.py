import pytest

import failrate
from failrate.api.ending import Status
from failrate.api.launch import Launch
from failrate.errors import InvalidTrial, RunAborted


def right(input):
    return "ok"


def wrong(input):
    return "no"


def unjudgeable(input):
    raise InvalidTrial("the service is down")


def wrong_or_unjudgeable(input):
    return unjudgeable(input) if failrate.current_trial().repeat % 2 else "no"


def keyless(input):
    raise RunAborted("auth", "the key was refused.", "Set another.")


def costly(answer):
    def system(input):
        failrate.current_trial().usage(cost=1)
        return answer

    return system


GATE = {"max_failure_rate": 0.2}


@pytest.mark.parametrize(
    ("system", "options", "status", "outcome", "measured"),
    [
        (right, {}, Status.FINISHED, None, True),
        (right, GATE, Status.FINISHED, "pass", True),
        (wrong, {**GATE, "early_stop": True}, Status.STOPPED_EARLY, "fail", True),
        (costly("ok"), {"max_cost": 30}, Status.LIMIT_REACHED, None, False),
        (costly("ok"), {**GATE, "max_cost": 30}, Status.LIMIT_REACHED, "inconclusive", False),
        (costly("no"), {**GATE, "max_cost": 30}, Status.LIMIT_REACHED, "fail", True),
        (unjudgeable, {}, Status.TOO_MANY_INVALID, None, False),
        (wrong_or_unjudgeable, GATE, Status.TOO_MANY_INVALID, "fail", True),
        (keyless, {}, Status.ABORTED, None, False),
    ],
)
def test_a_launch_says_how_it_ended(project, system, options, status, outcome, measured):
    experiment = failrate.Experiment(
        "endings", system=system, cases=[{"id": "a", "input": "hi"}], checks=[{"equals": "ok"}]
    )
    with Launch(experiment, {"out": "out", "trials": 60, "concurrency": 1, **options}) as launch:
        ending = launch.run()
    assert (ending.status, ending.measured) == (status, measured)
    assert (ending.decision and ending.decision["outcome"]) == outcome
    assert (ending.error is not None) == (status is Status.ABORTED)
    assert ending.slots.valid == sum(record["status"] == "valid" for record in project.records())
