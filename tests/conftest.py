import gc
import os

import pytest
from hypothesis import settings

from support.shell import Project

# numpy and scipy would each start a spinning thread for every core, in every subprocess too.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Start the longest tests first, so that the other workers don't wait for them at the end."""
    items.sort(key=lambda item: item.path.name != "test_guide.py")


def pytest_collection_finish():
    gc.freeze()  # Or each full collection would walk thousands of tests and their modules.


def pytest_xdist_auto_num_workers():
    """One more than the cores, since many tests wait for a timer or a subprocess."""
    return (os.cpu_count() or 1) + 1


@pytest.fixture
def project(tmp_path, monkeypatch):
    """An empty folder, which is also the working directory."""
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)
