from math import exp
from random import Random

import pytest

from support.release import summary, trial, trials


def test_routes_are_compared_within_a_case_and_only_when_they_succeeded():
    routes = [trial("a", tools=tools) for tools in ("xy", "xy", "yx")]
    others = [trial("a", True, tools="zzzz"), *trials("b", 2, 2, tools="z")]
    found = summary(routes + others)
    assert found["consistency"]["trajectory"] == pytest.approx(
        {"cases": 2, "tool_counts": 1, "tool_order": (1 / 3 + 1) / 2}
    )
    assert found["consistency"]["outcome"] == pytest.approx((0.25 + 1) / 2)
    assert found["trials"]["failed"] == 1


def test_resources_average_the_variation_of_those_that_were_logged():
    # Seconds 1, 2, 3 have a mean of 2 and a standard deviation of 1; the tokens never vary.
    records = [trial(duration_s=n, usage={"output_tokens": 7}, tools="") for n in (1, 2, 3)]
    consistency = summary(records)["consistency"]
    assert consistency["resources"] == {
        "score": pytest.approx(exp(-0.25)),
        "variation": {"seconds": 0.5, "tokens": 0, "tool_calls": None},
    }
    assert (consistency["trajectory"], consistency["sampled"]) == (None, False)


def test_a_run_with_too_many_routes_to_pair_is_sampled_and_says_so():
    random = Random(0)
    records = [trial(case, tools=random.sample("pqrstuvw", 8)) for case in "abc" * 150]
    consistency = summary(records)["consistency"]
    assert consistency["sampled"]
    assert consistency["trajectory"]["tool_counts"] == 1
