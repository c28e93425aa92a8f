"""Files that the tools themselves wrote, against what their scripted systems did."""

import json
import shutil
from pathlib import Path

import pytest

from failrate.errors import BadInput
from support.importing import one, outcomes, systems, warnings, write
from support.shell import SHARED, needs_shared

HERE = Path(__file__).parent / "written_by_tools"
MADE = SHARED / "data" / "made-by-tools"
GRADED = {"right": "PP", "wrong": "FF", "judge-down": "II", "wrong-judge-down": "FF"}


def read(name):
    return json.loads((HERE / name).read_text())


def scores(source, case):
    record = next(record for record in source.read() if record.case_id == case)
    return {check["name"]: (check["passed"], check.get("score")) for check in record.checks}


def test_pydantic_evals_counts_crashes_and_not_broken_evaluators():
    source = one(HERE / "pydantic-evals.json")
    assert outcomes(source) == {**GRADED, "crash": "FF"}
    assert scores(source, "right") == {"EqualsExpected": (True, None), "Length": (True, 0.5)}
    assert "--threshold" in warnings(source)["scores_unused"]
    assert outcomes(one(HERE / "pydantic-evals.json", errors="invalid"))["crash"] == "II"


def test_pydantic_evals_scores_decide_by_a_threshold():
    with pytest.raises(BadInput, match="--threshold"):
        one(HERE / "pydantic-evals-scores.json")
    source = one(HERE / "pydantic-evals-scores.json", threshold=0.5)
    assert outcomes(source) == {"Case 1": "P", "Case 2": "F"}
    assert outcomes(one(HERE / "pydantic-evals.json", threshold=0.6))["right"] == "FF"
    alone = one(HERE / "pydantic-evals.json", scorer="EqualsExpected")
    assert outcomes(alone)["judge-down"] == "PP"


def test_pydantic_evals_report_of_crashes_alone(tmp_path):
    path = write(tmp_path / "r.json", {**read("pydantic-evals.json"), "cases": []})
    assert outcomes(one(path)) == {"crash": "FF"}


def test_deepeval_names_cases_by_their_input_and_keeps_scores():
    source = one(HERE / "deepeval.json")
    once = {name: letters[0] for name, letters in GRADED.items()}
    assert outcomes(source) == {**once, "right": "PP", "rude": "F", "named": "P"}
    assert scores(source, "rude") == {"Exact Match": (True, 1.0), "Tone": (False, 0.25)}
    assert outcomes(one(HERE / "deepeval.json", scorer="tone", threshold=0.2))["rude"] == "P"
    turns = one(HERE / "deepeval-turns.json")
    assert (outcomes(turns), next(turns.read()).evidence["output"]) == ({"hi": "P"}, "hello")


def test_deepeval_run_in_its_two_forms_counts_once(tmp_path):
    latest = write(tmp_path / ".latest_test_run.json", {"testRunData": read("deepeval.json")})
    assert outcomes(one(HERE / "deepeval.json", latest))["named"] == "P"
    with pytest.raises(BadInput, match=r"(?s)no trials.*latest_test_run"):
        one(write(tmp_path / "cache.json", {"test_cases_lookup_map": {}}))


@pytest.mark.parametrize(
    ("scorer", "said"), [("loose", "PF"), ("strict", "FF"), ("exact_match,loose", "PF")]
)
def test_lm_eval_filters_are_scorers(scorer, said):
    (path,) = HERE.glob("lm-eval/samples_say*")
    source = one(path, scorer=scorer)
    assert outcomes(source) == {"say_it/0": said[0], "say_it/1": said[1]}
    assert [score for _, score in scores(source, "say_it/1").values()] == [0.0]
    with pytest.raises(BadInput, match="--scorer"):
        one(path)


def test_lm_eval_tasks_are_cases_of_one_system():
    source = one(HERE / "lm-eval", scorer="acc,loose")
    assert outcomes(source) == {"pick/0": "P", "pick/1": "P", "say_it/0": "P", "say_it/1": "F"}
    assert source.system == "dummy"


