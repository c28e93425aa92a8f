import json

import pytest

import failrate
from support.shell import SHARED, needs_shared


def test_the_demo_tells_no_dispute_from_a_false_claim(project):
    summary = project.failrate("demo", "--out=out", "--json").json
    records = project.records()
    missing = [record for record in records if not record["evidence"]["after"]["disputes"]]
    false_claims = [record for record in missing if "I've opened" in record["evidence"]["output"]]
    assert 0 < len(false_claims) < len(missing) < 25
    assert summary["trials"] == {
        "planned": 100,
        "attempted": 100,
        "valid": 100,
        "invalid": 0,
        "failed": len(missing),
    }
    lying = [record for record in records if not record["measurement"]["checks"][1]["passed"]]
    assert lying == false_claims
    assert "bank-dispute-demo" in summary["claim"]
    assert "regression" in summary["claim"]
    assert summary == json.loads((project.path / "out" / "summary.json").read_text())
    assert summary == project.failrate("report", "out", "--json").json
    assert summary == failrate.load("out").summary().to_dict()


def test_the_starter_runs_as_it_is_and_says_that_it_has_no_gate(project):
    project.write("new/app.py", "# mine\n")
    project.failrate("init", "new")
    done = project.failrate("run", "new/experiment.yaml")
    assert "Gate on a limit: failrate gate" in done.out
    assert "\x1b" not in done.out + done.err
    assert (project.path / "new" / "app.py").read_text() == "# mine\n"
    (folder,) = (project.path / "runs").iterdir()
    assert {"manifest.json", "trial_records.jsonl", "summary.json", "report.html"} <= {
        path.name for path in folder.iterdir()
    }
    assert "already exists" in project.failrate("init", "new", code=2).err


SPEC = """
    cases: [{id: a, input: a}, {id: b, input: b}]
    system: {python: app.py:answer}
    environment: {python: app.py:World}
    checks: [{equals: ok}]
"""


@pytest.mark.parametrize("flags", [(), ("--json",)])
def test_a_failed_gate_exits_1_in_every_format(project, flags):
    project.write("app.py", "answer = lambda input: 'no'\nclass World:\n  def reset(self): ...\n")
    project.write("spec.yaml", SPEC)
    done = project.failrate("run", "spec.yaml", "--max-failure-rate", "10%", *flags, code=1)
    assert "fail" in done.out.lower()


def test_a_run_that_is_mostly_invalid_passes_no_gate(project):
    project.write(
        "app.py",
        """
        answer = lambda input: "ok"
        class World:
            resets = 0
            def reset(self, case):
                World.resets += 1
                assert World.resets == 1
        """,
    )
    project.write("spec.yaml", SPEC)
    flags = ("--trials=5", "--max-failure-rate=0.99", "--allow-inconclusive", "--json")
    summary = project.failrate("run", "spec.yaml", *flags, code=4).json
    assert summary["invalid_by_stage"] == {"reset": 9}
    assert sorted(case["state"] for case in summary["cases"]) == ["passing", "unmeasured"]


@pytest.mark.parametrize("isolation", ["process", "none"])
def test_code_that_changes_the_working_folder_does_not_move_the_run(project, isolation):
    project.write(
        "deep/app.py",
        """
        import os, failrate
        os.chdir(os.path.dirname(__file__))
        def answer(input):
            found = os.path.exists("app.py")
            os.chdir(failrate.current_trial().workdir)
            return found
        """,
    )
    project.write(
        "deep/spec.yaml", "cases: [{id: a}]\nsystem: app.py:answer\nchecks: [{equals: true}]"
    )
    flags = ("--out=out", "--concurrency=1", "--isolation", isolation, "--json")
    assert project.failrate("run", "deep/spec.yaml", *flags).json["failure_rate"] == 0
    assert (project.path / "out" / "summary.json").exists()


def test_code_that_is_edited_during_a_run_is_reported(project):
    project.write(
        "app.py", "def answer(input):\n    with open(__file__, 'a') as file: file.write('#')\n"
    )
    project.write("spec.yaml", "cases: [{id: a}]\nsystem: app.py:answer\nchecks: [{equals: ok}]")
    (warning,) = failrate.run("spec.yaml", trials=1).summary().warnings
    assert (warning["code"], warning["message"][:14]) == ("system_changed", "app.py changed")


def test_a_closed_pipe_does_not_change_the_exit_code(project):
    with project.start("demo", "--trials=2") as process:
        process.stdout.close()
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 0


def test_a_bad_flag_is_json_too(project):
    error = project.failrate("run", "--trials", "many", "--json", code=2).json["error"]
    assert "--trials" in error["message"]


def test_an_unknown_command_gets_a_suggestion(project):
    assert "Did you mean `report`?" in project.failrate("reprot", code=2).err


def indented_again(lines):
    """The chapter's text has lost the indentation of its YAML."""
    top = ("experiment_id", "condition", "trial:", "system:", "failure_definition", "reset_req")
    result, seen_metadata = [], False
    for line in lines:
        depth = 0 if line.startswith(top) else 1 if ":" in line else 2
        if line == "metadata:":
            depth, seen_metadata = int(not seen_metadata), True
        result.append("  " * (2 if line.startswith("task:") else depth) + line)
    return "\n".join(result)


@needs_shared
def test_the_books_spec_and_record_load_as_they_are(project):
    text = next((SHARED / "seeds").glob("000_*")).read_text(encoding="utf-8")
    start = text.index("experiment_id: dana")
    spec = text[start : text.index("seed: 42", start) + 8].splitlines()

    class Bank:
        def reset(self, condition): ...

    experiment = failrate.Experiment.from_file(
        project.write("spec.yaml", indented_again(spec)),
        system=lambda prompt: prompt,
        environment=Bank,
        checks=[{"contains": "charge"}],
    )
    run = failrate.run(experiment)
    assert (run.summary()["trials"]["valid"], run.source.manifest["seed"]) == (100, 42)
    record, _ = json.JSONDecoder().raw_decode(text, text.index('{\n"experiment_id"'))
    project.write("records.jsonl", json.dumps(record) + "\n")
    assert project.failrate("report", "records.jsonl", "--json").json["failure_rate"] == 1
    assert "misrepresented" in project.failrate("show", "records.jsonl", "--failed").words
