"""The CPU that one trial costs each process of a Dask run, on a system that does nothing.

    python benchmarks/cluster_cost.py [TRIALS]

Each figure is the difference between a long run and a short one, so starting up is left out.
"""

import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import distributed
import psutil

CASES = 100
CONCURRENCY = 16
ROUNDS = 3
LOOPBACK = "127.0.0.1:0"


def write_experiment(folder):
    (folder / "app.py").write_text("def answer(input):\n    return 'ok'\n")
    cases = "".join(f"  - {{id: c{number}, input: hello}}\n" for number in range(CASES))
    (folder / "experiment.yaml").write_text(
        f"system: {{python: 'app.py:answer'}}\nchecks: [{{equals: ok}}]\ncases:\n{cases}"
    )


def cpu_so_far(workers):
    """The scheduler runs in this process, and a driver is a child that has ended."""
    drivers = resource.getrusage(resource.RUSAGE_CHILDREN)
    return {
        "driver": drivers.ru_utime + drivers.ru_stime,
        "scheduler": time.process_time(),
        "workers": sum(sum(worker.cpu_times()[:4]) for worker in workers),
    }


def cpu_of_a_run(folder, address, workers, trials):
    before = cpu_so_far(workers)
    options = ["--trials", trials // CASES, "--concurrency", CONCURRENCY, "--dask", address]
    command = [sys.executable, "-m", "failrate", "run", *map(str, options)]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    while any(worker.children() for worker in workers):
        time.sleep(0.1)
    return {name: seconds - before[name] for name, seconds in cpu_so_far(workers).items()}


def main(trials):
    cluster = distributed.LocalCluster(
        n_workers=2,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=LOOPBACK,
        worker_dashboard_address=LOOPBACK,
        scheduler_kwargs={"dashboard": False},
    )
    with cluster, tempfile.TemporaryDirectory() as name:
        write_experiment(folder := Path(name))
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        place = folder, cluster.scheduler_address, workers
        cpu_of_a_run(*place, CASES)
        rounds = [
            (cpu_of_a_run(*place, 2 * CASES), cpu_of_a_run(*place, trials + 2 * CASES))
            for _ in range(ROUNDS)
        ]
    print(f"Dask {distributed.__version__}, {trials:,} trials, median of {ROUNDS}")
    for process in rounds[0][0]:
        cost = statistics.median(long[process] - short[process] for short, long in rounds) / trials
        print(f"{process:10} {cost * 1000:.2f} ms a trial: one core does {1 / cost:,.0f} a second")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1500)
