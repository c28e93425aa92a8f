import asyncio
import signal
import time

import pytest

import failrate
from failrate.checks.builtin import BuiltIn
from support.experiments import outcomes, quick, wait_until

AGENT = """
    import asyncio, pathlib, time
    import failrate

    def blocking(input):
        pathlib.Path(__file__).with_name(input).touch()
        for _ in range(10):
            time.sleep({"healthy": 0.05, "hangs": 30}[input])
        return "ok"

    async def on_the_loop(input):
        return blocking(input)

    def sleeps(input):
        time.sleep(float(input))
        return "ok" if float(input) else "slow to check"
"""


@pytest.mark.parametrize(
    ("function", "isolation", "cases"),
    [("blocking", "process", ["healthy", "hangs"]), ("on_the_loop", "none", ["healthy"])],
)
def test_ctrl_z_times_out_no_healthy_trial(project, function, isolation, cases):
    project.write("agent.py", AGENT)
    project.write(
        "experiment.yaml",
        f"""
        cases: {[{"id": case, "input": case} for case in cases]}
        trial: {{target_trials: 1, timeout: 1.5}}
        system: {{python: "agent.py:{function}"}}
        checks: [{{equals: ok}}]
        """,
    )
    with project.start("run", "--out", "out", "--isolation", isolation) as running:
        wait_until((project.path / "healthy").exists)
        running.send_signal(signal.SIGSTOP)
        time.sleep(2)
        running.send_signal(signal.SIGCONT)
        assert "paused" in running.communicate()[0]
    assert outcomes(project.records()) == {(case, 0): case == "hangs" for case in cases}


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_slow_check_times_out_no_other_trial(project, monkeypatch, isolation):
    plain = BuiltIn.measure

    async def measure(check, evidence, trial):
        time.sleep(0 if evidence.output == "ok" else 2)
        return await plain(check, evidence, trial)

    monkeypatch.setattr(BuiltIn, "measure", measure)
    project.write("sleeper.py", AGENT)
    # Only a worker can time a trial that ran past its timeout while the loop was blocked.
    cases = ["0", "0.5", "1.5" if isolation == "process" else "9"]
    checks = [{"contains": "o"}]
    experiment = quick("sleeper.py:sleeps", cases=cases, checks=checks, trial={"timeout": 1})
    failrate.run(experiment, trials=1, isolation=isolation, out="out")
    assert outcomes(project.records()) == {(case, 0): float(case) > 1 for case in cases}


def test_a_trial_that_blocks_the_loop_from_a_task_of_its_own_is_still_late(project):
    async def block():
        time.sleep(0.8)

    async def agent(input):
        await asyncio.gather(block())
        return "ok"

    failrate.run(quick(agent, trial={"timeout": 0.3}), trials=1, out="out")
    assert outcomes(project.records()) == {("a", 0): True}
