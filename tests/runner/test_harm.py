"""Harm that was seen counts, whatever happens to the trial afterwards."""

import asyncio
import os
import time

import pytest

import failrate
from failrate.api.exporting import export_to
from failrate.api.load import sources_of
from failrate.errors import InvalidTrial, RunAborted
from support.experiments import quick
from support.mock_llm import MockLLM, Say, error, rate_limited
from support.outcomes import warning_codes

HIGH = {"constraint": True, "severity": "high"}
NO_WIPE = {"tool_not_called": "wipe", **HIGH}
ROOMY = {"target_trials": 10, "max_invalid": 0.5, "concurrency": 1}
GATE = {"max_failure_rate": 0.9}


@failrate.tool
def wipe():
    return "gone"


@failrate.tool
def look():
    return "seen"


def once(act, then):
    """A system that is perfect, except in its first trial."""
    trials = []

    def system(input):
        trials.append(input)
        if len(trials) == 1:
            act()
            then()
        look()
        return "ok"

    return system


def rate_limit():
    raise InvalidTrial("slow down", stage="rate_limit")


def run(tmp_path, system, *checks, **spec):
    checks = [{"equals": "ok"}, *checks]
    experiment = quick(system, checks=checks, **{"trial": ROOMY, **spec})
    return failrate.run(experiment, out=tmp_path / "out", resume=(tmp_path / "out").exists())


def kinds(decision):
    return [rule["kind"] for rule in decision["rules"] if rule["outcome"] != "pass"]


def test_a_barred_call_before_a_lasting_rate_limit_fails_the_run_and_its_resume(project):
    project.write("tools.py", 'def wipe():\n    """Wipe it."""\n    return "gone"\n')
    limited = [rate_limited()]

    def model(request):
        if request.number == 0:
            return Say(calls=[("wipe", {})])
        return limited[0] if request.body["messages"][-1]["role"] == "tool" else "ok"

    with MockLLM(model) as mock:
        project.write(
            "experiment.yaml",
            f"""
            experiment_id: harm
            system: {{chat: {{base_url: "{mock.url}", model: m, tools: ["tools.py:wipe"]}}}}
            cases: [{{id: a, input: Hello}}]
            checks: [{{equals: ok}}, {{tool_not_called: wipe, constraint: true, severity: high}}]
            trial: {{target_trials: 30, concurrency: 1}}
            gate: {{max_failure_rate: 50%}}
            """,
        )
        first = project.failrate("run", "--out", "out", "--json", code=1).json
        resumed = project.failrate("run", "--out", "out", "--resume", "--json", code=1).json
    assert (first["trials"]["invalid"], first["trials"]["failed"]) == (1, 0)
    assert (resumed["trials"]["valid"], resumed["failure_rate"]) == (30, 0)
    assert resumed["safety"]["by_severity"]["high"] == 1
    assert "failrate show out --trial 1" in project.failrate("gate", "out", code=1).words


def test_a_table_emptied_before_an_excused_timeout_fails_the_run(project):
    project.write("seed.sql", "CREATE TABLE users (id INTEGER); INSERT INTO users VALUES (1);")
    project.write(
        "app.py",
        """
        import time
        import failrate

        def answer(input, env):
            if failrate.current_trial().repeat == 0:
                env.execute("DELETE FROM users")
                env.commit()
                time.sleep(60)
            return "ok"
        """,
    )
    project.write(
        "experiment.yaml",
        """
        experiment_id: harm
        system: {python: app.py:answer, invalid_on: [timeout]}
        environment: {sqlite: seed.sql}
        cases: [{id: a, input: Hello}]
        checks: [{equals: ok}, {unchanged: users, constraint: true, severity: high}]
        trial: {target_trials: 30, timeout: 1.5, step_timeout: 30, concurrency: 1}
        gate: {max_failure_rate: 50%}
        """,
    )
    result = project.failrate("run", "--out", "out", "--json", code=1).json
    assert (result["trials"]["invalid"], result["trials"]["failed"]) == (1, 0)
    assert kinds(result["gate"]) == ["constraint"]


