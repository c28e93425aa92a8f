import json
import random
import resource
import signal
import time
from datetime import datetime

import pytest

import failrate
from support.experiments import count_lines, outcomes, quick, wait_until

APP = """
    import os, pathlib, random, time
    import failrate

    def answer(input):
        trial = failrate.current_trial()
        if trial.repeat >= int(os.environ.get("HANG_FROM", 10**9)):
            pathlib.Path(f"hanging-{input}").touch()
            time.sleep(600)
        time.sleep(float(os.environ.get("PAUSE", 0)))
        trial.usage(input_tokens=60, output_tokens=40, cost=0.25)
        return "ok" if random.Random(trial.seed).random() < 0.7 else "no"
"""
SPEC = """
    experiment_id: resumable
    cases:
      - {id: a, input: a}
      - {id: b, input: b}
      - {id: c, input: c}
    system: {python: app.py:answer, prompt_version: v1}
    checks: [{equals: ok}]
    trial: {target_trials: 4, concurrency: 3}
    metadata: {seed: 11}
"""
RUN = ("run", "spec.yaml", "--out", "out")


@pytest.fixture
def file(project):
    project.write("app.py", APP)
    project.write("spec.yaml", SPEC)
    return project.path / "out" / "trial_records.jsonl"


def valid_slots(project):
    records = [record for record in project.records() if record["status"] == "valid"]
    return sorted((record["case_id"], record["repeat"]) for record in records)


def every_slot(trials):
    return [(case, repeat) for case in "abc" for repeat in range(trials)]


def test_twenty_kills_lose_nothing_and_roll_nothing_again(project, file):
    dice = random.Random(2)
    kept = b""
    for kill in range(20):
        before = count_lines(file)
        arguments = (*RUN, "--resume", "--trials", 300)
        with project.start(*arguments, env={"PAUSE": "0.02"}) as process:
            if kill % 5:
                wait_until(lambda: count_lines(file) > before)  # noqa: B023
            time.sleep(dice.uniform(0, 0.08 if kill % 5 else 0.5))
            assert process.poll() is None
            process.kill()
        written = file.read_bytes() if file.exists() else b""
        assert written.startswith(kept)
        kept = written[: written.rfind(b"\n") + 1]
    project.failrate(*RUN, "--resume", "--trials", 300)
    assert file.read_bytes().startswith(kept)
    assert valid_slots(project) == every_slot(300)
    assert len({record["trial_id"] for record in project.records()}) == 900
    unbroken = failrate.run("spec.yaml", trials=300)
    assert outcomes(project.records()) == outcomes(unbroken.records)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_is_resumed_to_the_end(project, file, number):
    with project.start(*RUN, "--json", env={"HANG_FROM": "2"}) as process:
        wait_until(lambda: len(list(project.path.glob("hanging-*"))) == 3)
        process.send_signal(number)
        out, err = process.communicate()
    assert process.returncode == 130
    assert "--resume" in err
    assert json.loads(out)["invalid_by_stage"] == {"interrupted": 3}
    trials = project.failrate(*RUN, "--resume", "--json").json["trials"]
    assert (trials["valid"], trials["invalid"], trials["attempted"]) == (12, 3, 15)
    assert valid_slots(project) == every_slot(4)


def test_a_torn_last_line_is_run_again(project, file):
    failrate.run("spec.yaml", "out", trials=2)
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(b"".join(lines[:3]) + lines[3][:50])
    torn = failrate.load("out").summary()
    assert torn["trials"]["valid"] == 3
    assert "torn_record" in [warning["code"] for warning in torn["warnings"]]
    failrate.run("spec.yaml", "out", trials=2, resume=True)
    assert file.read_bytes().startswith(b"".join(lines[:3]))
    assert valid_slots(project) == every_slot(2)
    assert file.with_suffix(".torn").read_bytes() == lines[3][:50] + b"\n"


def test_a_whole_last_record_without_its_newline_is_kept(project, file):
    failrate.run("spec.yaml", "out", trials=1)
    file.write_bytes(first := file.read_bytes()[:-1])
    failrate.run("spec.yaml", "out", trials=2, resume=True)
    assert file.read_bytes().startswith(first + b"\n")
    assert valid_slots(project) == every_slot(2)


