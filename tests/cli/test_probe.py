import json
import os
import pty
import signal
import threading

import pytest
import zstandard

from support.mock_llm import MockLLM, Say, error
from support.probe_models import PROBE_OF_PROMPT, perfect

KEY = "sk-made-up-0123456789abcdef"


def flags(mock, *more):
    return ["probe", "--base-url", mock.url, "--model", "m", "--repeats", 1, "--out", "out", *more]


def test_the_json_is_the_saved_profile_and_the_folder_is_an_ordinary_run(project):
    with MockLLM(perfect) as mock:
        done = project.failrate(*flags(mock, "--context", "1k", "--html", "a/page.html", "--json"))
    result = done.json
    assert result == json.loads((project.path / "out/probe.json").read_text())
    assert {"battery_version", "quantization", "determinism", "profile"} <= result.keys()
    assert result["dimensions"]["schema"]["passed"] == 15
    assert (result["context"]["effective"], result["context"]["advertised"]) == (1024, 1024)
    assert "costs up to 5,376 tokens" in done.err
    assert "<!doctype html>" in (project.path / "a/page.html").read_text().lower()
    assert "MARIGOLD" in project.failrate("show", "out", "--case", "instruction.exact-word").out


def test_the_screen_says_what_failed_and_leaks_neither_a_key_nor_an_escape(project):
    def hostile(request):
        text = f"\x1b[2J{request.number} {request.headers['authorization']}"
        return Say(text, calls=[(text, {})] if "tools" in request.body else [])

    with MockLLM(hostile) as mock:
        options = flags(mock, "--api-key-env", "MY_KEY", "--context", 256, "--quant", "q2_k")
        done = project.failrate(*options, env={"MY_KEY": KEY})
    for words in ("tool_call 0/15 0% 0% to 21.8% weak", "below the floor", "10 distinct outputs"):
        assert words in done.words
    assert "failrate show out --failed" in done.out
    assert "\x1b" not in done.out
    stored = [path.read_bytes() for path in (project.path / "out").glob("*.*")]
    with zstandard.open(project.path / "out" / "recordings" / "calls-1.zst") as recordings:
        stored.append(recordings.read())
    assert b"[redacted]" in stored[-1]
    assert KEY[:12].encode() not in b"".join([done.words.encode(), *stored])


def test_a_bad_key_exits_4_early_with_no_score(project):
    with MockLLM(error(401, "Incorrect API key")) as mock:
        done = project.failrate(*flags(mock, "--json"), code=4)
    assert list(done.json) == ["error"]
    assert "authentication failed" in done.err
    assert len(mock.requests) <= 4


@pytest.mark.parametrize("stage", ["battery", "ladder"])
def test_ctrl_c_gives_no_partial_score(project, stage):
    reached, release = threading.Event(), threading.Event()

    def stalling(request):
        in_battery = request.prompt in PROBE_OF_PROMPT and request.number > 20
        if in_battery if stage == "battery" else "secret number" in request.prompt:
            reached.set()
            release.wait(100)
        return perfect(request)

    with MockLLM(stalling) as mock:
        process = project.start(*flags(mock, "--context", 256, "--json"))
        assert reached.wait(100)
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=100)
        release.set()
    assert process.returncode == 130
    assert list(json.loads(out)) == ["error"]
    assert "--resume --out out" in err
    assert "Traceback" not in err
    assert not {"probe.json", "summary.json"} & set(os.listdir(project.path / "out"))


def test_a_terminal_is_asked_before_a_large_ladder_that_the_server_chose(project):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    pages = {"/v1/models": {"data": [{"id": "m", "max_model_len": 2**20}]}}
    with MockLLM(perfect, pages=pages) as mock:
        process = project.start(*flags(mock, "--json"), stdin=terminal, stderr=terminal)
        out, _ = process.communicate(timeout=100)
    shown = os.read(keyboard, 65536).decode()
    os.close(keyboard)
    os.close(terminal)
    context = json.loads(out)["context"]
    assert (context["effective"], context["advertised"]) == (None, 2**20)
    assert "costs up to 6,290,688 tokens" in shown
