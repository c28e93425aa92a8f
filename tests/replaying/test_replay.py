import json
import os
import re
import shutil
import threading
import time
import urllib.request
from pathlib import Path

import pytest

import failrate
from support.capturing import ASK, Stub, agent, all_stored, free_port, post
from support.replaying import APP, contents, write_shop
from support.scripted_model import Say


def record(spec, **options):
    return failrate.run(spec, out="out", trials=1, **options)


def in_python(model, system, **spec):
    spec = {"checks": [{"equals": "ok"}], "capture": True, **spec}
    return failrate.Experiment(cases=[{"id": "a", "input": "hi"}], system=system, **spec)


@pytest.mark.parametrize("kind", ["command", "python", "chat"])
def test_a_failure_is_reproduced_with_no_model_and_no_key(project, model, monkeypatch, kind):
    run = record(write_shop(project, kind, model.base_url))
    [original], stored = run.records, contents(run.path)
    monkeypatch.delenv("OPENAI_API_KEY")
    again = failrate.replay(run, trial=1)
    assert (again.failure, again.reproduced, again.diverged_at) == (True, True, None)
    assert (again.replayed, again.live, len(model.served)) == (3, 0, 3)
    assert again.record["evidence"]["output"] == "Done: refunded 200"
    assert again.record["execution_metadata"]["usage"] == original.execution["usage"]
    assert not again
    assert contents(run.path) == stored
    assert "OPENAI_API_KEY" not in os.environ


def test_a_running_service_is_replayed(project, model):
    port = free_port()

    def serve(received):
        return 200, {}, json.dumps(agent("hi", base=f"http://127.0.0.1:{port}/v1")).encode()

    with Stub(serve) as service:
        experiment = in_python(model, {"http": {"url": service.root}}, capture={"port": port})
        again = failrate.replay(record(experiment), 1, spec=experiment)
    assert (again.reproduced, again.replayed, len(model.served)) == (True, 3, 3)


def test_the_command_shows_the_first_difference_and_can_go_on_live(project, model):
    record(write_shop(project, "command", model.base_url))
    project.write("app.py", APP.replace("cost 20", "cost 25"))
    stopped = project.failrate("replay", "out", "--trial", 1, code=3)
    assert "model call 2 first differs in messages[2].content" in stopped.words
    assert "Recorded order 7 cost 20 Now order 7 cost 25" in stopped.words
    assert "ignore" not in stopped.words
    assert len(model.served) == 3
    model.script.amounts = lambda heard: 20
    live = project.failrate("replay", "out", "--trial", 1, "--live", "--json").json
    keys = ("failure", "reproduced", "replayed", "live", "diverged_at")
    assert [live[key] for key in keys] == [False, False, 1, 2, 2]


@pytest.mark.parametrize(
    "value", ["datetime.datetime.now()", "uuid.uuid4()", "time.time()", "'req_' + uuid.uuid4().hex"]
)
def test_the_suggested_setting_makes_a_changing_value_match(project, model, value):
    app = APP.replace('"order 7 cost 20"', f'"order 7 at " + str({value})')
    app = f"import datetime, time, uuid\n{app}"
    run = record(write_shop(project, "python", model.base_url, app))
    stopped = failrate.replay(run, 1)
    assert (stopped.diverged_at, stopped.failure, bool(stopped)) == (2, None, False)
    setting = repr(stopped).partition("replay: {")[2].removesuffix(">")
    write_shop(project, "python", model.base_url, app, f"replay: {{{setting}")
    assert failrate.replay(run, 1).reproduced


def test_a_fix_passes_as_a_regression_test_from_a_copy_of_the_run(project, model):
    run = record(write_shop(project, "command", model.base_url))
    kept = shutil.move(run.path, project.path / "tests" / "too_large")
    spec = (project.path / "experiment.yaml").rename("moved.yaml")
    with pytest.raises(failrate.BadInput, match="--spec"):
        failrate.replay(kept, trial=1)
    project.write(
        "app.py", APP.replace('reply["content"]', 'reply["content"].replace("200", "20")')
    )
    fixed = failrate.replay(kept, trial=1, spec=spec)
    assert fixed and not fixed.reproduced


