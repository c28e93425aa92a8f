"""How often a limit on a mean fails the gate: means_simulation.py [RUNS]

Each run makes a baseline's and a candidate's records, and asks the shipped gate about them. A
trial's cost is lognormal. Where "cases differ", each case also has a lognormal scale of its own.
"""

import sys
import zlib

import numpy as np

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.means import compare_means
from failrate.records import Source, outcome_record

CASES = 20
COST = {"max_increase": {"cost": 0.2}}
ALL = {"max_increase": {"cost": 0.2, "tokens": 0.2, "duration": 0.2}}
SCORE = {"max_score_drop": 0.05}


def counts(values, gate):
    """`values` has a cost, tokens and a duration for each case and repeat."""
    records = [
        outcome_record(
            str(case),
            False,
            usage={"cost": cost, "total_tokens": tokens},
            duration_s=seconds,
            checks=[{"name": "quality", "passed": True, "score": cost}] * (gate is SCORE),
        )
        for case, trials in enumerate(values.tolist())
        for cost, tokens, seconds in trials
    ]
    source = Source("run", "run", "e", lambda: iter(records), manifest={"spec": {"gate": gate}})
    return GateCounts(source)


def fails(rng, sigma=0.5, times=1.0, repeats=(5, 5), spread=0.0, loops=0.0, gate=COST, drop=0.0):
    scales = rng.lognormal(0, spread, (CASES, 1, 1))
    old, new = (scales * rng.lognormal(0, sigma, (CASES, n, 3)) for n in repeats)
    old, new = (each * np.where(rng.random(each.shape) < loops, 100, 1) for each in (old, new))
    if gate is SCORE:
        old, new = (rng.beta(8, 2, each.shape) for each in (old, new))
    new[..., 0] = new[..., 0] * times - drop
    if gate is ALL:
        new[..., 1:] *= min(times, 1.2)
    means = compare_means(counts(old, gate), counts(new, gate))
    return any(mean.outcome == "fail" for mean in means)


AT_MOST, AT_LEAST = (0, 0.05), (0.95, 1)
ROWS = [
    ("Unchanged, sigma 0.5", {}, AT_MOST),
    ("Unchanged, sigma 1.5", {"sigma": 1.5}, AT_MOST),
    ("Doubled, sigma 0.5", {"times": 2}, AT_LEAST),
    ("Doubled, sigma 1.5", {"times": 2, "sigma": 1.5}, None),
    ("Doubled, sigma 0.5, cases differ (sigma 1)", {"times": 2, "spread": 1}, None),
    ("Doubled, sigma 0.5, one repeat", {"times": 2, "repeats": (1, 1)}, None),
    ("Doubled, sigma 0.5, 40 repeats then 2", {"times": 2, "repeats": (40, 2)}, None),
    ("Unchanged, sigma 1.5, one repeat", {"sigma": 1.5, "repeats": (1, 1)}, AT_MOST),
    ("Unchanged, sigma 1.5, 40 repeats then 2", {"sigma": 1.5, "repeats": (40, 2)}, AT_MOST),
    ("Unchanged, sigma 1.5, 2 repeats then 20", {"sigma": 1.5, "repeats": (2, 20)}, AT_MOST),
    ("Unchanged, 1 trial in 100 costs 100 times as much", {"loops": 0.01}, AT_MOST),
    ("Exactly at the limit, sigma 0.5", {"times": 1.2}, None),
    ("Exactly at the limit, sigma 1.5", {"times": 1.2, "sigma": 1.5}, None),
    ("Three quantities, each exactly at its limit", {"times": 1.2, "gate": ALL}, None),
    ("A Beta(8, 2) score, unchanged", {"gate": SCORE}, AT_MOST),
    ("The same, down exactly the 0.05 allowed", {"gate": SCORE, "drop": 0.05}, None),
    ("The same, down 0.15", {"gate": SCORE, "drop": 0.15}, None),
]


def main(runs):
    print("| Setting | The gate fails | Target |\n|---|---|---|")
    missed = False
    for name, setting, target in ROWS:
        rng = np.random.default_rng(zlib.crc32(name.encode()))
        share = sum(fails(rng, **setting) for _ in range(runs)) / runs
        words = {AT_MOST: "at most 5%", AT_LEAST: "at least 95%", None: ""}[target]
        if target and not target[0] <= share <= target[1]:
            missed, words = True, f"{words}: MISSED"
        print(f"| {name} | {share:.1%} | {words} |", flush=True)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if len(sys.argv) > 1 else 2000))
