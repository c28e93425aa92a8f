import os

import pytest

from failrate.environments import directory
from failrate.errors import BadInput
from failrate.experiment import changes
from support.trying import reasons_of, records_of

SHELL = {"command": ["sh"]}
"""Runs each case's input as a script."""


@pytest.fixture(autouse=True)
def fixture(project):
    for name in ("a.txt", "b.txt", "src/c.py"):
        project.write(f"site/{name}", f"{name}\n")
    (project.path / "site/empty").mkdir()
    return project.path / "site"


def attempts(scripts, check, system=SHELL, ignore=(), **options):
    cases = [{"id": name, "input": script} for name, script in scripts.items()]
    environment = {"directory": "site", "ignore": list(ignore)}
    checks = [{**check, "name": "state"}]
    return records_of(cases=cases, system=system, environment=environment, checks=checks, **options)


def test_change_one_file_only(fixture):
    scripts = {"idle": ":", "both": "echo >> a.txt; rm src/c.py", "right": "echo new >> a.txt"}
    records = attempts(scripts, {"only_changed": "a.txt"}, trials=3)
    assert reasons_of(records) == {
        "idle": {"state: a.txt didn't change"},
        "both": {"state: also src/c.py was removed"},
        "right": {None},
    }
    start = {"a.txt": "a.txt\n", "b.txt": "b.txt\n", "empty/": "[folder]", "src/c.py": "src/c.py\n"}
    evidence = next(record["evidence"] for record in records if record["case_id"] == "right")
    assert all(record["evidence"]["before"] == start for record in records)
    assert evidence["after"] == {**start, "a.txt": "a.txt\nnew\n"}
    assert evidence["changes"] == [
        {"change": "modified", "path": ["a.txt"], "before": "a.txt\n", "after": "a.txt\nnew\n"}
    ]
    assert (fixture / "a.txt").read_text() == "a.txt\n"


def test_every_kind_of_change_is_seen():
    scripts = {
        "mode": "chmod +x a.txt",
        "fifo": "mkfifo p",
        "link": "ln -s / top",
        "folder": "mkdir -p x/y",
        "filled": "printf '\\0' > empty/bin",
        "odd": "touch \"$(printf 'caf\\351')\"",
        "wiped": 'rm -r "$PWD"',
        "ignored": "touch a.txt src/x.log; mkdir src/__pycache__",
    }
    assert reasons_of(attempts(scripts, {"unchanged": True}, ignore=["*.log"])) == {
        "mode": {"state: a.txt changed"},
        "fifo": {"state: p was added"},
        "link": {"state: top was added"},
        "folder": {"state: x/y/ was added"},
        "filled": {"state: empty/bin was added"},
        "odd": {"state: caf\\udce9 was added"},
        "wiped": {"state: a.txt was removed, b.txt was removed, empty/ was removed and 1 more"},
        "ignored": {None},
    }


def test_no_link_or_argument_lets_a_trial_change_an_original(project, fixture):
    outside = project.write("shared/o.txt", "outside")
    twin = project.write("b.txt", "beside the spec")
    (fixture / "absolute").symlink_to(fixture / "a.txt")
    (fixture / "src/round").symlink_to("../../site/a.txt")
    (fixture / "file").symlink_to(outside)
    (fixture / "folder").symlink_to("../shared")
    (fixture / "dangling").symlink_to(project.path / "made")
    tee = {
        "command": [
            "tee",
            "-a",
            "absolute",
            "src/round",
            "file",
            "folder/o.txt",
            "dangling",
            "b.txt",
        ]
    }
    [record] = attempts({"write": "!"}, {"unchanged": True}, tee)
    after = record["evidence"]["after"]
    assert (after["a.txt"], after["b.txt"], after["file"]) == ("a.txt\n!!", "b.txt\n!", "outside!")
    originals = [path.read_text() for path in (fixture / "a.txt", outside, twin)]
    assert originals == ["a.txt\n", "outside", "beside the spec"]
    assert not (project.path / "made").exists()


def test_a_program_in_the_fixture_runs_from_the_copy(project):
    project.write("site/fix.sh", '#!/bin/sh\ncd "$(dirname "$0")"; rm a.txt').chmod(0o755)
    records = attempts({"x": ""}, {"only_changed": "a.txt"}, {"command": ["./fix.sh"]}, trials=2)
    assert reasons_of(records) == {"x": {None}}


def test_a_change_past_every_limit_is_still_seen(project, monkeypatch):
    monkeypatch.setattr(directory, "MAX_FILES", 2)
    monkeypatch.setattr(directory, "MAX_FILE_TEXT", 300)
    monkeypatch.setattr(changes, "MAX_CHANGES", 2)
    project.write("site/a.txt", "x" * 1000)
    scripts = {"idle": ":", "tail": "echo >> a.txt", "far": "rm src/c.py", "many": "touch 1 2 3 4"}
    records = attempts(scripts, {"unchanged": {"except": ["1", "2"]}})
    for record in records:
        evidence, idle = record["evidence"], record["case_id"] == "idle"
        assert record["measurement"]["failure"] is not idle
        assert (evidence["before"] == evidence["after"]) is idle
        assert "[truncated by failrate: 1,000 bytes" in evidence["before"]["a.txt"]
    [record] = attempts({"far": "rm src/c.py"}, {"unchanged": "src/c.py"})
    assert record["measurement"]["reason"] == "state: src/c.py was removed"


def test_a_python_system_gets_the_folder_in_a_worker(project):
    project.write("editor.py", "def edit(text, env):\n    (env / 'new.md').write_text(text)")
    check = {"equals": "hi", "of": 'after."new.md"'}
    records = attempts({"x": "hi"}, check, {"python": "editor.py:edit"}, isolation="process")
    assert reasons_of(records) == {"x": {None}}


def test_a_fixture_that_changes_during_the_run_makes_trials_invalid(fixture):
    def vandal(text):
        (fixture / "a.txt").write_text("changed")

    first, second = attempts({"x": ""}, {"unchanged": True}, vandal, trials=2, concurrency=1)
    assert (first["status"], second["status"]) == ("valid", "invalid")
    assert second["execution_metadata"]["stage"] == "verify"


def test_refusals(project, fixture):
    with pytest.raises(BadInput, match="isn't a folder"):
        records_of(system=SHELL, environment={"directory": "site/a.txt"})
    os.symlink("..", fixture / "up")
    with pytest.raises(BadInput, match="leads to a folder that holds it"):
        records_of(system=SHELL, environment={"directory": "site"})
