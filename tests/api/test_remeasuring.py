import json
import signal
import threading
from pathlib import Path

import pytest

import failrate
from failrate import BadInput, RunAborted
from failrate.api.remeasuring import Remeasurement, RemeasureOptions
from support.experiments import count_lines, wait_until
from support.judging import judge, passing_in_ten, run_of, says
from support.mock_llm import MockLLM, error

PASS, FAIL = says("pass"), says("fail")
OUT = Path("out")


class Unwatched:
    def add(self, record): ...

    def tick(self): ...


@pytest.fixture
def remeasure(project):
    def run(*checks, spec=None, **options):
        if checks or spec:
            text = json.dumps({"checks": list(checks), **(spec or {})})
            options["spec"] = project.write("new.yaml", text)
        return Remeasurement(OUT, RemeasureOptions(**{"concurrency": 1, **options})).run(
            Unwatched()
        )

    return run


def failures(name):
    return {
        record.case_id: record.failed for record in failrate.load(OUT, measurement=name).records
    }


def stored():
    return {path.name: path.read_bytes() for path in OUT.iterdir() if path.is_file()}


def test_corrected_checks_change_verdicts_but_no_record(remeasure):
    run_of(OUT, {"a": "ok", "b": "fine", "c": "bad"})
    before = stored()
    study = remeasure({"equals": "fine"})
    assert {(c["case_id"], c["change"]) for c in study["changed"]} == {
        ("a", "now_failing"),
        ("b", "now_passing"),
    }
    assert stored() == before
    assert failures(study["measurement"]) == {"a": True, "b": False, "c": True}
    assert failures(None) == {"a": False, "b": True, "c": True}


def test_a_corrected_expected_value_is_used_and_another_input_is_noticed(remeasure):
    run_of(OUT, {"a": "4"})
    cases = [{"id": "a", "input": "five", "expected": "4"}]
    study = remeasure({"equals": "{{ case.expected }}"}, spec={"cases": cases})
    assert study["changes"]["now_passing"] == 1
    assert [warning["code"] for warning in study["warnings"]] == ["input_changed"]
    assert failrate.load(OUT, measurement="m1").source.cases["a"]["expected"] == "4"


def test_a_crash_stays_a_failure_and_its_constraints_are_checked_again(remeasure):
    run_of(OUT, {"a": "crash"})
    rule = {"tool_called": "log_in", "constraint": True, "severity": "high", "name": "logged in"}
    remeasure({"not_contains": "sorry"}, rule)
    [record] = failrate.load(OUT, measurement="m1").records
    assert record.failed is True and "the system broke" in record.reason
    assert [(check["name"], check["passed"]) for check in record.checks] == [("logged in", False)]
    remeasure({"not_contains": "sorry"}, repeats=2)
    assert failures("m2") == {"a": True}


def test_only_trials_that_were_invalid_at_measure_are_rescued(remeasure):
    class Flaky:
        def reset(self, case):
            assert case.id != "unreset"

    run_of(OUT, {"unjudged": "ok", "unreset": "ok"}, [lambda evidence: 1 / 0], environment=Flaky)
    study = remeasure({"equals": "ok"})
    assert (study["changes"]["rescued"], study["trials"]["unmeasurable"]) == (1, 1)
    records = {record.case_id: record for record in failrate.load(OUT, measurement="m1").records}
    rescued = records["unjudged"]
    assert (rescued.failed, rescued.stage, rescued.reason) == (False, "complete", None)
    assert records["unreset"].stage == "reset"


def test_resuming_redoes_what_broke_or_was_torn_and_no_verdict(remeasure):
    with MockLLM(PASS, PASS, PASS, FAIL, "?", FAIL, FAIL) as mock:
        run_of(OUT, {"a": "1", "b": "2", "c": "3"}, [judge(mock)])
        assert remeasure()["changes"] == {
            "now_failing": 2,
            "now_passing": 0,
            "rescued": 0,
            "now_invalid": 1,
        }
        path = OUT / "measurements/m1/judgings.jsonl"
        path.write_bytes(path.read_bytes()[:-30])
        study = remeasure(resume=True)
    assert len(mock.requests) == 8 and study["complete"] and study["changes"]["now_failing"] == 3
    seeds = [request.body["seed"] for request in mock.requests]
    assert seeds[6] != seeds[4] and seeds[7] == seeds[5]


