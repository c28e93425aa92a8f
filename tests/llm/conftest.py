import pytest


@pytest.fixture
def short_pauses(monkeypatch):
    monkeypatch.setattr("failrate.net.waiting.FIRST_PAUSE", 0.0005)
