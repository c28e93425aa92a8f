"""Send an experiment to a Dask cluster, and build it again there."""

from __future__ import annotations

from importlib.util import find_spec

from failrate.api.cluster.bundle import pack, unpack
from failrate.api.options import RunOptions
from failrate.errors import BadInput
from failrate.experiment.parts import Design
from failrate.records import Notice
from failrate.runner.cluster.station import run_station
from failrate.runner.placement import Placement, choose_concurrency


def place_on_cluster(design: Design, options: RunOptions) -> tuple[Placement, list[Notice]]:
    if find_spec("distributed") is None:
        raise BadInput(
            "--dask needs Dask, which isn't installed.",
            'Install it with: pip install "dask[distributed]"',
        )
    from failrate.runner.cluster.placement import ClusterPlacement
    from failrate.runner.cluster.scheduler import count_threads

    address = (options.dask or "").strip()
    bundle, notices = pack(design)
    concurrency = choose_concurrency(design, options.concurrency, count_threads(address))
    isolation = options.isolation or ("process" if design.system.kind == "python" else "none")
    entry = f"{__name__}:{station.__name__}"
    return ClusterPlacement(design, isolation, concurrency, address, bundle, entry), notices


def station(listener: int, path: str, lease: float) -> None:
    """Where a station starts. It is here because the runner knows nothing of specs."""
    run_station(listener, path, lease, unpack)
