import json

import pytest

import failrate
from support import importing as make
from support.importing import lines, one, outcomes, systems, warnings, write


def test_promptfoo_run_in_two_forms_counts_once_and_another_run_adds(tmp_path):
    rows = [make.promptfoo_row("a", ok, id=f"row {ok}") for ok in (True, False)]
    write(tmp_path / "a.json", make.promptfoo(rows))
    write(tmp_path / "b.jsonl", lines(rows[::-1]))
    assert outcomes(one(tmp_path)) == {"a": "PF"}
    assert "b.jsonl holds the same run" in warnings(one(tmp_path))["duplicate_source"]
    write(tmp_path / "c.jsonl", lines({**row, "id": row["id"] + "!"} for row in rows))
    assert outcomes(one(tmp_path)) == {"a": "PFPF"}


@pytest.mark.parametrize(
    ("name", "seconds", "counted"), [("a", "", "PF"), ("b", 2.5, "PF"), ("b", "", "PFPF")]
)
def test_a_table_in_two_formats_counts_once_if_names_or_times_agree(
    tmp_path, name, seconds, counted
):
    write(tmp_path / "a.csv", f"id,ok,seconds\nx,1,{seconds}\nx,0,{seconds}\n")
    rows = ({"id": "x", "ok": ok, "seconds": seconds} for ok in (True, False))
    write(tmp_path / f"{name}.jsonl", lines(rows))
    assert outcomes(one(tmp_path)) == {"x": counted}


def test_a_job_given_with_its_own_trials_counts_once(tmp_path):
    write(tmp_path / "result.json", {"n_total_trials": 2, "stats": {}})
    for reward in (0, 1):
        write(tmp_path / f"t{reward}/result.json", make.harbor_trial(reward))
    assert outcomes(one(*tmp_path.rglob("result.json"))) == {"t": "FP"}


def test_tables_of_one_model_at_two_versions_are_two_systems(tmp_path):
    for version in (1, 2):
        write(tmp_path / f"{version}.csv", f"model,version,id,ok\nm,{version},a,1\n")
    assert [source.system for source in systems(tmp_path)] == ["m (version 1)", "m (version 2)"]


def test_runs_from_several_commits_are_pooled_with_their_names(tmp_path):
    experiment = failrate.Experiment(
        "e", cases=[{"id": "a", "input": "x"}], system=str.lower, checks=[{"equals": "x"}]
    )
    for commit in "ab":
        path = failrate.run(experiment, out=tmp_path / commit, trials=1).path / "manifest.json"
        write(path, {**json.loads(path.read_text()), "git": {"commit": commit * 40}})
    assert "aaaaaaaaaa and bbbbbbbbbb" in warnings(one(tmp_path))["commits_differ"]
