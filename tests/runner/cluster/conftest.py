import contextlib

import pytest

from support.cluster import Cluster


@pytest.fixture(scope="session")
def shared_cluster(tmp_path_factory):
    with contextlib.closing(Cluster(tmp_path_factory.mktemp("dask"))) as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Two workers of two threads each, which alone have WORKER_KEY."""
    shared_cluster.add_workers(2 - len(shared_cluster.workers), WORKER_KEY="sk-on-workers")
    return shared_cluster
