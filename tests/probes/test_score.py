import itertools
import json

import pytest
from statsmodels.stats.proportion import proportion_confint

import failrate
from failrate import BadInput, RunAborted
from failrate.probes import score
from support.mock_llm import HANG_UP, PROTOCOLS, MockLLM, Raw, Say, error, rate_limited
from support.outcomes import warning_codes
from support.probe_models import CHAT, PROBE_OF_PROMPT, perfect, perfect_function, right_answer

pytestmark = pytest.mark.usefixtures("project")


def probe(*steps, pages=None, **options):
    with MockLLM(*steps, pages=pages) as mock:
        result = score("m", base_url=mock.url, **{"repeats": 1, **options})
    return result, [request for request in mock.requests if request.method == "POST"]


def tallies(result):
    return [(item["passed"], item["attempted"]) for item in result.dimensions.values()]


def failing(count):
    """A model function that gets the first `count` probes wrong."""
    wrong = list(PROBE_OF_PROMPT)[:count]

    def model(messages, tools):
        prompt = [item["content"] for item in messages if item["role"] == "user"][-1]
        return CHAT if prompt in wrong else right_answer(prompt)

    return model


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_perfect_model_gets_full_marks(protocol):
    result, requests = probe(perfect, protocol=protocol, context=512)
    assert list(result.dimensions) == ["tool_call", "schema", "instruction"]
    assert tallies(result) == [(15, 15)] * 3
    assert result.context["effective"] == result.profile["usable_context"] == 512
    assert result.profile["scaffolding"]["level"] == "light"
    assert not result.warnings
    assert {request.body["temperature"] for request in requests} == {0}
    assert result.decoding["unpinned"] == (["seed"] if protocol == "anthropic" else [])


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (HANG_UP, "hung up"),
        (error(400, "Please pass a valid API key"), "Please pass a valid API key"),
        (Raw(200, {"error": "Unexpected endpoint"}), "Unexpected endpoint"),
    ],
)
def test_a_server_that_serves_nothing_gets_no_score(step, words):
    with pytest.raises(RunAborted, match=words):
        probe(step)


@pytest.mark.parametrize("step", [CHAT, error(500)])
def test_a_model_that_chats_or_errs_gets_nothing(step):
    result, _ = probe(step, context=1024)
    assert tallies(result) == [(0, 15)] * 3
    assert result.context["effective"] == 0
    assert result.profile["scaffolding"]["level"] == "heavy"
    assert result.dimensions["schema"]["errors"] == (0 if step == CHAT else 15)
    assert result.determinism["distinct_outputs"] == (1 if step == CHAT else None)


def test_identical_repeats_narrow_no_interval():
    once = score(failing(4), repeats=1, out="once")
    often = score(failing(4), repeats=6, out="often")
    assert tallies(often)[0] == (66, 90)
    exact = proportion_confint(11, 15, method="beta")
    for result in (once, often):
        assert result.dimensions["tool_call"]["interval"] == pytest.approx(exact)
    first, second = (failrate.load(folder).summary() for folder in ("once", "often"))
    assert second["success"] == first["success"]
    assert second["cases"][0]["interval"] == first["cases"][0]["interval"]
    assert second["trials"]["valid"] == 270


def test_a_gate_counts_changed_probes_and_not_their_repeats():
    for count in (0, 1, 7):
        score(failing(count), repeats=6, out=f"lost-{count}")
    assert failrate.gate("lost-1", baseline="lost-0").outcome != "fail"
    worse = failrate.gate("lost-7", baseline="lost-0")
    assert worse.outcome == "fail"
    assert worse.p_value == pytest.approx(2 * 0.5**7)  # A sign test, doubled as the gate's is.
    assert failrate.gate("lost-7", baseline="lost-7").outcome == "pass"
    # 270 clean trials would show a rate under 5%. 45 don't.
    assert failrate.gate("lost-0", max_failure_rate=0.05).outcome == "inconclusive"


def test_runs_of_different_battery_versions_are_not_compared(monkeypatch):
    score(perfect_function, repeats=1, out="old")
    monkeypatch.setattr("failrate.probes.probing.BATTERY_VERSION", "2")
    score(perfect_function, repeats=1, out="new")
    with pytest.raises(BadInput, match="version"):
        failrate.compare("old", "new")
    with pytest.raises(BadInput, match="version"):
        failrate.gate("new", baseline="old")


def test_repeats_are_the_same_request_and_probes_have_their_own_seeds():
    _, requests = probe(perfect, repeats=2)
    battery = [request for request in requests if request.prompt in PROBE_OF_PROMPT]
    assert len(battery) == 90
    assert len({request.raw for request in battery}) == 45
    assert len({request.body["seed"] for request in battery}) == 45


def test_repeats_that_disagree_are_named():
    first, turns = next(iter(PROBE_OF_PROMPT)), itertools.count()
    result, _ = probe(
        lambda request: CHAT if request.prompt == first and next(turns) else perfect(request),
        repeats=2,
    )
    assert result.dimensions["tool_call"]["score"] == pytest.approx(14.5 / 15)
    assert "tool_call.one-call" in result.warnings[0]["message"]


