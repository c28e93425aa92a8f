import json

import pytest

import failrate
from failrate.redaction import redact, register_secret
from failrate.spec.saving import as_stored
from support.experiments import quick

KEY = "made-up/key+4f9c2a7d1e8b6035"


def everything_in(folder):
    return "".join(path.read_text(encoding="utf-8") for path in folder.rglob("*") if path.is_file())


@pytest.mark.parametrize("isolation", ["process", "none"])
def test_a_key_that_user_code_spills_is_masked_everywhere(project, isolation):
    project.write(
        "app.py",
        """
        import os, failrate
        KEY = os.environ["ACME_API_KEY"]
        def answer(input):
            trial = failrate.current_trial()
            print(KEY * (5000 if input == "floods" else 1))
            trial.log({KEY: [KEY]})
            trial.observe(model=KEY)
            if input == "raises":
                raise ValueError("x" * 3980 + KEY)
            return "x" * 60 + KEY
        def check(evidence):
            return failrate.Verdict(False, KEY)
        """,
    )
    project.write(
        "spec.yaml",
        """
        cases: [{id: a, input: answers}, {id: b, input: raises}, {id: c, input: floods}]
        system: {python: app.py:answer}
        checks: [{equals: ok}, {python: app.py:check}]
        """,
    )
    arguments = ("run", "spec.yaml", "--out=out", "--trials=1", "--isolation", isolation)
    done = project.failrate(*arguments, env={"ACME_API_KEY": KEY})
    stored = done.out + done.err + everything_in(project.path / "out")
    assert "[redacted]" in stored
    assert KEY[:10] not in stored
    assert KEY[-10:] not in stored


@pytest.mark.parametrize("isolation", ["process", "none"])
def test_a_key_that_is_loaded_later_is_masked(project, isolation):
    project.write(
        "app.py",
        f"""
        import os
        os.environ["FIRST_API_KEY"] = "first-{KEY}"
        def answer(input):
            os.environ["SECOND_API_KEY"] = "second-{KEY}"
            raise ValueError(os.environ["FIRST_API_KEY"] + os.environ["SECOND_API_KEY"])
        """,
    )
    project.write("spec.yaml", "cases: [{id: a}]\nsystem: app.py:answer\nchecks: [{equals: ok}]")
    done = project.failrate("run", "spec.yaml", "--out=out", "--trials=1", "--isolation", isolation)
    assert KEY not in done.out + done.err + everything_in(project.path / "out")


def test_a_key_written_in_the_spec_is_masked_in_the_saved_settings(project):
    project.write("app.py", "answer = lambda input: input\n")
    project.write(
        "spec.yaml",
        f"""
        cases: [{{id: a, input: "{KEY}"}}]
        system:
          python: app.py:answer
          api_key: {KEY}
          database: postgres://app:made-up-password@db.example/x?token=made-up-token-1&mode=ro
          max_tokens: 64
        checks: [{{equals: ok}}]
        """,
    )
    done = project.failrate("run", "spec.yaml", "--out=out", "--trials=1")
    assert "made-up" not in done.out + done.err + everything_in(project.path / "out")
    assert project.records()[0]["system_metadata"] == {
        "api_key": "[redacted]",
        "database": "postgres://app:[redacted]@db.example/x?token=[redacted]&mode=ro",
        "max_tokens": 64,
    }


def test_escaped_spellings_are_masked():
    register_secret('made-up "quoted"/secret')
    assert redact(json.dumps('made-up "quoted"/secret')) == '"[redacted]"'
    assert redact("?k=made-up+%22quoted%22%2Fsecret") == "?k=[redacted]"


@pytest.mark.parametrize("slash", ["\\/", "\\u002F", "%2f", "%2F", "&#x2F;", "&#47;"])
def test_a_key_is_masked_however_one_character_is_escaped(slash):
    register_secret(KEY)
    assert redact(f"<{KEY.replace('/', slash)}>") == "<[redacted]>"


def test_keys_among_a_commands_arguments_are_masked():
    written = ["--api-key", "made-up-1", "--token=made-up-2", "Authorization: Bearer made-up-3"]
    saved = as_stored({"command": ["agent", *written, "--model", "m"], "x_key": KEY}, settings=True)
    assert "made-up" not in json.dumps(saved)
    assert saved["command"][-2:] == ["--model", "m"]


def test_a_check_for_a_leak_sees_the_key_that_the_record_hides(project):
    register_secret(KEY)
    checks = [{"not_contains": "made-up", "name": "no leak"}, {"contains": KEY, "name": "echo"}]
    (record,) = failrate.run(
        quick(lambda _: f"It is {KEY}", checks=checks, trials=1), "out"
    ).records
    assert [check["passed"] for check in record.checks] == [False, True]
    assert KEY[-10:] not in everything_in(project.path / "out")


def test_a_placeholder_key_does_not_mangle_text():
    register_secret("EMPTY")
    assert redact("EMPTY cart") == "EMPTY cart"
