import pytest

from support.replaying import Shop
from support.scripted_model import ScriptedModel


@pytest.fixture
def model(monkeypatch):
    """The shop's model, where applications look for one. It refunds too much at first."""
    with ScriptedModel(Shop(lambda heard: 200)) as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.base_url)
        monkeypatch.setenv("OPENAI_API_KEY", "sk-shop-0123456789abcdef")
        yield server
