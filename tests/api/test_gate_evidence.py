"""A gate doesn't go green on records that can't be trusted, and repeats what a run warned of."""

import json
import shutil
import tracemalloc
from pathlib import Path

import pytest

import failrate
from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.decision import Gate
from failrate.api.exporting import export_to
from failrate.api.load import sources_of
from failrate.records import outcome_record
from failrate.report.markdown import render_markdown
from support.experiments import quick
from support.outcomes import source_from, warning_codes, warnings

pytestmark = pytest.mark.usefixtures("project")


def perfect(input):
    return "ok"


def run(out, system=perfect, trials=40, spec=None, **options):
    failrate.run(quick(system, **(spec or {})), out=out, trials=trials, concurrency=1, **options)
    return Path(out)


def export(source, out):
    return export_to(sources_of(source), Path(out))


def answering(answer, model):
    def system(input):
        failrate.current_trial().observe(model=model)
        return answer

    spec = {"cases": [{"id": "a", "input": "?", "expected": answer}]}
    return {"system": system, "spec": {**spec, "checks": [{"equals": "{{ expected }}"}]}}


@pytest.mark.parametrize("baseline", ["main", "baseline.json", "trials.csv", "older.json"])
def test_an_edited_expected_value_and_a_new_model_are_warned_of(baseline):
    run("main", **answering("30 days", "m-1"))
    run("branch", **answering("never", "m-2"))
    export("main", "baseline.json")
    export("main", "trials.csv")
    older = json.loads(Path("baseline.json").read_text())
    del older["cases"][0]["expected_hash"]
    Path("older.json").write_text(json.dumps(older))
    found = warnings(failrate.gate("branch", baseline))
    assert "expected_differs" in found
    assert found["model_differs"] == "The reported model was m-1 in the baseline, and is now m-2."
    assert "30 days" not in Path("baseline.json").read_text()


def test_an_unchanged_system_gets_no_warning_from_a_baseline_file():
    run("main", **answering("30 days", "m-1"))
    run("branch", **answering("30 days", "m-1"))
    export("main", "baseline.json")
    assert failrate.gate("branch", "baseline.json").warnings == []


@pytest.mark.parametrize("name", ["outage", "baseline.json", "trials.csv"])
def test_an_outage_is_warned_of_in_an_export_and_on_either_side_of_a_gate(name):
    run(
        "outage", lambda input: "down" if 80 <= failrate.current_trial().repeat < 110 else "ok", 200
    )
    run("steady")
    assert "burst" in warning_codes(export("outage", "baseline.json"))
    assert "burst" in warning_codes(export("outage", "trials.csv"))
    assert "burst" in warning_codes(failrate.gate(name, max_failure_rate=0.5))
    decision = failrate.gate("steady", name).to_dict()
    assert "In the baseline: Failures came in a burst" in render_markdown(None, decision)


def doubled(path, header=0):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join([*lines, *lines[header:]]))


@pytest.mark.parametrize("form", ["folder", "records", "table", "baseline", "in place"])
def test_no_gate_passes_on_doubled_records(form):
    source, records = run("out"), Path("out/trial_records.jsonl")
    if form == "table":
        export("out", source := Path("trials.csv"))
        doubled(source, header=1)
    elif form == "in place":
        lines = records.read_text().splitlines(keepends=True)
        records.write_text("".join([*lines[:-1], lines[0]]))
    else:
        doubled(records)
    if form == "records":
        source = shutil.copy(records, "copy.jsonl")
    elif form == "baseline":
        export("out", source := "baseline.json")
    decision = failrate.gate(source, max_failure_rate=0.5)
    assert (decision.outcome, decision.could_hide_failure) == ("inconclusive", True)
    assert failrate.gate(run("other"), source).outcome == "inconclusive"


def test_two_runs_records_in_one_file_are_not_copies():
    texts = [(run(name) / "trial_records.jsonl").read_text() for name in ("one", "two")]
    Path("both.jsonl").write_text("".join(texts))
    decision = failrate.gate("both.jsonl", max_failure_rate=0.5)
    assert decision.outcome == "pass" and warning_codes(decision) == {"completeness_unknown"}


@pytest.mark.parametrize(
    ("spec", "differs"),
    [
        ({"trial": {"timeout": 999}}, "timeout"),
        ({"cases": [{"id": "a", "input": "a", "max_failure_rate": 0}]}, "limits of cases"),
    ],
)
def test_shards_that_were_run_differently_never_pass(spec, differs):
    run("one", shard="1/2", seed=1)
    run("two", shard="2/2", seed=1, spec=spec)
    decision = failrate.gate(["one", "two"], max_failure_rate=0.9)
    assert decision.outcome == "inconclusive" and f"in its {differs}" in decision.sentence


def test_a_gate_says_which_of_the_run_s_own_rules_it_leaves_out():
    run("main")
    run("branch", baseline="main", max_failure_rate=0.2)
    code = "spec_gate_not_applied"
    assert "Add --baseline" in warnings(failrate.gate("branch", max_failure_rate=0.5))[code]
    assert "limit (20%)" in warnings(failrate.gate("branch", "main"))[code]
    assert code not in warnings(failrate.gate("branch"))


def test_a_gate_s_memory_grows_in_step_with_the_number_of_perturbations():
    def peak(size):
        specs = [{"id": f"p{n}", "max_drop": 0.5, "max_failure_rate": 0.5} for n in range(size)]
        records = [outcome_record("a", False)]
        for spec in specs:
            records.append(outcome_record("a", False))
            records[-1].update(condition_id=f"a@{spec['id']}", perturbation={"id": spec["id"]})
        counts = GateCounts(source_from(records, manifest={"spec": {"perturbations": specs}}))
        tracemalloc.start()
        try:
            assert len(Gate(counts).rules) == 2 * size
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400) < 6 * peak(100)