def test_lm_eval_summary_names_the_samples_and_notices_missing_ones(tmp_path):
    folder = shutil.copytree(HERE / "lm-eval", tmp_path / "run")
    (summary,), (samples,) = folder.glob("results*"), folder.glob("samples_pick*")
    with pytest.raises(BadInput, match=r"(?s)no trials.*samples_pick"):
        one(summary)
    samples.write_text(samples.read_text().splitlines()[0])
    assert "1 of the task's 2" in one(samples, scorer="acc").incomplete
    with pytest.raises(BadInput, match="--log_samples"):
        one(shutil.copy(summary, tmp_path))


def test_inspect_warns_of_retries_and_cached_replies():
    assert "2 errors" in warnings(one(HERE / "inspect-retry.json"))["retried"]
    assert "4 of 4" in warnings(one(HERE / "inspect-cached.json"))["cached"]
    assert warnings(one(HERE / "inspect-scored/X.json")) == {}


def test_inspect_scorer_that_raises_is_not_the_systems_failure():
    assert outcomes(one(HERE / "inspect-raises.json")) == {"a": "PP", "b": "IF"}


def test_inspect_log_that_was_scored_again_counts_once(tmp_path):
    assert outcomes(one(HERE / "inspect-scored", scorer="includes")) == {"a": "PP", "b": "FF"}
    again = read("inspect-scored/X-scored.json")
    for sample in again["samples"]:
        del sample["scores"]["includes"]
    source = one(HERE / "inspect-scored/X.json", write(tmp_path / "X-scored.json", again))
    assert outcomes(source) == {"a": "FF", "b": "FF"}
    assert scores(source, "a") == {"match": (False, 0.0)}
    assert "X.json holds the same run" in warnings(source)["duplicate_source"]


@pytest.mark.parametrize(
    ("name", "keys", "value", "count"),
    [
        ("inspect-retry.json", ("eval", "model_generate_config", "system_message"), "Be brief", 2),
        ("inspect-retry.json", ("eval", "model_generate_config", "max_connections"), 5, 1),
        ("inspect-retry.json", ("eval", "model_args", "api_key"), "abc123abc123", 1),
        ("inspect-retry.json", ("eval", "task_version"), 2, 2),
        ("inspect-retry.json", ("plan", "steps", 0, "params_passed", "prompt"), "Think.", 2),
        ("deepeval.json", ("hyperparameters", "temperature"), "1", 2),
        ("pydantic-evals.json", ("experiment_metadata", "model"), "large", 2),
    ],
)
def test_runs_that_differ_in_a_setting_are_different_systems(tmp_path, name, keys, value, count):
    holder = changed = read(name)
    for key in keys[:-1]:
        holder = holder[key]
    holder[keys[-1]] = value
    changed.get("eval", {})["task_id"] = "another run"
    assert len(systems(HERE / name, write(tmp_path / name, changed))) == count


@needs_shared
@pytest.mark.parametrize(
    ("names", "options", "cases", "counts"),
    [
        ("harbor-errors", {}, 8, (1, 2, 5)),
        ("harbor-steps", {}, 2, (1, 1, 0)),
        ("promptfoo.json", {}, 9, (6, 15, 6)),
        ("promptfoo.jsonl promptfoo.json", {}, 9, (6, 15, 6)),
        ("pydantic-evals.json", {}, 5, (4, 6, 0)),
        ("deepeval.json", {}, 4, (3, 1, 0)),
        ("lm-eval", {"scorer": "strict-match"}, 8, (0, 8, 0)),
        ("lm-eval", {"scorer": "flexible-extract"}, 8, (4, 4, 0)),
        ("junit/gotestsum.xml", {}, 3, (6, 3, 0)),
        ("junit/node20.xml", {}, 2, (1, 1, 0)),
        ("junit/xmlrunner.xml", {}, 40, (20, 0, 20)),
        ("junit/xmlrunner.xml", {"errors": "failure"}, 40, (20, 20, 0)),
    ],
)
def test_more_files_give_their_passes_failures_and_invalid_trials(names, options, cases, counts):
    found = outcomes(one(*(MADE / name for name in names.split()), **options))
    assert (len(found), tuple(map("".join(found.values()).count, "PFI"))) == (cases, counts)
