"""How often the gate of `run --reuse` is wrong: reuse_simulation.py [RUNS]

The cases' success rates are Beta with a mean of 85% and a concentration of 3. A share of the
trials send a changed request, and so are drawn afresh. The rest repeat the baseline's outcome.
A drop of 10 points, which is the margin, turns passes into failures at random.
"""

import sys
import zlib

import numpy as np

from failrate.stats.reused import judge_reused
from failrate.stats.sizing import most_repeats_for_margin
from failrate.stats.stopping import FAILED, PASSED, Pace

MARGIN = 0.10
# Cases, the baseline's repeats, and the candidate's. None is --until-decided.
DESIGNS = [(20, 3, 3), (50, 5, 5), (20, 5, 10), (20, 40, None)]


def as_bytes(passed):
    return [bytes(row) for row in np.where(passed, PASSED, FAILED).astype(np.uint8)]


def gate(rng, cases, stored, repeats, changed, fault):
    most = repeats or most_repeats_for_margin(cases, MARGIN)
    rates = rng.beta(0.85 * 3, 0.15 * 3, (cases, 1))
    before = rng.random((cases, max(stored, most))) < rates
    fresh = (rng.random(before.shape) < changed) | (np.arange(before.shape[1]) >= stored)
    after = np.where(fresh, rng.random(before.shape) < rates, before)
    if fault == "drop":
        after &= rng.random(before.shape) >= MARGIN / rates.mean()
    elif fault == "case":
        after[rng.choice((rates[:, 0] >= min(0.9, rates.max())).nonzero()[0])] = False
    old, new = as_bytes(before[:, :stored]), as_bytes(after[:, :most])
    if repeats:
        return judge_reused(old, new, MARGIN).outcome
    pace, rounds = Pace(cases), 0
    while True:
        point = pace.checkpoint(rounds, (most,), cases, MARGIN, paired=True)
        look = judge_reused(old, new, MARGIN, point=point) if rounds else None
        if point.is_full or (look and look.outcome != "inconclusive"):
            return look.outcome
        rounds = point.following


def main():
    runs, missed = int(sys.argv[1]) if len(sys.argv) > 1 else 2000, False
    print("| Design | Changed | Same: fails | passes | At the margin: passes | Broken: passes |")
    for design in DESIGNS:
        for changed in (0, 0.3, 1):
            rng = np.random.default_rng(zlib.crc32(repr((design, changed)).encode()))
            same, drop, case = (
                [gate(rng, *design, changed, fault) for _ in range(runs)]
                for fault in (None, "drop", "case")
            )
            counts = same.count("fail"), same.count("pass"), drop.count("pass"), case.count("pass")
            miss = max(counts[0], counts[2]) > 0.05 * runs
            missed |= miss
            shares = " | ".join(f"{count / runs:.1%}" for count in counts)
            print(f"| {design} | {changed:.0%} | {shares} |{' MISSED' * miss}", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
