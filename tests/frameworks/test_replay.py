"""The applications in examples/frameworks replay with no model and no key."""

import re

import pytest

from support.frameworks import APPLICATIONS, measure
from support.scripted_model import Say, ScriptedModel

pytestmark = [pytest.mark.real, pytest.mark.timeout(900)]


def refunding(heard):
    if len(heard.results) % 2:
        return Say("It is refunded.")
    return Say(calls=[("refund", {"order_id": re.search(r"A-\d+", heard.said)[0]})])


@pytest.mark.parametrize("name", APPLICATIONS)
def test_a_trial_is_replayed(project, name):
    with ScriptedModel(refunding) as model:
        measure(project, name, model.root, "--trials=1")
    stopped = {"OPENAI_BASE_URL": model.base_url, "ANTHROPIC_BASE_URL": model.root}
    quiet = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
    again = project.failrate("replay", "out", "--trial=1", "--json", env=stopped | quiet).json
    [original] = [record for record in project.records() if record["trial_id"] == 1]
    assert (again["reproduced"], again["live"], again["unused"]) == (True, 0, 0)
    assert again["record"]["evidence"]["output"] == original["evidence"]["output"]
