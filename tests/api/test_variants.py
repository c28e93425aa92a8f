import asyncio
import json
import shlex
import shutil
import signal
import time
from xml.etree import ElementTree

import pytest

import failrate
from failrate import BadInput, Experiment, RunAborted
from failrate.api.adjusting import design_of_run
from failrate.spec.experiment import open_spec

CASES = [{"id": f"c{n}", "input": n} for n in range(10)]


def failing(below=0, cost=None, log=None, name=None):
    """A system that fails the first `below` cases on even repeats."""

    async def system(number):
        trial = failrate.current_trial()
        if log is not None:
            log.append(name)
        if cost is not None:
            trial.usage(cost=cost * (1 + trial.repeat % 3 / 10))
        return "bad" if number < below and trial.repeat % 2 == 0 else "ok"

    return system


def experiment(variants, trials=8, **spec):
    spec.setdefault("gate", {"baseline_variant": "main"})
    return Experiment(
        cases=CASES, checks=[{"equals": "ok"}], variants=variants, trials=trials, **spec
    )


def test_variants_take_turns_into_ordinary_folders_and_are_gated(project):
    log = []
    systems = {"main": 0, "same": 0, "worse": 6}
    variants = {name: failing(n, log=log, name=name) for name, n in systems.items()}
    run = failrate.run(experiment(variants), "out", concurrency=1)
    assert all(set(log[n : n + 3]) == set(systems) for n in range(0, 240, 3))
    result = run.to_dict()
    assert {n: s["trials"]["failed"] for n, s in result["systems"].items()} == {
        "main": 0,
        "same": 0,
        "worse": 24,
    }
    assert {n: g["outcome"] for n, g in result["gates"].items()} == {
        "same": "pass",
        "worse": "fail",
    }
    assert (str(run.path), bool(run.decision), run.decision.outcome) == ("out", False, "fail")
    assert len({record["seed"] for record in run.records}) == 240
    assert json.loads((run.path / "summary.json").read_text()) == result
    assert failrate.load("out/worse").summary().failure_rate == 0.3
    assert failrate.load("out").summary().ranking == result["ranking"]
    assert failrate.gate("out").gates == result["gates"]
    assert failrate.gate("out/worse").to_dict() == result["gates"]["worse"]
    assert failrate.gate("out/same", "out/main").to_dict() == result["gates"]["same"]


def test_several_gates_share_the_false_alarm_budget(project):
    # Six cases lose one of two trials each: p = 2 x (1/2)^6 = 0.031.
    two = {"main": failing(), "branch": failing(6)}
    alone = failrate.run(experiment(two, 2), "two").decision.gates["branch"]
    shared = failrate.run(experiment({**two, "third": failing()}, 2), "three").decision.gates
    assert alone["p_value"] == shared["branch"]["p_value"] == pytest.approx(2 / 64)
    assert (alone["outcome"], shared["branch"]["outcome"]) == ("fail", "inconclusive")


def test_limits_on_means_apply_to_the_folder_of_all_variants(project):
    costs = {"main": 1, "same": 1, "costly": 5}
    failrate.run(experiment({name: failing(cost=cost) for name, cost in costs.items()}), "out")
    assert failrate.gate("out")
    gates = failrate.gate("out", max_increase={"cost": "20%"}).gates
    assert {name: gate["outcome"] for name, gate in gates.items()} == {
        "same": "pass",
        "costly": "fail",
    }
    printed = project.failrate("gate", "out", "--max-increase", "cost=20%", "--json", code=1).json
    assert printed["gates"] == gates
    project.failrate("gate", "out", "--max-score-drop", "0.1", code=3)


def test_a_command_that_got_the_wrong_folder_names_the_right_one(project):
    failrate.run(experiment({"main": failing(), "branch": failing()}, 1), "out")
    for words in (["remeasure", "out"], ["replay", "out", "--trial", "1"]):
        assert "out/branch and out/main" in project.failrate(*words, code=2).err
    with pytest.raises(BadInput, match=r"baseline variant.*\n.*holds them all: out$"):
        failrate.gate("out/main")


def test_better_is_said_only_where_it_is_shown(project):
    variants = {"main": failing(0, 1.0), "cheap": failing(8, 0.1), "near": failing(1, 1.0)}
    rows = failrate.run(experiment(variants, 4, gate=None), "out").to_dict()["ranking"]
    assert [row["name"] for row in rows] == ["main", "near", "cheap"]
    assert [row["cost"] for row in rows] == pytest.approx([1.075, 1.075, 0.1075])
    ahead = {row["name"]: (row["ahead_of"]["reliability"], row["ahead_of"]["cost"]) for row in rows}
    assert ahead == {
        "main": (["cheap"], []),
        "near": (["cheap"], []),
        "cheap": ([], ["main", "near"]),
    }


