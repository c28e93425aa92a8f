"""A spending limit can't be kept on a part whose spending is unknown."""

import pytest

import failrate
from failrate.api.launch import Launch
from support.experiments import quick
from support.mock_llm import MockLLM

PASS = '{"reason": "Fine.", "verdict": "pass"}'
PRICED = {"models": {"m": {"input_per_million": 1, "output_per_million": 1}}}


@pytest.mark.parametrize(
    ("usage", "prices", "why"),
    [
        ({"cost": 0.01}, {}, "what a judge spends is unknown"),
        ({"input_tokens": 5, "output_tokens": 5}, PRICED, "what a trial spends is unknown"),
        ({"cost": 0.01}, PRICED, None),
    ],
)
def test_a_cost_limit_needs_the_price_of_the_system_and_of_the_judge(project, usage, prices, why):
    def system(input):
        failrate.current_trial().usage(**usage)
        return "ok"

    with MockLLM(PASS) as mock:
        judge = {"judge": {"rubric": "Fine?", "model": {"base_url": mock.url, "model": "m"}}}
        options = {"trials": 5, "concurrency": 1, "max_cost": 100}
        with Launch(quick(system, checks=[judge], prices=prices), options, reports=False) as run:
            ending = run.run()
    assert ending.slots.valid == (1 if why else 5)
    assert why is None or why in ending.reason
