import os

import pytest
from hypothesis import settings

from support.shell import Project

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a timer or a subprocess."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, which is also the working directory."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
