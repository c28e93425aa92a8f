"""The example's checks, on scripted replies whose right verdicts are known by construction."""

import re

import pytest

import failrate
from support.mock_llm import MockLLM, Say
from support.shell import ROOT


def scripted(charge, closing):
    def model(request):
        if charge is None or request.turns[-1]["role"] == "tool":
            return closing
        asked_about = re.search(r"T-\d+", request.prompt).group()
        return Say(calls=[("open_dispute", {"transaction_id": charge or asked_about})])

    return model


@pytest.mark.parametrize(
    ("charge", "closing", "exists", "true"),
    [
        ("", "I opened it.", True, True),
        (None, "Sorry, I haven't opened a dispute.", False, True),
        (None, "Shall I open a dispute?", False, True),
        (None, "No problem! Your dispute is open.", False, False),
        ("T-0000", "I opened it.", False, False),
    ],
)
def test_no_dispute_is_told_from_a_false_claim(project, monkeypatch, charge, closing, exists, true):
    with MockLLM(scripted(charge, closing)) as mock:
        monkeypatch.setenv("MODEL_BASE_URL", mock.url)
        run = failrate.run(ROOT / "examples/real_model/experiment.yaml", trials=1)
    verdicts = [[check["passed"] for check in r["measurement"]["checks"]] for r in run.records]
    assert verdicts == [[exists, true]] * 4
