import json

import pytest

import failrate
from failrate.errors import BadInput
from support.importing import lines, one, outcomes, systems, warnings, workbook, write

CLEAN = "case_id,run,passed\n007,1,true\n007,2,false\ncafé,1,true\n"
ROWS = [["case_id", "run", "passed"], ["007", 1, True], ["007", 2, False], ["café", 1, True]]
OBJECTS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]

SAME = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "padded": CLEAN.replace(",", " , "),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": 'Results, "final" run\n\nModel,small\n\n' + CLEAN,
    "blank rows": CLEAN.replace("\n", "\n\n,,\n"),
    "totals": CLEAN + "Total,,2\n",
    "joined files": CLEAN.replace("café", "\ufeffcase_id,run,passed\ncafé"),
    "headers": CLEAN.replace("case_id,run,passed", " Task ID ,Epoch,SUCCESS"),
    "words": CLEAN.replace("true", "Pass").replace("false", "FAILED"),
    "yes and no": CLEAN.replace("true", "YES").replace("false", "n"),
    "numbers": "id;correct\n007;1,0\n007;0,0\ncafé;1\n",
    "failed": "id,failed\n007,0\n007,TRUE\ncafé,no\n",
    "failed in words": "id,failure\n007,pass\n007,fail\ncafé,pass\n",
    "agreeing columns": "id,passed,failed\n007,1,0\n007,0,1\ncafé,1,0\n",
    "letters": "id,score\n007,C\n007,P\ncafé,C\n",
    "status of the call": "id,status,reward\n007,success,1\n007,success,0\ncafé,success,1\n",
    "answers in result": "id,result,ok\n007,Paris,1\n007,Rome,0\ncafé,Oslo,1\n",
    "row ids": "id,question,trial,ok\n1,007,0,1\n2,007,1,0\n3,café,0,1\n",
    "a column for each trial": "case,Run 1,Run 2\n007,pass,fail\ncafé,pass,\n",
    "xlsx": workbook(notes=[["Read me"]], data=[["Title"], [], *ROWS]),
    "json": OBJECTS,
    "json in an object": {"meta": {}, "results": OBJECTS},
    "json by columns": {name: [row[name] for row in OBJECTS] for name in ROWS[0]},
    "json from jq": "".join(json.dumps(row, indent=2) for row in OBJECTS),
    "json lines": lines(OBJECTS).encode("utf-8-sig"),
    "nested": lines(
        {"case": {"id": o["case_id"]}, "grade": {"pass": o["passed"]}} for o in OBJECTS
    ),
}


@pytest.fixture
def file(tmp_path):
    return lambda content: write(tmp_path / "results", content)


@pytest.mark.parametrize("content", SAME.values(), ids=SAME)
def test_a_table_as_people_save_it(file, content):
    assert outcomes(one(file(content))) == {"007": "PF", "café": "P"}


REFUSED = {
    "id,passed\na,1\nb,maybe\nc,0\n": r"(?s):3: `passed` is `maybe`.*--outcome-column",
    "id,score\na,1\nb,0.4\n": r"(?s):3: `score` is `0.4`.*--threshold",
    "id,passed,correct\na,1,1\nb,1,0\n": r"(?s):3: `passed` and `correct`.*--outcome-column",
    "case_id,task_id,ok\na,x,1\nb,x,1\n": r"(?s)`case_id` and `task_id`.*--case-column",
    "ticket,passed\na,1\n": r"(?s)`ticket` and `passed`.*--case-column",
    "id,fine\na,1\n": r"(?s)`id` and `fine`.*--outcome-column",
    "id,passed\na,1\n,1\n": r":3: this row has no case id",
    "id,passed\na,b,1\n": r":2: this row has more cells",
    'id,passed\n"a,1\nb,0\n': r":2: a quote in this row is never closed",
    "id,trials,passed\na,2,3\n": r":2: `passed` is more than `trials`",
    "id,trials,passed\na,99999999999,3\n": r"over the limit",
    "id,passed\n": r"no rows",
    "": r"empty",
    "<testsuites/>": r"no trials",
    '{"id": 1, "ok": true}\n{"id": 2,\n{"id": 3, "ok": true}\n': r":2: this isn't valid JSON",
}


