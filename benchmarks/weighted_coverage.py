"""How often the weighted estimate's two 95% intervals hold the truth.

    python benchmarks/weighted_coverage.py [RUNS]

Each figure is the worst of 16 settings, and it fails if either of the first two is under 94%.
"Similar cases" are other cases with the same weights. "New weights" draws the weights afresh too,
which the interval doesn't promise to cover. "Ignoring weights" is the unweighted these-cases
interval, moved onto the weighted estimate.
"""

import itertools
import sys

import numpy as np

from failrate.stats.scores import pass_hat_k
from failrate.stats.weighted import weighted_success

SEED = 11
SIZES = [(5, 20), (20, 1), (20, 5), (100, 10)]
POPULATION = 400_000

WEIGHTS = {
    "1 to 3": lambda generator, size: generator.uniform(1, 3, size),
    "a tenth of the cases weigh 20": lambda generator, size: np.where(
        generator.random(size) < 0.1, 20.0, 1.0
    ),
    "log-normal": lambda generator, size: generator.lognormal(0, 1, size),
}
# The two parameters of the Beta distribution that a case's success rate is drawn from.
SUCCESS_RATES = [
    lambda weights: (2, 2),
    lambda weights: (30, 0.5),
    lambda weights: (0.009, 0.001),  # Nine cases in ten always pass, and the rest never do.
    lambda weights: (8, 2 * weights / weights.mean()),  # The heavy cases are the hard ones.
]


def coverage(generator, weights, shape, cases, repeats, runs):
    """Draw suites from a population of weighted cases, and run each once."""
    a, b = (np.broadcast_to(parameter, len(weights)) for parameter in shape)
    rates, usual = generator.beta(a, b), a / (a + b)
    population = np.average(rates, weights=weights)
    held = np.zeros(4)
    for _ in range(runs):
        suite = generator.integers(len(rates), size=cases)
        truth, alike = (np.average(each[suite], weights=weights[suite]) for each in (rates, usual))
        counts = [(int(s), repeats) for s in generator.binomial(repeats, rates[suite])]
        score, plain = weighted_success(counts, weights[suite].tolist()), pass_hat_k(counts)
        pairs = [
            (score.these_cases, truth),
            (score.similar_cases, alike),
            (score.similar_cases, population),
            (np.array(plain.these_cases) + score.estimate - plain.estimate, truth),
        ]
        held += [low - 1e-12 <= value <= high + 1e-12 for (low, high), value in pairs]
    return held / runs


def main(runs):
    generator = np.random.default_rng(SEED)
    print("| Weights | These cases | Similar cases | Similar, new weights | Ignoring weights |")
    print("|---|---|---|---|---|")
    met = True
    for name, draw_weights in WEIGHTS.items():
        weights = draw_weights(generator, POPULATION)
        results = [
            coverage(generator, weights, shape(weights), *size, runs)
            for shape, size in itertools.product(SUCCESS_RATES, SIZES)
        ]
        worst = np.min(results, axis=0)
        print(f"| {name} | {' | '.join(f'{share:.1%}' for share in worst)} |", flush=True)
        met = met and min(worst[:2]) >= 0.94
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 1000))
