import pytest

from support.frameworks import measure

pytestmark = pytest.mark.real


@pytest.mark.timeout(900)
@pytest.mark.parametrize("name", ["openai", "anthropic", "langgraph", "pydantic_ai", "node"])
def test_an_application_is_measured_with_its_tool_calls(project, real_model, name):
    # These applications send no seed, so the run is extended until the model has called the tool.
    root = real_model.removesuffix("/v1")
    for repeats in range(1, 21):
        flags = ["--concurrency=1", f"--trials={repeats}", *["--resume"] * (repeats > 1)]
        assert measure(project, name, root, *flags).json["trials"]["valid"] == 4 * repeats
        records = project.records()
        if not all(record["measurement"]["failure"] for record in records):
            break
    ran = []
    for record in records:
        evidence, execution = record["evidence"], record["execution_metadata"]
        calls = [event for event in evidence["events"] if event["type"] == "tool_call"]
        assert "gaps" not in evidence
        if execution["error"] is None:
            assert execution["usage"]["input_tokens"] > 100
            assert execution["usage"]["output_tokens"] > 0
            assert execution["usage"]["requests"] > bool(calls)
        ran += [call for call in calls if call.get("result") == {"status": "refunded"}]
    assert ran
