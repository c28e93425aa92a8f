import os

import pytest

from support.capturing import look_up_then_answer
from support.scripted_model import ScriptedModel


@pytest.fixture(autouse=True)
def no_providers(monkeypatch):
    """Nothing in the developer's own environment may point a test at a provider."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")):
            monkeypatch.delenv(name)


@pytest.fixture
def model(monkeypatch, no_providers):
    with ScriptedModel(look_up_then_answer) as served:
        monkeypatch.setenv("OPENAI_BASE_URL", served.base_url)
        yield served
