"""Real files, against figures that were worked out without failrate."""

import json
from statistics import fmean

import pytest

import failrate
from support.shell import SHARED, needs_shared

DATA = SHARED / "data"
EXPECTED = json.loads((DATA / "expected.json").read_text()) if DATA.is_dir() else {}

pytestmark = needs_shared


@pytest.mark.parametrize("name", EXPECTED)
def test_every_file_gives_its_expected_figures(name):
    expected, run = EXPECTED[name], failrate.load(DATA / name)
    summary = run.summary().to_dict()
    systems = list(summary.get("systems", {"": summary}).values())

    def total(key):
        return sum(system["trials"][key] for system in systems)

    assert {source.format for source in run.sources} == {expected["format"]}
    assert len(systems) == expected.get("systems", 1)
    assert {len(system["cases"]) for system in systems} == {expected["cases"]}
    assert (total("attempted"), total("valid"), total("invalid")) == (
        expected["trials"],
        expected["valid"],
        expected["invalid"],
    )
    assert total("valid") - total("failed") == expected["passes"]
    assert {
        k: fmean(system["pass_hat_k"][k]["estimate"] for system in systems)
        for k in systems[0]["pass_hat_k"]
    } == pytest.approx(expected["pass_hat_k"], abs=1e-6)


def test_the_published_tau_bench_row_comes_with_intervals():
    scores = failrate.load(DATA / "tau-bench/gpt-4o-airline.json").summary()["pass_hat_k"]
    assert [round(score["estimate"], 3) for score in scores.values()] == [0.42, 0.273, 0.22, 0.2]
    for score in scores.values():
        assert score["similar_cases"][0] < score["estimate"] < score["similar_cases"][1]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("inspect/scripted.eval", "Inspect reports 67%"),
        ("tau2/airline-grok-4-fast-incomplete.json", "134 of 200 planned trials never ran"),
        ("promptfoo/multiplication.json", "cached"),
    ],
)
def test_what_a_reader_must_know_is_said(name, words):
    assert words in json.dumps(failrate.load(DATA / name).summary().to_dict())
