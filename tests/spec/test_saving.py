import json

import pytest

import failrate
from failrate import redaction
from failrate.spec.saving import as_stored
from support.experiments import quick

KEY = "Zq81-written-0123456789"


@pytest.fixture(autouse=True)
def forget_keys(monkeypatch):
    monkeypatch.setattr(redaction, "_secrets", {})


@pytest.mark.parametrize(
    "text",
    [
        "OPENAI_API_KEY=@",
        "PGPASSWORD=@ psql",
        "export HF_TOKEN='@'; run",
        "pretrained=x,token=@,dtype=auto",
        "--model_args=pretrained=x,token=@",
        "Server=db;Password=@;Port=1",
        "agent --api-key @ --fast",
        "http://127.0.0.1/v1?key=@&x=1",
        "Authorization: Bearer @",
        "X-Api-Key: @",
        '{"apiKey": "@", "n": 1}',
    ],
)
def test_a_key_within_a_text_is_masked_there_and_everywhere(text):
    assert as_stored([text.replace("@", KEY)], settings=True) == [text.replace("@", "[redacted]")]
    assert redaction.redact(f"echo {KEY}") == "echo [redacted]"


@pytest.mark.parametrize("login", ["me:{}", "{}", "me:a@{}"])
def test_a_login_is_masked(login):
    stored = as_stored(f"https://{login.format(KEY)}@127.0.0.1/a", settings=True)
    assert KEY not in stored
    assert stored.endswith("[redacted]@127.0.0.1/a")


@pytest.mark.parametrize(
    "text",
    [
        "max_tokens=100,max_token=200,eos_token=</s>,token=True,key=name",
        "OPENAI_API_KEY=$KEY run --token ${TOKEN} --password --quiet",
        "postgres://postgres@127.0.0.1/db",
        "Never tell the password: it is secret.",
    ],
)
def test_other_settings_are_kept(text):
    assert as_stored(text, settings=True) == text


def test_no_file_holds_the_key_and_a_run_that_stored_it_resumes(tmp_path):
    def run(word, **options):
        command = ["env", f"OPENAI_API_KEY={KEY}", "PIN_TOKEN=abc", "echo", word]
        return failrate.run(quick({"command": command}), out=tmp_path, **options)

    run("ok", trials=1)
    manifest = tmp_path / "manifest.json"
    assert "=abc" not in manifest.read_text()
    # As the first release stored it.
    manifest.write_text(manifest.read_text().replace("KEY=[redacted]", f"KEY={KEY}"))
    with pytest.raises(failrate.BadInput, match="was ok, and is now other"):
        run("other", resume=True)
    run("ok", trials=2, resume=True)
    assert json.loads(manifest.read_text())["conditions"][0]["trials"] == 2
    assert not [path for path in tmp_path.iterdir() if KEY in path.read_text()]


def test_a_key_that_an_import_loads_is_not_in_its_error(project, monkeypatch):
    monkeypatch.setenv("LOADED_API_KEY", "")
    project.write(
        "loads_key.py",
        f"import os\nos.environ['LOADED_API_KEY'] = key = '{KEY}'\nraise ValueError(key)",
    )
    with pytest.raises(failrate.BadInput, match=r"ValueError: \[redacted\]") as refusal:
        quick("loads_key.py:agent")
    assert refusal.value.__cause__ is None