def test_a_variant_that_crashes_is_not_called_quicker(project):
    async def slow(number):
        await asyncio.sleep(0.02)
        return "ok"

    def crash(number):
        raise ValueError("no")

    run = failrate.run(experiment({"main": slow, "quick": failing(), "crash": crash}, 3), "out")
    ahead = {row["name"]: row["ahead_of"]["latency"] for row in run.to_dict()["ranking"]}
    assert ("main" in ahead["quick"], ahead["crash"]) == (True, [])


def test_without_a_baseline_variant_a_limit_gates_them_all(project):
    variants = experiment({"a": failing(), "b": failing(10)}, gate=None)
    assert failrate.run(variants, "none").decision is None
    gates = asyncio.run(failrate.arun(variants, "out", max_failure_rate=0.2)).decision.gates
    assert {name: gate["outcome"] for name, gate in gates.items()} == {"a": "pass", "b": "fail"}


def test_a_spending_limit_is_shared_and_a_resume_finishes_the_run(project):
    variants = experiment({"main": failing(cost=1), "branch": failing(cost=1)})
    run = failrate.run(variants, max_cost=10, concurrency=1, label="team=a")
    assert [each["trials"]["valid"] for each in run.summary().systems.values()] == [5, 5]
    assert not run.decision
    again = failrate.run(variants, resume=True)
    assert again.path == run.path
    assert again.decision
    slots = [(r["system_metadata"]["team"], r["seed"]) for r in again.records]
    assert len(slots) == len(set(slots)) == 160


def test_one_variant_whose_cost_is_unknown_stops_a_limited_run(project):
    variants = experiment({"main": failing(cost=1), "branch": failing()})
    summary = failrate.run(variants, "out", max_cost=1000, concurrency=1).summary()
    assert "can't be kept" in summary.systems["main"]["incomplete"]


def test_an_abort_in_one_variant_stops_all(project):
    def broken(number):
        raise RunAborted("key", "the key is wrong.")

    with pytest.raises(RunAborted, match=r"the key is wrong.\nThe trials so far are in out;"):
        failrate.run(experiment({"main": failing(), "branch": broken}), "out", concurrency=1)
    assert len(project.records("out/main")) <= 1
    assert not failrate.gate("out")


def test_shards_are_gated_together(project):
    variants = experiment({"main": failing(), "branch": failing(6)})
    whole = failrate.run(variants, "whole", seed=4)
    shards = [failrate.run(variants, f"parts/{n}", seed=4, shard=f"{n}/2") for n in (1, 2)]
    assert [shard.decision for shard in shards] == [None, None]
    assert {r["seed"] for s in shards for r in s.records} == {r["seed"] for r in whole.records}
    for given in ("parts", shards):
        gate = failrate.gate(given).gates["branch"]
        assert (gate["outcome"], gate["p_value"]) == (
            "fail",
            whole.decision.gates["branch"]["p_value"],
        )
    assert (
        "shard 2 of 2 is missing"
        in failrate.load("parts/1").summary().systems["main"]["incomplete"]
    )


def test_a_missing_variant_never_passes_and_history_asks_for_one(project):
    variants = experiment({"a": failing(), "b": failing(10)}, gate={"max_failure_rate": 0.2})
    for out in ("one", "two"):
        failrate.run(variants, out)
    with pytest.raises(BadInput, match=r"`a` and `b`.\nChoose one with --system"):
        failrate.history("one", "two")
    assert [run["failure_rate"] for run in failrate.history("one", "two", system="b").runs] == [
        0.5
    ] * 2
    shutil.rmtree("one/b")
    with pytest.raises(BadInput, match="missing: b"):
        failrate.gate("one")
    with pytest.raises(BadInput, match="`b` is missing"):
        failrate.run(variants, "one", resume=True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dask": "127.0.0.1:1"}, "--shard"),
        ({"until_decided": True}, "fixed number"),
        ({"early_stop": True}, "fixed number"),
        ({"baseline": "old"}, "two baselines"),
        ({"shard": "1/2"}, "common seed"),
        ({"trials_for": {"nope": 3}}, "isn't a case"),
        ({"set": "gate.baseline_variant=mian"}, "Did you mean `main`"),
        ({"set": "system.chta.model=small"}, "only add a label.\nDid you mean `chat`"),
        ({"set": "variants=null"}, "there is no `variants`"),
        ({"set": "variants.MAIN={}"}, "the folder of `main`"),
        ({"set": "variants.branch=[1]"}, "should be a mapping"),
        ({"set": "variants.branch={spec: nowhere.yaml}"}, "doesn't exist"),
    ],
)
def test_a_refused_run_leaves_no_folder(project, options, words):
    with pytest.raises(BadInput, match=words):
        failrate.run(experiment({"main": failing(), "branch": failing()}), "out", **options)
    assert not (project.path / "out").exists()


