import csv
import json
from dataclasses import replace

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import failrate
from failrate.api.exporting import export_to
from failrate.errors import BadInput
from failrate.files.cases import read_cases
from failrate.records import Planned, Source, outcome_record
from support.importing import one, outcomes, write

FIGURES = ("trials", "invalid_by_stage", "failure_rate", "success", "pass_hat_k", "pass_at_k")
AWKWARD = [
    "007",
    "=1+1",
    "'=a",
    "-5",
    "@x",
    " a",
    "a ",
    "1e3",
    "TRUE",
    "Total",
    'a,"b"\r\nc',
    "_x0041_",
]
texts = st.sampled_from(AWKWARD) | st.text(st.characters(codec="utf-8"), min_size=1, max_size=6)
conditions = st.dictionaries(
    st.tuples(texts.filter(str.strip), st.sampled_from([None, None, "typos"])),
    st.lists(st.sampled_from([False, True, "reset", "measure"]), max_size=4),
    min_size=1,
    max_size=4,
).filter(lambda drawn: any(drawn.values()))


def source_of(drawn, output="", **more):
    records, planned = [], {}
    for (case, perturbation), results in drawn.items():
        for name in {None, perturbation}:
            id = f"{case}@{name}" if name else case
            planned[id] = Planned(id, case, 4, name)
        for repeat, result in enumerate(results):
            failed = result if isinstance(result, bool) else None
            evidence = {"output": output}
            record = outcome_record(case, failed, repeat=repeat, stage=result, evidence=evidence)
            if perturbation:
                record["condition_id"] = f"{case}@{perturbation}"
                record["perturbation"] = {"id": perturbation, "kind": "k", "applied": repeat != 1}
            records.append(record)
    return Source("run", "test", "e", lambda: iter(records), planned=[*planned.values()], **more)


def figures(source):
    summary = failrate.load(source).summary().to_dict()
    return {
        name: (
            {key: block.get(key) for key in (*FIGURES, "applied", "not_applied")},
            sorted(block["cases"], key=lambda case: case["id"]),
        )
        for name, block in {"": summary, **summary["perturbations"]}.items()
    }


def rounded(value):
    """Cases may come back in another order, and so be summed in another."""
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 6))


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.jsonl", "t.xlsx", "baseline.json"])
@settings(max_examples=25)
@given(drawn=conditions, output=texts)
def test_an_export_reads_back_with_the_same_figures(tmp_path_factory, name, drawn, output):
    source, path = source_of(drawn, output), tmp_path_factory.getbasetemp() / name
    export_to([source], path)
    assert rounded(figures(one(path))) == rounded(figures(source))


def test_cases_come_back_in_the_order_of_the_spec(tmp_path):
    source = source_of({("c", None): [], ("b", None): [True], ("a", None): [False]})
    shuffled = replace(source, read=lambda: reversed(list(source.read())))
    export_to([shuffled], tmp_path / "t.csv")
    assert [plan.id for plan in one(tmp_path / "t.csv").planned] == ["c", "b", "a"]


def test_formulas_stay_text_in_a_spreadsheet(tmp_path):
    source = source_of({("=cmd()", None): [True], ("007", None): [False]}, output="@SUM(A1)")
    export_to([source], tmp_path / "t.xlsx")
    cells = [cell for row in openpyxl.load_workbook(tmp_path / "t.xlsx").active for cell in row]
    assert {cell.data_type for cell in cells if cell.value in ("=cmd()", "007")} == {"s"}
    export_to([source], tmp_path / "t.csv")
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text().splitlines()))
    assert [(row["case_id"], row["output"]) for row in rows] == [
        ("'=cmd()", "'@SUM(A1)"),
        ("007", "'@SUM(A1)"),
    ]


def test_text_too_long_for_a_sheet_is_cut_and_marked(tmp_path):
    export_to([source_of({("a", None): [True]}, output="😀" * 20_000)], tmp_path / "t.xlsx")
    assert "truncated" in next(one(tmp_path / "t.xlsx").read()).evidence["output"]