def test_the_model_may_name_the_trials_folder_and_keep_leaves_it(project, model):
    model.script = lambda heard: Say(f"{heard.said}/note.txt")

    def system(said):
        Path(agent(str(failrate.current_trial().workdir))).write_text("hello")
        return "ok"

    experiment = in_python(model, system)
    again = failrate.replay(record(experiment), 1, spec=experiment, keep=True)
    assert again and again.replayed == 1
    assert Path(again.folder, "note.txt").read_text() == "hello"
    shutil.rmtree(again.folder)


@pytest.mark.parametrize("kind", ["command", "python"])
def test_prints_reach_the_terminal_and_a_breakpoint_outlasts_the_timeout(project, model, kind):
    record(write_shop(project, kind, model.base_url))
    stop = 'print("refunding", file=sys.stderr); breakpoint()\n    return f"refunded'
    write_shop(project, kind, "", APP.replace('return f"refunded', stop), "trial: {timeout: 2}")
    with project.start("replay", "out", "--trial", 1, "--json", stdin=-1) as process:
        out, err = process.communicate("import time; time.sleep(2.1)\np amount + 34\nc\n")
    assert "refunding" in err and "234" in err
    assert json.loads(out)["reproduced"]


@pytest.mark.parametrize("kind", ["python", "chat"])
@pytest.mark.parametrize("fault", ["error", "disconnect", "truncated"])
def test_an_injected_fault_is_replayed_as_one(project, model, kind, fault):
    more = f"perturbations: [{{id: f, model_fault: {{kind: {fault}, call: 2}}}}]"
    run = record(write_shop(project, kind, model.base_url, more=more))
    [original] = [each for each in run.records if each.get("perturbation")]
    again = failrate.replay(run, original.trial_id)
    assert (again.reproduced, again.replayed, again.reason) == (True, 2, original.reason)
    assert again.record["perturbation"]["applied"]


def test_a_trial_that_ended_its_process_does_not_end_the_replay(project, model):
    app = APP.replace('return f"refunded {amount}"', "os._exit(9)")
    run = record(write_shop(project, "python", model.base_url, app), isolation="process")
    again = failrate.replay(run, 1)
    assert (again.reproduced, again.replayed) == (True, 2)


def test_a_simulated_user_is_replayed_apart_from_the_system(project, model):
    model.script = lambda heard: Say(f"{heard.body['model']} {len(model.served)}")
    user = {"model": {"base_url": model.base_url, "model": "user"}, "max_turns": 2}
    chat = {"chat": {"base_url": model.base_url, "model": "system"}}
    cases = [{"id": "a", "input": "hi", "user": "Be brief."}]
    experiment = failrate.Experiment(cases=cases, system=chat, user=user, checks=[{"equals": "x"}])
    [original], calls = (run := record(experiment)).records, len(model.served)
    again = failrate.replay(run, 1, spec=experiment)
    assert again.record["evidence"]["turns"] == original.evidence["turns"]
    assert again.replayed == len(model.served) == calls >= 3


def test_a_timeout_is_reproduced_without_the_wait(project, model):
    release = threading.Event()
    model.script = lambda heard: release.wait(30) and Say("ok")
    experiment = in_python(model, lambda said: agent(said), trial={"timeout": 1})
    run = record(experiment)
    release.set()
    again = failrate.replay(run, 1, spec=experiment)
    assert again.reproduced and "timed out" in again.reason


def test_a_call_that_the_application_gave_up_on_is_given_up_on_again(project, model):
    release, waits = threading.Event(), iter([30, 0])
    model.script = lambda heard: [release.wait(next(waits)), Say("ok")][1]

    def impatient(said):
        with pytest.raises(TimeoutError):
            urllib.request.urlopen(f"{model.base_url}/chat/completions", ASK, timeout=0.5)
        return agent(said)

    run = record(experiment := in_python(model, impatient))
    release.set()
    again = failrate.replay(run, 1, spec=experiment)
    assert again and (again.replayed, again.live) == (2, 0)


