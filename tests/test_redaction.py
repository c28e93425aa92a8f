import json

import pytest

from failrate.redaction import redact, register_secret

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


def test_a_placeholder_key_does_not_mangle_text():
    register_secret("EMPTY")
    assert redact("EMPTY cart") == "EMPTY cart"
