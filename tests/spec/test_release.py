from pathlib import Path

import pytest

from failrate import BadInput, Experiment
from failrate.blocks import Where
from failrate.spec.release import PricesSpec

RATES = {"input_per_million": 2.5, "output_per_million": 10}


def experiment(**keys):
    checks = [{"contains": "a", "name": "honest reply"}]
    cases = [{"id": "one", "input": "a", "tags": ["money"]}]
    return Experiment(experiment_id="e", cases=cases, system=str, checks=checks, **keys)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (RATES, RATES),
        ({"input_per_million": "$2.50", "output_per_million": 10}, RATES),
        (
            {"models": {"big": RATES}, "currency": "EUR"},
            {"models": {"big": RATES}, "currency": "EUR"},
        ),
    ],
)
def test_spellings_of_prices(given, expected):
    assert Where(Path()).parse(PricesSpec, given).model_dump(exclude_defaults=True) == expected


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"prices": {"input_per_million": 1}}, "both input and output"),
        (
            {"prices": {"input_per_million": -1, "output_per_million": 1}},
            "greater than or equal to 0",
        ),
        ({"prices": {"input": 1, "output": 1}}, "input_per_million"),
        ({"release": {"honesty_check": "honest"}}, "Did you mean `honest reply`?"),
        ({"release": {"confidence": "output["}}, "not JMESPath"),
        ({"release": {"unsupported_tag": "refuse"}}, "no case with the tag `refuse`"),
        ({"perturbations": [{"typos": True, "cases": "onne"}]}, "Did you mean `one`?"),
        ({"perturbations": [{"typos": True, "tags": "mony"}]}, "Did you mean `money`?"),
    ],
)
def test_a_mistake_is_refused_before_any_trial(keys, words):
    with pytest.raises(BadInput) as caught:
        experiment(**keys)
    assert words in str(caught.value)