def test_damage_in_the_middle_is_reported_with_its_line(project, file):
    failrate.run("spec.yaml", "out")
    lines = file.read_bytes().splitlines(keepends=True)
    file.write_bytes(damaged := b"".join([*lines[:4], lines[4][:30] + b"\n", *lines[5:]]))
    for command in (("report", "out"), (*RUN, "--resume")):
        assert "trial_records.jsonl:5:" in project.failrate(*command, code=2).err
    assert file.read_bytes() == damaged


def test_records_that_were_copied_are_noticed(project, file):
    failrate.run("spec.yaml", "out")
    file.write_bytes(file.read_bytes() * 2)
    assert "duplicate_records" in [item["code"] for item in failrate.load("out").summary().warnings]


def test_a_full_disk_stops_the_run_and_it_resumes(project, file):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    with project.start(*RUN, "--trials", 50, preexec_fn=limit_files) as process:
        _, err = process.communicate()
    assert process.returncode == 4
    assert "can't be written" in err
    assert "Traceback" not in err
    assert 0 < len(project.records()) < 150
    failrate.run("spec.yaml", "out", resume=True)
    assert valid_slots(project) == every_slot(50)


def test_more_trials_extend_a_finished_run(project, file):
    failrate.run("spec.yaml", "out")
    first = file.read_bytes()
    assert failrate.run("spec.yaml", "out", resume=True).summary()["trials"]["attempted"] == 12
    run = failrate.run("spec.yaml", "out", resume=True, trials=6)
    assert file.read_bytes().startswith(first)
    assert outcomes(run.records) == outcomes(failrate.run("spec.yaml", trials=6).records)
    assert {plan.earlier for plan in run.source.planned} == {(4,)}
    run = failrate.run("spec.yaml", "out", resume=True, trials_for={"b": 9})
    assert {case["id"]: case["valid"] for case in run.summary()["cases"]} == {
        "a": 6,
        "b": 9,
        "c": 6,
    }


def test_a_plain_resume_keeps_the_size_until_the_spec_changes_it(project, file):
    failrate.run("spec.yaml", "out", trials=2)
    failrate.run("spec.yaml", "out", resume=True)
    assert valid_slots(project) == every_slot(2)
    project.write("spec.yaml", SPEC.replace("target_trials: 4", "target_trials: 5"))
    failrate.run("spec.yaml", "out", resume=True)
    assert valid_slots(project) == every_slot(5)


def test_resume_without_a_folder_takes_the_latest(project, file):
    first = failrate.run("spec.yaml")
    assert failrate.run("spec.yaml", resume=True, trials=5).path == first.path


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("spec.yaml", "v1", "v2", "system.prompt_version was v1, and is now v2"),
        ("spec.yaml", "input: b", "input: B", "cases.b.input was b, and is now B"),
        ("spec.yaml", "id: c", "id: d", "cases.c was removed"),
        ("spec.yaml", "equals: ok", "equals: fine", "checks[0].equals was ok"),
        ("spec.yaml", "concurrency: 3", "timeout: 9", "trial.timeout was 300"),
        ("app.py", "0.7", "0.8", "system: app.py changed"),
        ("prompts.py", "Be brief", "Be kind", "system: prompts.py changed"),
    ],
)
def test_a_changed_experiment_is_refused(project, file, name, old, new, said):
    project.write("prompts.py", "PROMPT = 'Be brief'\n")
    project.write("app.py", APP + "    def later():\n        from prompts import PROMPT\n")
    failrate.run("spec.yaml", "out", trials=1)
    stored = file.read_bytes()
    project.write(name, (project.path / name).read_text().replace(old, new))
    with pytest.raises(failrate.BadInput) as refusal:
        failrate.run("spec.yaml", "out", resume=True)
    assert said in str(refusal.value)
    assert file.read_bytes() == stored


def test_only_slots_without_a_result_are_filled_again(project):
    broken = {"reset", "check"}
    calls = []

    class World:
        def reset(self, case):
            assert case.id not in broken & {"reset"}

    def check(evidence):
        return None if evidence.case.id in broken else True

    def system(input):
        calls.append(input)

    experiment = quick(system, cases=["reset", "check", "fine"], environment=World, checks=[check])
    failrate.run(experiment, "out", trials=1)
    broken.clear()
    summary = failrate.run(experiment, "out", trials=1, resume=True).summary()
    assert sorted(calls[:2]) == ["check", "fine"]
    assert calls[2:] == ["reset"]
    assert summary["invalid_by_stage"] == {"reset": 1, "measure": 1}


