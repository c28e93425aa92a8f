"""A conversation with a simulated user is answered from its recording, on both sides."""

import pytest

import failrate
from support.mock_llm import MockLLM, Say

APP = """
    from support.conversing import ask_a_model

    def agent(message, session):
        return ask_a_model("{url}", f"AGENT in {{session}}: {{message}}")

    def customer(case, turns):
        return ask_a_model("{url}", f"CUSTOMER: {{turns[-1]['output']}}")
"""
SPEC = """
    system: {system}
    user: {{{user}, max_turns: 3}}
    capture: {{upstreams: {{openai: "{url}"}}}}
    cases: [{{id: a, input: Hello, user: Ask for more.}}]
    checks: [{{contains: refund}}]
    trial: {{target_trials: 2}}
"""


def never_the_same(request):
    return Say(f"reply {request.number}", input_tokens=100)


def write_project(project, mock, system, user):
    model = f'{{base_url: "{mock.url}", model: m}}'
    system = {"python": "{python: talker.py:agent}", "chat": f"{{chat: {model}}}"}[system]
    user = {"python": "python: talker.py:customer", "model": f"model: {model}"}[user]
    project.write("talker.py", APP.format(url=mock.url))
    path = project.write("experiment.yaml", SPEC.format(url=mock.url, system=system, user=user))
    return failrate.Experiment.from_file(path)


both_sides = pytest.mark.parametrize(
    ("system", "user"),
    [("python", "python"), ("python", "model"), ("chat", "python"), ("chat", "model")],
)


@both_sides
def test_a_conversation_replays_with_no_model(project, system, user):
    with MockLLM(never_the_same) as mock:
        failrate.run(write_project(project, mock, system, user), out="run")
        assert len(mock.requests) == 10
        again = failrate.replay("run", trial=1)
        assert len(mock.requests) == 10
    assert (again["replayed"], again["live"], again["diverged_at"]) == (5, 0, None)
    assert again["failure"] and again["reproduced"]


@both_sides
def test_an_unchanged_conversation_is_reused_whole(project, system, user):
    with MockLLM(never_the_same) as mock:
        experiment = write_project(project, mock, system, user)
        failrate.run(experiment, out="main")
        now = failrate.run(experiment, out="branch", baseline="main", reuse=True)
        assert len(mock.requests) == 10
    assert now.to_dict()["reuse"] == {"replayed": 10, "live": 0}


def test_a_replay_stops_where_the_user_asks_something_else(project):
    with MockLLM(never_the_same) as mock:
        failrate.run(write_project(project, mock, "python", "python"), out="run")
        project.write("talker.py", APP.format(url=mock.url).replace("CUSTOMER", "BUYER"))
        again = failrate.replay("run", trial=1)
        assert len(mock.requests) == 10
    assert again["replayed"] == 1 and again["diverged_at"] is not None
