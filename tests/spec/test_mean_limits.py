import pytest

import failrate
from support.experiments import quick


def run(out, cost=1.0, **spec):
    def system(input):
        failrate.current_trial().usage(cost=cost)
        return "ok"

    return failrate.run(quick(system, cases="abcd", trials=20, **spec), out=out)


@pytest.mark.parametrize(
    ("limit", "outcome"), [("20%", "fail"), (0.2, "fail"), ("150 %", "pass"), (1, "pass")]
)
def test_a_run_and_its_folder_are_held_to_the_limit(tmp_path, limit, outcome):
    gate = {"baseline": str(run(tmp_path / "old").path), "max_increase": {"cost": limit}}
    new = run(tmp_path / "new", 2, gate=gate)
    assert new.decision.outcome == failrate.gate(new.path).outcome == outcome
    assert failrate.compare(tmp_path / "old", new).outcome == outcome


@pytest.mark.parametrize(
    ("gate", "words"),
    [
        ({"max_increase": "20%"}, "must say what it limits"),
        ({"max_increase": {"cost": 20}}, "a percentage or a multiple"),
        ({"max_increase": {"cost": "-5%"}}, "not a limit of 0 or more"),
        ({"max_increase": {"cost": True}}, "not a limit of 0 or more"),
        ({"max_increase": {"costs": "5%"}}, "`cost`"),
        ({"max_score_drop": float("nan")}, "not a limit of 0 or more"),
    ],
)
def test_a_bad_limit_is_refused(tmp_path, gate, words):
    with pytest.raises(failrate.BadInput, match=words):
        run(tmp_path / "out", gate=gate)
