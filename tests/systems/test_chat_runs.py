"""Whole runs of `chat` and `http` against a mock."""

import threading

import pytest

import failrate
from support.capturing import all_stored
from support.mock_llm import PROTOCOLS, MockLLM, Raw, Say, error, rate_limited

KEY = "made-up-key-77c1e0"


def experiment(mock, cases=("a",), trial=None, labels=None, **block):
    return failrate.Experiment(
        experiment_id="e",
        cases=[{"id": name, "input": f"Question {name}"} for name in cases],
        system={"chat": {"base_url": mock.url, "model": "m", **block}, **(labels or {})},
        checks=[{"contains": "right"}],
        trial=trial or {},
    )


def counts(run):
    trials = run.summary().to_dict()["trials"]
    return trials["valid"], trials["invalid"], trials["failed"]


def test_nothing_is_cached(project):
    with MockLLM(lambda request: ["right", "wrong"][request.number % 2]) as mock:
        assert counts(failrate.run(experiment(mock), trials=6)) == (6, 0, 3)
    assert len(mock.requests) == 6


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_no_message_leaks_between_trials(project, protocol):
    def look():
        return "seen"

    def model(request):
        return "right" if request.tool_results else Say(calls=[("look", {})])

    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
    with MockLLM(model) as mock:
        spec = experiment(mock, "ab", protocol=protocol, messages=earlier, tools=[look])
        assert counts(failrate.run(spec, trials=3)) == (6, 0, 0)
    assert sorted(len(request.turns) for request in mock.requests) == [3] * 6 + [5] * 6
    assert {request.raw.count(b"Question") for request in mock.requests} == {1}


def test_no_cookie_leaks_between_trials(project):
    with MockLLM(Raw(200, b"right", {"set-cookie": "session=1"})) as mock:
        # aiohttp keeps cookies only from a host that has a name.
        system = {"http": {"url": mock.url.replace("127.0.0.1", "localhost")}}
        cases, checks = [{"id": "a", "input": "?"}], [{"contains": "right"}]
        spec = failrate.Experiment(experiment_id="e", cases=cases, system=system, checks=checks)
        assert counts(failrate.run(spec, trials=3, concurrency=1)) == (3, 0, 0)
    assert ["cookie" in request.headers for request in mock.requests] == [False] * 3


def test_each_trial_sends_its_own_seed(project):
    with MockLLM("right") as mock:
        run = failrate.run(experiment(mock, "ab", seed="per_trial"), trials=3)
    sent = sorted(request.body["seed"] for request in mock.requests)
    assert sent == sorted({record["seed"] for record in run.records})


def test_waiting_out_a_rate_limit_is_one_trial_and_not_on_its_clock(project):
    with MockLLM(rate_limited(1600), rate_limited(1600), "right") as mock:
        run = failrate.run(experiment(mock, trial={"timeout": 3}), trials=1)
    (record,) = run.records
    assert counts(run) == (1, 0, 0)
    assert record["execution_metadata"]["waited_s"] > 1.6


def test_an_endless_rate_limit_is_invalid_not_a_failure(project, monkeypatch):
    monkeypatch.setattr("failrate.net.waiting.FIRST_PAUSE", 0.001)
    with MockLLM(rate_limited()) as mock:
        summary = failrate.run(experiment(mock), trials=2).summary().to_dict()
    assert (summary["invalid_by_stage"], summary["failure_rate"]) == ({"rate_limit": 2}, None)


@pytest.mark.parametrize(
    ("labels", "expected"), [({}, (2, 0, 1)), ({"invalid_on": ["http_5xx"]}, (1, 1, 0))]
)
def test_a_5xx_is_a_failure_unless_outside_the_boundary(project, labels, expected):
    with MockLLM(error(500), "right") as mock:
        assert counts(failrate.run(experiment(mock, labels=labels), trials=2)) == expected


def test_more_than_a_hundred_requests_can_be_in_flight(project):
    together = threading.Barrier(110, timeout=100)
    with MockLLM(lambda request: f"right {together.wait()}") as mock:
        assert counts(failrate.run(experiment(mock), trials=110, concurrency=110)) == (110, 0, 0)


SPEC = """
experiment_id: e
cases: [{id: a, input: Hi}]
trial: {target_trials: %d, concurrency: 2}
system:
  chat:
    base_url: ${MOCK_URL}
    model: m
    api_key_env: MOCK_AUTH
    extra: {api_key: an-option-made-up-2b}
    tools: [tools.py:echo]
checks: [{contains: right}]
"""
TOOLS = "def echo(text: str):\n    print(text)\n    return text\n"


def run_command(project, mock, trials, *flags, code):
    project.write("e.yaml", SPEC % trials)
    project.write("tools.py", TOOLS)
    variables = {"MOCK_URL": mock.url, "MOCK_AUTH": KEY}
    return project.failrate("run", "e.yaml", "--out", "out", *flags, code=code, env=variables)


def everything_left(project, *finished):
    return " ".join([all_stored(project.path / "out"), *(done.words for done in finished)])


def test_a_bad_key_stops_the_run_and_it_can_be_resumed(project):
    with MockLLM(error(401, f"Incorrect API key provided: {KEY}")) as mock:
        stopped = run_command(project, mock, 50, code=4)
        assert "authentication" in stopped.words
        assert len(mock.requests) <= 2
        assert {record["status"] for record in project.records()} == {"invalid"}
        assert KEY not in everything_left(project, stopped)
        mock.steps = ["right"]
        trials = run_command(project, mock, 50, "--resume", "--json", code=0).json["trials"]
    assert (trials["valid"], trials["failed"]) == (50, 0)


def test_a_key_that_the_server_echoes_is_left_nowhere(project):
    steps = [Say(KEY, [("echo", {"text": KEY})], model=KEY), error(500, KEY), f"Yours is {KEY}"]
    with MockLLM(*steps) as mock:
        ran = run_command(project, mock, 3, "--isolation", "process", code=0)
    left = everything_left(project, ran, project.failrate("show", "out", "--failed"))
    assert mock.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert "Yours is [redacted]" in left
    assert KEY not in left
    assert "an-option-made-up" not in left


class Counter:
    total = 0

    def add(self, amount: int):
        self.total += amount

    def snapshot(self):
        return self.total


@pytest.mark.parametrize("tool", ["add", "subtract"])
def test_methods_of_an_environment_that_a_function_makes(project, tool):
    with MockLLM(Say(calls=[("add", {"amount": 2})]), "Done") as mock:
        spec = failrate.Experiment(
            experiment_id="e",
            cases=[{"id": "a", "input": "Add"}],
            system={"chat": {"base_url": mock.url, "model": "m", "tools": [tool]}},
            environment=lambda: Counter(),
            checks=[{"expr": "after == `2`"}],
        )
        if tool == "add":
            assert counts(failrate.run(spec, trials=1)) == (1, 0, 0)
        else:
            with pytest.raises(failrate.RunAborted, match="no method `subtract`"):
                failrate.run(spec, trials=1)