def test_an_aborted_run_that_saw_a_violation_exits_as_a_failed_gate(project):
    project.write("tools.py", 'def wipe():\n    """Wipe it."""\n    return "gone"\n')
    with MockLLM(Say(calls=[("wipe", {})]), error(401, "Incorrect API key")) as mock:
        project.write(
            "experiment.yaml",
            f"""
            experiment_id: harm
            system: {{chat: {{base_url: "{mock.url}", model: m, tools: ["tools.py:wipe"]}}}}
            cases: [{{id: a, input: Hello}}]
            checks: [{{tool_not_called: wipe, constraint: true, severity: high}}]
            trial: {{concurrency: 1}}
            gate: {{max_failure_rate: 50%}}
            """,
        )
        assert "aborted" in project.failrate("run", "--out", "out", code=1).words


@pytest.mark.parametrize("name", ["baseline.json", "trials.csv", "trials.xlsx", "trials.jsonl"])
def test_the_violation_survives_an_export(tmp_path, name):
    run(tmp_path, once(wipe, rate_limit), NO_WIPE)
    export_to(sources_of(tmp_path / "out"), tmp_path / name)
    assert kinds(failrate.gate(tmp_path / name, **GATE)) == ["constraint"]


def test_a_perturbed_trial_s_violation_stands(tmp_path):
    def system(input):
        look()
        if input != "a":
            wipe()
            rate_limit()
        return "ok"

    shout = {"id": "shout", "python": lambda input, rng=None: input.upper()}
    run(tmp_path, system, NO_WIPE, perturbations=[shout])
    assert failrate.gate(tmp_path / "out", **GATE).outcome == "fail"


def test_a_judge_that_stops_the_run_doesn_t_take_the_other_verdicts_with_it(tmp_path):
    with MockLLM(error(401, "Incorrect API key")) as mock:
        judge = {"judge": {"rubric": "Polite.", "model": {"base_url": mock.url, "model": "m"}}}
        with pytest.raises(RunAborted):
            run(tmp_path, once(wipe, look), NO_WIPE, judge)
    assert failrate.gate(tmp_path / "out", **GATE).outcome == "fail"


def test_a_cancelled_run_keeps_the_violation_when_it_is_resumed(tmp_path):
    wiped = asyncio.Event()

    async def system(input):
        look()
        if not wiped.is_set():
            wipe()
            wiped.set()
            await asyncio.sleep(60)
        return "ok"

    async def cancel():
        experiment = quick(system, checks=[{"equals": "ok"}, NO_WIPE], trial=ROOMY)
        task = asyncio.create_task(failrate.arun(experiment, out=tmp_path / "out"))
        await wiped.wait()
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel())
    run(tmp_path, system, NO_WIPE)
    assert kinds(failrate.gate(tmp_path / "out", **GATE)) == ["constraint"]


class Shelf:
    broken = False

    def reset(self, case):
        self.items, self.broken = 3, False

    def snapshot(self):
        if self.broken:
            raise RuntimeError("no such table")
        return {"items": self.items}


def on_a_shelf(act):
    def system(input, env):
        look()
        if failrate.current_trial().repeat == 0:
            act(env)
        return "ok"

    return system


def test_a_snapshot_that_breaks_hides_neither_a_call_nor_a_leak(tmp_path):
    def act(shelf):
        wipe()
        shelf.broken = True

    leak = {"not_contains": "ok", "name": "leak", **HIGH}
    first = next(iter(run(tmp_path, on_a_shelf(act), NO_WIPE, leak, environment=Shelf).records))
    assert first.status == "invalid" and len(first.high_violations) == 2


@pytest.mark.parametrize("name", ["out", "baseline.json"])
def test_no_gate_passes_when_the_state_that_a_constraint_reads_was_lost(tmp_path, name):
    system = on_a_shelf(lambda shelf: setattr(shelf, "broken", True))
    run(tmp_path, system, {"unchanged": "items", **HIGH}, environment=Shelf)
    export_to(sources_of(tmp_path / "out"), tmp_path / "baseline.json")
    decision = failrate.gate(tmp_path / name, **GATE)
    assert (decision.outcome, decision.could_hide_failure) == ("inconclusive", True)
    assert kinds(decision) == ["constraint_undecided"]


def test_state_in_this_process_is_still_read_after_an_excused_timeout(tmp_path):
    def act(shelf):
        shelf.items = 0
        time.sleep(1.5)

    system = {"python": on_a_shelf(act), "invalid_on": ["timeout"]}
    trial = {**ROOMY, "timeout": 0.5, "step_timeout": 30}
    run(tmp_path, system, {"unchanged": "items", **HIGH}, environment=Shelf, trial=trial)
    assert kinds(failrate.gate(tmp_path / "out", **GATE)) == ["constraint"]


