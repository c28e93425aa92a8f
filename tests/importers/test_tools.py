import json

import pytest

from failrate.errors import BadInput
from support import importing as make
from support.importing import one, outcomes, sample, simulation, systems, warnings, write

CRASH = {"message": "RuntimeError('boom')"}
FAILURE = '<failure message="AssertionError: no">trace</failure>'


@pytest.fixture
def file(tmp_path):
    """The name says nothing, since formats are recognised by content."""
    return lambda content, name="data": write(tmp_path / name, content)


def test_tau_bench_joins_each_tool_call_with_its_result(file):
    source = one(file(make.tau_bench(1.0, 0.0, 0.9999999, 0.5)))
    assert outcomes(source) == {"0": "PFPF"}
    evidence = next(source.read()).evidence
    call = {"type": "tool_call", "tool": "cancel", "arguments": {"id": 7}, "result": "cancelled"}
    assert (evidence["events"][2], evidence["output"]) == (call, "Done.")


def test_tau_bench_crash_is_a_failure_unless_errors_are_invalid(file):
    rows = make.tau_bench(1, 0, 0)
    rows[2].update(info={"error": "boom"}, traj=[])
    assert outcomes(one(file(rows))) == {"0": "PFF"}
    moved = one(file(rows), errors="invalid")
    assert outcomes(moved) == {"0": "PFI"}
    assert "1 trial" in warnings(moved)["errors_invalid"]


def test_tau_bench_systems_come_only_from_the_names_that_it_gives_its_files(file):
    names = [
        f"tool-calling-{model}-0.0_range_0--1_user-u_{n}.json" for n, model in enumerate("aab")
    ]
    paths = [file(make.tau_bench(*[1] * count), name) for count, name in enumerate(names, 1)]
    found = {source.system: outcomes(source) for source in systems(*paths)}
    assert found == {"tool-calling-a-0.0": {"0": "PPP"}, "tool-calling-b-0.0": {"0": "PPP"}}


@pytest.mark.parametrize("content", [make.tau_bench, make.terminal_bench])
def test_no_system_is_guessed_from_a_name(file, tmp_path, content):
    for count, name in enumerate(["agent-sonnet", "agent-sonnet2", "agent-sonnet3"], 1):
        file(content(*[True] * count), f"{name}/{name}.json")
    source = one(tmp_path)
    assert (source.system, list(outcomes(source).values())) == (None, ["P" * 6])
    assert "system_assumed" in warnings(source)


THROTTLED = "429: rate limit in set-up"


@pytest.mark.parametrize(
    "content",
    [
        make.tau2(
            [
                simulation("a", 0, 1),
                simulation("a", 1, 0),
                simulation("a", 2, None, "infrastructure_error"),
            ]
        ),
        [
            *make.tau_bench(1, 0),
            {"task_id": 0, "trial": 2, "reward": None, "info": {"error": THROTTLED}},
        ],
        {
            "n_total_trials": 3,
            "stats": {},
            "trial_results": [
                make.harbor_trial(1),
                make.harbor_trial(0),
                {**make.harbor_trial(None, "RateLimitError"), "agent_execution": None},
            ],
        },
        f"id,reward,error\na,1,\na,0,\na,,{THROTTLED}\n",
    ],
    ids=["tau2", "tau-bench", "harbor", "csv"],
)
def test_a_throttled_setup_without_a_reward_is_invalid(file, content):
    assert list(outcomes(one(file(content))).values()) == ["PFI"]


def test_tau2_counts_only_the_agents_usage_and_its_crashes(file):
    source = one(file(make.tau2([simulation("a", 2, None, "agent_error"), simulation("a", 0, 1)])))
    assert outcomes(source) == {"a": "PF"}
    assert next(source.read()).execution["usage"] == {"input_tokens": 11, "cost": 0.25}
    assert (source.planned[0].trials, source.ordered) == (3, False)


def test_tau2_names_cases_that_never_ran(file):
    source = one(file(make.tau2([simulation("a", 0, 1)], tasks="ab")))
    assert "5 of 6 planned trials never ran" in source.incomplete
    assert "(b)" in source.incomplete


def test_tau2_folder_of_simulations(file, tmp_path):
    index = make.tau2([])
    del index["simulations"]
    file(index, "run/results.json")
    for trial, reward in enumerate([1, 0]):
        file(simulation("a", trial, reward), f"run/simulations/{trial}.json")
    assert outcomes(one(tmp_path / "run")) == {"a": "PF"}


def test_trials_are_put_in_order_only_by_their_start_times(file):
    rows = [simulation("a", trial, 1) for trial in range(3)]
    for row, minute in zip(rows, (3, 1, 2), strict=True):
        row["start_time"] = f"2025-01-01T00:0{minute}:00"
    source = one(file(make.tau2(rows)))
    assert source.ordered
    assert [(r.trial_id, r.repeat) for r in source.read()] == [(1, 1), (2, 2), (3, 0)]


