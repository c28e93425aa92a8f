import asyncio
import json
import os
import select
import shutil
import sys
from pathlib import Path

import pytest

from failrate.blocks import Where
from failrate.errors import BadInput, RunAborted, SystemFailure
from failrate.experiment.case import Case
from failrate.experiment.trial import Trial
from failrate.programs import running as programs
from failrate.systems.command import CommandSystem
from support.trying import records_of


@pytest.fixture
def trial(project):
    return Trial(Case("c", "text"), 2, 77, str(project.path / "work"))


def command(words):
    return CommandSystem.build(words, Where(Path.cwd(), keys=("system", "command")), None)


def output(words, trial, input="text"):
    return asyncio.run(command(words).run(input, trial, None))


@pytest.mark.parametrize(
    ("input", "sent"),
    [("héllo\n", "héllo\n"), ({"a": [1]}, '{"a":[1]}'), (None, ""), ("x" * 300_000, "x" * 300_000)],
    ids=["text", "json", "none", "long"],
)
def test_the_input_is_text_or_json(trial, input, sent):
    assert output(["cat"], trial, input) == sent


def test_a_command_need_not_read_its_input(trial):
    assert output("echo 'a b'", trial, "x" * 300_000) == "a b\n"


def test_it_runs_in_the_trial_s_folder_and_knows_the_trial(trial):
    script = 'pwd -P; echo "$FAILRATE_CASE_ID $FAILRATE_REPEAT $FAILRATE_SEED"; echo note >&2'
    assert output(["sh", "-c", script], trial) == f"{trial.workdir.resolve()}\nc 2 77\n"
    assert trial.printed == "note\n"


def test_files_beside_the_spec_are_found_and_pinned(project, trial):
    project.write("agent.py", "import sys; print(open(sys.argv[1][7:]).read(), sys.argv[2])")
    project.write("my data/a.txt", "found")
    where = Where(project.path, keys=("system", "command"))
    system = CommandSystem.build(["python", "agent.py", "--data=my data/a.txt", "."], where, None)
    assert asyncio.run(system.run("", trial, None)) == "found .\n"
    assert [path.name for _, path in where.sources] == ["agent.py", "a.txt"]


def test_a_module_and_an_executable_beside_the_spec_run(project, trial):
    project.write("own_agent/__main__.py", "print('module')")
    project.write("agent.sh", "#!/bin/sh\necho script").chmod(0o755)
    assert output([sys.executable, "-m", "own_agent"], trial) == "module\n"
    assert output(["./agent.sh"], trial) == output(["agent.sh"], trial) == "script\n"


def test_an_input_in_an_argument_stays_one_argument(trial):
    words = ["printf", "%s|", "{{ input }}", "{{.Id}}", "-s{{ trial.seed }}"]
    assert output(words, trial, "a; $(b) {{ 1 }}") == "a; $(b) {{ 1 }}|{{.Id}}|-s77|"
    with pytest.raises(BadInput, match="for the case `c`"):
        command(["echo", "{{ input.name }}"]).prepare(trial.case)


@pytest.mark.parametrize(
    ("script", "kind", "message"),
    [
        ("echo 1 >&2; echo no key >&2; exit 3", "exit_3", "exited with code 3: no key"),
        ("kill -KILL $$", "crash", "was killed by SIGKILL"),
    ],
)
def test_a_bad_ending_is_the_system_s_failure(trial, script, kind, message):
    with pytest.raises(SystemFailure) as failure:
        output(["sh", "-c", script], trial)
    assert kind in failure.value.kinds
    assert failure.value.message == f"the command {message}"


def test_output_is_capped_and_bytes_are_spelled_out(trial, monkeypatch):
    monkeypatch.setattr(programs, "MAX_OUTPUT", 3)
    assert output(["printf", r"a\377bcd"], trial) == r"a\xffb[truncated by failrate: 2 more bytes]"


def test_a_command_logs_events_even_if_it_then_fails(trial):
    event = {"type": "tool_call", "tool": "refund"}
    script = f"printf '%s\\nhello' '{json.dumps(event)}' >> \"$FAILRATE_EVENTS\"; exit 1"
    with pytest.raises(SystemFailure):
        output(["sh", "-c", script], trial)
    assert trial.events == [
        {**event, "event_id": "fr-1"},
        {"type": "log", "message": "hello", "event_id": "fr-2"},
    ]
    assert os.listdir(trial.workdir.parent) == ["work"]


