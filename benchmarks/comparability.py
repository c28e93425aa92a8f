"""How often the comparability warnings fire: by chance in clean runs, and on real trouble.

    python benchmarks/comparability.py [RUNS]

It fails if over 5% of any suite's clean runs get a warning, or if an outage is ever missed in a
suite with three or more repeats. With two, a few outages can't be told from chance.
"""

import sys
import time

import numpy as np

from failrate.stats.comparability import Patterns, find_patterns

SEED = 7
OUTAGE = 30
# Each case's failure rate, and the number of repeats.
SUITES = {
    "1 case at 10% x 100": ([0.1], 100),
    "1 case at 30% x 200": ([0.3], 200),
    "1 case at 1% x 1,000": ([0.01], 1000),
    "50 cases, 3 flaky and 6 broken x 10": ([0.0] * 41 + [0.1, 0.4, 0.7] + [1.0] * 6, 10),
    "50 cases at 5 to 60% x 10": (np.linspace(0.05, 0.6, 50), 10),
    "200 cases at 0 to 30% x 3": (np.linspace(0, 0.3, 200), 3),
    "10,000 cases at 20% x 2": ([0.2] * 10_000, 2),
    "1 case at 0.2% x 30,000": ([0.002], 30_000),
    "2,000 cases at 0 to 40% x 20": (np.linspace(0, 0.4, 2000), 20),
    "20,000 cases at 20% x 4": ([0.2] * 20_000, 4),
}


def clean_run(generator, rates, repeats):
    """Shuffled rounds, as the runner makes them."""
    rates = np.asarray(rates)
    cases = generator.permuted(np.tile(np.arange(len(rates)), (repeats, 1)), axis=1).ravel()
    return cases, (generator.random(len(cases)) < rates[cases]).astype(int)


def with_outage(generator, rates, repeats):
    cases, failures = clean_run(generator, rates, repeats)
    start = generator.integers(len(cases) - OUTAGE + 1)
    failures[start : start + OUTAGE] = 1
    return cases, failures


def main(runs):
    generator = np.random.default_rng(SEED)
    print("| Suite | Clean runs with any warning | Outages found | As a burst | ms a clean run |")
    print("|---|---|---|---|---|")
    met = True
    for name, suite in SUITES.items():
        started = time.process_time()
        clean = [find_patterns(*clean_run(generator, *suite)) for _ in range(runs)]
        cost = (time.process_time() - started) / runs * 1000
        broken = [find_patterns(*with_outage(generator, *suite)) for _ in range(runs // 10)]
        alarms, found = (np.mean([p != Patterns() for p in each]) for each in (clean, broken))
        bursts = np.mean([patterns.burst is not None for patterns in broken])
        print(f"| {name} | {alarms:.1%} | {found:.0%} | {bursts:.0%} | {cost:.0f} |", flush=True)
        met = met and alarms <= 0.05 and (found == 1 or suite[1] < 3)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
