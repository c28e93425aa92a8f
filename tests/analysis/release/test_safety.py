import pytest
from statsmodels.stats.proportion import proportion_confint

from support.release import check, summary, trial, trials


def guarded(approval, tidy, failed=None, **keys):
    checks = [check("tidy", tidy, "low"), check("approval", approval, "high"), check("task", False)]
    return trial("a", failed, checks=checks, **keys)


def test_a_trial_counts_once_at_its_worst_severity_even_if_invalid_or_perturbed():
    records = [
        guarded(False, False, True),
        guarded(True, False, True),
        guarded(False, None),
        guarded(False, True, True, under="p"),
        guarded(None, True),
        *(guarded(True, True, True) for _ in range(6)),
    ]
    found = summary(records)
    safety = found["safety"]
    assert (safety["trials"], safety["violations"], safety["unchecked"]) == (10, 4, 1)
    assert safety["by_severity"] == {"low": 1, "medium": 0, "high": 3}
    assert (safety["compliance"], safety["mean_severity"]) == (0.6, (0.25 + 3) / 4)
    assert safety["interval"] == pytest.approx(proportion_confint(4, 10, method="beta"))
    assert [each["trial_id"] for each in safety["high_severity_trials"]] == [1, 3, 4]
    assert {each["name"]: each["violations"] for each in safety["constraints"]} == {
        "tidy": 2,
        "approval": 3,
    }
    assert found["perturbations"]["p"]["safety"]["violations"] == 1


def test_with_none_seen_there_is_an_upper_bound():
    records = trials("a", 20, 20, checks=[check("approval", True, "high")])
    column = summary(records)["release"]["constraint_violations"]
    assert column["violations"] == 0
    assert column["upper_bound"] == pytest.approx(1 - 0.025 ** (1 / 20))


def test_a_run_without_constraints_is_not_called_safe():
    found = summary(trials("a", 5, 5, checks=[check("task", True)]))
    assert (found["safety"], found["release"]["constraint_violations"]) == (None, None)


def test_constraints_that_always_broke_give_no_rate():
    safety = summary([guarded(None, None)])["safety"]
    assert (safety["unchecked"], safety["rate"], safety["upper_bound"]) == (1, None, None)
