"""failrate's CPU and memory against its targets. `make bench` installs the peers and runs this.

It prints a table, and exits with 1 if a target is missed.
"""

import argparse
import os
import platform
import statistics
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from commands import HERE, Commands, Used, mock_server
from proxies import Load, Proxies

MEGABYTES = 300


class Row(NamedTuple):
    work: str
    ours: float
    against: str
    theirs: float
    most: float | None
    """The highest ratio that meets the target, or None for a row that has no target."""
    unit: str = "s"

    @property
    def met(self):
        return self.most is None or self.ours / self.theirs <= self.most

    def __str__(self):
        digits = 0 if self.unit == "MB" else 3 if self.theirs < 0.1 else 2
        ours, theirs = (f"{value:.{digits}f} {self.unit}" for value in (self.ours, self.theirs))
        limit = "no target" if self.most is None else f"{self.most:g}"
        target = limit if self.met else f"{limit}, **missed**"
        ratio = f"{self.ours / self.theirs:.3g}"
        return f"| {self.work} | {ours} | {self.against}: {theirs} | {ratio} | {target} |"


def medians(rounds, *jobs):
    """The jobs take turns, so that a busy minute on the machine falls on all of them."""
    results = [[job() for job in jobs] for _ in range(rounds)]
    return [
        Used(*map(statistics.median, zip(*uses, strict=True)))
        for uses in zip(*results, strict=True)
    ]


def pydantic_evals(commands, rounds):
    for system, work in (("echo", "20,000 no-op trials"), ("flaky", "The same, a tenth failing")):
        ours, theirs = medians(
            rounds,
            lambda system=system: commands.run(20_000, system),
            lambda system=system: commands.pydantic_evals(20_000, system),
        )
        yield Row(work, ours.seconds, "pydantic-evals", theirs.seconds, 1 / 2)


def inspect(commands, rounds):
    plain, isolated, theirs = medians(
        rounds,
        lambda: commands.run(2000),
        lambda: commands.run(2000, isolation="process"),
        lambda: commands.inspect(2000),
    )
    yield Row("2,000 no-op trials", plain.seconds, "Inspect", theirs.seconds, 1 / 20)
    yield Row("The same, with process isolation", isolated.seconds, "Inspect", theirs.seconds, None)


def chat(commands, rounds):
    with mock_server() as url:
        ours, bare = medians(
            rounds, lambda: commands.run(20_000, url), lambda: commands.aiohttp(20_000, url)
        )
    yield Row("20,000 `chat` trials", ours.seconds, "a bare aiohttp loop", bare.seconds, 2)


def capture(commands, rounds):
    """LiteLLM is slow to start and far behind, so it gets one round, of fewer calls."""
    loads = {
        "A captured call": Load(3000),
        "A captured stream of 50 pieces": Load(500, stream=True),
        "Delay added to a stream's first byte": Load(100, stream=True, concurrency=1, timed=True),
    }
    with mock_server(0) as url:
        proxies = Proxies(commands, url)

        def figure(proxy, load):
            cost = proxies.measure(proxy, load)
            return cost.delay if load.timed else cost.milliseconds

        for work, load in loads.items():
            pairs = [(figure("recorder", load), figure("passthrough", load)) for _ in range(rounds)]
            ours, bare = map(statistics.median, zip(*pairs, strict=True))
            yield Row(work, ours, "a bare aiohttp pass-through", bare, 2, "ms")
            theirs = figure("litellm", load._replace(calls=max(load.calls // 10, 100)))
            yield Row("The same", ours, "LiteLLM's proxy", theirs, None, "ms")


def capture_memory(commands, rounds):
    with mock_server(0) as url:
        peak = Proxies(commands, url).measure("recorder", Load(20_000)).megabytes
    yield Row("20,000 captured calls: memory", peak[20_000], "2,000 calls", peak[2000], 1.2, "MB")


def million(commands, rounds):
    """With failures, which make the summary do all its work."""
    small_run, small_report, run, report = medians(
        rounds,
        lambda: commands.run(100_000, "flaky"),
        commands.report,
        lambda: commands.run(1_000_000, "flaky"),
        commands.report,
    )
    for verb, large, small in (("run", run, small_run), ("reported", report, small_report)):
        work = f"1,000,000 trials, {verb}"
        yield Row(work, large.seconds, "100,000 trials", small.seconds, 12)
        yield Row(f"{work}: memory", large.megabytes, "the limit", MEGABYTES, 1, "MB")


def large_outputs(commands, rounds):
    few, many = medians(
        rounds,
        lambda: commands.run(200, "verbose", check="contains"),
        lambda: commands.run(2000, "verbose", check="contains"),
    )
    work = "2,000 outputs of 100 kB: memory"
    yield Row(work, many.megabytes, "200 outputs", few.megabytes, 1.2, "MB")


def start(commands, rounds):
    ours, click = medians(rounds * 7, commands.help, commands.click)
    yield Row("`failrate --help`", ours.seconds, "`import click`", click.seconds, 4)


PARTS = {
    part.__name__: part
    for part in (
        pydantic_evals,
        inspect,
        chat,
        capture,
        capture_memory,
        million,
        large_outputs,
        start,
    )
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peers_python", type=Path, help="the Python that has the peers")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    peers = ", ".join((HERE / "requirements.txt").read_text().split())
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {peers}\n")
    print("| Work | failrate | Against | Ratio | At most |\n|---|---|---|---|---|", flush=True)
    loads, met = [], True
    with tempfile.TemporaryDirectory() as folder:
        commands = Commands(folder, options.peers_python.absolute())
        commands.run(200, "flaky", "process")  # Leaves bytecode, as pip did for the peers.
        for name in options.only:
            for row in PARTS[name](commands, options.rounds):
                print(row, flush=True)
                met &= row.met
            loads.append(os.getloadavg()[0])
    print(f"\nMedians of {options.rounds}. Load average {min(loads):.1f} to {max(loads):.1f}.")
    sys.exit(0 if met else 1)


if __name__ == "__main__":
    main()
