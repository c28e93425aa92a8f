"""The `chat` system on a real model. Its sampling differs between CPUs, so no count is exact."""

import asyncio
import runpy

import pytest
from ruamel.yaml import YAML

from failrate.experiment.case import Case
from failrate.experiment.trial import Trial
from failrate.llm.reply import ToolCall, assistant_message
from support.asking import ask, chat
from support.mock_llm import PROTOCOLS
from support.shell import ROOT

pytestmark = pytest.mark.real

EXAMPLE = ROOT / "examples/real_model"


def test_the_example_has_passes_and_failures_and_shows_why(project, real_model):
    variables = {"MODEL_BASE_URL": real_model}
    spec = EXAMPLE / "experiment.yaml"
    ran = project.failrate("run", spec, "--out", "out", "--seed", 1, "--json", env=variables)
    trials = ran.json["trials"]
    assert (trials["valid"], trials["invalid"]) == (32, 0)
    assert 0 < trials["failed"] < 32
    for record in project.records():
        if not record["measurement"]["failure"]:
            assert len(record["evidence"]["after"]["disputes"]) == 1
    shown = project.failrate("show", "out", "--failed").words
    assert "no dispute was opened" in shown
    assert "said that a dispute was opened, but the bank has none" in shown


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_tool_loop(real_model, protocol):
    bank = runpy.run_path(str(EXAMPLE / "bank.py"))["Bank"]()
    block = YAML(typ="safe").load(EXAMPLE / "experiment.yaml")["system"]["chat"]
    block.update(base_url=real_model, protocol=protocol, seed=None)
    system = chat(real_model, bank, **block)
    # The model makes the call about one time in three, and one protocol takes no seed.
    for _ in range(60):
        bank.reset(None)
        asked = ask(system, "The fuel station billed me twice in transaction T-6274.", env=bank)
        if bank.disputes and asked.error is None:
            break
    assert bank.disputes == ["T-6274"]
    assert asked.events("tool_call")[0]["result"] == {"dispute": "opened"}
    first, *_, last = asked.events("model_call")
    assert (first["finish"], bool(asked.output)) == ("tool_calls", True)
    assert last["usage"]["input_tokens"] > first["usage"]["input_tokens"] > 200


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_conversation_of_cut_replies(real_model, protocol):
    system = chat(real_model, protocol=protocol, max_tokens=3, temperature=0)
    asked = ask(system, turns=["Tell me a long story.", "Tell me another one."])
    assert [event["finish"] for event in asked.events("model_call")] == ["length", "length"]
    assert len(asked.turns) == 2


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_the_server_accepts_a_history_that_holds_a_broken_call(real_model, protocol):
    call = ToolCall.read(None, 'no "such" tool', '{"transaction_id": "T-', ())
    messages = [
        {"role": "user", "content": "Dispute it."},
        assistant_message("", [call]),
        call.result("Error: there is no such tool", is_error=True),
    ]
    client = chat(real_model, protocol=protocol, max_tokens=2, temperature=0).client

    async def once():
        try:
            return await client.complete(messages, Trial(Case("a")))
        finally:
            await client.close()

    assert asyncio.run(once()).usage["output_tokens"] > 0


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_a_prompt_past_the_window(real_model, protocol):
    asked = ask(chat(real_model, protocol=protocol, max_tokens=2), "many words " * 2000)
    assert asked.error.kind == "context_overflow"
