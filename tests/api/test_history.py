import json

import pytest
from scipy.stats import binomtest

import failrate

SPEC = """
experiment_id: nightly
system: {{python: app.py:answer, prompt_version: {version}}}
cases: [{{id: a, input: a}}, {{id: "<b>", input: b}}]
checks: [{{equals: ok}}]
trial: {{target_trials: 10}}
"""


def table(project, name, day, failed, trials=30):
    stamp = f",2026-03-{day:02}T02:00:00Z" if day else ""
    rows = [f"a,{number >= failed}{stamp}" for number in range(trials)]
    return project.write(name, "\n".join(["case,passed" + ",started_at" * bool(day), *rows]))


def nightly(project, night, broken):
    project.write("app.py", f"def answer(x): return 'no' if {broken} and x == 'b' else 'ok'\n")
    project.write("experiment.yaml", SPEC.format(version="v2" if broken else "v1"))
    failrate.run("experiment.yaml", f"runs/{night}", isolation="process", concurrency=1)


def test_run_folders_are_ordered_by_date_and_a_change_says_what_differed(project):
    for night, broken in zip("zyxw", (False, False, True, True), strict=True):
        nightly(project, night, broken)
    arguments = "--html", "h.html", "--markdown", "h.md", "--append", "h.jsonl"
    done = project.failrate("history", "runs", *arguments)
    assert "At run 3" in done.words and "rose from 0% to 50%" in done.words
    assert "system.prompt_version from v1 to v2" in done.words
    found = project.failrate("history", "h.jsonl", "--json").json
    assert [run["failure_rate"] for run in found["runs"]] == [0, 0, 0.5, 0.5]
    [change] = found["changes"]
    assert (change["run"], change["cases"]) == (2, ["<b>"])
    assert found == failrate.history("runs").to_dict() == failrate.history("h.jsonl", "runs")
    for name in ("h.html", "h.md"):
        text = (project.path / name).read_text(encoding="utf-8")
        assert "&lt;b&gt;" in text and "<b>" not in text


def test_imported_files_get_their_date_and_an_interval_on_failure(project):
    table(project, "results/a.csv", 9, 20)
    table(project, "results/b.csv", 2, 3)
    runs = failrate.history("results").runs
    assert [run["started_at"][:10] for run in runs] == ["2026-03-02", "2026-03-09"]
    assert runs[0]["interval"] == pytest.approx(binomtest(3, 30).proportion_ci())


def test_undated_files_keep_their_order_and_equal_ones_all_count(project):
    names = [table(project, name, None, 3).name for name in ("z.csv", "a.csv")]
    history = failrate.history(*names)
    assert [run["path"] for run in history.runs] == names
    assert "undated_runs" in [warning["code"] for warning in history.warnings]


def test_a_warning_that_runs_share_is_given_once(project):
    for name, day in (("a.csv", 1), ("b.csv", 2)):
        path = table(project, name, day, 3)
        path.write_text(path.read_text() + "\nTotal,27,")
    (warning,) = failrate.history("a.csv", "b.csv").warnings
    assert warning["message"].startswith("a.csv and b.csv: ")


def test_a_nightly_job_appends_each_run_once(project):
    for day in (1, 1, 2):
        table(project, "tonight.csv", day, 3)
        history = failrate.history("h.jsonl", "tonight.csv", append="h.jsonl")
    assert len(history.runs) == len((project.path / "h.jsonl").read_text().splitlines()) == 2


def test_append_never_writes_to_another_file(project):
    before = table(project, "a.csv", 1, 3).read_bytes()
    with pytest.raises(failrate.BadInput, match="isn't a history file"):
        failrate.history("a.csv", append="a.csv")
    assert (project.path / "a.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("edit", "cause"),
    [({"cases": {"a": [3, 4]}}, "h.jsonl:2: this line isn't"), ({"format": 2}, "Upgrade")],
)
def test_a_damaged_line_is_named(project, edit, cause):
    failrate.history(table(project, "a.csv", 1, 3), append="h.jsonl")
    line = (project.path / "h.jsonl").read_text()
    project.write("h.jsonl", line + json.dumps({**json.loads(line), **edit}) + "\n")
    with pytest.raises(failrate.BadInput, match=cause):
        failrate.history("h.jsonl")


def test_systems_side_by_side_are_not_a_history(project):
    project.write("a.csv", "case,model,passed\na,small,false\na,large,true\n")
    with pytest.raises(failrate.BadInput, match="--system"):
        failrate.history("a.csv")
    assert [run["failed"] for run in failrate.history("a.csv", system="small").runs] == [1]


def test_shards_are_one_run(project):
    nightly(project, "first", False)
    for index in (1, 2):
        failrate.run("experiment.yaml", f"runs/s{index}", shard=f"{index}/2", seed=5)
    assert [run["valid"] for run in failrate.history("runs").runs] == [20, 20]
