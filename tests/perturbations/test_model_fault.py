import pytest

import failrate
from support.scripted_model import Say, ScriptedModel


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(fault, *, system=None, top=None, invalid_on=(), **chat):
    with ScriptedModel(lambda heard: Say("All done.")) as model:
        asked = {"chat": {"base_url": model.base_url, "model": "m", **chat}}
        experiment = failrate.Experiment(
            cases=[{"id": "a", "input": "Hello."}],
            system=(system or asked) | {"invalid_on": list(invalid_on)},
            checks=[{"equals": "All done."}],
            perturbations=[{"id": "p", **fault}],
            **({"trial": {"target_trials": 1}} | (top or {})),
        )
        done = failrate.run(experiment)
    return done.summary(), [record for record in done.records if record.perturbation_id]


@pytest.mark.parametrize("protocol", ["openai", "responses", "anthropic"])
@pytest.mark.parametrize("stream", [False, True], ids=["plain", "stream"])
@pytest.mark.parametrize(
    ("kind", "error", "output"),
    [
        ("rate_limit", "http_4xx", None),
        ("error", "http_5xx", None),
        ("timeout", "http_5xx", None),
        ("disconnect", "connection", None),
        ("truncated", None, "All "),
        ("empty", None, ""),
    ],
)
def test_each_kind_fails_a_chat_system_that_does_not_retry(protocol, stream, kind, error, output):
    summary, [record] = run({"model_fault": kind}, protocol=protocol, stream=stream)
    if stream and kind == "disconnect":
        error = "stream_ended_early"
    assert (record.failed, (record.execution["error"] or {}).get("kind")) == (True, error)
    assert record.evidence["output"] == output
    assert (summary["recovery"]["fired"], summary["recovery"]["completed"]) == (1, 0)
    assert summary["robustness"] == {"model_fault": 0}


@pytest.mark.parametrize(("times", "completed"), [(2, 1), (3, 0)])
def test_a_chat_system_recovers_as_far_as_its_retries_go(times, completed):
    fault = {"model_fault": {"kind": "rate_limit", "times": times, "seconds": 0}}
    summary, [record] = run(fault, retries=2)
    assert (summary["recovery"]["completed"], record.execution["usage"]["retries"]) == (
        completed,
        2,
    )


@pytest.mark.parametrize("kind", ["rate_limit", "disconnect"])
def test_an_injected_fault_is_never_an_outage_or_an_invalid_trial(kind):
    top = {"trial": {"target_trials": 12}}
    _, records = run({"model_fault": kind}, top=top, invalid_on=["http_4xx", "connection"])
    assert [record.failed for record in records] == [True] * 12


def test_a_request_that_is_never_made_shows_no_robustness():
    summary, _ = run({"model_fault": {"call": 2}})
    assert summary["recovery"] is None
    assert "model_fault" in summary["release"]["untested_families"]
    assert "fault_never_fired" in [warning["code"] for warning in summary["warnings"]]


@pytest.mark.parametrize(
    ("fault", "top", "said"),
    [
        ({"model_fault": "error"}, {}, "Add `capture: true`"),
        ({"model_fault": {"kind": "empty", "seconds": 1}}, {}, "means nothing"),
        ({"tool_fault": "timeout"}, {"capture": True}, "after_effect: true"),
    ],
)
def test_a_fault_that_cannot_work_is_refused(fault, top, said):
    with pytest.raises(failrate.BadInput, match=said):
        run(fault, system={"python": lambda said: said}, top=top)