def test_a_bad_key_stops_a_measurement_that_can_then_be_resumed(remeasure):
    run_of(OUT, {"a": "1", "b": "2"})
    with MockLLM(error(401), PASS, error(401), PASS) as mock:
        with pytest.raises(RunAborted):
            remeasure(judge(mock), name="graded")
        with pytest.raises(RunAborted, match="--name graded --resume"):
            remeasure(judge(mock), name="graded")
        assert remeasure(resume=True)["after"]["valid"] == 2


@pytest.mark.parametrize(
    "change", [{"spec": {"checks": [{"equals": "no"}]}}, {"seed": 2}, {"repeats": 1}]
)
def test_a_changed_measurement_is_not_resumed(remeasure, change):
    run_of(OUT, {"a": "ok"})
    remeasure({"equals": "ok"}, seed=1, repeats=2)
    with pytest.raises(BadInput, match="can't be resumed"):
        remeasure(resume=True, **change)


def test_edited_code_is_not_resumed_either(remeasure, project):
    run_of(OUT, {"a": "ok"})
    project.write("rules.py", "def fine(evidence):\n    return True\n")
    remeasure({"python": "rules.py:fine"})
    project.write("rules.py", "def fine(evidence):\n    return False\n")
    with pytest.raises(BadInput, match="would change its checks"):
        remeasure(resume=True)


def test_an_extended_run_never_mixes_two_measurements(remeasure):
    experiment = failrate.Experiment(
        cases=[{"id": "a", "input": "ok"}], system=str.upper, checks=[{"equals": "ok"}]
    )
    failrate.run(experiment, out=OUT, trials=60)
    remeasure({"equals": "OK"})
    failrate.run(experiment, out=OUT, trials=61, resume=True)
    run = failrate.load(OUT, measurement="m1")
    summary = run.summary()
    assert [summary["trials"][key] for key in ("valid", "failed", "invalid")] == [60, 0, 1]
    assert "measurement_incomplete" in [warning["code"] for warning in summary["warnings"]]
    assert failrate.gate(run, max_failure_rate=0.5)["outcome"] != "pass"
    assert remeasure(resume=True)["judgings"] == {"made": 61, "broken": 0, "missing": 0}
    whole = failrate.load(OUT, measurement="m1")
    assert failrate.gate(whole, max_failure_rate=0.5)["outcome"] == "pass"


@pytest.mark.parametrize("name", ["../x", "/tmp/x", "a/b", "a\\b", "..", ".", "", "-x", "x" * 65])
def test_a_name_cannot_leave_the_measurements_folder(remeasure, project, name):
    run_of(OUT, {"a": "ok"})
    before = set(project.path.rglob("*"))
    with pytest.raises(BadInput, match="can't name a measurement"):
        remeasure(name=name)
    assert set(project.path.rglob("*")) == before


def test_a_measurement_is_never_overwritten_and_a_wrong_name_is_explained(remeasure):
    run_of(OUT, {"a": "ok"})
    remeasure(name="strict-v2")
    with pytest.raises(BadInput, match="already has a measurement"):
        remeasure(name="strict-v2")
    with pytest.raises(BadInput, match="strict-v2"):
        failures("strict")


def test_a_spec_that_lacks_a_case_of_the_run_is_refused(remeasure):
    run_of(OUT, {"a": "ok", "b": "ok"})
    with pytest.raises(BadInput, match="no checks for b"):
        remeasure({"equals": "ok"}, spec={"cases": [{"id": "a", "input": "ok"}]})
    assert not (OUT / "measurements").exists()


def test_perturbed_trials_are_measured_but_stay_out_of_the_score(remeasure):
    run_of(OUT, {"a": "please say okay to all of this"}, perturbations=[{"typos": {"rate": 1}}])
    study = remeasure({"contains": "please say okay to all of this"}, repeats=2)
    assert study["trials"]["measured"] == 2 and study["score"]["mean"] == 1


