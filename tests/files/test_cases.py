import pytest

import failrate
from failrate.errors import BadInput
from failrate.files.cases import read_cases
from support.importing import lines, workbook, write

CASES = [
    {"id": "007", "input": {"message": "a\u2028b", "n": [1]}, "expected": "42", "tags": ["x", "y"]},
    {"id": "1.10", "input": "no", "trials": 3, "advisory": True, "metadata": {"area": "law"}},
]
CSV = """Cases for March

 ID ;Prompt;Expected Output;Tags;Trials;Advisory;area
007;"{""message"": ""a\u2028b"", ""n"": [1]}";42;x, y;;;
1.10;no;;;3;YES;law
Total;;;;3;;
"""
FILES = {
    "cases.csv": CSV,
    "cases.tsv": CSV.replace(";", "\t"),
    "cases.json": '{"cases": ['
    + lines(CASES).replace("\n", ",", 1).replace('"1.10"', "1.10")
    + "]}",
    "cases.jsonl": lines(CASES).replace("\\u2028", "\u2028"),
    "cases.yaml": """
- {id: 007, input: {message: "a\\Lb", n: [1]}, expected: "42", tags: [x, y]}
- {id: 1.10, input: no, trials: 3, advisory: true, area: law}
""",
}


def cases_in(path, content):
    return [case for case, _ in read_cases(write(path, content))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_cases(tmp_path, name, encoding):
    assert cases_in(tmp_path / name, FILES[name].encode(encoding)) == CASES


def test_a_workbook_gives_what_its_csv_would(tmp_path):
    book = workbook(s=[["id", "input", "expected", "weight"], [12, "6 x 7", 42, 0.5]])
    expected = {"id": "12", "input": "6 x 7", "expected": "42", "weight": 0.5}
    assert cases_in(tmp_path / "c.xlsx", book) == [expected]


@pytest.mark.parametrize("header", ["id,message,account", "id,input.message,input.account"])
def test_columns_make_up_a_structured_input(tmp_path, header):
    (case,) = cases_in(tmp_path / "c.csv", f"{header}\na,Hello,007\n")
    assert case["input"] == {"message": "Hello", "account": "007"}


def test_lines_are_those_of_the_file(tmp_path):
    path = write(tmp_path / "c.csv", 'id,turns\n\na,"Hi\r\nBye"\nb,"[""Hi""]"\n')
    assert read_cases(path) == [
        ({"id": "a", "turns": ["Hi", "Bye"]}, 3),
        ({"id": "b", "turns": ["Hi"]}, 5),
    ]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("city,zip\nOslo,1\n", "no `id` and no `input`"),
        ("input,expected\n,4\n", ":2: this case has no input"),
        ("id,input\n,Hi\n", ":2: this case has no id"),
        ("id,input,expceted\na,b,c\n", "Did you mean `expected`"),
        ("id,input,Input\na,b,c\n", "2 columns named `input`"),
        ("id,input,trials\na,b,many\n", ":2: `trials` can't be `many`"),
        ("id,input\na,Hello, world\n", ":2: this row has more cells"),
        ('{"id": "a"}\n{"id": "b", "inp', "cut short"),
        ("id,input\n", "no cases"),
    ],
)
def test_a_faulty_file_names_the_cause(tmp_path, content, words):
    with pytest.raises(BadInput, match=words):
        cases_in(tmp_path / "cases", content)


def test_without_ids_a_case_is_named_by_its_input_wherever_it_stands(tmp_path):
    rows = ["What is 2+2?,4\n", f"{'long ' * 20}one,1\n", f"{'long ' * 20}two,2\n"]
    first = cases_in(tmp_path / "1.csv", "question,answer\n" + "".join(rows))
    assert first[0] == {"id": "What is 2+2?", "input": "What is 2+2?", "expected": "4"}
    assert len({case["id"] for case in first}) == 3
    assert cases_in(tmp_path / "2.csv", "question,answer\n" + "".join(rows[::-1])) == first[::-1]


def test_a_column_of_test_names_gives_the_ids(tmp_path):
    assert cases_in(tmp_path / "c.csv", "Test Case,Prompt\nx,Hi\n") == [{"id": "x", "input": "Hi"}]


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("weight", cell) for cell in ("#DIV/0!", "n/a", "-", "1.200", "1,200")),
        *((column, "#REF!") for column in ("trials", "advisory", "max_failure_rate")),
        ("trials", "2.000"),
    ],
)
def test_a_cell_that_cannot_be_read_never_becomes_the_default(tmp_path, column, cell):
    with pytest.raises(BadInput, match=f":2: `{column}` can't be `{cell}`"):
        cases_in(tmp_path / "c.csv", f"id;input;{column}\na;Hi;{cell}\n")


def test_thousands_are_read_in_the_files_own_notation(tmp_path):
    cases = cases_in(tmp_path / "c.csv", "id;input;weight;trials\na;Hi;1.200;2.000\nb;Ho;0,5;\n")
    assert [(case["weight"], case.get("trials")) for case in cases] == [(1200, 2000), (0.5, None)]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("id,input,expected\na,Hi,#REF!\n", "`#REF!` on line 2"),
        ("id,input,trials\na,Hi,2\nTotal,,2\n", "row of totals"),
        ({"cases": [{"id": "a"}], "held_out": [{"id": "b"}]}, "1 row under `held_out`"),
    ],
)
def test_what_is_doubtful_or_left_out_is_noted(tmp_path, caplog, content, words):
    assert len(cases_in(tmp_path / "cases", content)) == 1
    assert words in caplog.text


def test_a_blank_input_is_not_the_systems_failure(tmp_path, caplog):
    path = write(tmp_path / "c.csv", "id,input\na,Hi\nb,\n")
    spec = {"cases": path, "checks": [{"contains": "Hi"}]}
    with pytest.raises(BadInput, match=r"c\.csv:3: the case `b` has no input"):
        failrate.run(
            failrate.Experiment("e", system={"command": ["cat"]}, **spec), out=tmp_path / "1"
        )
    failrate.run(failrate.Experiment("e", system=str, **spec), out=tmp_path / "2", trials=1)
    assert "c.csv:3: the case `b` has no input" in caplog.text