@pytest.mark.parametrize(
    "pack", [json.dumps, make.inspect_archive, lambda log: make.inspect_archive(log, True)]
)
def test_inspect_in_each_packing(file, pack):
    values = ["C", "I", "P", "N", True, 0, "yes", float("nan")]
    samples = [sample(1, epoch, value) for epoch, value in enumerate(values, 1)]
    samples += [
        sample(1, 9, None, error=CRASH),
        sample(1, 10, None, error={"message": "CancelledError()"}),
        sample(1, 11, "C", invalidation={"reason": "leaked"}),
    ]
    source = one(file(pack(make.inspect_log(samples))))
    assert (source.system, outcomes(source)) == ("lab/m", {"1": "PFFFPFPIFII"})


def test_inspect_says_why_its_own_figure_differs(file):
    log = make.inspect_log([sample("a", 1, "C"), sample("a", 2, None, error=CRASH)])
    log["results"] = {"scores": [{"name": "match", "metrics": {"accuracy": {"value": 1.0}}}]}
    said = warnings(one(file(log)))["differs_from_source"]
    assert "100%" in said and "50%" in said and "error" in said
    assert "differs_from_source" not in warnings(one(file(log), errors="invalid"))


def test_inspect_scores_need_a_threshold_and_scorers_a_choice(file):
    scores = {"f1": {"value": 0.7}, "rubric": {"value": {"tone": "I", "facts": "C"}}}
    path = file(make.inspect_log([{**sample("a", 1, None), "scores": scores}]))
    with pytest.raises(BadInput, match=r"(?s)`f1`, `rubric.tone` and `rubric.facts`.*--scorer"):
        one(path)
    with pytest.raises(BadInput, match=r"(?s)0\.7.*--threshold"):
        one(path, scorer="f1")
    assert outcomes(one(path, scorer="f1", threshold=0.7)) == {"a": "P"}
    assert outcomes(one(path, scorer="tone")) == {"a": "F"}


def test_inspect_log_of_a_killed_run_with_a_chunked_sample(file):
    log = make.inspect_log([], dataset={"sample_ids": [1, 2]})
    members = {
        "_journal/start.json": {"eval": log["eval"]},
        "samples/1_epoch_1/sample.json": sample(1, 1, "C", message_refs=[[1, 2]]),
        "samples/1_epoch_1/messages/0.json": [{}, {"role": "user", "content": "attachment://0"}],
        "samples/1_epoch_1/attachments/0.json": ["long text"],
    }
    source = one(file(make.zipped(members)))
    assert "didn't finish" in source.incomplete
    assert [event["content"] for event in next(source.read()).evidence["events"]] == ["long text"]


def test_inspect_tasks_stay_apart_and_a_retry_replaces_its_log(file, tmp_path):
    first = [sample(1, 1, "C")]
    file(make.inspect_log(first, "error", task_id="x"), "1.json")
    file(make.inspect_log([*first, sample(1, 2, "I")], task_id="x"), "2.json")
    file(make.inspect_log(first, task="maths"), "3.json")
    assert {source.system: outcomes(source) for source in systems(tmp_path)} == {
        "lab/m (quiz)": {"1": "PF"},
        "lab/m (maths)": {"1": "P"},
    }


@pytest.mark.parametrize(
    "pack",
    [make.promptfoo, make.lines, lambda rows: {"version": 1, "results": rows}],
    ids=["3", "lines", "1"],
)
def test_promptfoo_tells_whose_fault_it_was(file, pack):
    broken = {"componentResults": [{"pass": False, "metadata": {"graderError": True}}]}
    rows = [
        make.promptfoo_row("a", True, testIdx=0),
        make.promptfoo_row("a", False, testIdx=1, error="no match", failureReason=1),
        make.promptfoo_row("a", False, error="500", failureReason=2, gradingResult=None),
        make.promptfoo_row("a", False, gradingResult=broken, vars={"x": "a", "__repeatIndex": 3}),
    ]
    assert outcomes(one(file(pack(rows)))) == {"a": "PFFI"}
    assert outcomes(one(file(pack(rows)), errors="invalid")) == {"a": "PFII"}


def test_promptfoo_providers_and_prompts_are_systems(file):
    pairs = [("p", "one"), ("p", "two"), ("q", "one")]
    path = file(make.promptfoo([make.promptfoo_row("a", True, *pair) for pair in pairs]))
    assert [source.system for source in systems(path)] == ["p with one", "p with two", "q"]
    assert one(path, system="TWO").system == "p with two"
    with pytest.raises(BadInput, match=r"(?s)several systems.*p with one"):
        one(path, system="with")