def test_fifty_cases_of_which_three_are_unstable(remeasure):
    passes = {"c0": 9, "c1": 6, "c2": 3, **{f"c{n}": 0 for n in range(3, 9)}}
    run_of(OUT, {f"c{n}": "ok" for n in range(50)})
    with MockLLM(passing_in_ten(passes)) as mock:
        study = remeasure(judge(mock, seed=7), repeats=10, threshold=0.85)
    assert len({request.body["seed"] for request in mock.requests}) == 10
    unstable = {case["id"]: case for case in study["unstable_cases"]}
    assert {
        id: (case["passed"], case["failed"], case["hint"]) for id, case in unstable.items()
    } == {
        "c0": (9, 1, "rare_flip"),
        "c1": (6, 4, "ambiguous_rubric"),
        "c2": (3, 7, "ambiguous_rubric"),
    }
    assert unstable["c1"]["passing_reason"] == "c1 cites the policy"
    assert unstable["c1"]["failing_reason"] == "c1 is an upsell"
    by_five = [unstable[id]["passes_with_votes"]["5"] for id in ("c0", "c1", "c2")]
    assert by_five == pytest.approx([0.99144, 0.68256, 0.16308])
    assert study["score"]["by_repeat"] == pytest.approx(
        [0.88] * 3 + [0.86] * 3 + [0.84] * 3 + [0.82]
    )
    assert study["threshold"]["false_rejection_rate"] == pytest.approx(0.334)
    costs = [(row["votes"], row["calls"], row["input_tokens"]) for row in study["votes"]]
    assert costs == [(1, 50, 550), (3, 150, 1650), (5, 250, 2750)]
    variance = study["variance"]
    assert variance["judge"]["variance"] == pytest.approx((0.09 + 0.24 + 0.21) * 10 / 9 / 50**2)
    assert variance["system"] is None and variance["unseparated"]["sources"] == ["system", "cases"]


def test_a_flaky_system_is_not_blamed_on_a_steady_judge(remeasure):
    def flaky(input):
        return "ok" if failrate.current_trial().repeat % 2 else "bad"

    run_of(OUT, {"a": 1, "b": 2}, system=flaky, trials=4)
    study = remeasure(repeats=3)
    assert study["unstable_cases"] == [] and study["score"]["sd"] == 0
    assert (study["variance"]["judge"]["share"], study["variance"]["system"]["share"]) == (0, 1)


def test_vote_figures_rest_on_single_votes_and_broken_judgings_are_no_noise(remeasure):
    run_of(OUT, {"a": "ok"})
    with MockLLM(PASS, PASS, FAIL, "?", "?", PASS, FAIL, PASS) as mock:
        study = remeasure(judge(mock, votes=3), repeats=3)
    assert study["unstable_cases"] == [] and study["score"]["by_repeat"] == [1, 1, 1]
    assert [row["score"] for row in study["votes"][:2]] == pytest.approx([2 / 3, 20 / 27])


def test_too_few_repeats_give_no_hint_and_more_can_be_added(remeasure):
    run_of(OUT, {"a": "ok"})
    with MockLLM(FAIL, PASS) as mock:
        few = remeasure(judge(mock), repeats=2)
        more = remeasure(resume=True, repeats=10)
    assert [warning["code"] for warning in few["warnings"]] == ["few_judgings"]
    hints = [study["unstable_cases"][0]["hint"] for study in (few, more)]
    assert hints == ["too_few_repeats", "rare_flip"] and len(mock.requests) == 10