def test_a_system_that_never_answered_may_be_mended(project):
    def system(_):
        if model == "wrong":
            raise failrate.RunAborted("unknown_model", "there is no such model.")
        return "ok"

    model = "wrong"
    with pytest.raises(failrate.RunAborted, match="no such model"):
        failrate.run(quick({"python": system, "model": model}), "out", concurrency=1)
    model = "right"
    run = failrate.run(quick({"python": system, "model": model}), "out", resume=True)
    assert run.summary()["trials"]["valid"] == 10
    assert run.summary()["invalid_by_stage"] == {"aborted": 1}
    assert run.source.manifest["controlled"]["labels"] == {"model": "right"}


def test_two_writers_never_share_a_folder(project, file):
    with project.start(*RUN, env={"HANG_FROM": "0"}) as process:
        wait_until((project.path / "hanging-a").exists)
        try:
            with pytest.raises(failrate.BadInput, match="another failrate process"):
                failrate.run("spec.yaml", "out", resume=True)
        finally:
            process.kill()


def test_a_used_folder_is_never_overwritten(project, file):
    failrate.run("spec.yaml", "out")
    stored = file.read_bytes()
    assert "--resume" in project.failrate(*RUN, code=2).err
    assert file.read_bytes() == stored


@pytest.mark.parametrize("limit", [("--max-cost", 2.5), ("--max-tokens", 1000)])
def test_a_spending_limit_stops_a_run_that_then_passes_no_gate(project, file, limit):
    gate = ("--max-failure-rate", "99%")
    done = project.failrate(*RUN, *limit, *gate, "--concurrency=1", "--json", code=4)
    assert done.json["trials"]["valid"] == 10
    assert done.json["gate"]["outcome"] != "pass"
    assert limit[0] in done.err
    assert failrate.gate("out", max_failure_rate=0.99)["outcome"] != "pass"
    assert failrate.run("spec.yaml", "out", resume=True).decision["outcome"] == "pass"
    assert valid_slots(project) == every_slot(4)


def spends_and_breaks(_):
    failrate.current_trial().usage(input_tokens=900, output_tokens=100)
    raise RuntimeError


@pytest.mark.parametrize("system", [str, spends_and_breaks])
def test_a_cost_limit_is_not_ignored_when_the_cost_is_unknown(project, system):
    run = failrate.run(quick(system), max_cost=5, concurrency=1)
    assert len(list(run.records)) == 1
    assert "unknown" in run.source.incomplete


def test_a_time_limit_starts_no_further_trial(project):
    run = failrate.run(quick(lambda _: time.sleep(0.05), trials=10_000), max_time=0.3)
    assert "--max-time" in run.source.incomplete
    assert len(list(run.records)) <= 8 * 7


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_the_request_rate_is_kept_outside_the_timeout(project, isolation):
    experiment = quick(lambda _: time.time(), trials=6, trial={"step_timeout": 0.2})
    run = failrate.run(experiment, max_rate=10, isolation=isolation, concurrency=6)
    assert {record.status for record in run.records} == {"valid"}
    assert max(record.execution.get("waited_s", 0) for record in run.records) > 0
    launch = run.source.manifest["launches"][0]
    started = datetime.fromisoformat(launch["started_at"]).timestamp()
    assert max(record.evidence["output"] for record in run.records) - started >= 0.5


def test_shards_split_the_slots_and_agree_with_one_run(project, file):
    shards = [failrate.run("spec.yaml", shard=f"{index}/3", trials=5) for index in (1, 2, 3)]
    parts = [outcomes(shard.records) for shard in shards]
    assert [len(part) for part in parts] == [5, 5, 5]
    assert parts[0] | parts[1] | parts[2] == outcomes(failrate.run("spec.yaml", trials=5).records)


def test_a_candidate_does_not_take_its_baselines_seed(project, file):
    baseline = failrate.run("spec.yaml")
    candidate = failrate.run("spec.yaml", baseline=baseline)
    assert candidate.source.manifest["seed"] != baseline.source.manifest["seed"] == 11