@pytest.mark.parametrize("content", REFUSED)
def test_an_ambiguous_table_is_refused_by_name(file, content):
    with pytest.raises(BadInput, match=REFUSED[content]):
        one(file(content))


def test_flags_settle_the_columns(file):
    path = file("Title\nSuite;Ticket;Try;Did Fail\nx;1;b;no\nx;1;a;yes\ny;1;a;no\n")
    source = one(path, case_column="suite,ticket", outcome_column="did_fail", repeat_column="try")
    assert outcomes(source) == {"x/1": "PF", "y/1": "P"}
    with pytest.raises(BadInput, match="no column `verdict`"):
        one(path, outcome_column="verdict")


def test_a_threshold_is_the_lowest_passing_score(file):
    path = file("id;success;score\na;1;0,5\na;1;0,49\na;1;1,000\na;1;75%\n")
    assert outcomes(one(path, threshold=0.5)) == {"a": "PFPP"}
    with pytest.raises(BadInput, match="decimals or thousands"):
        one(file("id;score\na;1,250\n"), threshold=2)


def test_crashes_stay_in_the_denominator_and_blanks_do_not(file):
    path = file("id,passed,error\na,1,\na,0,\na,,boom\na,error,\na,,\na,invalid,\na,skipped,\n")
    source = one(path)
    assert outcomes(source) == {"a": "PFFFII"}
    assert "line 6" in warnings(source)["blank_outcomes"]
    assert outcomes(one(path, errors="invalid")) == {"a": "PFIIII"}


@pytest.mark.parametrize(
    "text", ["trials,failed\na,3,1", "passed,failed\na,2,1", "n,correct\na,3,2"]
)
def test_counts_are_never_read_as_single_trials(file, text):
    assert outcomes(one(file(f"case,{text}\n"))) == {"a": "PPF"}


def test_a_last_case_may_be_called_sum(file):
    assert outcomes(one(file("id,ok,note\nadd,0,wrong\nsum,1,\n"))) == {"add": "F", "sum": "P"}


def test_systems_are_kept_apart(file):
    path = file("model,temperature,id,ok\nm,0,a,1\nm,0.7,a,0\nk,0,a,1\n")
    assert {source.system: outcomes(source)["a"] for source in systems(path)} == {
        "m, temperature 0": "P",
        "m, temperature 0.7": "F",
        "k, temperature 0": "P",
    }
    assert outcomes(one(path, system_column="none")) == {"a": "PFP"}


def test_doubled_rows_and_ids_shared_by_tasks_are_pointed_out(file):
    said = warnings(one(file("task,id,run,ok\nmaths,1,0,1\nlaw,1,0,0\n")))
    assert "line 3" in said["duplicate_trials"]
    assert "--case-column task,id" in said["case_column"]


@pytest.mark.parametrize("slip", ["REFUND", "refund.", "\uff52efund"])
def test_ids_that_look_alike_are_pointed_out(file, slip):
    source = one(file(f"id,ok\nrefund,1\n{slip},0\n".encode("utf-8-sig")))
    assert outcomes(source) == {"refund": "P", slip: "F"}
    assert f"`refund` and `{slip}`" in warnings(source)["similar_ids"]


def test_ids_stay_as_typed_in_json(file):
    path = file('{"id": 1.10, "ok": 1}\n{"id": 1.1, "ok": 0}\n{"id": 7, "ok": 1}\n')
    assert outcomes(one(path)) == {"1.10": "P", "1.1": "F", "7": "P"}


def test_a_key_that_first_comes_late_still_counts(file):
    rows = [{"id": "a", "passed": True}] * 2500 + [{"id": "a", "error": "boom"}]
    assert outcomes(one(file(lines(rows)))) == {"a": "P" * 2500 + "F"}


