"""Runs on a healthy cluster."""

import asyncio
import itertools
import time

import pytest

import failrate
from failrate.api.launch import Launch
from failrate.errors import RunAborted
from support.experiments import outcomes, quick, wait_until
from support.mock_llm import MockLLM, rate_limited

APP = """
    import ctypes, os, pathlib, random, time
    import failrate
    from helpers.words import GREETING

    PROMPT = (pathlib.Path(__file__).parent / "prompts" / "system.txt").read_text()

    def answer(input):
        trial = failrate.current_trial()
        if input == "segfaults" and trial.repeat == 1:
            ctypes.string_at(0)
        if input == "exits" and trial.repeat == 2:
            os._exit(0)
        print("asked", input)
        said = [GREETING, PROMPT, open("name.txt").read(), (trial.workdir / "note").read_text()]
        return " ".join(said) if random.Random(trial.seed).random() < 0.6 else "no"
"""
SPEC = """
    experiment_id: everywhere
    cases: cases.csv
    trial: {target_trials: 6}
    system: {python: "app.py:answer", version: v1}
    environment: {directory: fixture}
    checks: [{equals: hello be brief Ada fresh}]
    perturbations: [typos]
"""


def comparable(records):
    """Everything but when a trial ran, and what a crash printed of its machine."""
    kept = {}
    for record in records:
        execution = record["execution_metadata"]
        for key in ("started_at", "duration_s", *(["printed"] if execution["error"] else [])):
            execution.pop(key, None)
        kept[record["condition_id"], record["repeat"]] = {**record, "trial_id": None}
    assert len(kept) == len(records)
    return kept


def test_three_shards_a_cluster_and_a_plain_run_agree_in_every_slot(project, cluster):
    for name, text in {
        "app.py": APP,
        "experiment.yaml": SPEC,
        "cases.csv": "id,input\nplain,hello there\nsegfaults,segfaults\nexits,exits\n",
        "helpers/words.py": "GREETING = 'hello'",
        "prompts/system.txt": "be brief",
        "name.txt": "Ada",
        "fixture/note": "fresh",
    }.items():
        project.write(name, text)
    project.failrate("run", "--seed", 7, "--out", "cluster", "--dask", cluster.address)
    options = {"seed": 7, "isolation": "process", "concurrency": 2}
    failrate.run("experiment.yaml", "plain", **options)
    for index in (1, 2, 3):
        failrate.run("experiment.yaml", f"shard{index}", shard=f"{index}/3", **options)

    plain = comparable(project.records("plain"))
    shards = [record for index in (1, 2, 3) for record in project.records(f"shard{index}")]
    assert len(plain) == 36
    assert set(outcomes(plain.values()).values()) == {True, False}
    assert plain["segfaults", 1]["execution_metadata"]["error"]["kind"] == "signal"
    assert plain["exits", 2]["execution_metadata"]["error"]["kind"] == "exit"
    assert comparable(project.records("cluster")) == plain == comparable(shards)
    assert [worker.poll() for worker in cluster.workers] == [None, None]
    wait_until(lambda: not cluster.leftovers())


def test_an_experiment_built_in_python_runs_as_many_at_once_as_asked(project, cluster):
    meeting = str(project.path / "meeting")

    async def system(input):
        with open(meeting, "a") as file:
            file.write("+")
        while open(meeting).read().count("+") < 6:  # noqa: SIM115
            await asyncio.sleep(0.01)
        with open(meeting, "a") as file:
            file.write("-")
        return "ok"

    cases = ({"id": name, "input": name} for name in "ab")
    experiment = failrate.Experiment(
        cases=cases, system=system, checks=[lambda evidence: evidence.output == "ok"]
    )
    run = asyncio.run(failrate.arun(experiment, dask=cluster.address, concurrency=6))

    assert list(outcomes(run.records).values()) == [False] * 20
    steps = (1 if mark == "+" else -1 for mark in (project.path / "meeting").read_text())
    assert max(itertools.accumulate(steps)) == 6


