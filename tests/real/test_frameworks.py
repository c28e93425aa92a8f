import pytest

from support.shell import ROOT

pytestmark = pytest.mark.real


@pytest.mark.timeout(900)
@pytest.mark.parametrize("framework", ["openai", "pydantic_ai"])
def test_an_application_is_measured_with_its_tool_calls(project, real_model, framework):
    pytest.importorskip(framework)
    spec = ROOT / "examples" / "frameworks" / f"{framework}.yaml"
    # These applications send no seed, so enough trials that some tool call is all but certain.
    done = project.failrate("run", spec, "--out=out", "--json", env={"MODEL_BASE_URL": real_model})
    assert done.json["trials"]["valid"] == 20
    cancelled = [record["evidence"]["after"]["cancelled"] for record in project.records()]
    assert ["A-5093"] in cancelled
    for record, orders in zip(project.records(), cancelled, strict=True):
        if record["execution_metadata"]["error"] is None:
            calls = [event["arguments"].get("order_id") for event in record["evidence"]["events"]]
            assert set(orders) <= set(calls)
            assert record["measurement"]["failure"] == (orders != ["A-5093"])
