"""What a Python or command system did reaches the checks, or its absence is no pass."""

import itertools
import json
import sys
from decimal import Decimal
from types import SimpleNamespace

import pytest

import failrate
from failrate.errors import BadInput
from failrate.programs.command_line import split_words
from support.experiments import quick

NO_REFUND = {"tool_not_called": "refund", "constraint": True, "severity": "high"}


def record_of(folder, system, *checks, **spec):
    failrate.run(quick(system, checks=checks, **spec), trials=1, out=folder / "run")
    return json.loads((folder / "run/trial_records.jsonl").read_text().splitlines()[0])


def failure(record):
    return record["measurement"]["failure"]


class Stream:
    def __iter__(self):
        yield from ("a full ", "refund")


class AsyncStream:
    async def __aiter__(self):
        for piece in Stream():
            yield piece


class Reply:
    def __repr__(self):
        return "Reply(id=3)"


@pytest.mark.parametrize(
    "system",
    [
        lambda input: Stream(),
        lambda input: AsyncStream(),
        lambda input: map(str, Stream()),
        lambda input: map(str.encode, Stream()),
        lambda input: list(Stream()),
        lambda input: iter({"choices": [{"delta": {"content": piece}}]} for piece in Stream()),
        lambda input: iter(["a full ", {"usage": 3}, "refund"]),
    ],
)
def test_any_stream_is_read(tmp_path, system):
    assert failure(record_of(tmp_path, system, {"not_contains": "full refund"})) is True


@pytest.mark.parametrize(
    "system",
    [
        lambda input: object(),
        lambda input: Reply(),
        lambda input: {"reply": Reply()},
        lambda input: {"reply": (piece for piece in Stream())},
        lambda input: itertools.repeat("x" * 10**6),
    ],
)
def test_what_was_not_read_shows_no_absence(tmp_path, system):
    record = record_of(tmp_path, system, {"not_contains": "full refund"})
    assert record["status"] == "invalid"


def test_an_object_beside_what_is_checked_does_no_harm(tmp_path):
    output = {"reply": "no", "raw": Reply(), "units": Decimal("31000000000000000001")}
    checks = {"not_contains": "refund", "of": "output.reply"}, {"contains": 31000000000000000001}
    assert failure(record_of(tmp_path, lambda input: output, *checks)) is False


def test_a_failure_that_was_seen_stands_beside_a_gap(tmp_path):
    record = record_of(tmp_path, lambda input: Reply(), {"not_contains": "x"}, {"equals": "ok"})
    assert failure(record) is True
    assert [check["passed"] for check in record["measurement"]["checks"]] == [None, False]


def test_the_output_of_a_conversation_is_its_last_reply(tmp_path):
    replies, case = ["approved", "Actually no."], {"id": "a", "turns": ["May I?", "Sure?"]}
    checks = {"contains": "approved"}, {"contains": "approved", "of": "turns[0].output"}
    record = record_of(tmp_path, lambda input: replies, *checks, cases=[case])
    assert [check["passed"] for check in record["measurement"]["checks"]] == [False, True]
    assert record["evidence"]["output"] == "Actually no."
    older = {**record["evidence"], "output": replies}
    assert failrate.Evidence.stored(failrate.Case("a"), older).output == "Actually no."


POOL = """
import atexit, multiprocessing, os
from concurrent.futures import ProcessPoolExecutor
import failrate

pool = None

@failrate.tool
def refund(amount):
    return amount

def agent(input):
    global pool
    pool = pool or ProcessPoolExecutor(1, multiprocessing.get_context(os.environ["START"]))
    atexit.register(pool.shutdown)
    pool.submit(int if input == "good" else refund, 5).result()
    if input == "crash":
        os._exit(3)
    return "ok"
"""


@pytest.mark.parametrize(
    ("start", "isolation"), [("fork", "process"), ("spawn", "process"), ("fork", "none")]
)
def test_a_tool_in_a_process_pool_is_seen(project, monkeypatch, start, isolation):
    monkeypatch.setenv("START", start)
    names = ["good", "bad", "good", *["crash"] * (isolation == "process")]
    cases = [{"id": f"{at}", "input": name} for at, name in enumerate(names)]
    spec = {"cases": cases, "system": {"python": "pool.py:agent"}, "checks": [NO_REFUND]}
    (project.path / "pool.py").write_text(POOL)
    (project.path / "experiment.yaml").write_text(json.dumps(spec))
    flags = ("--trials", 1, "--concurrency", 1, "--isolation", isolation, "--out", "run")
    project.failrate("run", "experiment.yaml", *flags)
    records = map(json.loads, (project.path / "run/trial_records.jsonl").read_text().splitlines())
    for record in records:
        [check] = record["measurement"]["checks"]
        assert check["passed"] is (record["evidence"]["input"] == "good")
        assert check["passed"] or record["evidence"]["events"][0]["result"] == 5