def chat_spec(project, mock, variable="WORKER_KEY"):
    return project.write(
        "experiment.yaml",
        f"""
        cases: [{{id: a, input: hello}}]
        system: {{chat: {{base_url: "{mock.url}", model: m, api_key_env: {variable}}}}}
        checks: [{{contains: key}}]
        """,
    )


def test_keys_are_read_and_masked_on_the_workers_and_one_rate_binds_them_all(project, cluster):
    times = []

    def echo(request):
        times.append(time.monotonic())
        return f"The key is {request.headers['authorization']}"

    with MockLLM(echo) as mock:
        started = time.monotonic()
        run = failrate.run(chat_spec(project, mock), "out", dask=cluster.address, max_rate=10)

    assert {record.evidence["output"] for record in run.records} == {"The key is Bearer [redacted]"}
    assert {request.headers["authorization"] for request in mock.requests} == {
        "Bearer sk-on-workers"
    }
    assert not any(b"sk-on-workers" in path.read_bytes() for path in run.path.iterdir())
    assert all("waited_s" in record.execution for record in run.records)
    assert len(times) == 10 and times[-1] - started >= 0.9
    assert run.source.manifest["launches"][0]["concurrency"] == 4


def test_trials_on_a_cluster_are_priced_once(project, cluster):
    project.write(
        "app.py",
        """
        import failrate
        def answer(input):
            failrate.current_trial().usage(input_tokens=1000, output_tokens=100)
            return "ok"
        """,
    )
    spec = project.write(
        "experiment.yaml",
        "{system: {python: 'app.py:answer'}, cases: [{id: a}], checks: [{equals: ok}], "
        "prices: {input_per_million: 100, output_per_million: 200}}",
    )
    run = failrate.run(spec, "out", dask=cluster.address, trials=2, concurrency=1)
    assert [record.execution["usage"]["cost"] for record in run.records] == [0.12, 0.12]


def test_a_rate_limit_is_waited_out(project, cluster):
    with MockLLM(rate_limited(300), "key") as mock:
        spec = chat_spec(project, mock)
        run = failrate.run(spec, trials=2, concurrency=1, dask=cluster.address)
    first, second = run.records
    assert (first.failed, second.failed) == (False, False)
    assert first.execution["waited_s"] > 0.2 and first.execution["usage"]["retries"] == 1


def test_a_key_that_only_the_driver_has_stays_there(project, cluster, monkeypatch):
    monkeypatch.setenv("DRIVER_ONLY", "sk-on-the-driver")
    with MockLLM("key") as mock, pytest.raises(RunAborted, match="DRIVER_ONLY is not set"):
        failrate.run(chat_spec(project, mock, "DRIVER_ONLY"), "out", dask=cluster.address)
    assert mock.requests == []
    assert {record["execution_metadata"]["stage"] for record in project.records()} == {"aborted"}


def test_a_worker_whose_copy_of_an_unsent_file_differs_is_not_used(project, cluster):
    outside = project.write("elsewhere/app.py", "def answer(input): return 'ok'")
    spec = project.write("evals/experiment.yaml", "{cases: [{id: a}], checks: [{equals: ok}]}")
    experiment = failrate.Experiment.from_file(spec, system=f"{outside}:answer")
    with Launch(experiment, {"dask": cluster.address, "concurrency": 1}) as launch:
        outside.write_text("def answer(input): return 'no'")
        ending = launch.run()
    assert "app.py:answer isn't what it is on the driver" in ending.reason


def test_an_environment_that_may_share_state_runs_one_trial_at_a_time(project, cluster):
    log = str(project.path / "log")

    class Shared:
        def reset(self, case):
            with open(log, "a") as file:
                file.write("reset ")

        def close(self):
            with open(log, "a") as file:
                file.write("close")

    run = failrate.run(quick(lambda _: "ok", environment=Shared, trials=3), dask=cluster.address)
    assert run.source.manifest["launches"][0]["concurrency"] == 1
    assert (project.path / "log").read_text() == "reset reset reset close"
