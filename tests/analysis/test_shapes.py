"""Real results fit their TypedDicts. mypy can't show that for values that come from records."""

import json
import shutil
import subprocess
import sys
import types
import typing
from pathlib import Path

import pytest

import failrate
from failrate import probes
from failrate.analysis.judges.calibration import Label, calibrate_source
from failrate.analysis.past_run import PastRun
from failrate.analysis.shapes.gate import ComparisonJson, DecisionJson
from failrate.analysis.shapes.judges import CalibrationJson, StudyJson
from failrate.analysis.shapes.plan import PlanJson
from failrate.analysis.shapes.probe import ProbeJson
from failrate.analysis.shapes.summary import SummaryJson, SystemsJson
from failrate.api.planning import plan_detect, plan_threshold
from failrate.api.summarising import summary_of
from failrate.stats.gate import Outcome
from support.outcomes import source_from

FORMAT_1 = Path(__file__).parents[1] / "compatibility" / "format-1"


def misfits(value, shape, at="$"):
    """The places where `value` doesn't have the type `shape`."""
    origin, arguments = typing.get_origin(shape), typing.get_args(shape)
    if origin in (typing.Union, types.UnionType):
        found = [misfits(value, option, at) for option in arguments]
        return found[0] if all(found) else []
    if typing.is_typeddict(shape) and isinstance(value, dict):
        hints = typing.get_type_hints(shape, localns={"Outcome": Outcome})
        wrong = (shape.__required_keys__ - value.keys()) | (value.keys() - hints.keys())
        inner = [(value[key], hints[key], f"{at}.{key}") for key in value if key in hints]
        return [f"{at}.{key}" for key in wrong] + [x for each in inner for x in misfits(*each)]
    if origin is list and isinstance(value, list):
        return [x for item in value for x in misfits(item, arguments[0], f"{at}[]")]
    if origin is dict and isinstance(value, dict):
        parts = (pair for item in value.items() for pair in zip(item, arguments, strict=True))
        return [x for part, kind in parts for x in misfits(part, kind, f"{at}.*")]
    if origin is typing.Literal:
        return [] if value in arguments else [at]
    fits = shape is object or type(value) is shape or (shape, type(value)) == (float, int)
    return [] if fits else [at]


@pytest.fixture
def run(tmp_path):
    return failrate.load(shutil.copytree(FORMAT_1 / "run", tmp_path / "run"))


def test_a_wrong_type_a_missing_key_and_an_unknown_key_are_all_noticed(run):
    summary = run.summary().to_dict()
    summary["trials"]["vaild"] = summary["trials"].pop("valid")
    summary["cases"][0]["state"] = "fine"
    summary["cost"]["trials"] = None
    expected = {"$.trials.valid", "$.trials.vaild", "$.cases[].state", "$.cost.trials"}
    assert set(misfits(summary, SummaryJson)) == expected


@pytest.mark.parametrize("name", ["run", "baseline.json", "trials.csv"])
def test_the_summary_of_each_kind_of_source(name):
    assert misfits(failrate.load(FORMAT_1 / name).summary(k=50).to_dict(), SummaryJson) == []


def test_several_systems_of_which_one_has_no_valid_trial():
    sources = [source_from({"a": "PFI"}, system="one"), source_from({"a": "II"}, system="two")]
    assert misfits(summary_of(sources), SystemsJson) == []


@pytest.mark.parametrize("limit", [0, 0.3, 0.99])
def test_a_decision_and_a_comparison(run, limit):
    assert misfits(failrate.gate(run, max_failure_rate=limit).to_dict(), DecisionJson) == []
    comparison = failrate.compare(source_from({"007": "PPPP", "gone": "PF"}), run, limit)
    assert misfits(comparison.to_dict(), ComparisonJson) == []


def test_a_stored_judge_study():
    study = json.loads((FORMAT_1 / "run/measurements/lenient/study.json").read_bytes())
    assert misfits(study, StudyJson) == []


def test_a_calibration():
    labels = {number: Label(number % 3 == 0, None) for number in range(1, 9)}
    assert misfits(calibrate_source(source_from({"a": "PF" * 4}), labels), CalibrationJson) == []


def test_plans(run):
    assert misfits(plan_detect(0.1, 0.05), PlanJson) == []
    assert misfits(plan_threshold(PastRun(run.source), 0.5, 2), PlanJson) == []


def test_a_probe(tmp_path):
    result = probes.score(lambda messages, tools: "no", repeats=1, context=256, out=tmp_path / "p")
    assert misfits(result.to_dict(), ProbeJson) == []


def test_the_shapes_import_neither_the_analysis_nor_a_heavy_library():
    names = ", ".join(("summary", "gate", "judges", "plan", "probe"))
    code = f"import sys; from failrate.analysis.shapes import {names}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "failrate.analysis.shapes.summary" in loaded
    assert not {"numpy", "pydantic", "rich", "failrate.stats", "failrate.records"} & {*loaded}