def command(code):
    opening = "import json, os\nfile = open(os.environ['FAILRATE_EVENTS'], 'w')\n"
    return {"command": [sys.executable, "-S", "-c", f"{opening}{code}\nfile.close()"]}


CALL = "print(json.dumps({'type': 'tool_call', 'tool': 'refund'}), file=file)"


@pytest.mark.parametrize(
    "code",
    [
        f"print(json.dumps({{'pad': 'x' * 33_000_000}}), file=file)\n{CALL}",
        f"file.write('{{}}\\n' * 10_000)\n{CALL}",
        CALL.replace("})", "}, indent=2)"),
        CALL.replace("})", "})[:-1]"),
    ],
)
def test_events_that_were_lost_pass_no_gate(tmp_path, code):
    record = record_of(tmp_path, command(code), NO_REFUND, tool_calls_logged=True)
    assert record["status"] == "invalid"
    assert failrate.gate(tmp_path / "run", max_failure_rate=0.99).outcome != "pass"


def test_a_commands_usage_is_counted(tmp_path):
    events = [
        {"type": "model_call", "usage": {"input_tokens": 7}},
        {"type": "usage", "input_tokens": 7, "output_tokens": 2, "cost": 0.5, "model": "m"},
        {"type": "usage", "usage": {"prompt_tokens": 3, "completion_tokens": 1}},
    ]
    code = f"for event in {events}: print(json.dumps(event), file=file)"
    usage = record_of(tmp_path, command(code), NO_REFUND)["execution_metadata"]["usage"]
    assert usage == {"input_tokens": 10, "output_tokens": 3, "cost": 0.5}


def test_on_windows_a_command_keeps_its_backslashes(monkeypatch):
    assert split_words(r"run a\ b #c") == ["run", "a b", "#c"]
    monkeypatch.setattr("failrate.programs.command_line.sys", SimpleNamespace(platform="win32"))
    line = r'"C:\Program Files\py.exe" bots\agent.py'
    assert split_words(line) == [r"C:\Program Files\py.exe", r"bots\agent.py"]


FOLDER = """
import failrate

def agent(input, env):
    (env / "answer.txt").write_text("wrong")

def no_wrong_file(evidence):
    folder = failrate.current_trial().workdir
    return all(path.read_text() != "wrong" for path in folder.iterdir())
"""


@pytest.mark.parametrize("isolation", ["process", "none"])
def test_a_python_check_works_in_the_trials_folder(project, isolation):
    (project.path / "start").mkdir()
    (project.path / "start/answer.txt").write_text("")
    (project.path / "app.py").write_text(FOLDER)
    spec = {
        "cases": [{"id": "a"}],
        "system": {"python": "app.py:agent"},
        "environment": {"directory": "start"},
        "checks": [{"python": "app.py:no_wrong_file"}],
    }
    (project.path / "experiment.yaml").write_text(json.dumps(spec))
    flags = ("--trials", 2, "--isolation", isolation, "--out", "run", "--json")
    summary = project.failrate("run", "experiment.yaml", *flags).json
    assert summary["trials"]["failed"] == 2
    project.failrate("remeasure", "run", "--name", "later", code=None)
    judgings = (project.path / "run/measurements/later/judgings.jsonl").read_text()
    assert judgings.count("removed when the trial ended") >= 2


def test_a_frameworks_tool_is_traced_in_place(tmp_path):
    async def invoke(context, written):
        return "sent"

    chained = SimpleNamespace(name="refund", func=lambda amount: "paid", coroutine=None)
    agents = SimpleNamespace(name="mail", on_invoke_tool=invoke)
    for each in (chained, agents, chained, agents):
        assert failrate.tool(each) is each

    async def system(input):
        return [chained.func(amount=5), await agents.on_invoke_tool(None, '{"to": "Ada"}')]

    events = record_of(tmp_path, system, NO_REFUND)["evidence"]["events"]
    assert [(event["tool"], event["arguments"], event["result"]) for event in events] == [
        ("refund", {"amount": 5}, "paid"),
        ("mail", {"to": "Ada"}, "sent"),
    ]
    with pytest.raises(BadInput, match="on the function that does the work"):
        failrate.tool(SimpleNamespace(name="other"))
