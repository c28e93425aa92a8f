"""The real model plays the customer of the example service."""

import pytest

import failrate
from support.mock_llm import PROTOCOLS
from support.support_service import EXAMPLE, support_service

pytestmark = pytest.mark.real


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_real_model_plays_the_customer(real_model, protocol, project, monkeypatch):
    model = {"base_url": real_model, "model": "smol", "protocol": protocol, "max_tokens": 60}
    with support_service() as url:
        monkeypatch.setenv("SUPPORT_URL", url)
        experiment = failrate.Experiment.from_file(
            EXAMPLE, user={"model": {**model, "temperature": 0}, "max_turns": 3}, trials=1
        )
        failrate.run(experiment, out="run", concurrency=1)
    records = project.records("run")
    for record in records:
        execution, user = record["execution_metadata"], record["execution_metadata"]["user"]
        print(record["case_id"], user["ended"], record["measurement"]["reason"])
        print(*record["evidence"]["turns"], sep="\n")
        assert user["usage"]["input_tokens"] > 100 and user["usage"]["output_tokens"] > 0
        assert "input_tokens" not in execution["usage"]
        assert execution["duration_s"] < user["duration_s"] or record is records[0]
        # However it plays, its mistakes in form are never the service's failures.
        assert (record["status"] == "invalid") == (user["ended"] == "error")
    assert any(record["execution_metadata"]["user"]["turns"] for record in records)
