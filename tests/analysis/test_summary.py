import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.analysis.summary import summarise
from failrate.api.summarising import summary_of
from failrate.errors import BadInput
from failrate.jsondata import pretty
from failrate.records import Planned, Record, outcome_record
from support.outcomes import SUITE_A, in_rounds, source_from, warnings
from support.shell import strict_json


def flat(score):
    return [score["estimate"], *score["these_cases"], *score["similar_cases"]]


def test_suite_a_has_its_published_figures():
    summary = summarise(source_from(SUITE_A))
    expected = [
        (summary["success"], [0.856, 0.84182, 0.87018, 0.73270, 0.93623]),
        (summary["pass_hat_k"]["3"], [0.8375, 0.80813, 0.86687, 0.70897, 0.92468]),
        (summary["pass_at_k"]["3"], [0.8735, 0.84682, 0.90018, 0.75122, 0.94929]),
    ]
    for score, figures in expected:
        assert flat(score) == pytest.approx(figures, abs=1e-5)
    assert list(summary["pass_hat_k"]) == [str(k) for k in range(1, 11)]
    assert summary["case_states"] == {"passing": 41, "flaky": 3, "failing": 6, "unmeasured": 0}
    assert summary["cases"][42]["interval"] == pytest.approx([0.26238, 0.87845], abs=1e-5)
    assert summary["warnings"] == []


def test_the_failure_rate_pools_trials_but_success_averages_cases():
    summary = summarise(source_from({"long": "P" * 8, "short": "FF"}))
    assert (summary["failure_rate"], summary["success"]["estimate"]) == (0.2, 0.5)
    assert list(summary["pass_at_k"]) == ["1", "2"]


def test_pass_k_is_worked_out_for_each_case():
    summary = summarise(source_from({"a": "PPPP", "b": "FFFF"}))
    assert summary["pass_hat_k"]["2"]["estimate"] == summary["pass_at_k"]["2"]["estimate"] == 0.5


@pytest.mark.parametrize("letters", ["FFF", "PPP"])
def test_a_k_beyond_the_data_is_null_and_names_the_short_case(letters):
    summary = summarise(source_from({"brief": letters, "ample": "PPPP"}), k=[4])
    assert summary["pass_hat_k"]["4"] is summary["pass_at_k"]["4"] is None
    assert "brief (3)" in warnings(summary)["k_too_large"]
    assert "ample" not in warnings(summary)["k_too_large"]


def test_k_stops_at_ten_unless_asked():
    summary = summarise(source_from({"a": "P" * 19 + "F"}), k=[15])
    assert list(summary["pass_hat_k"])[-2:] == ["10", "15"]
    assert summary["pass_hat_k"]["15"]["estimate"] == pytest.approx(5 / 20)


@pytest.mark.parametrize(("trials", "bound"), [(20, 0.1684), (2000, 0.001843)])
def test_no_failures_still_leave_an_upper_bound(trials, bound):
    success = summarise(source_from({"a": "P" * trials}))["success"]
    assert 1 - success["these_cases"][0] == pytest.approx(bound, rel=1e-3)
    assert success["similar_cases"] is None


def test_invalid_trials_are_beside_the_rate_and_not_in_it():
    summary = summarise(source_from({"a": "PFII"}))
    assert summary["trials"] == {
        "planned": None,
        "attempted": 4,
        "valid": 2,
        "invalid": 2,
        "failed": 1,
    }
    assert (summary["failure_rate"], summary["invalid_by_stage"]) == (0.5, {"measure": 2})
    assert "2 invalid" in summary["claim"]
    assert "2 of 4" in warnings(summary)["many_invalid"]


def test_a_case_with_no_valid_trial_is_listed_and_named():
    summary = summarise(source_from({"a": "PIIII", "lost": "IIIII"}))
    lost = summary["cases"][1]
    assert (lost["state"], lost["interval"], lost["invalid"]) == ("unmeasured", None, 5)
    assert summary["success"]["estimate"] == 1
    assert "lost" in warnings(summary)["unmeasured_cases"]
    assert "1 of 2 cases" in summary["claim"]


@pytest.mark.parametrize("outcomes", [{}, {"a": "II"}])
def test_with_no_valid_trial_everything_is_unknown(outcomes):
    summary = summarise(source_from(outcomes))
    assert summary["failure_rate"] is None
    assert summary["success"] == {"estimate": None, "these_cases": None, "similar_cases": None}
    assert summary["pass_hat_k"] == {}
    assert "nothing can be said" in summary["claim"]


