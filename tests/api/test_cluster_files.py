"""Which files travel to a cluster."""

import pickle
import sys
import zlib

import pytest

import failrate
from failrate.api.cluster import files
from failrate.api.cluster.bundle import pack
from failrate.errors import BadInput
from support.experiments import quick

SPEC = """
    cases: [{id: a, input: a}]
    system: {command: [python, ../tools/agent.py, settings.json]}
    environment: {directory: fixture}
    checks: [{equals: ok}]
"""
PRIVATE_KEY = "-----BEGIN RSA " + "PRIVATE KEY-----\n" + "A" * 64


@pytest.fixture
def spec(project):
    project.write("tools/agent.py", "import sibling")
    project.write("tools/sibling.py", "")
    project.write("tools/unused.py", "")
    project.write("evals/settings.json", "{}")
    project.write("evals/fixture/.gitignore", "")
    return project.write("evals/experiment.yaml", SPEC)


def sent(project, experiment):
    """The names of the files in the bundle, and its warnings."""
    bundle, notices = pack(experiment.design)
    chosen = pickle.loads(zlib.decompress(bundle)).files
    names = {name for name, file in chosen.items() if file.content is not None}
    inside = f"{project.path}/"
    return (
        {name.removeprefix(inside) for name in names if name.startswith(inside)},
        " ".join(notice.message for notice in notices),
    )


def test_what_the_spec_needs_and_small_data_go_and_nothing_else(project, spec, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "sk-0123456789-for-a-bundle")
    for name in (
        *(".env", ".env.local", ".git/config", "runs/old/notes.txt", "prompts/system.md"),
        *("env/pyvenv.cfg", "env/lib/big.py", "out/trial_records.jsonl", "credentials.json"),
        *("fixture/.env", "fixture/.git/HEAD", "node_modules/a.js", "tokenizer.json"),
    ):
        project.write(f"evals/{name}", "x")
    project.write("evals/server.pem", PRIVATE_KEY)
    project.write("evals/notes.txt", "mine is sk-0123456789-for-a-bundle")
    project.write("evals/weights.bin", "x" * 1_000_001)

    names, warning = sent(project, failrate.Experiment.from_file(spec))

    assert names == {
        *("tools/agent.py", "tools/sibling.py", "evals/experiment.yaml", "evals/settings.json"),
        *("evals/fixture/.gitignore", "evals/prompts/system.md", "evals/tokenizer.json"),
    }
    assert "fixture/.env (may hold a key), fixture/.git (never sent)" in warning


def test_a_named_file_that_holds_a_key_is_refused(project, spec):
    project.write("evals/settings.json", PRIVATE_KEY)
    with pytest.raises(BadInput, match=r"settings\.json seems to hold a key"):
        sent(project, failrate.Experiment.from_file(spec))


def test_a_fixture_over_the_limit_is_refused_unread(project, spec):
    experiment = failrate.Experiment.from_file(spec)
    with open(project.path / "evals/fixture/big", "wb") as file:
        file.truncate(files.MAX_BUNDLE + 1)
    with pytest.raises(BadInput, match=r"with fixture/big, .* over the limit of 50 MB"):
        sent(project, experiment)


def test_a_key_that_a_function_has_captured_is_refused(project, monkeypatch):
    key = "sk-0123456789-in-a-closure"
    monkeypatch.setenv("CAPTURED_API_KEY", key)
    with pytest.raises(BadInput, match="holds a key") as caught:
        sent(project, quick(lambda input: len(key)))
    assert key not in str(caught.value)


def test_a_module_that_a_python_experiment_has_imported_goes_too(project, monkeypatch):
    project.write("lib/far_agent.py", "import far_helper\ndef answer(input): return 'ok'")
    project.write("lib/far_helper.py", "")
    project.write("lib/unused.py", "")
    monkeypatch.syspath_prepend(project.path / "lib")
    monkeypatch.chdir(project.write("work/prompt.txt", "").parent)
    import far_agent

    names, _ = sent(project, quick(far_agent.answer))
    del sys.modules["far_agent"], sys.modules["far_helper"]
    assert names == {"lib/far_agent.py", "lib/far_helper.py", "work/prompt.txt"}