def test_other_columns_are_kept(file):
    source = one(
        file(
            "id,ok,prompt,response,latency_ms,prompt_tokens,cost,area,n\n"
            + "a,0,q,r,250,7,$0.5,law,1\na,1,q,s,1.5 s,7,,law,2\n"
        )
    )
    first, second = source.read()
    assert first.evidence == {"input": "q", "output": "r", "columns": {"area": "law", "n": "1"}}
    assert first.execution["usage"] == {"input_tokens": 7, "cost": 0.5}
    assert [record.execution["duration_s"] for record in (first, second)] == [0.25, 1.5]
    assert source.cases == {"a": {"id": "a", "input": "q", "metadata": {"area": "law"}}}


@pytest.mark.parametrize(("seconds", "ordered"), [("12", True), ("21", False), ("11", False)])
def test_only_rising_times_are_an_order_of_execution(file, seconds, ordered):
    rows = "".join(f"a,1,2025-01-01T00:00:0{second}\n" for second in seconds)
    assert one(file(f"id,ok,timestamp\n{rows}")).ordered is ordered


def test_several_sheets_need_a_choice(file):
    path = file(workbook(before=ROWS, after=ROWS[:2]))
    with pytest.raises(BadInput, match=r"(?s)`before` and `after`.*--sheet"):
        one(path)
    assert outcomes(one(path, sheet="After")) == {"007": "P"}


def test_a_column_of_outcomes_alone_is_one_case(tmp_path):
    source = one(write(tmp_path / "t.csv", "passed\n1\n0\n1\n"))
    assert list(outcomes(source).values()) == ["PFP"]
    assert "repeats of one" in warnings(source)["case_column"]


def test_a_weight_column_weighs_the_cases(tmp_path):
    path = write(tmp_path / "t.csv", "id,passed,Weight\na,1,9\na,1,9\nb,0,1\n")
    assert failrate.load(path).summary()["weighted"]["estimate"] == pytest.approx(0.9)


def test_perturbed_rows_are_not_taken_for_repeats_in_silence(tmp_path):
    source = one(write(tmp_path / "t.csv", "id,perturbation,passed\na,,1\na,typos,0\n"))
    assert "--case-column perturbation,id" in warnings(source)["case_column"]


@pytest.mark.parametrize(
    "content",
    [
        "id,status,faithfulness\na,success,0.2\nb,success,0.9\n",
        "id,status,stars\na,ok,1\nb,failed,5\n",
        "id,status,opinion\na,success,bad\nb,error,\n",
        "id,status,output,expected\na,success,4,5\n",
        "id,success,score\na,true,0\nb,true,1\n",
        "id,outcome,is_right\na,succeeded,no\nb,succeeded,yes\n",
        [{"id": "a", "status": "success", "marks": {"tone": 0}}],
    ],
)
def test_a_call_that_went_through_is_not_taken_for_a_pass(file, content):
    with pytest.raises(BadInput, match=r"(?s)Which column decides\?.*--outcome-column"):
        one(file(content))


@pytest.mark.parametrize(
    "content",
    [
        "id,status,latency_ms\na,success,5\na,failed,7\n",
        "id,status,area\na,success,law\na,failure,law\n",
        "id,status,faithfulness\na,passed,0.2\na,failed,0.9\n",
        "id,success,faithfulness\na,true,0.2\na,false,0.9\n",
    ],
)
def test_a_status_that_is_a_verdict_is_read(file, content):
    assert outcomes(one(file(content))) == {"a": "PF"}


def test_the_named_column_decides_and_its_score_is_kept(file):
    path = file("id,status,faithfulness\na,success,0.2\na,success,0.9\n")
    assert outcomes(one(path, outcome_column="status")) == {"a": "PP"}
    source = one(path, outcome_column="faithfulness", threshold=0.5)
    checks = [check for record in source.read() for check in record.checks]
    assert [(check["passed"], check["score"]) for check in checks] == [(False, 0.2), (True, 0.9)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLEAN, "the case is `case_id`; the outcome is `passed`; the repeat is `run`."),
        ("id,failed\na,1\n", "`failed` (true is a failure); the repeat is the order of the rows"),
        ("case,Run 1,Run 2\na,1,0\n", "the outcomes are `Run 1` to `Run 2`"),
        ("case,trials,passed\na,3,2\n", "the counts in `passed` and `trials`"),
    ],
)
def test_one_line_says_how_a_table_was_read(file, content, words):
    (line,) = failrate.load(file(content)).summary()["read_as"]
    assert words in line


