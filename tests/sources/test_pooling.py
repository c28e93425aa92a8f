import re
import shutil

import pytest

import failrate
from failrate.errors import BadInput
from support.importing import one, outcomes, systems, warnings, write


def answer(given):
    return "yes" if failrate.current_trial().seed % 3 else "no"


@pytest.fixture
def run(tmp_path):
    def run(name, seed=1, label="v1", metadata=None, **options):
        experiment = failrate.Experiment(
            "pooled",
            cases=[{"id": "a", "input": 1}, {"id": "b", "input": 2}],
            system={"python": answer, "prompt": label},
            checks=[{"equals": "yes"}],
            metadata=metadata or {},
        )
        return failrate.run(experiment, out=tmp_path / name, trials=3, seed=seed, **options).path

    return run


def test_files_of_one_system_are_more_repeats(tmp_path):
    write(tmp_path / "1.csv", "id,run,ok\na,1,1\na,2,0\n")
    write(tmp_path / "deeper/2.jsonl", '{"id": "a", "run": 1, "ok": true}\n')
    write(tmp_path / "cases.csv", "id,input\na,Hi\n")
    source = one(tmp_path)
    assert [(record.trial_id, record.repeat) for record in source.read()] == [
        (1, 0),
        (2, 1),
        (3, 2),
    ]
    assert outcomes(source) == {"a": "PFP"}
    assert "cases.csv" in warnings(source)["files_passed_over"]
    assert "system_assumed" in warnings(source)


def test_a_damaged_file_in_a_folder_is_not_passed_over(tmp_path):
    write(tmp_path / "1.csv", "id,ok\na,1\n")
    write(tmp_path / "2.json", '[{"id": "a", "ok": fal')
    with pytest.raises(BadInput, match=r"2\.json"):
        one(tmp_path)


@pytest.mark.parametrize("again", ["1.csv", "copy.csv", "."])
def test_the_same_file_counts_once(tmp_path, again):
    shutil.copy(write(tmp_path / "1.csv", "id,ok\na,1\na,0\n"), tmp_path / "copy.csv")
    source = one(tmp_path / "1.csv", tmp_path / again)
    assert outcomes(source) == {"a": "PF"}
    assert "duplicate_source" in warnings(source)


def test_two_runs_with_the_same_bare_verdicts_both_count(tmp_path):
    paths = [write(tmp_path / f"{n}.csv", f"id,ok\na,{ok}\n") for n, ok in enumerate((1, 1, 0))]
    source = one(*paths)
    assert outcomes(source) == {"a": "PPF"}
    assert "It is counted" in warnings(source)["duplicate_source"]
    assert outcomes(one(*paths, *paths)) == {"a": "PPF"}
    timed = [write(tmp_path / f"t{n}.csv", "id,ok,seconds\na,1,2.31\n") for n in range(2)]
    assert outcomes(one(*timed)) == {"a": "P"}


def test_a_measurement_that_no_source_can_have_is_refused(tmp_path):
    with pytest.raises(BadInput, match="no measurement `strict`"):
        one(write(tmp_path / "1.csv", "id,ok\na,1\n"), measurement="strict")


def test_runs_add_up_and_a_copy_does_not(run, tmp_path):
    first, second = run("1"), run("2", seed=2)
    source = one(first, second, shutil.copytree(first, tmp_path / "copy"))
    assert [plan.trials for plan in source.planned] == [6, 6]
    assert len({(record.case_id, record.repeat) for record in source.read()}) == 12
    assert list(warnings(source)) == ["duplicate_source"]
    assert failrate.load(failrate.load(first), second).summary()["trials"]["valid"] == 12


def test_a_shared_seed_is_warned_of(run):
    assert "shared_seed" in warnings(one(run("1"), run("2")))


def test_different_systems_are_never_pooled(run):
    assert [source.system for source in systems(run("1"), run("2", label="v2"))] == ["v1", "v2"]


def test_versions_of_the_probe_battery_are_never_pooled(run):
    with pytest.raises(BadInput, match="battery"):
        one(*(run(version, metadata={"battery_version": version}) for version in "12"))


def test_shards_together_are_the_whole_run(run):
    whole = one(run("whole"))
    joined = one(*(run(f"s{index}", shard=f"{index}/3") for index in (3, 1, 2)))
    assert (outcomes(joined), joined.planned) == (outcomes(whole), whole.planned)
    assert len({record.trial_id for record in joined.read()}) == 6
    assert (joined.incomplete, warnings(joined)) == (None, {})


@pytest.mark.parametrize(
    ("shards", "words"),
    [
        ([("1/3", 1), ("3/3", 1)], "shard 2 of 3 is missing"),
        ([("1/3", 1)], "shards 2 and 3 of 3 are missing"),
        ([("1/2", 1), ("2/2", 1), ("2/2", 1)], "s2) is a duplicate of"),
        ([("1/2", 1), ("2/2", 9)], "in its seed"),
        ([("1/2", 1), ("2/3", 1)], "in its number of shards"),
    ],
)
def test_a_faulty_set_of_shards_is_named_and_never_passes(run, shards, words):
    paths = [run(f"s{n}", seed=seed, shard=shard) for n, (shard, seed) in enumerate(shards)]
    assert words in one(*paths).incomplete
    assert failrate.gate(paths, max_failure_rate=0.999).outcome != "pass"


def test_of_two_copies_of_a_run_the_one_that_went_on_counts(run, tmp_path):
    first = run("first")
    longer = shutil.copytree(first, tmp_path / "longer")
    run("longer", resume=True, trials_for={"a": 10})
    for order in ([first, longer], [longer, first]):
        assert len(list(failrate.load(*order).records)) == 13


def test_pooled_runs_with_different_timeouts_say_so(run, tmp_path):
    run("first")
    manifest = run("second", seed=2) / "manifest.json"
    manifest.write_text(re.sub(r'"timeout_s": [\d.]+', '"timeout_s": 1', manifest.read_text()))
    assert "timeout_differs" in warnings(one(tmp_path))
