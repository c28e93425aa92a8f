import json
import random

import pytest

import failrate
from failrate.experiment.exchange import Exchange
from failrate.records import Record
from failrate.store.recordings import RecordingWriter, read_recording
from support.capturing import HELLO, Stub
from support.experiments import count_lines, quick, wait_until


def chat(upstream, **settings):
    return {"chat": {"base_url": upstream.base_url, "model": "m", **settings}}


def stored(folder, exchanges):
    writer = RecordingWriter(folder)
    record = Record(trial_id=7, execution_metadata={"recording": writer.append(exchanges)})
    writer.close()
    return record


@pytest.mark.parametrize("isolation", ["none", "process"])
def test_a_chat_systems_calls_are_recorded_in_order_with_their_errors(project, isolation):
    busy = 503, {"retry-after": "0", "set-cookie": "a=b"}, b"\xff\nbusy"
    with Stub(lambda _: busy if len(upstream.received) == 1 else (200, {}, HELLO)) as upstream:
        run = failrate.run(quick(chat(upstream, retries=1), trials=1), isolation=isolation)
    [record] = run.records
    first, second = read_recording(run.path, record)
    assert [call.request for call in (first, second)] == [each.body for each in upstream.received]
    assert (first.status, first.reply, second.status, second.reply) == (503, busy[2], 200, HELLO)
    assert first.headers == {"content-type": "application/json", "retry-after": "0"}
    assert (first.by, first.method, first.path) == ("system", "POST", "/v1/chat/completions")
    assert 0 == first.started_s < first.duration_s < second.started_s


def test_record_false_keeps_none(project):
    with Stub() as upstream:
        run = failrate.run(quick(chat(upstream), trials=2, record=False))
    assert [read_recording(run.path, record) for record in run.records] == [None, None]
    assert not (run.path / "recordings").exists()


@pytest.mark.parametrize("step", [500, 100_000])
def test_a_50_step_conversation_is_stored_about_once(tmp_path, step):
    noise = random.Random(1).randbytes(50 * step)
    calls = [
        Exchange("openai", "POST", "/", noise[: n * step], reply=noise[n * step :][:step])
        for n in range(50)
    ]
    record = stored(tmp_path, calls)
    assert (tmp_path / "recordings/calls-1.zst").stat().st_size < 1.2 * len(noise)
    assert read_recording(tmp_path, record) == calls


def test_a_damaged_or_missing_recording_is_explained(tmp_path):
    record = stored(tmp_path, [Exchange("openai", "POST", "/", b"question", reply=b"answer")])
    path = tmp_path / "recordings/calls-1.zst"
    whole = path.read_bytes()
    for damaged in (whole[:-2], whole[:-9] + b"?" + whole[-8:], b""):
        path.write_bytes(damaged)
        with pytest.raises(failrate.BadInput, match="recording of trial 7 is damaged"):
            read_recording(tmp_path, record)
    path.unlink()
    with pytest.raises(failrate.BadInput, match="can't be read"):
        read_recording(tmp_path, record)


def test_every_stored_trial_has_its_recording_after_a_kill_and_a_resume(project):
    folder = project.path / "run"
    with Stub() as upstream:
        cases = [{"id": f"c{n}", "input": f"question {n}."} for n in range(200)]
        spec = {"system": chat(upstream), "cases": cases, "checks": [{"equals": "ok"}]}
        project.write("experiment.yaml", json.dumps(spec))
        with project.start("run", "--out", "run", "--trials", 1, "--max-rate", 20) as running:
            wait_until(lambda: count_lines(folder / "trial_records.jsonl") >= 3)
            running.kill()
        with (folder / "recordings/calls-1.zst").open("ab") as file:
            file.write(b"\x28\xb5\x2f\xfd cut short")
        records = list(failrate.run("experiment.yaml", "run", resume=True, trials=1).records)
    assert len(records) == 200
    for record in records:
        [call] = read_recording(folder, record)
        assert record.evidence["input"].encode() in call.request
    assert len(list((folder / "recordings").iterdir())) == 2