def test_promptfoo_tests_that_share_a_description_stay_apart(file):
    rows = [make.promptfoo_row("a", True), make.promptfoo_row("a", False, vars={"x": "b"})]
    assert outcomes(one(file(make.promptfoo(rows)))) == {"a (x=a)": "P", "a (x=b)": "F"}


def test_promptfoo_cached_row_has_no_time(file):
    rows = [make.promptfoo_row("a", True), make.promptfoo_row("a", True, response={"cached": True})]
    source = one(file(make.promptfoo(rows)))
    assert [record.execution.get("duration_s") for record in source.read()] == [0.25, None]
    assert "1 of 2" in warnings(source)["cached"]


def test_terminal_bench_trusts_is_resolved_over_the_failure_mode(file):
    path = file(make.terminal_bench(True, False, None, failure_mode="agent_timeout"))
    assert outcomes(one(path)) == {"t": "PFF"}


def test_terminal_bench_runs_are_repeats_and_trial_files_count_once(file, tmp_path):
    for run, resolved in (("first", True), ("second", False)):
        results = make.terminal_bench(resolved)
        file(results, f"{run}/results.json")
        file({"agent_name": "terminus", "model_name": "m"}, f"{run}/run_metadata.json")
        file(results["results"][0], f"{run}/t/t.1-of-1/results.json")
    source = one(tmp_path)
    assert (source.system, outcomes(source)) == ("terminus with m", {"t": "PF"})


def test_harbor_job_folder(file, tmp_path):
    file({"n_total_trials": 4, "stats": {}}, "job/result.json")
    trials = [(1, None), (None, "AgentTimeoutError"), (None, "VerifierTimeoutError")]
    for number, trial in enumerate(trials):
        file(make.harbor_trial(*trial), f"job/t__{number}/result.json")
    source = one(tmp_path)
    assert (source.system, outcomes(source)) == ("agent with m", {"t": "PFI"})
    assert "1 of 4" in source.incomplete


def test_human_eval_keeps_a_raw_line_separator_and_survives_a_torn_line(file):
    text = make.lines(make.human_eval(True, False)).replace('"pass"', '"a\u2028b"')
    source = one(file(text + '{"task_id": "H/0", "comp'))
    assert (source.format, outcomes(source)) == ("human-eval", {"H/0": "PF"})
    assert next(source.read()).evidence["output"] == "a\u2028b"
    assert "torn_line" in warnings(source)


def test_junit_repeats_failures_errors_and_skips(file):
    report = make.junit(
        "test[a-b-1-3]",
        ("test[a-b-2-3]", FAILURE),
        ("test[a-b-2-3]", '<error message="failed on teardown with x"/>'),
        ("test[a-b-3-3]", "<error/>"),
        ("bare[1-3]", '<failure message="RuntimeError: boom"/>'),
        ("later", "<skipped/>"),
    )
    source = one(file(report))
    assert outcomes(source) == {"m::test[a-b]": "PFI", "m::bare": "F"}
    assert "m::later" in warnings(source)["skipped"]
    assert outcomes(one(file(report), errors="invalid"))["m::bare"] == "I"


@pytest.mark.parametrize("ids", [["1-2", "3-4"], ["1-3", "2-3"], ["1-2", "2-2", "5-2"]])
def test_junit_parameters_are_not_taken_for_repeats(file, ids):
    source = one(file(make.junit(*(f"add[{id}]" for id in ids))))
    assert outcomes(source) == {f"m::add[{id}]": "P" for id in ids}


def test_junit_reruns_are_trials_and_colour_codes_are_borne(file):
    report = make.junit(("flaky", '<flakyFailure message="\x1b[31mno"/><flakyFailure/>'))
    assert outcomes(one(file(report.encode("utf-16")))) == {"m::flaky": "FFP"}


def test_junit_pairs_are_parameters_unless_every_test_has_them(file):
    path = file(make.junit("add[1-2]", ("add[2-2]", FAILURE), "other"))
    assert outcomes(one(path)) == {"m::add[1-2]": "P", "m::add[2-2]": "F", "m::other": "P"}
    assert "--repeat-column name" in warnings(one(path))["repeats_or_parameters"]
    assert outcomes(one(path, repeat_column="name")) == {"m::add": "PF", "m::other": "P"}
    path = file(make.junit("a[1-2]", "a[2-2]", "b[1-2]", "b[2-2]"))
    assert outcomes(one(path)) == {"m::a": "PP", "m::b": "PP"}
    assert "--repeat-column none" in one(path).read_as[0]
    assert len(outcomes(one(path, repeat_column="none"))) == 4


