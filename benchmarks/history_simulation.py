"""How often `history` finds a change, rightly and by chance: history_simulation.py [RUNS]

Each history is 30 runs of 50 cases x 3 repeats. The cases' success rates are Beta with a mean of
85% and a concentration of 3. A drop lowers every case's rate by the same share.
"""

import sys
import zlib

import numpy as np

from failrate.stats.trend import find_trend

NIGHTS, CASES, REPEATS = 30, 50, 3
TIME = np.arange(NIGHTS)


def simulate(name, runs):
    """For each history: the night of its planted change, and what was found."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    for _ in range(runs):
        rates = rng.beta(0.85 * 3, 0.15 * 3, CASES)
        night = int(rng.integers(1, NIGHTS))
        drop = {
            "step": 0.15 * (night <= TIME),
            "slide": 0.20 * TIME / (NIGHTS - 1),
            "wobble": rng.normal(0.08, 0.04, NIGHTS).clip(0),
        }.get(name, np.zeros(NIGHTS))
        table = rates * (1 - drop[:, None] / rates.mean())
        if name == "case":
            night = int(rng.integers(5, NIGHTS - 2))
            table[night:, rates.argmax()] = 0
        failed = rng.binomial(REPEATS, 1 - table)
        yield night, find_trend(np.full_like(failed, REPEATS).tolist(), failed.tolist())


def placed(night, trend):
    suite = [change for change in trend.changes if change.case is None]
    return bool(suite) and abs(min(suite, key=lambda change: change.p_value).run - night) <= 1


def case_placed(night, trend):
    return any(c.run == night and (c.case is not None or c.cases) for c in trend.changes)


ROWS = [
    ("steady", "A change is found", lambda _, trend: bool(trend.changes), "at most", 0.05),
    ("steady", "Extra variation is reported", lambda _, t: bool(t.extra_spread), None, None),
    ("step", "A step of 15 points is placed within one run", placed, "at least", 0.90),
    ("slide", "A slide of 20 points is found", lambda _, t: bool(t.changes), "at least", 0.95),
    ("slide", "and is called a slide", lambda _, t: any(c.slide for c in t.changes), None, None),
    ("case", "One broken case is placed exactly", case_placed, None, None),
    ("wobble", "4 points of daily noise: a change", lambda _, t: bool(t.changes), None, None),
    ("wobble", "Extra variation is reported", lambda _, t: bool(t.extra_spread), None, None),
]


def main():
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    found = {name: list(simulate(name, runs)) for name in dict.fromkeys(row[0] for row in ROWS)}
    missed = False
    for name, words, holds, side, target in ROWS:
        share = np.mean([holds(*each) for each in found[name]])
        miss = side is not None and (share > target if side == "at most" else share < target)
        missed |= miss
        aim = f"{side} {target:.0%}" if side else "no target"
        print(f"| {name} | {words} | {share:.1%} | {aim}{' MISSED' * bool(miss)} |")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
