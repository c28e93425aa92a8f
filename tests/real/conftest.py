import pytest

from support.real_model import serving
from support.visiting import browser, tabs, visit  # noqa: F401


@pytest.fixture(scope="session")
def real_model(tmp_path_factory):
    """The base URL, with /v1, of a small real model. It answers to the name `smol`."""
    with serving(tmp_path_factory.mktemp("real-model")) as url:
        yield url