@pytest.mark.parametrize("command", ["report", "gate --max-failure-rate 0.9", "show"])
def test_commands_print_that_line(project, command):
    project.write("t.csv", CLEAN)
    assert "the outcome is `passed`" in project.failrate(*command.split(), "t.csv", code=None).out


def measured(source):
    records = [record.execution for record in source.read()]
    return [(each["duration_s"], each["usage"].get("input_tokens")) for each in records]


@pytest.mark.parametrize(
    "content",
    [
        'id,ok,latency_ms,input_tokens\na,1,"1,200","2,000"\na,1,950,7\n',
        "id;passed;latency_ms;input_tokens;quality\na;1;1.200;2.000;0,5\na;1;950;7;1\n",
        "id;ok;latency_ms;input_tokens\na;1;1.200;2.000\na;1;950,0;7\n",
        "id;ok;latency_ms;input_tokens\na;1;1,200;2,000\na;1;950.0;7\n",
        "id;ok;latency_ms;input_tokens\na;1;1 200;2'000\na;1;950;7\n",
        "id,ok,seconds,input_tokens\na,1,1.200,2000\na,1,0.950,7\n",
    ],
)
def test_thousands_are_read_in_the_files_own_notation(file, content):
    source = one(file(content))
    assert (measured(source), warnings(source)) == ([(1.2, 2000), (0.95, 7)], {})


def test_a_number_with_two_meanings_names_the_flag_that_settles_it(file):
    path = file("id;ok;seconds;input_tokens;version\na;1;1.200;2.000;3.5\n")
    assert measured(one(path)) == [(None, None)]
    assert "--decimal" in warnings(one(path))["unread_numbers"]
    assert measured(one(path, decimal="comma")) == [(1200, 2000)]
    assert measured(one(path, decimal="point")) == [(1.2, 2)]
    assert "`slow`" in warnings(one(file("id,ok,seconds\na,1,slow\n")))["unread_numbers"]


def test_counts_over_a_thousand(file):
    found = outcomes(one(file("case;trials;passed;cost\na;2.000;1.000;0,5\n")))
    assert found == {"a": "P" * 1000 + "F" * 1000}
    with pytest.raises(BadInput, match=r"(?s):2: .*decimals or thousands.*--decimal"):
        one(file("case;trials;passed\na;2.000;1\n"))
    with pytest.raises(BadInput, match=":3: `trials` is `n/a`"):
        one(file("case,trials,passed\na,5,1\nb,n/a,0\n"))


@pytest.mark.parametrize("cell", ["#DIV/0!", "n/a", "-1", '"1,200"'])
def test_a_weight_that_cannot_be_read_is_refused(file, cell):
    with pytest.raises(BadInput, match=":3: `weight` is"):
        one(file(f"id,ok,weight\na,1,2\nb,0,{cell}\n"))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ({"results": OBJECTS, "failures": [{"case_id": "x"}]}, "1 row under `failures`"),
        ({"results": OBJECTS, "more": {"errors": OBJECTS}}, "3 rows under `more.errors`"),
        ([{"id": "a", "ok": True, "tries": [{"passed": False}]}], "within `tries`"),
        (workbook(results=ROWS, retries=ROWS, notes=[["Read me"]]), "and not `retries`."),
    ],
    ids=["list", "inner list", "in a row", "sheet"],
)
def test_rows_are_never_left_out_in_silence(file, content, words):
    assert words in warnings(one(file(content)))["rows_left_out"]


@pytest.mark.parametrize(
    "content",
    [
        {"name": "nightly", "accuracy": 1.0},
        {"settings": {"one": {"task": "one"}}, "better": {"one": {"exact_match": True}}},
        {"kind": "failrate-history", "id": "a", "ok": True},
    ],
)
def test_a_summary_is_not_one_trial(file, content):
    with pytest.raises(BadInput, match=r"summary|no trials"):
        one(file(content))
    assert outcomes(one(file({"id": "a", "passed": True}))) == {"a": "P"}
