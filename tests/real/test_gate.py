import pytest

import failrate

CAPITALS = {"France": "Paris", "Japan": "Tokyo", "Italy": "Rome", "Spain": "Madrid"}
PROMPT = "What is the capital of {}? Answer in one sentence."
BROKEN_PROMPT = "What is the capital of {{country}}? Answer in one sentence."  # Never filled in.


def capitals(base_url, prompt):
    chat = {"base_url": base_url, "model": "smol", "temperature": 0.9, "max_tokens": 12}
    return failrate.Experiment(
        "capitals",
        cases=[
            {"id": country, "input": prompt.format(country), "expected": city}
            for country, city in CAPITALS.items()
        ],
        system={"chat": {**chat, "seed": "per_trial"}},
        checks=[{"contains": "{{ case.expected }}"}],
        trial={"target_trials": 8, "concurrency": 1},
    )


@pytest.mark.real
def test_an_unchanged_prompt_does_not_fail_and_a_broken_one_does(real_model, tmp_path):
    baseline, unchanged, broken = (
        failrate.run(capitals(real_model, prompt), out=tmp_path / str(seed), seed=seed)
        for seed, prompt in enumerate([PROMPT, PROMPT, BROKEN_PROMPT])
    )
    same, worse = failrate.gate(unchanged, baseline), failrate.gate(broken, baseline)
    print(same.sentence, worse.sentence, sep="\n")
    assert same.outcome != "fail"
    assert worse.outcome == "fail"
    assert worse.regressed_cases