def test_a_stored_run_is_never_overwritten_or_resumed_in_part(project):
    variants = experiment({"main": failing(), "branch": failing()}, 1)
    failrate.run(variants, "out")
    renamed = experiment({"main": failing(), "other": failing()}, 1)
    for given, options, words in (
        (renamed, {"out": "out"}, "never overwritten"),
        (renamed, {"out": "out", "resume": True}, "its variants were main and branch"),
        (variants, {"out": "out/main", "resume": True}, "the folder above it"),
        (variants, {"out": "out/main"}, "without variants"),
    ):
        with pytest.raises(BadInput, match=words):
            failrate.run(given, **options)
    with pytest.raises(BadInput, match="needs one system"):
        failrate.baseline(variants, "baseline.json")


CHAT = """
system:
  chat: {base_url: "http://127.0.0.1:9/v1", model: big, temperature: 0.5}
  version: 1.10
variants:
  big:
  org/small:8b: {chat: {model: small}, version: 2.10}
  script: {command: [echo, ok]}
cases: [{id: a, input: hi}]
checks: [{contains: ok}]
"""


def test_a_variant_is_laid_over_the_system(project):
    spec = project.write("experiment.yaml", CHAT)

    def system(name):
        return design_of_run({"variant": {"name": name}}, open_spec(spec)).spec["system"]

    chat = {"base_url": "http://127.0.0.1:9/v1", "temperature": 0.5}
    assert system("big") == {"chat": {**chat, "model": "big"}, "version": "1.10"}
    assert system("org/small:8b") == {"chat": {**chat, "model": "small"}, "version": "2.10"}
    assert system("script") == {"command": ["echo", "ok"], "version": "1.10"}


@pytest.mark.parametrize(
    ("block", "words"),
    [
        ("{model: small}", r"yaml:7: .*only be a label.*\nWrite it as chat: \{model: ...\}"),
        ("{system: {command: [echo]}}", r"yaml:7: .*no `system` of its own.\n.*under `script`"),
        ("{command: [echo], capture: true}", r"yaml:7: `capture` is the same for all"),
        ("{chta: {model: small}}", r"yaml:7: here `chta` .* the same system as `big`"),
        ("{chat: {modle: x}}", r"yaml:7: in the variant `script`, unknown key `modle`"),
    ],
)
def test_a_mistake_in_a_variant_names_its_line(project, block, words):
    spec = project.write("experiment.yaml", CHAT.replace("{command: [echo, ok]}", block))
    with pytest.raises(BadInput, match=words):
        Experiment.from_file(spec)


APP = """
import time
def good(x): return "ok"
def slow(x): time.sleep(0.05); return "ok"
"""
SPEC = """
system: {python: "turns_app.py:good"}
variants: {main: {}, "<b>|x": {}}
gate: {baseline_variant: main}
cases: [{id: a, input: 1}, {id: b, input: 2}]
checks: [{equals: ok}]
trial: {target_trials: 2, concurrency: 2}
"""


def test_the_command_says_how_to_decide_and_the_reports_hold_the_table(project):
    project.write("turns_app.py", APP)
    project.write("experiment.yaml", SPEC)
    first = project.failrate("run", "--out", "out", code=3)
    assert "better" not in first.out
    command = first.out.rpartition("Next: failrate ")[2]
    assert project.failrate(*shlex.split(command), "--json").json["outcome"] == "pass"
    files = ["--markdown", "g.md", "--junit", "g.xml", "--html", "g.html"]
    assert "baseline" in project.failrate("gate", "out", *files).out
    assert "| &lt;b&gt;\\|x | 0 of " in (project.path / "g.md").read_text()
    assert ElementTree.parse("g.xml").getroot()[0].get("name") == "<b>|x.gate"
    assert "The gate passed for &lt;b&gt;|x" in (project.path / "g.html").read_text()
    shown = project.failrate("show", "out", "--json").json
    assert ({each["system"] for each in shown["trials"]}, shown["warnings"]) == (
        {"main", "<b>|x"},
        [],
    )


def test_an_interrupt_keeps_every_variant_and_the_printed_command_resumes(project):
    project.write("turns_app.py", APP)
    project.write("experiment.yaml", SPEC)
    flags = ["--set", "system.python=turns_app.py:slow", "--trials", "20", "--isolation", "none"]
    process = project.start("run", "--out", "out", *flags)
    records = project.path / "out/main/trial_records.jsonl"
    while process.poll() is None and not (records.exists() and records.stat().st_size):
        time.sleep(0.01)
    process.send_signal(signal.SIGINT)
    _, err = process.communicate()
    assert process.returncode == 130
    command = shlex.split(err.rpartition("Continue it with: failrate ")[2])
    result = project.failrate(*command, "--concurrency", "16", "--json", code=None).json
    assert [each["trials"]["valid"] for each in result["systems"].values()] == [40, 40]
