"""Simulate the variance split and the calibration, against truths that are planted.

Run it with `python benchmarks/judges.py [RUNS]`. It exits 1 if a target is missed.
"""

import itertools
import sys

import numpy as np

from failrate.stats.judges import Confusion, corrected_rate, kappa
from failrate.stats.variance import split_variance

TARGET_COVERAGE = 0.94


def planted_components(rng, runs):
    """A case's outputs are good at a rate drawn from Beta(a, b), and the judge sometimes flips."""
    print("| Cases × outputs × judgings | Flip | Planted judge, system, cases | Mean estimate |")
    print("|---|---|---|---|")
    worst = 0.0
    for cases, outputs, judgings, flip, a, b in [
        (50, (5, 5), 5, 0.10, 2, 1),
        (50, (10, 10), 2, 0.02, 0.5, 0.2),
        (20, (2, 2), 3, 0.25, 4, 4),
        (100, (1, 8), 3, 0.10, 1, 1),
        (50, (5, 5), 5, 0.0, 2, 1),
    ]:
        shrink = (1 - 2 * flip) ** 2 * a * b / (a + b) / (a + b + 1)
        planted = np.array([flip * (1 - flip), shrink, shrink / (a + b)])
        found = []
        for _ in range(runs):
            suite = []
            for rate in rng.beta(a, b, cases):
                good = rng.random(rng.integers(outputs[0], outputs[1] + 1)) < rate
                passes = rng.binomial(judgings, np.where(good, 1 - flip, flip))
                suite.append([(count, judgings) for count in passes.tolist()])
            found.append([part.of_verdict for part in split_variance(suite)])
        mean = np.mean(found, axis=0)
        worst = max(worst, np.abs(mean - planted).max())
        each = " to ".join(map(str, sorted(set(outputs))))
        cells = [", ".join(f"{value:.4f}" for value in row) for row in (planted, mean)]
        print(f"| {cases} × {each} × {judgings} | {flip:g} | {' | '.join(cells)} |")
    print(f"\nLargest error of a mean estimate: {worst:.4f}\n")


def calibrate_once(rng, rate, sensitivity, specificity, trials, labels, crash_rate):
    """A run, and a sample of its judged trials with true labels."""
    crashed = int(rng.binomial(trials, crash_rate))
    cells = rng.multinomial(trials - crashed, cell_chances(rate, sensitivity, specificity))
    sample = rng.multivariate_hypergeometric(cells, min(labels, cells.sum()))
    table = Confusion(*sample.tolist())
    return table, corrected_rate(table, int(cells[0] + cells[2]), trials - crashed, crashed)


def cell_chances(rate, sensitivity, specificity):
    fails, passes = np.array([sensitivity, 1 - sensitivity]), [1 - specificity, specificity]
    return np.concatenate([rate * fails, (1 - rate) * np.array(passes)])


def corrected_coverage(rng, runs):
    judges = [(0.95, 0.98), (0.9, 0.9), (0.7, 0.95), (0.95, 0.7), (0.75, 0.75)]
    sizes = [(200, 50), (200, 200), (1000, 100), (20_000, 100), (20_000, 500)]
    settings = list(itertools.product([0.02, 0.1, 0.3, 0.6], judges, sizes, [0, 0.1]))
    coverage = []
    for rate, judge, size, crash_rate in settings:
        truth = crash_rate + (1 - crash_rate) * rate
        # Refusals don't count as covered, and every setting gets the same number of intervals.
        tries = (calibrate_once(rng, rate, *judge, *size, crash_rate)[1] for _ in itertools.count())
        intervals = [found.interval for found in itertools.islice(filter(None, tries), runs)]
        covered = np.mean([low <= truth <= high for low, high in intervals])
        coverage.append((covered, rate, judge, size, crash_rate))
    worst = min(coverage)
    print(
        f"Corrected rate, {len(settings)} settings: mean coverage "
        f"{np.mean([each[0] for each in coverage]):.1%}, worst {worst[0]:.1%} "
        f"(rate, judge, trials and labels, crashes: {worst[1:]})."
    )
    return worst[0] >= TARGET_COVERAGE


def coin_accepted(rng, runs):
    shares = [
        np.mean(
            [calibrate_once(rng, rate, q, 1 - q, 2000, n, 0)[0].beats_chance for _ in range(runs)]
        )
        for rate, q, n in itertools.product([0.1, 0.5], [0.1, 0.5], [30, 100, 1000])
    ]
    print(f"A judge that guesses was accepted in at most {max(shares):.1%} of a setting's runs.")
    return max(shares) <= 0.05


def kappa_coverage(rng, runs):
    coverage = []
    judges = [(0.98, 0.98), (0.8, 0.9), (0.5, 0.5)]
    for rate, judge, labels in itertools.product([0.1, 0.4], judges, [30, 100, 300]):
        chances = cell_chances(rate, *judge)
        judged_fail = chances[0] + chances[2]
        by_chance = rate * judged_fail + (1 - rate) * (1 - judged_fail)
        truth = (chances[0] + chances[3] - by_chance) / (1 - by_chance)
        tables = rng.multinomial(labels, chances, runs).tolist()
        found = [kappa(Confusion(*table)) for table in tables]
        coverage.append(np.mean([k.interval[0] <= truth <= k.interval[1] for k in found if k]))
    print(f"Kappa, {len(coverage)} settings: worst coverage {min(coverage):.1%}.")
    return min(coverage) >= TARGET_COVERAGE


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 2000
    rng = np.random.default_rng(5)
    planted_components(rng, runs)
    met = [study(rng, runs) for study in (corrected_coverage, coin_accepted, kappa_coverage)]
    sys.exit(0 if all(met) else 1)
