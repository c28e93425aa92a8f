import csv
import json

import pytest

import failrate
from failrate import BadInput
from failrate.analysis.judges.calibration import calibrate_source
from failrate.api.labelling import labelling_rows, read_labels
from support.judging import run_of
from support.outcomes import source_from

# An output says what it truly is, and then what the judge makes of it.
KINDS = {"bad caught": 45, "bad missed": 5, "good caught": 20, "good missed": 80, "crash": 50}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    outputs = [kind for kind, count in KINDS.items() for _ in range(count)]
    inputs = {f"{number:03}": output for number, output in enumerate(outputs)}
    out = tmp_path_factory.mktemp("labelled") / "out"
    return run_of(out, inputs, [{"not_contains": "caught"}]).source


@pytest.fixture
def labels(project, source):
    def read(text, name="labels.csv"):
        return read_labels(project.write(name, text), source)

    return read


def truly(row):
    return "fail" if row["output"].startswith("bad") else "pass"


def sheet(rows, label=truly):
    return "".join(json.dumps({**row, "label": label(row)}) + "\n" for row in rows)


def test_the_sheet_shows_no_verdict_and_a_larger_sample_extends_a_smaller(source):
    rows = labelling_rows(source, 30)
    assert " ".join(rows[0]) == "trial_id case_id input output label note guidance run_id"
    assert {(row["label"], row["note"]) for row in rows} == {(None, None)}
    assert labelling_rows(source, 1000)[:30] == rows != labelling_rows(source, 30, seed=1)
    assert len(labelling_rows(source, 1000)) == 150


def test_known_errors_are_counted_and_corrected(source, labels):
    found = calibrate_source(source, labels(sheet(labelling_rows(source, 150)), "labels.jsonl"))
    assert found["confusion"] == {
        "true_positive": 45,
        "false_negative": 5,
        "false_positive": 20,
        "true_negative": 80,
    }
    assert (found["sensitivity"]["estimate"], found["specificity"]["estimate"]) == (0.9, 0.8)
    assert found["observed_failure_rate"]["estimate"] == (65 + 50) / 200
    assert found["corrected_failure_rate"]["estimate"] == pytest.approx((50 + 50) / 200)
    assert len(found["disagreements"]) == 25 and found["warnings"] == []


@pytest.mark.parametrize(
    ("label", "words"),
    [
        (lambda row: "pass" if int(row["case_id"]) % 2 else "fail", "chance"),
        (lambda row: "pass", "no trial is labelled fail"),
        (lambda row: "pass" if truly(row) == "fail" else "fail", "swapped"),
    ],
)
def test_a_judge_no_better_than_chance_gets_no_corrected_rate(source, labels, label, words):
    rows = labelling_rows(source, 150)
    found = calibrate_source(source, labels(sheet(rows, label), "labels.jsonl"))
    assert found["corrected_failure_rate"] is None and words in found["refused"]


def test_labelling_only_what_the_judge_failed_is_noticed(source, labels):
    rows = [row for row in labelling_rows(source, 150) if "caught" in row["output"]]
    found = calibrate_source(source, labels(sheet(rows), "labels.jsonl"))
    assert [warning["code"] for warning in found["warnings"]] == ["labels_not_random"]


@pytest.mark.parametrize(
    "text",
    [
        "trial_id,label\n1,pass\n2,fail\n3,\n4,unsure\n5,n/a\n2,FAIL\n",
        "\ufeffOur labels\r\n\r\nTrial ID;Label;Note\r\n1.0; Pass ;\r\n2;Failed;rude\r\n;;\r\n",
        "label\ttrial\n✓\t1\nF\t2\n",
        "trial_id,passed\n1,TRUE\n2,0\n",
        "trial_id,failure\n1,no\n2,1\n",
        "trial_id,failure\n1,pass\n2,fail\n",
    ],
)
def test_sheets_as_people_fill_them(labels, text):
    assert {number: label.failure for number, label in labels(text).items()} == {1: False, 2: True}


def test_a_trial_may_be_named_by_case_and_repeat_or_have_lost_its_zeros(source, labels):
    number = next(record.trial_id for record in source.read() if record.case_id == "007")
    assert list(labels("case_id,repeat,label\n007,0,pass\n")) == [number]
    assert list(labels(f"trial_id,case_id,label\n{number},7,pass\n")) == [number]


@pytest.mark.parametrize(
    ("text", "words", "line"),
    [
        ("trial_id,label\n1,pass\n2,1\n", "name the column `passed` or `failed`", 3),
        ("trial_id,label\n1,pas\n", "`pas` isn't pass or fail", 2),
        ("trial_id,failed\n1,F\n", "isn't pass or fail", 2),
        ("trial_id,label\n1,pass\n1,fail\n", "both pass and fail", 3),
        ("trial_id,label\n999,pass\n", "no such trial", 2),
        ("trial_id,label\n,pass\n", "names no trial", 2),
        ("trial_id,label,run_id\n1,pass,run-0123\n", "another run", 2),
        ("trial_id,case_id,label\n1,other,pass\n", "not `other`", 2),
        ("trial_id,label\n1,\n", "no trial is labelled", None),
        ("trial_id,grade\n1,pass\n", "no column `label`", None),
        ("trial_id,label,label\n1,pass,fail\n", "Keep one", None),
    ],
)
def test_an_ambiguous_or_foreign_sheet_is_refused_at_its_line(labels, text, words, line):
    with pytest.raises(BadInput, match=words) as refused:
        labels(text)
    assert refused.value.line == line


def test_a_judges_own_verdicts_are_never_taken_for_labels(project, labels):
    with pytest.raises(BadInput, match="both `verdict` and `failure`"):
        labels("trial_id,verdict,failure\n1,pass,true\n")
    project.write("results.csv", "case,passed\na,1\na,0\n")
    project.failrate("export", "results.csv", "--out", "trials.csv")
    done = project.failrate("calibrate", "results.csv", "--labels", "trials.csv", code=2)
    assert "the run's own verdicts" in done.err


def test_the_commands_export_a_sheet_and_read_it_back(project, source):
    project.failrate("export", source.path, "--what", "labels", "--out", "sheet.csv")
    with (project.path / "sheet.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))

    def calibrate(label, code):
        with (project.path / "sheet.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows({**row, "label": label(row)} for row in rows)
        return project.failrate("calibrate", source.path, "--labels", "sheet.csv", code=code).words

    assert "100 labelled trials" in calibrate(truly, 0)
    assert "can't be told from chance" in calibrate(lambda row: "pass", 2)


def test_the_sheet_s_rubric_is_filled_in_as_the_judge_read_it():
    rubric = ["It names {{ case.expected }}.", {"Tone": "fit for {{ case.metadata.reader }}"}]
    case = {"id": "a", "input": "Capital?", "expected": "Lisbon", "metadata": {"reader": "a child"}}
    manifest = {"spec": {"checks": [{"judge": {"rubric": rubric}}]}}
    [row] = labelling_rows(source_from({"a": "P"}, cases={"a": case}, manifest=manifest))
    assert row["guidance"].endswith("Rubric: It names Lisbon. / Tone: fit for a child")


def test_the_function_gives_what_the_command_prints(project, source):
    rows = labelling_rows(source, 80)
    lines = [f"{row['trial_id']},{'fail' if 'bad' in row['output'] else 'pass'}" for row in rows]
    sheet = project.write("labels.csv", "\n".join(["trial_id,label", *lines]))
    printed = project.failrate("calibrate", source.path, "--labels", sheet, "--json").json
    assert failrate.calibrate(source.path, labels=sheet).to_dict() == printed
