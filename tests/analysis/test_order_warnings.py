import datetime
import random

import pytest

from failrate.analysis.summary import summarise
from support.outcomes import in_rounds, source_from


def warnings(records, ordered=True):
    summary = summarise(source_from(records, ordered=ordered))
    return {warning["code"]: warning["message"] for warning in summary["warnings"]}


def outage():
    records = in_rounds({f"case-{number}": "P" * 20 for number in range(10)})
    for record in records[100:130]:
        record["measurement"]["failure"] = True
    return records


def test_an_outage_is_told_with_its_trials():
    found = warnings(outage())
    assert "30 of 30 (100%) from trial 101 to trial 130, against 0 of 170" in found["burst"]
    assert "29 of 30 (96.7%) failed after a failure" in found["dependence"]


def test_one_case_alone_is_not_taken_for_a_file_sorted_by_case():
    found = warnings({"a": "P" * 50 + "F" * 50})
    assert "0 of 50 (0%) before trial 51, then 50 of 50 (100%)" in found["drift"]


def test_a_first_trial_that_spoils_the_rest_is_carry_over():
    found = warnings({f"case-{number}": "PFFF" for number in range(10)})
    assert "0 of 10 (0%) first trials failed, against 30 of 30" in found["carry_over"]


def test_silent_where_the_order_is_unknown_or_the_file_is_sorted_by_case():
    assert warnings(outage(), ordered=False) == {}
    assert warnings(sorted(outage(), key=lambda record: record.case_id)) == {}


def test_slow_failures_that_are_written_last_are_not_a_burst():
    records = in_rounds({"a": "".join(random.Random(0).choices("PPPF", k=100))})
    for second, record in enumerate(records):
        record.execution["started_at"] = str(datetime.datetime.fromtimestamp(second, datetime.UTC))
    records.sort(key=lambda record: record.failed)
    assert warnings(records) == {}
    records[0].execution["started_at"] = "after lunch"
    assert "drift" in warnings(records)


def test_the_same_records_always_give_the_same_warnings():
    borderline = {"a": "P" * 40 + "FFFF" + "PPPPPPPPPF" * 2}
    assert len({str(warnings(borderline)) for _ in range(10)}) == 1


def observing(outcomes, key, values):
    records = in_rounds(outcomes)
    for record, value in zip(records, values, strict=True):
        if key == "prompt":
            record["system_metadata"] = {"prompt": value}
        else:
            record.execution["observed"] = {key: value}
    return records


@pytest.mark.parametrize("key", ["model", "fingerprint", "prompt"])
@pytest.mark.parametrize("outcomes", [{"a": "PP", "b": "PP"}, dict.fromkeys("abcd", "P")])
def test_a_recorded_change_is_reported_though_no_outcome_shows_it(key, outcomes):
    message = warnings(observing(outcomes, key, ["v1", "v1", "v2", "v2"]))["system_changed"]
    assert key in message
    assert "from `v1` to `v2` by trial 3" in message


def test_a_trial_that_reported_no_model_is_no_change_and_hides_none():
    assert warnings(observing({"a": "PPPP"}, "model", [None, "m", None, "m"])) == {}
    assert "system_changed" in warnings(observing({"a": "PPP"}, "model", ["m", None, "n"]))


def test_a_router_that_picks_a_model_by_case_has_not_changed():
    assert warnings(observing({"a": "PP", "b": "PP"}, "model", ["small", "big"] * 2)) == {}


def test_a_label_that_changes_between_cases_is_a_change():
    records = observing({"a": "PP", "b": "PP"}, "prompt", ["v1", "v2"] * 2)
    by_case = sorted(records, key=lambda record: record.case_id)
    assert "from `v1` to `v2` by trial 3" in warnings(by_case)["system_changed"]


def test_a_fingerprint_is_known_by_the_name_that_openai_gives_it():
    assert "system_changed" in warnings(observing({"a": "PP"}, "system_fingerprint", ["1", "2"]))


def test_a_burst_names_all_its_trials_though_they_started_out_of_turn():
    records = outage()
    for number, record in enumerate(records, 1):
        record["trial_id"] = {101: 110, 110: 101, 130: 120, 120: 130}.get(number, number)
    assert "from trial 101 to trial 130" in warnings(records)["burst"]