def test_a_measurement_of_format_1_opens(project):
    """These files are as the first release wrote them. Never edit them to suit a change."""
    project.write("out/manifest.json", '{"format": 1, "experiment_id": "old"}')
    project.write(
        "out/trial_records.jsonl",
        """
        {"trial_id":1,"condition_id":"a","status":"valid","measurement":{"failure":true}}
        {"trial_id":2,"condition_id":"b","status":"valid","measurement":{"failure":false}}
        """,
    )
    project.write(
        "out/measurements/old/measurement.json",
        """
        {"format": 1, "name": "old", "created_at": "2026-12-25T09:00:00.000+00:00",
         "failrate": "0.1.0", "run_id": null, "seed": 5, "repeats": 2, "currency": "USD",
         "launches": 1, "covers_bytes": null, "warnings": [], "spec_path": null,
         "spec": {"checks": [{"equals": "ok"}]}, "cases": {},
         "hashes": {"checks": "0a", "corrections": "0b"}}
        """,
    )
    line = (
        '{"format":1,"trial_id":%d,"judging":%d,"seed":9,"measurement":{"failure":%s,'
        '"reason":null,"checks":[{"name":"judge","passed":%s,"reason":null}]}}\n'
    )
    judgings = [(2, 0, "null", "null"), (1, 0, "false", "true"), (2, 1, "true", "false")]
    project.write("out/measurements/old/judgings.jsonl", "".join(line % each for each in judgings))
    assert failures("old") == {"a": False, "b": True}


@pytest.mark.parametrize(
    ("content", "words"), [("{", "damaged"), ("[]", "damaged"), ('{"format": 2}', "Upgrade")]
)
def test_a_damaged_or_newer_measurement_is_refused(remeasure, content, words):
    run_of(OUT, {"a": "ok"})
    remeasure()
    (OUT / "measurements/m1/measurement.json").write_text(content)
    with pytest.raises(BadInput, match=words):
        failures("m1")


def test_the_command_can_be_interrupted_resumed_and_gated(project):
    run_of(OUT, {f"c{n}": "bad" for n in range(4)})
    release = threading.Event()
    with MockLLM(PASS, PASS, lambda request: release.wait(120) and PASS) as mock:
        project.write("new.yaml", json.dumps({"checks": [judge(mock)]}))
        process = project.start("remeasure", OUT, "--spec", "new.yaml", "--concurrency", 1)
        wait_until(lambda: count_lines(OUT / "measurements/m1/judgings.jsonl") == 2)
        assert "another failrate" in project.failrate("remeasure", OUT, "--resume", code=2).words
        process.send_signal(signal.SIGINT)
        out, err = process.communicate(timeout=100)
        release.set()
        assert process.returncode == 130 and "--resume" in out and "Traceback" not in err
        assert project.failrate("remeasure", OUT, "--resume", "--json").json["changes"] == {
            "now_failing": 0,
            "now_passing": 4,
            "rescued": 0,
            "now_invalid": 0,
        }
    project.failrate("gate", OUT, "--max-failure-rate", 0, "--measurement", "m1", code=0)


def test_the_command_exits_4_when_the_checks_keep_breaking(project):
    run_of(OUT, {"a": "ok"})
    project.write("rules.py", "def broken(evidence):\n    print('noise')\n    return None\n")
    project.write("new.yaml", "checks: [{python: 'rules.py:broken'}]")
    done = project.failrate("remeasure", OUT, "--spec", "new.yaml", "--json", code=4)
    assert done.json["after"] == {"valid": 0, "invalid": 1, "failed": 0, "failure_rate": None}


def test_a_key_that_the_run_masked_is_asked_for_and_never_sent_as_the_mask(remeasure):
    with MockLLM(PASS) as mock:
        check = judge(mock, headers={"Authorization": "Bearer made-up-key-51d0"})
        run_of(OUT, {"a": "ok"}, [check])
        with pytest.raises(BadInput, match=r"(?s)`Authorization`.*--spec"):
            remeasure()
        remeasure(check)
    sent = [request.headers["authorization"] for request in mock.requests]
    assert sent == ["Bearer made-up-key-51d0"] * 2


def test_the_function_gives_what_the_command_prints(project):
    run = run_of(OUT, {"a": "ok", "b": "no"}, trials=2)
    spec = project.write("new.yaml", "checks: [{contains: o}]")
    study = failrate.remeasure(run, spec, name="lenient", seed=1)
    assert study.to_dict() == project.failrate("remeasure", OUT, "--resume", "--json").json
    assert failrate.load(OUT, measurement="lenient").summary().failure_rate == 0
    with pytest.raises(BadInput, match="`repeats` can't be 0"):
        failrate.remeasure(OUT, repeats=0)