@pytest.mark.parametrize("name", ["c.csv", "c.xlsx", "c.jsonl"])
def test_exported_cases_serve_as_a_case_file_and_as_counts(tmp_path, name):
    case = {"id": "=a", "input": {"n": [1]}, "expected": "-x", "tags": ["t"], "advisory": True}
    source = source_of({("=a", None): [False, True, "reset"]}, cases={"=a": case})
    export_to([source], tmp_path / name, "cases")
    assert [found for found, _ in read_cases(tmp_path / name)] == [case]
    assert outcomes(one(tmp_path / name)) == {"=a": "PFI"}


@pytest.mark.parametrize("name", ["t.csv", "baseline.json"])
def test_an_export_cannot_launder_a_run_through_a_gate(tmp_path, name):
    source = source_of({("a", None): [False, False, False, True]}, incomplete="it was interrupted")
    check = {"name": "no leak", "passed": False, "constraint": True, "severity": "high"}
    list(source.read())[-1]["measurement"]["checks"] = [check]
    export_to([source], tmp_path / name)
    assert one(tmp_path / name).incomplete == "it was interrupted"
    assert failrate.gate(tmp_path / name, max_failure_rate=0.99).outcome == "fail"


def test_a_baseline_has_a_line_a_case_and_no_transcripts(tmp_path):
    manifest = {"seed": 7, "spec": {"metadata": {"battery_version": "2"}}}
    cases = {"b": {"id": "b", "input": "private", "advisory": True}}
    drawn = {("b", None): [True], ("a", None): [False]}
    export_to([source_of(drawn, "private", manifest=manifest, cases=cases)], tmp_path / "b.json")
    text = (tmp_path / "b.json").read_text()
    assert [line[11] for line in text.splitlines() if '"valid"' in line] == ["a", "b"]
    assert "private" not in text
    again = one(tmp_path / "b.json")
    assert again.manifest == manifest
    assert again.cases["b"].keys() == {"id", "advisory", "input_hash"}


def test_a_source_is_never_overwritten(tmp_path):
    path = write(tmp_path / "r.csv", "id,ok\na,1\n")
    with pytest.raises(BadInput, match="overwrite"):
        export_to([one(path)], path)
    assert path.read_text() == "id,ok\na,1\n"


@failrate.tool
def look_up():
    return "found"


def agent(given):
    """It gives up before the tool in its first repeat, and tells of a secret in its second."""
    repeat = failrate.current_trial().repeat
    if repeat == 0:
        return {"text": "no", "sure": 0.2}
    return {"text": look_up() + " secret" * (repeat == 1), "sure": 0.9}


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    experiment = failrate.Experiment(
        "released",
        cases=[{"id": "a", "input": 1, "metadata": {"split": "dev"}}],
        system={"python": agent},
        checks=[
            {"contains": "found", "of": "output.text"},
            {"not_contains": "secret", "of": "output.text", "constraint": True, "severity": "high"},
        ],
        perturbations=[{"id": "down", "tool_fault": "error"}],
        release={"k": 2, "confidence": "output.sure", "slices": "split", "untested_families": "x"},
    )
    return failrate.run(experiment, out=tmp_path_factory.mktemp("released") / "run", trials=4)


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl"])
def test_exported_trials_give_the_same_release_figures(tmp_path, released, name):
    export_to(released.sources, tmp_path / name)
    again = failrate.load(tmp_path / name)
    summary = again.summary().to_dict()
    assert summary["perturbations"]["down"]["drop"] == pytest.approx(2 / 3)
    assert summary["predictability"]["brier"] == pytest.approx((0.04 + 0.81 + 0.01 + 0.01) / 4)
    assert summary["release"]["repeated_success"]["estimate"] == pytest.approx(1 / 6)
    assert summary["release"]["untested_families"][-1] == "x"
    assert list(summary["slices"]) == ["split"]
    assert again.source.ordered


def test_a_baseline_gives_no_figure_that_its_counts_cannot_support(tmp_path, released):
    export_to(released.sources, tmp_path / "b.json")
    summary = failrate.load(tmp_path / "b.json").summary().to_dict()
    assert summary["release"]["constraint_violations"] is None
    assert summary["release"]["recovery"] is None
    said = " ".join(warning["message"] for warning in summary["warnings"])
    assert "high severity was violated" in said
    assert "may be biased" in said
    assert "release.confidence" not in said