@pytest.mark.parametrize("rejected", [["temperature"], ["seed"], ["seed", "temperature"]])
def test_a_rejected_setting_is_dropped_and_reported(rejected):
    def server(request):
        for name in rejected:
            if name in request.body:
                return error(400, f"Unsupported parameter: '{name}'", param=name)
        return perfect(request)

    result, requests = probe(server)
    assert tallies(result) == [(15, 15)] * 3
    assert (result.decoding["pinned"], result.decoding["unpinned"]) == (False, rejected)
    assert "the server rejects it" in result.decoding["description"]
    assert {"seed", "temperature"} - requests[-1].body.keys() == set(rejected)


def thinker(request):
    if request.body["max_tokens"] < 1000:
        return Say("", finish="length")
    reply = perfect(request)
    reply.text = f"<think>The user wants a reply.</think>\n{reply.text}"
    return reply


def test_reasoning_is_given_room_and_is_not_scored():
    result, requests = probe(thinker, concurrency=1)
    assert tallies(result) == [(15, 15)] * 3
    assert sum(request.body["max_tokens"] < 1000 for request in requests) == 1


def test_reasoning_that_the_template_opened_is_not_scored():
    def opened(request):
        reply = perfect(request)
        reply.text = f"The user wants a reply.\n</think>\n\n{reply.text}"
        return reply

    assert tallies(probe(opened)[0]) == [(15, 15)] * 3


def test_a_limit_that_the_user_set_is_never_exceeded():
    result, requests = probe(thinker, max_tokens=300)
    assert {request.body["max_tokens"] for request in requests} == {300}
    assert tallies(result) == [(0, 15)] * 3
    assert warning_codes(result) == {"token_limit"}


@pytest.mark.parametrize("limited_from", [44, 47], ids=["in the battery", "after it"])
def test_a_rate_limit_gives_no_score_and_resuming_repeats_no_trial(project, limited_from):
    limit = rate_limited()
    limit.headers["x-should-retry"] = "false"
    with MockLLM(*[perfect] * limited_from, limit) as mock:
        options = {"base_url": mock.url, "repeats": 1, "context": 256, "out": "out"}
        with pytest.raises(RunAborted, match="rate limited"):
            score("m", **options)
        assert not (project.path / "out/probe.json").exists()
        mock.steps = [perfect]
        result = score("m", resume=True, **options)
        assert tallies(result) == [(15, 15)] * 3
        assert sum(record["status"] == "valid" for record in project.records()) == 45
        mock.requests.clear()
        assert score("m", resume=True, **options) == result
        assert {request.method for request in mock.requests} == {"GET"}
    assert json.loads((project.path / "out/probe.json").read_text()) == result.to_dict()


VLLM = {"/v1/models": {"data": [{"id": "m", "max_model_len": 600, "root": "org/M-3B-AWQ"}]}}


def test_the_servers_own_window_and_label_are_used_unless_others_are_given():
    found, _ = probe(perfect, pages=VLLM)
    assert (found.context["effective"], found.context["advertised"]) == (600, 600)
    assert (found.quantization["bits"], found.quantization["status"]) == (4, "caution")
    given, _ = probe(perfect, pages=VLLM, context="1k", quant="iq3_xs", params="70B")
    assert (given.context["effective"], given.context["advertised"]) == (1024, 1024)
    assert (given.quantization["below_floor"], given.quantization["params_b"]) == (True, 70)


@pytest.mark.parametrize(("pages", "context", "budget"), [(None, None, 2048), (VLLM, 0, 600)])
def test_what_was_not_measured_is_null_and_earns_no_trust(pages, context, budget):
    result, _ = probe(perfect, pages=pages, context=context)
    assert result.context["effective"] is result.profile["usable_context"] is None
    assert result.profile["scaffolding"]["context_budget"] == budget
    assert result.profile["scaffolding"]["compact_history"]
    assert result.profile["cautions"]


@pytest.mark.parametrize(
    ("wrong", "rating", "level", "max_tools"),
    [
        (1, "strong", "light", None),
        (2, "fair", "moderate", 5),
        (5, "fair", "moderate", 5),
        (6, "weak", "heavy", 1),
    ],
)
def test_the_weakest_dimension_sets_the_scaffolding(wrong, rating, level, max_tools):
    profile = score(failing(wrong), repeats=1).profile
    assert profile["ratings"] == {"tool_call": rating, "schema": "strong", "instruction": "strong"}
    scaffolding = profile["scaffolding"]
    assert (scaffolding["level"], scaffolding["max_tools"]) == (level, max_tools)
    assert scaffolding["retry_missing_calls"] is (rating != "strong")
    assert scaffolding["confirm_actions"] is (rating == "weak")
    assert not scaffolding["repair_arguments"]


@pytest.mark.parametrize(
    ("model", "options", "words"),
    [
        ("m", {}, "no model to probe"),
        (None, {"base_url": "http://127.0.0.1:1/v1"}, "no model to probe"),
        (perfect_function, {"protocol": "openai"}, "is for a server"),
        (perfect_function, {"repeats": 0}, "repeats"),
        (perfect_function, {"repeat": 2}, "Did you mean `repeats`"),
        (perfect_function, {"context": -1}, "context"),
        (perfect_function, {"context": "lots"}, "context"),
        (perfect_function, {"context": 10**12}, "context"),
        (perfect_function, {"params": "big"}, "8B or 135M"),
        (lambda: "", {}, "f.messages, tools."),
    ],
)
def test_bad_options_are_refused_before_any_call(project, model, options, words):
    with pytest.raises(BadInput, match=words):
        score(model, **options)
    assert not list(project.path.iterdir())
