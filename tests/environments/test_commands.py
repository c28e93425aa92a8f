import pytest

from failrate.errors import BadInput
from support.trying import reasons_of, records_of

APPEND = {"command": ["sh", "-c", "echo 1 >> state"]}


def test_the_commands_share_the_trial_s_folder_and_get_the_case(project):
    project.write("reset.sh", "cat > case.json; : > state")
    project.write(
        "snapshot.sh", 'echo "{\\"lines\\": $(wc -l < state), \\"case\\": $(cat case.json)}"'
    )
    steps = {
        "reset": "sh reset.sh",
        "verify": ["test", "-f", "state"],
        "snapshot": "sh snapshot.sh",
    }
    checks = [{"only_changed": "lines"}, {"expr": "after.case.id == case.id"}]
    records = records_of(system=APPEND, environment={"commands": steps}, checks=checks, trials=2)
    assert reasons_of(records) == {"go": {None}}
    assert [record["evidence"]["changes"] for record in records] == [
        [{"change": "modified", "path": ["lines"], "before": 0, "after": 1}]
    ] * 2


def test_a_snapshot_that_is_not_json_is_text(project):
    [record] = records_of(system=APPEND, environment={"commands": {"snapshot": ["ls"]}})
    assert (record["evidence"]["before"], record["evidence"]["after"]) == ("", "state\n")


@pytest.mark.parametrize(
    ("step", "script", "stage", "words"),
    [
        ("reset", "echo no server >&2; exit 2", "reset", "exited with code 2: no server"),
        ("verify", "exit 1", "verify", "the verify command exited with code 1"),
        ("verify", "echo f", "verify", "verify printed f"),
        ("snapshot", "test ! -f state", "evidence", "the snapshot command exited"),
    ],
)
def test_a_command_that_fails_makes_the_trial_invalid(project, step, script, stage, words):
    [record] = records_of(system=APPEND, environment={"commands": {step: ["sh", "-c", script]}})
    assert (record["status"], record["execution_metadata"]["stage"]) == ("invalid", stage)
    assert words in record["measurement"]["reason"]


def test_a_server_that_reset_starts_lives_through_the_trial(project):
    reset = ["sh", "-c", "mkfifo in out; cat in > out &"]
    system = {"command": ["sh", "-c", "cat out & echo alive > in; wait"]}
    environment = {"commands": {"reset": reset}}
    records = records_of(system=system, environment=environment, checks=[{"equals": "alive"}])
    assert reasons_of(records) == {"go": {None}}


@pytest.mark.parametrize(
    ("environment", "words"),
    [
        ({"commands": {"rest": ["true"]}}, "Did you mean `reset`"),
        ({"commands": {"reset": ["no-such-program"]}}, "wasn't found"),
        ({"commands": {}}, "is empty"),
        ({"sqlite": None}, "is empty"),
        ({"sqlite": "a.sql", "ignore": "x"}, "only to a `directory`"),
        ({"directry": "x"}, "Did you mean `directory`"),
        ({"directory": "absent"}, "doesn't exist"),
    ],
)
def test_refusals(project, environment, words):
    with pytest.raises(BadInput, match=words):
        records_of(system=APPEND, environment=environment)
