import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from failrate.records import Record
from support.release import summary, trial, trials


def test_the_table_holds_the_worked_example():
    passes = [10] * 41 + [9, 6, 3] + [0] * 6
    records = [record for case, s in enumerate(passes) for record in trials(str(case), s, 10)]
    release = summary(records, release={"k": 3})["release"]
    assert (release["cases"], release["repeats"]) == (50, {"min": 10, "max": 10})
    first, repeated = release["first_run_success"], release["repeated_success"]
    assert [first["estimate"], *first["these_cases"]] == pytest.approx(
        [0.856, 0.84182, 0.87018], abs=1e-5
    )
    assert [repeated["estimate"], *repeated["similar_cases"]] == pytest.approx(
        [0.8375, 0.70897, 0.92468], abs=1e-5
    )


def test_repeated_success_is_unknown_without_enough_repeats():
    assert summary([trial()])["release"]["repeated_success"]["estimate"] is None
    release = summary(trials("a", 3, 3), release={"k": 4})["release"]
    assert release["repeated_success"]["estimate"] is None


def test_the_claim_says_what_was_varied_fixed_and_untested():
    records = trials("a", 2, 2) + trials("a", 1, 2, under="sloppy")
    spec = {"system": {"python": "a.py:f"}, "release": {"untested_families": ["long sessions"]}}
    release = summary(records, **spec)["release"]
    untested = ["rewording", "distractor", "drop_field", "tool_fault", "long sessions"]
    assert release["untested_families"] == untested
    assert "Varied: sloppy. Fixed: the cases and the system. Untested: rew" in release["claim"]


def test_records_with_only_the_needed_keys_leave_the_rest_null():
    bare = [Record(condition_id="a", status="valid", measurement={"failure": False})] * 2
    found = summary(bare)
    assert [found[key] for key in ("robustness", "recovery", "safety", "predictability")] == [
        None
    ] * 4
    assert [found["cost"][key] for key in ("total", "tokens", "tool_calls", "latency_s")] == [
        None
    ] * 4
    assert found["release"]["fixed"] == ["the cases"]


def test_a_run_with_no_valid_trial_claims_nothing():
    release = summary([trial(failed=None)])["release"]
    assert release["first_run_success"]["estimate"] is None
    assert "nothing is claimed" in release["claim"]


KEYS = ["cost", "input_tokens", "confidence", "type", "tool"]
junk = st.recursive(
    st.none() | st.booleans() | st.floats() | st.sampled_from([-1, 2, "x", "tool_call", ""]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYS), inner),
    max_leaves=5,
)


@given(junk, junk, junk, junk)
def test_whatever_another_tool_logged_the_figures_are_strict_json(usage, seconds, seen, events):
    evidence = {"events": events, "output": seen}
    keys = {"usage": usage, "duration_s": seconds, "observed": seen, "evidence": evidence}
    found = summary(trials("a", 2, 3, **keys))
    assert json.loads(json.dumps(found, allow_nan=False))["release"]["trials"] == 3