def test_a_slot_that_was_filled_on_resuming_is_measured():
    summary = summarise(source_from({"a": "IIPP"}, planned=[Planned("a", "a", 2)]))
    assert (summary["unmeasured_slots"], summary["trials"]["invalid"]) == (0, 2)
    assert summary["warnings"] == []


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("regression", "regression set"),
        ("benchmark", "benchmark"),
        ("stress", "stress set"),
        ("production_sample", "production sample"),
        (None, "on 1 case, and other cases may differ"),
    ],
)
def test_the_claim_is_one_sentence_that_names_the_experiment_and_the_population(kind, words):
    manifest = {"spec": {"population": {"kind": kind}}}
    claim = summarise(source_from({"a": "PPPF"}, manifest=manifest))["claim"]
    assert all(part in claim for part in ("trial-run", words, "1 of 4 valid trials (25%)"))
    assert claim.endswith(".")
    assert ". " not in claim


def test_an_early_stop_is_declared_and_its_skipped_slots_are_not_missing():
    manifest = {"launches": [{"ended": "early_stop"}]}
    source = source_from({"a": "PPPP"}, planned=[Planned("a", "a", 50)], manifest=manifest)
    for summary in (summarise(source), summarise(source_from({"a": "PPPP"}, parts=[source]))):
        assert "stopped early" in summary["claim"]
        assert list(warnings(summary)) == ["stopped_early"]
        assert (summary["unmeasured_slots"], summary["incomplete"]) == (0, None)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"planned": [Planned("a", "a", 10)]}, "6 of 10 planned trials never ran"),
        ({"incomplete": "the run was interrupted"}, "the run was interrupted"),
    ],
)
def test_an_incomplete_run_says_so(fields, reason):
    summary = summarise(source_from({"a": "PPPP"}, **fields))
    assert "incomplete" in summary["claim"]
    assert reason in warnings(summary)["incomplete"]


def test_a_perturbation_has_its_own_blocks():
    perturbed = in_rounds({"a": "FFPF"})
    for record in perturbed:
        record.update(condition_id="a@typos", perturbation={"id": "typos", "applied": True})
    summary = summarise(source_from(in_rounds({"a": "PPPP"}) + perturbed))
    typos = summary["perturbations"]["typos"]
    assert (summary["failure_rate"], summary["failures"]) == (0, [])
    assert (typos["failure_rate"], typos["failures"][0]["trials"]) == (0.75, [5, 6, 8])
    assert [case["id"] for case in typos["cases"]] == ["a"]
    assert typos["pass_at_k"]["2"]["estimate"] == pytest.approx(0.5)


def test_a_probes_identical_repeats_do_not_narrow_its_intervals():
    manifest = {"spec": {"metadata": {"battery_version": "1"}}}
    summary = summarise(source_from({"a": "P" * 10}, manifest=manifest))
    assert summary["trials"]["valid"] == 10
    assert summary["success"]["these_cases"] == pytest.approx([0.025, 1])
    assert summary["cases"][0]["interval"] == pytest.approx([0.025, 1])


def test_the_source_is_read_once_and_minimal_records_are_enough():
    records = iter(
        [
            Record(condition_id="a", status="valid", measurement={"failure": True}),
            Record(condition_id="a", status="invalid"),
            outcome_record("a", False),
        ]
    )
    summary = summarise(source_from(records, ordered=True))
    assert (summary["failure_rate"], summary["invalid_by_stage"]) == (0.5, {"unknown": 1})


@given(st.dictionaries(st.sampled_from("abcde"), st.text("PFI", min_size=1, max_size=12)))
def test_any_outcomes_add_up_in_strict_json(outcomes):
    summary = summarise(source_from(outcomes, ordered=True), k=[3])
    letters = "".join(outcomes.values())
    assert strict_json(pretty(summary)) == summary
    assert summary["trials"]["attempted"] == len(letters)
    assert sum(group["count"] for group in summary["failures"]) == letters.count("F")
    assert sum(group["count"] for group in summary["invalid_reasons"]) == letters.count("I")


def test_cases_that_an_imported_run_never_reached_count_as_planned():
    fields = {"planned": [Planned("a", "a", 4)], "manifest": {"imported": {"never_ran": 8}}}
    summary = summarise(source_from({"a": "PPP"}, **fields))
    assert (summary["trials"]["planned"], summary["unmeasured_slots"]) == (12, 9)


@pytest.mark.parametrize("k", [0, [2, -1], 2.5, "3"])
def test_an_impossible_k_is_refused(k):
    with pytest.raises(BadInput, match="k must be"):
        summary_of([source_from({"a": "PPP"})], k)
