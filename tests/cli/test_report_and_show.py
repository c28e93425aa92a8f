import json
from xml.etree import ElementTree

import pytest

import failrate
from failrate.records import outcome_record
from support.outcomes import in_rounds


def write_records(project, outcomes, name="records.jsonl"):
    records = in_rounds(outcomes)
    return project.write(name, "".join(json.dumps(record) + "\n" for record in records))


@pytest.fixture
def records(project):
    return write_records(project, {"a": "PFP" * 5, "007": "FFI" * 5})


def test_report_prints_what_the_library_gives_and_writes_each_file(project, records):
    files = ["--html", "to/r.html", "--markdown", "r.md", "--junit", "r.xml"]
    done = project.failrate("report", records, "--json", "--k", "12,3", *files)
    assert done.json == failrate.load(records).summary(k=[12, 3]).to_dict()
    assert done.json["failure_rate"] == 15 / 25
    assert "60%" in (project.path / "to/r.html").read_text()
    assert "60%" in (project.path / "r.md").read_text()
    assert len(ElementTree.parse("r.xml").findall(".//testcase")) >= 2


def test_the_suggested_command_reads_the_source_in_the_same_way(project):
    project.write("my results.csv", "q,fine\nx,1\nx,0\n")
    columns = ["--case-column", "q", "--outcome-column", "fine"]
    done = project.failrate("report", "my results.csv", *columns)
    assert "failrate show 'my results.csv' --case-column=q --outcome-column=fine" in done.out
    assert "\x1b" not in done.out


def test_report_exits_4_with_a_summary_when_no_trial_is_valid(project):
    done = project.failrate("report", write_records(project, {"a": "II"}), "--json", code=4)
    assert (done.json["failure_rate"], done.json["trials"]["invalid"]) == (None, 2)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["report", "--k", "two"], "not a number of trials"),
        (["report", "--junit", "records.jsonl"], "would overwrite"),
        (["show", "--case", "07"], "Did you mean `007`?"),
        (["show", "--trial", "31"], "holds 30 trials"),
    ],
)
def test_bad_input(project, records, arguments, words):
    before = records.read_bytes()
    done = project.failrate(*arguments, records, "--json", code=2)
    assert words in done.json["error"]["message"]
    assert records.read_bytes() == before


@pytest.mark.parametrize(
    ("arguments", "numbers"),
    [
        (["--invalid", "--failed", "--case", "007"], range(2, 31, 2)),
        (["--trial", "6", "--trial", "1,2", "--invalid"], [6]),
        (["--invalid", "--case", "a"], []),
        (["--passed", "--limit", "2"], [1, 5]),
    ],
)
def test_show_selects(project, records, arguments, numbers):
    trials = project.failrate("show", records, "--json", *arguments).json["trials"]
    assert [trial["trial_id"] for trial in trials] == list(numbers)


def test_show_is_bounded_for_people_and_says_how_to_see_more(project, records):
    out = project.failrate("show", records).out
    assert out.count("Trial ") == 20
    assert "The first 20 of 30 trials. Add --all" in out


def test_long_trials_are_shown_fewer_at_a_time(project):
    events = [{"type": "log", "message": "line\n" * 15}] * 20
    record = json.dumps(outcome_record("a", True, evidence={"events": events}))
    out = project.failrate("show", project.write("long.jsonl", f"{record}\n" * 9)).out
    assert "The first 2 of 9 trials." in out


def test_a_damaged_line_leaves_shows_json_whole(project, records):
    records.write_text(records.read_text() + "not json\n")
    done = project.failrate("show", records, "--json", code=2)
    assert "records.jsonl:31" in done.json["error"]["message"]
