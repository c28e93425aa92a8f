"""Time `failrate gate` on two run folders of 10,000 cases and 10 repeats each.

    python benchmarks/gate_speed.py

It exits 1 if the best of three takes 5 seconds or more.
"""

import random
import resource
import subprocess
import sys
import tempfile
import time

import failrate

CASES = 10_000
TARGET_SECONDS = 5


async def answer(rate):
    return "ok" if random.Random(failrate.current_trial().seed).random() < rate else "wrong"


def timed(*arguments):
    """Seconds on the clock and on the processor."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    done = subprocess.run([sys.executable, "-m", "failrate", *arguments], capture_output=True)
    elapsed, after = time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    assert done.returncode in (0, 1, 3), done.stderr.decode()
    return elapsed, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    # Every case is flaky, which is the most work for the exact test.
    cases = [{"id": f"case-{i}", "input": 0.3 + 0.65 * i / CASES} for i in range(CASES)]
    experiment = failrate.Experiment("speed", cases=cases, system=answer, checks=[{"equals": "ok"}])
    with tempfile.TemporaryDirectory() as folder:
        baseline, candidate = (
            str(failrate.run(experiment, out=f"{folder}/{seed}", seed=seed).path) for seed in (1, 2)
        )
        clock, processor = min(
            timed("gate", candidate, "--baseline", baseline, "--json") for _ in range(3)
        )
    print(f"{CASES:,} cases of 10 repeats: {clock:.1f} s ({processor:.1f} s of processor time)")
    return clock >= TARGET_SECONDS


if __name__ == "__main__":
    sys.exit(main())
