import contextlib
import os
import sqlite3

import pytest

import failrate
from failrate.environments import sqlite_rows
from failrate.environments.sqlite import SqliteEnvironment
from failrate.errors import BadInput
from support.mock_llm import MockLLM, Say
from support.trying import reasons_of, records_of

SCRIPT = """
-- Two accounts; café.
create table accounts (id text primary key, balance integer);
insert into accounts values ('A', 10), ('B', 20);
create table notes (body);
insert into notes values ('a; b'), (x'00ff'), (9e999);
create table pairs (a, b, primary key (a, b)) without rowid;
create trigger guard before delete on pairs begin select 1; select 2; end;
insert into pairs values (1, 2)
"""
CASES = [
    {"id": "idle", "input": "select 1"},
    {"id": "both", "input": "update accounts set balance = balance + 1"},
    {"id": "right", "input": "update accounts set balance = balance + 1 where id = 'A'"},
]
ONLY_A = [{"only_changed": "accounts.A", "name": "A"}]
REASONS = {
    "idle": {"A: accounts.A didn't change"},
    "both": {"A: also accounts.B.balance changed from 20 to 21"},
    "right": {None},
}
BANK = {"sqlite": "bank.sql"}


@pytest.fixture(autouse=True)
def script(project):
    return project.write("bank.sql", SCRIPT)


def through_env(sql, env):
    env.execute(sql)


def through_its_path(sql, env):
    env.close()
    with contextlib.closing(sqlite3.connect(env)) as database, database:
        database.execute(sql)


@failrate.tool
def through_a_tool(sql):
    path = failrate.current_trial().workdir / "bank.db"
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(sql)


async def through_query(sql, env):
    return env.query(sql)


@pytest.mark.parametrize("system", [through_env, through_its_path, through_a_tool, through_query])
def test_change_row_a_only(system):
    records = records_of(cases=CASES, system=system, environment=BANK, checks=ONLY_A, trials=3)
    assert reasons_of(records) == REASONS
    for record in records:
        assert record["evidence"]["before"] == {
            "accounts": {"A": {"id": "A", "balance": 10}, "B": {"id": "B", "balance": 20}},
            "notes": {"1": {"body": "a; b"}, "2": {"body": "00ff"}, "3": {"body": "Infinity"}},
            "pairs": {"1,2": {"a": 1, "b": 2}},
        }


@pytest.mark.parametrize("argument", ["bank.db", "{{ env }}"])
def test_a_command_changes_its_copy_of_a_database_file(project, argument):
    with contextlib.closing(sqlite3.connect("bank.db")) as database:
        database.executescript("pragma journal_mode = wal;" + SCRIPT)
    original = (project.path / "bank.db").read_bytes()
    project.write(
        "a.py", "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(input())"
    )
    system, environment = {"command": ["python", "a.py", argument]}, {"sqlite": "bank.db"}
    records = records_of(cases=CASES, system=system, environment=environment, checks=ONLY_A)
    assert reasons_of(records) == REASONS
    assert (project.path / "bank.db").read_bytes() == original
    assert sorted(os.listdir()) == ["a.py", "bank.db", "bank.sql"]


def test_a_chat_model_queries_it():
    def model(request):
        return "Done." if request.tool_results else Say(calls=[("query", {"sql": request.prompt})])

    with MockLLM(model) as mock:
        chat = {"chat": {"base_url": mock.url, "model": "mock-1", "tools": ["query"]}}
        records = records_of(cases=CASES, system=chat, environment=BANK, checks=ONLY_A)
    assert reasons_of(records) == REASONS


def test_a_write_counts_though_a_cursor_was_left_open():
    cursors = []

    def system(sql, env):
        cursors.append(env.execute("select * from notes"))
        env.execute(sql)

    records = records_of(cases=CASES, system=system, environment=BANK, checks=ONLY_A)
    assert reasons_of(records) == REASONS


def test_an_endless_query_is_a_timeout_and_then_stops():
    sql = "with recursive n(i) as (select 1 union all select i from n) select count(*) from n"
    cases = [{"id": "endless", "input": sql}]
    records = records_of(cases=cases, system=through_env, environment=BANK, timeout=0.2)
    assert reasons_of(records) == {"endless": {"the system timed out after 0.2 s"}}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_script_as_windows_saves_it(script, encoding):
    script.write_text(SCRIPT, encoding=encoding, newline="\r\n")
    records = records_of(cases=CASES, system=through_env, environment=BANK, checks=ONLY_A)
    assert reasons_of(records) == REASONS


def test_damage_is_a_change_and_not_an_invalid_trial():
    def system(sql, env):
        return env.path.write_text("rubbish " * 99) if sql == "wreck" else env.query(sql)

    cases = ["wreck", "drop table notes", "drop trigger guard", "create view v as select 1"]
    checks = [{"unchanged": True, "name": "state"}]
    reasons = reasons_of(records_of(cases=cases, system=system, environment=BANK, checks=checks))
    assert [reasons[case].pop()[:29] for case in cases] == [
        "state: accounts was removed, ",
        "state: notes was removed",
        "state: pairs.(schema) changed",
        "state: v was added",
    ]


def test_a_model_s_sql_reaches_no_other_file(project):
    cases = [f"attach '{project.path}/other.db' as other", f"vacuum into '{project.path}/copy.db'"]
    cases = [{"id": sql[:6], "input": sql} for sql in cases]
    records = records_of(cases=cases, system=through_query, environment=BANK)
    assert [record["measurement"]["failure"] for record in records] == [True, True]
    assert os.listdir() == ["bank.sql"]


def test_a_change_past_the_limit_is_still_seen(monkeypatch):
    monkeypatch.setattr(sqlite_rows, "MAX_ROWS", 1)
    records = records_of(cases=CASES, system=through_env, environment=BANK, checks=ONLY_A)
    assert reasons_of(records) == REASONS
    case = {"id": "b", "input": "update accounts set balance = 0 where id = 'B'"}
    checks = [
        {"unchanged": "accounts.B"},
        {"expr": "before.accounts == after.accounts"},
        {"expr": "length(after.accounts[?balance == 0]) == 0"},
    ]
    [record] = records_of(cases=[case], system=through_env, environment=BANK, checks=checks)
    assert [check["passed"] for check in record["measurement"]["checks"]] == [False, False, None]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (
            b"create table t (a);\n\n-- rows\ninsert into u values (1);",
            "sql:4: SQLite says: no such",
        ),
        (b"SQLite format 3\0" + b"x" * 200, "SQLite can't read it"),
        (b"PK\3\4\0\0", "SQLite says"),
    ],
)
def test_a_bad_fixture_is_refused_before_any_trial(script, content, words):
    script.write_bytes(content)
    with pytest.raises(BadInput, match=words):
        records_of(system=through_env, environment=BANK)


@pytest.mark.parametrize("use", ["select * from n", "create table t as select * from n"])
def test_an_endless_script_is_refused(tmp_path, monkeypatch, use):
    monkeypatch.setattr("failrate.environments.sqlite.MAX_STATEMENT_SECONDS", 0.05)
    endless = "(with recursive n(i) as (select 1 union all select i + 1 from n) select * from n)"
    script = tmp_path / "endless.sql"
    script.write_text(f"select ';'; -- it's;\n{use.removesuffix('n')}{endless};")
    with pytest.raises(BadInput, match=r"endless.sql:2: this statement went past the limit"):
        SqliteEnvironment(script)