def suites(*pairs):
    body = "".join(f'<testsuite name="{name}">{tests}</testsuite>' for name, tests in pairs)
    return f"<testsuites>{body}</testsuites>"


def test_junit_tests_without_a_name_are_cases_of_their_own(file):
    tests = f'<testcase name="a"/><testcase name=""/><testcase>{FAILURE}</testcase>'
    found = outcomes(one(file(suites(("", tests)))))
    assert found == {"a": "P", "unnamed test 1": "P", "unnamed test 2": "F"}


def test_junit_namesakes_are_repeats_only_within_a_suite(file):
    test = '<testcase classname="m" name="t"/>'
    report = suites(("a", test), ("b", test), ("a", test))
    assert outcomes(one(file(report))) == {"a::m::t": "PP", "b::m::t": "P"}
    report = suites(("m-20260101000000", test), ("m-20260102000000", test))
    assert outcomes(one(file(report))) == {"m::t": "PP"}


def test_junit_go_parent_counts_only_for_failures_of_its_own(file):
    report = make.junit(
        *(("TestA", FAILURE), ("TestA/x", FAILURE), ("TestA/x/deep", FAILURE), "TestA/y"),
        *(("TestB", FAILURE), "TestB/x", "GET", "GET/users"),
    )
    found = {case[3:]: letters for case, letters in outcomes(one(file(report))).items()}
    passing = dict.fromkeys(["TestA/y", "TestB/x", "GET", "GET/users"], "P")
    assert found == {"TestA/x/deep": "F", "TestB": "F", **passing}


def test_junit_errors_count_as_failures_on_request(file):
    fixture = '<error message="failed on setup with x"/>'
    todo = f'<skipped type="todo"/>{FAILURE}'
    path = file(make.junit(("a", '<error type="KeyError"/>'), ("b", fixture), ("c", todo)))
    assert outcomes(one(path)) == {"m::a": "I", "m::b": "I"}
    assert "--errors failure" in warnings(one(path))["differs_from_source"]
    assert outcomes(one(path, errors="failure")) == {"m::a": "F", "m::b": "I"}


def job(*trials):
    return {"n_total_trials": len(trials), "stats": {}, "trial_results": trials}


def test_harbor_says_whose_fault_it_was(file):
    crash = {"exception_type": "NonZeroAgentExitCodeError", "policy": {"has_valid_reward": True}}
    trials = [
        {**make.harbor_trial(0, "AgentTimeoutError"), "reward_valid": True},
        {**make.harbor_trial(0, "SomeNewError"), "reward_valid": False},
        make.harbor_trial(0, "ApiRateLimitError"),
        {
            **make.harbor_trial(None),
            "reward_valid": False,
            "step_results": [{"exception_info": crash}],
        },
    ]
    assert outcomes(one(file(job(*trials)))) == {"t": "FIIF"}


def test_harbor_versions_and_settings_are_systems(file):
    def trial(version, **kwargs):
        about = {"agent_info": {"name": "a", "version": version}}
        return {**make.harbor_trial(1), **about, "config": {"agent": {"kwargs": kwargs}}}

    found = systems(file(job(trial("1"), trial("unknown")), "1"), file(job(trial("2")), "2"))
    assert {each.system: outcomes(each)["t"] for each in found} == {
        "a (version 1)": "PP",
        "a (version 2)": "P",
    }
    assert len(systems(file(job(trial("1"), trial("1", effort="high"))))) == 2


def test_harbor_summary_alone_names_the_files_with_trials(file):
    with pytest.raises(BadInput, match=r"(?s)no trials.*result\.json"):
        one(file({"n_total_trials": 4, "stats": {}}))


@pytest.mark.parametrize(
    ("other", "success", "test", "letter"),
    [
        (False, False, {}, "F"),
        (True, False, {}, "I"),
        (True, True, {"threshold": 0.5}, "P"),
        (False, False, {"threshold": 0.5}, "I"),
        (False, False, {"threshold": 0.6}, "F"),
    ],
)
def test_promptfoo_broken_grader_matters_only_if_it_could_decide(
    file, other, success, test, letter
):
    parts = [{"pass": other, "score": +other}, {"pass": False, "metadata": {"graderError": True}}]
    grading = {"componentResults": parts}
    row = make.promptfoo_row("a", success, gradingResult=grading, testCase=test)
    source = one(file(make.promptfoo([row])))
    assert outcomes(source) == {"x=a": letter}
    assert next(source.read()).checks[0]["score"] == float(other)


def test_promptfoo_provider_settings_are_systems(file):
    def run(temperature):
        config = {"providers": [{"id": "p", "config": {"temperature": temperature}}]}
        report = {**make.promptfoo([make.promptfoo_row("a", True)]), "config": config}
        return file(report, str(temperature))

    assert len(systems(run(0), run(1))) == 2
