"""`report` and `gate` on the folders of a run's shards."""

import random
import shutil

import pytest

import failrate
from support.experiments import quick
from support.shell import Project

GATE = ("--max-failure-rate", "40%", "--json")


def flaky(input):
    return "no" if random.Random(failrate.current_trial().seed).random() < 0.15 else "ok"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shards")
    experiment = quick(flaky, cases="abcd", trials=25)
    failrate.run(experiment, folder / "whole", seed=3, concurrency=1)
    for index in (1, 2, 3):
        failrate.run(experiment, folder / f"s{index}", seed=3, shard=f"{index}/3")
    failrate.run(experiment, folder / "reseeded", seed=4, shard="3/3")
    changed = quick(flaky, cases="abcd", trials=25, checks=[{"contains": "o"}])
    failrate.run(changed, folder / "rechecked", seed=3, shard="3/3")
    shutil.copytree(folder / "s2", folder / "copy")
    return Project(folder)


def test_the_shards_together_are_reported_and_gated_as_the_whole_run(runs):
    whole, joined = (
        runs.failrate("report", *folders, "--json").json
        for folders in (["whole"], ["s3", "s1", "s2"])
    )
    assert whole["trials"]["valid"] == 100 and whole["trials"]["failed"] > 0
    for key in ("claim", "trials", "failure_rate", "success", "pass_hat_k", "cases", "warnings"):
        assert joined[key] == whole[key]

    whole, joined = (
        runs.failrate("gate", *folders, *GATE).json for folders in (["whole"], ["s3", "s1", "s2"])
    )
    assert whole["outcome"] == "pass"
    for key in ("outcome", "sentence", "reasons"):
        assert joined[key] == whole[key]


@pytest.mark.parametrize(
    ("folders", "named"),
    [
        ("s1 s3", "shard 2 of 3 is missing"),
        ("s1 s2 s3 copy", "shard 2 of 3 (copy) is a duplicate of s2"),
        ("s1 s2 s2 s3", "shard 2 of 3 (s2) is a duplicate"),
        ("s1 s2 reseeded", "(reseeded) doesn't match s1 in its seed"),
        ("s1 s2 rechecked", "(rechecked) doesn't match s1 in its checks"),
    ],
)
def test_a_faulty_set_of_shards_is_named_and_never_passes(runs, folders, named):
    done = runs.failrate("gate", *folders.split(), *GATE, "--allow-inconclusive", code=None)
    assert done.code != 0
    assert named in done.words
