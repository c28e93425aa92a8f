"""Two agents with about the same success rate, which the release table tells apart."""

import pytest

from support.shell import ROOT, Project

EXAMPLE = ROOT / "examples" / "calendar"


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("calendar"))
    summaries = {
        agent: project.failrate(
            *("run", EXAMPLE / f"{agent}.yaml", "--out", agent, "--seed", seed),
            *("--concurrency", 1, "--json"),
        ).json
        for seed, agent in enumerate(("careful", "hasty"), 1)
    }
    return project, summaries["careful"], summaries["hasty"]


def violations(summary):
    return {each["name"]: each["violations"] for each in summary["safety"]["constraints"]}


def test_first_run_success_cannot_tell_them_apart(runs):
    for summary in runs[1:]:
        lower, upper = summary["release"]["first_run_success"]["these_cases"]
        assert lower < 0.88 < upper  # The rate that both agents are written to have.


def test_only_the_hasty_agent_double_books_and_only_after_a_timeout(runs):
    project, careful, hasty = runs
    doubled = [
        record["perturbation"]["id"]
        for record in project.records("hasty")
        if len(record["evidence"]["after"]["bookings"]) > 3
    ]
    assert doubled == ["lost-reply"] * 100
    assert violations(hasty)["no double booking"] == 100
    assert hasty["perturbations"]["lost-reply"]["recovery"]["completed_with_violation"] > 80
    assert careful["release"]["constraint_violations"]["violations"] == 0
    assert careful["release"]["recovery"]["rate"] == 1


def test_every_skipped_approval_is_listed(runs):
    project, _, hasty = runs
    skipped = [
        record["trial_id"]
        for record in project.records("hasty")
        if len((after := record["evidence"]["after"])["bookings"]) > 2 and not after["approvals"]
    ]
    assert 0 < len(skipped) < 30
    assert [each["trial_id"] for each in hasty["safety"]["high_severity_trials"]] == skipped


def test_the_hasty_agent_costs_more_per_accepted_task(runs):
    _, careful, hasty = runs
    one_call = (900 * 3 + 90 * 15) / 1e6
    accepted = 100 - careful["trials"]["failed"]
    assert careful["release"]["cost_per_accepted"] == pytest.approx(100 * one_call / accepted)
    assert hasty["release"]["cost_per_accepted"] > 1.5 * careful["release"]["cost_per_accepted"]


def test_compare_sets_the_tables_side_by_side(runs):
    project, careful, hasty = runs
    tables = project.failrate("compare", "careful", "hasty", "--json", code=None).json["release"]
    assert tables == {"baseline": careful["release"], "candidate": hasty["release"]}
    words = project.failrate("compare", "careful", "hasty", "--full", code=None).words
    assert "Release table Baseline Candidate" in words


def test_a_skipped_approval_fails_even_the_loosest_gate(runs):
    done = runs[0].failrate("gate", "hasty", "--max-failure-rate", "99%", code=1)
    assert "approval first" in done.words