@pytest.fixture
def lifeline(project):
    """A pipe that every process of the command holds open, so that its end proves theirs."""
    os.mkfifo(path := project.path / "lifeline")
    reader = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    yield path, reader
    os.close(reader)


def hear(reader):
    assert select.select([reader], [], [], 60)[0], "a process is still alive"
    return os.read(reader, 1)


ESCAPE = f"{sys.executable} -c 'import os, time; os.setsid(); os.write(3, b\"!\"); time.sleep(99)'"


@pytest.mark.parametrize(
    "child",
    [
        "(printf ! >&3; sleep 99)",
        pytest.param(ESCAPE, marks=pytest.mark.skipif(sys.platform != "linux", reason="no /proc")),
    ],
    ids=["in the group", "in a session of its own"],
)
def test_cancelling_leaves_no_descendant(trial, lifeline, child):
    path, reader = lifeline

    async def cancel_once_started():
        system = command(["sh", "-c", f"exec 3>{path}; {child} & sleep 99"])
        task = asyncio.create_task(system.run("", trial, None))
        assert await asyncio.to_thread(hear, reader) == b"!"
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(cancel_once_started())
    assert hear(reader) == b""


def test_a_child_left_behind_neither_hangs_the_trial_nor_survives_it(trial, lifeline):
    path, reader = lifeline
    assert output(["sh", "-c", f"exec 3>{path}; sleep 999 & echo done"], trial) == "done\n"
    assert hear(reader) == b""


def test_a_timeout_is_a_failed_trial(project):
    [record] = records_of(system={"command": ["sh", "-c", "sleep 99 & sleep 99"]}, timeout=0.3)
    assert (record["status"], record["measurement"]["failure"]) == ("valid", True)
    assert record["execution_metadata"]["error"]["kind"] == "timeout"


def test_a_program_that_cannot_start_stops_the_run(project, trial):
    project.write("agent.sh", "echo no first line").chmod(0o755)
    with pytest.raises(RunAborted, match="couldn't start"):
        output(["./agent.sh"], trial)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["no-such-program"], "wasn't found"),
        (["python agent.py"], "item of its own"),
        (["python", "absent.py"], "absent.py doesn't exist"),
        (["./plain.sh"], "chmod +x ./plain.sh"),
        ("cat | wc", "without a shell"),
        ("echo 'open", "can't be split"),
        (["sh", "-c", "echo {{ input }}"], "as code"),
        (["echo", ["a"]], "should be text"),
        ([], "names no program"),
        ({"run": "x"}, "Write it as a list"),
    ],
)
def test_refusals(project, words, cause):
    project.write("plain.sh", "echo")
    with pytest.raises(BadInput) as refused:
        command(words)
    assert cause in str(refused.value)


def test_a_changed_script_refuses_a_resume(project):
    project.write("agent.sh", "echo 4")
    project.write(
        "experiment.yaml",
        """
        cases: [{id: a, input: 2 + 2, expected: 4}]
        system: {command: [sh, agent.sh]}
        checks: [{equals: "{{ case.expected }}"}]
        """,
    )
    run = ("run", "experiment.yaml", "--out", "out", "--json")
    assert project.failrate(*run, "--trials", 2).json["failure_rate"] == 0
    project.write("agent.sh", "echo 5")
    assert "agent.sh" in project.failrate(*run, "--trials", 3, "--resume", code=2).words


@pytest.mark.skipif(not shutil.which("node"), reason="Node isn't installed")
@pytest.mark.parametrize(
    ("code", "thrown"),
    [
        ("throw new TypeError('no order')", "TypeError: no order"),
        ("Promise.reject(new Error('late', {cause: new Error('inner')}))", "Error: late"),
        ("throw 'plain text'", "plain text"),
    ],
)
def test_a_crash_in_node_gives_the_error(project, code, thrown):
    project.write("agent.js", f"{code}\n")
    [record] = records_of(system={"command": ["node", "agent.js"]})
    assert record["measurement"]["reason"] == f"the command exited with code 1: {thrown}"