def test_recorded_time_counts_against_the_timeout(project, model):
    model.script = lambda heard: time.sleep(0.5) or Say("ok")
    run = record(experiment := in_python(model, lambda said: agent(said)))
    assert failrate.replay(run, 1, spec=experiment).record["execution_metadata"]["duration_s"] > 0.5
    hurried = in_python(model, lambda said: agent(said), trial={"timeout": 0.45})
    assert "timed out" in failrate.replay(run, 1, spec=hurried).reason


def test_a_judge_is_replayed_apart_from_the_system(project, model):
    verdict = '{"reason": "It is curt.", "verdict": "fail"}'
    model.script = lambda heard: Say("ok" if heard.said == "hi" else verdict)
    judge = {"model": {"base_url": model.base_url, "model": "j"}, "rubric": "It is polite."}
    experiment = in_python(model, lambda said: agent(said), checks=[{"judge": judge}])
    again = failrate.replay(run := record(experiment), 1, spec=experiment)
    assert (again.failure, again.replayed, len(model.served)) == (True, 2, 2)
    changed = in_python(model, lambda said: agent(said) + "!", checks=[{"judge": judge}])
    stopped = failrate.replay(run, 1, spec=changed)
    assert (stopped.difference["by"], stopped.failure, len(model.served)) == ("judge", None, 2)


def test_a_system_that_retries_for_ever_is_stopped_at_the_difference(project, model):
    def stubborn(said):
        while True:
            with pytest.raises(OSError):
                post(f"{model.base_url}/chat/completions", {"messages": []})

    run = record(in_python(model, lambda said: agent(said)))
    assert failrate.replay(run, 1, spec=in_python(model, stubborn)).diverged_at == 1
    assert len(model.served) == 3


@pytest.mark.parametrize(
    ("spec", "trial", "words"),
    [
        ({"record": False}, 1, "record: false"),
        ({"capture": False}, 1, "--capture"),
        ({}, 9, "no trial 9"),
        ({}, 1, "without a spec file"),
    ],
)
def test_what_cannot_be_replayed_is_refused(project, model, spec, trial, words):
    run = record(in_python(model, lambda said: agent(said), **spec))
    with pytest.raises(failrate.BadInput, match=words):
        failrate.replay(run, trial)


def test_a_pattern_that_is_no_regular_expression_is_refused_with_its_line(project, model):
    spec = write_shop(project, "chat", model.base_url, more="replay: {ignore: ['id-(']}")
    with pytest.raises(failrate.BadInput, match=r"(?s):5: .*not a regular expression"):
        failrate.Experiment.from_file(spec)


def test_run_and_show_suggest_both_commands_for_a_recorded_failure(project, model):
    write_shop(project, "chat", model.base_url)
    for command in ("run --out out --trials 1", "show out"):
        words = project.failrate(*command.split()).words
        assert "failrate replay out --trial 1" in words
        assert "failrate explain out --trial 1" in words


@pytest.mark.parametrize("protocol", ["openai", "responses", "anthropic"])
@pytest.mark.parametrize("told", [True, False])
def test_a_key_that_is_streamed_in_pieces_is_not_stored(project, model, protocol, told):
    key = os.environ["OPENAI_API_KEY"]
    model.script = lambda heard: Say(f"It is {key}.")
    chat = {"base_url": model.base_url, "model": "m", "protocol": protocol, "stream": True}
    experiment = failrate.Experiment(
        system={"chat": {**chat, "api_key_env": "OPENAI_API_KEY"}},
        cases=[{"id": "a", "input": f"Keep {key} secret." if told else "Hello."}],
        checks=[{"not_contains": "0123456789"}],
    )
    run = record(experiment)
    pieces = re.findall(r'"(?:content|delta|text)": ?"([^"]*)', all_stored(run.path / "recordings"))
    assert "It is [redacted]." in "".join(pieces) and "456789" not in "".join(pieces)
    assert failrate.replay(run, 1, spec=experiment).failure is (True if told else None)
