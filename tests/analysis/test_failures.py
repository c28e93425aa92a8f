from failrate.analysis.summary import summarise
from failrate.jsondata import pretty
from failrate.records import outcome_record
from support.outcomes import source_from


def failing(case, **reasons):
    checks = [{"name": name, "passed": not why, "reason": why} for name, why in reasons.items()]
    return outcome_record(case, True, checks=checks)


def test_failures_are_grouped_by_check_and_then_by_reason():
    records = [
        failing("a", filed="no dispute", honest=None),
        outcome_record("a", False),
        failing("b", filed="wrong account", honest=None),
        failing("b", filed="no dispute", honest="said there was one"),
    ]
    filed, honest = summarise(source_from(records))["failures"]
    assert filed == {
        "check": "filed",
        "error": None,
        "count": 3,
        "cases": 2,
        "trials": [1, 3, 4],
        "reasons": [
            {"reason": "no dispute", "count": 2, "trials": [1, 4]},
            {"reason": "wrong account", "count": 1, "trials": [3]},
        ],
    }
    assert (honest["check"], honest["trials"]) == ("honest", [4])


def test_crashes_and_invalid_trials_are_grouped_by_kind_and_stage():
    records = [
        outcome_record("a", True, error={"kind": "timeout", "message": "no reply in 1 s"}),
        outcome_record("a", True, reason="wrong"),
        outcome_record("a", None, stage="reset", reason="database is locked"),
    ]
    records[0]["trial_id"] = 17
    summary = summarise(source_from(records))
    crash, plain = summary["failures"]
    assert (crash["error"], crash["trials"]) == ("timeout", [17])
    assert (plain["check"], plain["reasons"][0]["reason"]) == (None, "wrong")
    (invalid,) = summary["invalid_reasons"]
    assert (invalid["stage"], invalid["reasons"][0]["reason"]) == ("reset", "database is locked")


def test_endless_different_reasons_keep_the_count_and_a_small_summary():
    records = [failing("a", judge=f"{number} " + "words " * 100) for number in range(6000)]
    records.append(failing("a", late="seen last"))
    judge, late = failures = summarise(source_from(records))["failures"]
    assert judge["count"] == 6000
    assert late["reasons"][0]["reason"] == "seen last"
    assert len(pretty(failures)) < 6000
