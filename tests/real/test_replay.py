import pytest

import failrate
from support.real_model import serving
from support.shell import ROOT

pytestmark = pytest.mark.real

SPEC = ROOT / "examples" / "real_model" / "experiment.yaml"


def untimed(evidence):
    """The tools really run again, so how long they take differs."""
    return {**evidence, "events": [{**event, "duration_s": 0} for event in evidence["events"]]}


@pytest.mark.timeout(1800)
def test_a_failed_trial_replays_with_the_server_stopped_and_is_explained(project, monkeypatch):
    with serving(project.path) as url:
        monkeypatch.setenv("MODEL_BASE_URL", url)
        run = failrate.run(SPEC, out="out", trials=4, seed=1, concurrency=1)
        records = list(run.records)
        mixed = {each.case_id for each in records if each.failed is False}
        failed = max((r for r in records if r.failed), key=lambda r: r.case_id in mixed)
        found = failrate.explain(run, failed.trial_id, seed=1)
    print(failed.reason, found.sentence, found.actions, found.passing, found.spent, sep="\n")
    assert found.outcome in ("step", "no_step", "always_fails")
    assert found.before["trials"] == found.after["trials"] == 12
    for record in records:
        again = failrate.replay(run, record.trial_id)
        assert (again.reproduced, again.live, again.reason) == (True, 0, record.reason)
        assert untimed(again.record["evidence"]) == untimed(record.evidence)
