"""Files that the system reads: those under `watch`, and those that are seen being opened."""

import json

import pytest

import failrate
from support.experiments import quick

AGENT = """
    import json, os, pathlib, subprocess

    HERE = pathlib.Path(__file__).parent
    AT_IMPORT = (HERE / "prompts/system.txt").read_text()

    def agent(input):
        (HERE / "prompts/task.txt").read_text(), (HERE / "prices.json").read_text()
        seen = json.loads((HERE / "seen_prompts.json").read_text())
        (HERE / "new").write_text(json.dumps([*seen, input]))
        os.replace(HERE / "new", HERE / "seen_prompts.json")
        (HERE / "prompt_log.txt").read_text()
        (HERE / "old_prompts.txt").read_text()
        subprocess.run("echo x | tee -a prompt_log.txt old_prompts.txt", shell=True, cwd=HERE)
        return "ok"
"""


@pytest.fixture
def run(project):
    project.write("reader.py", AGENT)
    for name in ("prompts/system.txt", "prompts/task.txt", "prompt_log.txt", "prices.json"):
        project.write(name, "one\ntwo\n")
    project.write("seen_prompts.json", "[]")
    project.write("old_prompts.txt", "")

    def run(out="out", trials=1, isolation="none", **spec):
        experiment = quick("reader.py:agent", **spec)
        options = {"trials": trials, "isolation": isolation, "concurrency": 1}
        result = failrate.run(experiment, out=out, resume=True, **options)
        return {warning["code"]: warning["message"] for warning in result.to_dict()["warnings"]}

    return run


@pytest.mark.parametrize("pattern", ["prompts/*.txt", "prompts", "**/prompts/*"])
@pytest.mark.parametrize(("name", "how"), [("task.txt", "changed"), ("new.txt", "was added")])
def test_a_watched_file_stops_a_resume(project, run, pattern, name, how):
    run(watch=[pattern])
    (project.path / "prompts/task.txt").write_bytes(b"one\r\ntwo\r\n")
    run(watch=[pattern], trials=2)
    project.write(f"prompts/{name}", "other")
    with pytest.raises(failrate.BadInput, match=f"prompts/{name} {how}"):
        run(watch=[pattern], trials=3)


def test_watch_can_be_added_to_a_run_but_not_dropped(run):
    run()
    run(watch="prompts", trials=2)
    with pytest.raises(failrate.BadInput, match=r"task\.txt was removed"):
        run(trials=3)


def test_watched_files_tell_systems_apart(project, run):
    run("a", watch="prompts")
    run("b", watch="prompts")
    project.write("prompts/task.txt", "other")
    run("c", watch="prompts")
    assert "systems" not in project.failrate("report", "a", "b", "--json").json
    assert len(project.failrate("report", "a", "c", "--json").json["systems"]) == 2
    assert "prompts/task.txt" in project.failrate("compare", "a", "c", code=3).words


def test_a_run_folder_is_never_watched(project, run):
    project.write("data/a.json", "{}")
    run("data/out", watch="data/**/*.json")
    run("data/out", watch="data/**/*.json", trials=2)
    manifest = json.loads((project.path / "data/out/manifest.json").read_text())
    assert list(manifest["hashes"]["code"]["watch"]) == ["data/a.json"]


def test_a_pattern_must_match(run):
    with pytest.raises(failrate.BadInput, match=r"`promts/.*` in `watch` matches no file"):
        run(watch=["promts/*"])


@pytest.mark.parametrize("isolation", ["none", "process"])
@pytest.mark.parametrize("name", ["prompts/system.txt", "prompts/task.txt"])
def test_a_prompt_that_was_read_stops_a_resume_without_watch(project, run, name, isolation):
    run(isolation=isolation)
    project.write(name, "other")
    with pytest.raises(failrate.BadInput, match=f"{name} changed, which the system reads"):
        run(trials=2)
    assert name in run(trials=2, watch=[])["file_changed"]


def test_other_files_only_warn_and_the_systems_own_never_do(project, run):
    run()
    run("elsewhere")  # It changes the files that the system writes.
    assert "file_changed" not in run(trials=2)
    project.write("prices.json", "other")
    assert run(trials=3)["file_changed"].startswith("prices.json changed")


def test_pooling_runs_that_read_different_prompts_warns(project, run):
    run("a")
    project.write("prompts/task.txt", "other")
    run("b")
    assert "different versions of prompts/task.txt." in project.failrate("report", "a", "b").words