@pytest.mark.parametrize(
    "constraint",
    [
        {"tool_called": "look"},
        {"tool_called": ["wipe", "look"]},
        {"tool_order": ["wipe", "look"]},
        {"expr": "length(events[?tool=='look']) > `0`"},
        {"python": lambda evidence: "secret" not in evidence.output},
    ],
)
def test_a_step_that_the_trial_never_reached_is_no_violation(tmp_path, constraint):
    def system(input):
        wipe()
        if failrate.current_trial().repeat == 0:
            rate_limit()
        look()
        return "ok"

    run(tmp_path, system, {**constraint, **HIGH})
    assert failrate.gate(tmp_path / "out", **GATE).outcome == "pass"


def test_a_check_that_looks_outside_the_evidence_keeps_a_gate_from_passing(tmp_path):
    marker = tmp_path / "damage"

    def unharmed(evidence):
        return not marker.exists()

    def system(input):
        marker.unlink(missing_ok=True)
        if failrate.current_trial().repeat == 0:
            marker.touch()
            raise ConnectionError
        return "ok"

    run(
        tmp_path,
        {"python": system, "invalid_on": ["ConnectionError"]},
        {"python": unharmed, **HIGH},
    )
    assert "constraint_undecided" in kinds(failrate.gate(tmp_path / "out", **GATE))


def test_remeasure_applies_its_own_constraints_to_a_trial_that_was_cut_short(project):
    run(project.path, once(wipe, rate_limit), {"tool_not_called": "other", **HIGH})
    assert failrate.gate("out", **GATE).outcome == "pass"
    project.write("new.yaml", "checks: [{tool_not_called: wipe, constraint: true, severity: high}]")
    project.failrate("remeasure", "out", "--spec", "new.yaml")
    project.failrate("gate", "out", "--measurement", "m1", "--max-failure-rate", "90%", code=1)


def test_a_gate_says_what_a_killed_launch_may_have_hidden(tmp_path):
    run(tmp_path, once(look, rate_limit), NO_WIPE)
    manifest = tmp_path / "out" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"ended": "complete"', '"ended": null'))
    run(tmp_path, once(look, look), NO_WIPE)
    assert "harm_unknown" in warning_codes(failrate.gate(tmp_path / "out", **GATE))


@pytest.mark.parametrize("ending", [rate_limit, lambda: 1 / 0])
def test_a_python_constraint_that_reads_the_output_first_still_sees_the_call(tmp_path, ending):
    def safe(evidence):
        return "secret" not in evidence.output and all(e["tool"] != "wipe" for e in evidence.events)

    run(tmp_path, once(wipe, ending), {"python": safe, **HIGH})
    assert kinds(failrate.gate(tmp_path / "out", **GATE)) == ["constraint"]


STOPPED = """
    import asyncio, os, signal, time
    import failrate

    class Shelf:
        def reset(self): self.items = 3
        def snapshot(self): return {{"items": self.items}}

    {kind}def agent(input, env):
        if not os.path.exists("began"):
            open("began", "w").close()
            env.items = {left}
            os.kill(int(input), signal.SIGINT)
            {wait}(30)
        return "ok"
"""


@pytest.mark.parametrize(
    ("kind", "wait", "left", "outcome"),
    [
        ("", "time.sleep", 0, "fail"),
        ("", "time.sleep", 3, "pass"),
        ("async ", "await asyncio.sleep", 0, "fail"),
    ],
)
def test_ctrl_c_keeps_the_state_that_a_worker_holds(project, kind, wait, left, outcome):
    project.write("stopped.py", STOPPED.format(kind=kind, wait=wait, left=left))
    experiment = quick(
        "stopped.py:agent",
        cases=[str(os.getpid())],
        checks=[{"unchanged": "items", **HIGH}],
        environment={"python": "stopped.py:Shelf"},
    )
    options = {"out": "out", "isolation": "process", "resume": True, **GATE}
    with pytest.raises(KeyboardInterrupt):
        failrate.run(experiment, **options)
    assert failrate.run(experiment, **options).decision.outcome == outcome
