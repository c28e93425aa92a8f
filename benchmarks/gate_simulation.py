"""How often the shipped gates and intervals are wrong, by seeded simulation.

    python benchmarks/gate_simulation.py [--runs N] [--only baseline power ...]

It prints a table for each part, and exits 1 if a figure misses its target: by any amount for
a run that stops by itself against a baseline, and otherwise by more than simulation error. Those
runs drive the procedure that `failrate run` uses, and a test checks that the two agree. Runs that
stop against a limit go through the whole gate, record by record.
"""

import argparse
import math
import sys
import zlib
from collections import Counter
from dataclasses import replace
from itertools import product

import numpy as np

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.decision import Gate
from failrate.analysis.gate.early_stop import Checkpoints, EarlyStop
from failrate.analysis.gate.limits import SequentialRule
from failrate.records import Planned, Record, Source
from failrate.stats import sizing
from failrate.stats.advice import to_decide_baseline
from failrate.stats.estimates import FailureRate
from failrate.stats.gate import ALPHA, against_baseline, against_limit
from failrate.stats.paired import PairedTest
from failrate.stats.scores import pass_at_k, pass_hat_k
from failrate.stats.stopping import FAILED, PASSED, RULE, AgainstBaseline, Pace, counted

STABLE = np.array([1.0] * 41 + [0.9, 0.6, 0.3] + [0.0] * 6)
SUITES = {
    "mostly stable": STABLE,
    "mostly flaky": np.array([1.0] * 10 + list(np.linspace(0.2, 0.95, 40))),
    "tiny": np.array([0.9, 0.7, 0.5]),
    "nearly perfect": np.array([1.0] * 25 + [0.98] * 4 + [0.8]),
}
AT_A_LIMIT = {**SUITES, "one case at 5%": np.array([0.95])}
REPEATS = 10
MARGIN = 0.10
NEVER_PASSES = -1.0  # A margin that keeps every run going, which is the worst case for alarms.
LOOKS = 20
RUNS = {"decided": 2000, "early": 2000, "unchanged": 2000, "small": 2000, "extensions": 4000,
        "limit": 2000, "limit_stopping": 1000, "sequential": 2000, "coverage": 2000}  # fmt: skip


def draw(rng, rates, repeats, so_far=None):
    """Each case's passes and trials, after adding to `so_far` up to `repeats` in all."""
    passes, done = (np.array([s for s, _ in so_far]), so_far[0][1]) if so_far else (0, 0)
    passes = passes + rng.binomial(repeats - done, rates)
    return [(s, repeats) for s in passes.tolist()]


def paired(before, after):
    return PairedTest(list(zip(before, after, strict=True)))


def fixed(rng, before, after, repeats=REPEATS):
    test = paired(draw(rng, before, repeats), draw(rng, after, repeats))
    return against_baseline(test, MARGIN).outcome


def extended(rng, before, after, sizes, margin=NEVER_PASSES):
    """The gate's outcome over looks at these sizes, and whether plain 5% looks would fail."""
    old = new = None
    tests, outcome = [], "inconclusive"
    for baseline_repeats, repeats in sizes:
        old, new = draw(rng, before, baseline_repeats, old), draw(rng, after, repeats, new)
        test = paired(old, new)
        if outcome == "inconclusive":
            outcome = against_baseline(test, margin, earlier=tests).outcome
        tests.append(test)
        if outcome != "inconclusive":
            break
    return outcome, any(test.p_value <= ALPHA for test in tests)


def advised(rng, before, after, first=2, most_looks=6, from_file=False):
    """Start small, and do as the gate advises. Gives the outcome and the number of looks.

    A baseline `from_file` has no history. It is run afresh, and the gate then holds the
    candidate's earlier sizes to the new one.
    """
    old, new, tests = draw(rng, before, first), draw(rng, after, first), []
    sizes = []
    while True:
        look = against_baseline(paired(old, new), MARGIN, earlier=tests)
        tests.append(look.test)
        sizes.append(new)
        if look.outcome != "inconclusive" or len(tests) == most_looks:
            return look.outcome, len(tests)
        more = to_decide_baseline(look.test, MARGIN, look.next_levels)
        new = draw(rng, after, max(more.repeats, new[0][1]), new)
        if more.baseline_too and from_file:
            old = draw(rng, before, more.repeats)
            tests = [paired(old, size) for size in sizes]
        elif more.baseline_too:
            old = draw(rng, before, more.repeats, old)


def follow_procedure(before, outcomes, *, until_decided, margin=MARGIN, was=0):
    """The outcome against a baseline, and how many of each case's `outcomes` it took.

    A run that `was` so many repeats, and has been extended, is at its second look.
    """
    sizes = [(was, len(each)) if was else (len(each),) for each in outcomes]
    pace = Pace(len(before))
    procedure = AgainstBaseline(before, sizes, margin, pace, keeps_power=not until_decided)
    taken = [max(was, pace.after(0)) if until_decided else 0] * len(before)
    first = [paired(before, [counted(each, was) for each in outcomes])] if was else []
    while True:
        seen = [each[:count] for each, count in zip(outcomes, taken, strict=True)]
        is_later = was and procedure.checkpoint(seen).rounds > was
        step = procedure.step(seen, earlier=first if is_later else [])
        if not step.wanted:
            return step.look.outcome, taken
        for case, count in step.wanted.items():
            taken[case] = count


def draw_outcomes(rng, rates, repeats):
    passed = rng.random((len(rates), repeats)) < rates[:, None]
    return [row.tobytes() for row in np.where(passed, PASSED, FAILED).astype(np.uint8)]


def stopping(rng, before, after, *, until_decided=False, margin=MARGIN):
    """The outcome of a run that stops by itself against a baseline, and the trials that it took."""
    old = new = REPEATS
    if until_decided:
        old = sizing.baseline_repeats(len(before), MARGIN)
        new = sizing.most_repeats_for_margin(len(before), MARGIN)
    outcomes = draw_outcomes(rng, after, new)
    counts = draw(rng, before, old)
    outcome, taken = follow_procedure(counts, outcomes, until_decided=until_decided, margin=margin)
    return outcome, sum(taken)


def small_then_decided(rng, cases):
    """An unchanged system's outcome at 3 repeats a side, and after a new baseline and a resume."""
    rates = rng.beta(3 * 0.85, 3 * 0.15, cases)
    outcomes = draw_outcomes(rng, rates, sizing.most_repeats_for_margin(cases, MARGIN))
    test = paired(draw(rng, rates, 3), [counted(each, 3) for each in outcomes])
    if (first := against_baseline(test, MARGIN).outcome) != "inconclusive":
        return first, first
    before = draw(rng, rates, sizing.baseline_repeats(cases, MARGIN))
    return first, follow_procedure(before, outcomes, until_decided=True, was=3)[0]


def two_commands(rng, cases, success, change, spread=True):
    """`baseline` and `run --until-decided`, on rates that are Beta with concentration 3."""
    before = np.full(cases, success)
    if spread:
        before = rng.beta(3 * success, 3 * (1 - success), cases)
    after = before.copy()
    if change == "drop":
        after *= 1 - MARGIN / before.mean()
    elif change == "broken":
        before[0], after[0] = rng.uniform(0.9, 1), 0
    return stopping(rng, before, after, until_decided=True)


def stopping_at_limit(rng, rates, limit, repeats=REPEATS, *, until_decided=False):
    """The outcome of a run that stops by itself against a limit, and the trials that it took."""
    if until_decided:
        repeats = sizing.most_repeats_for_limit(len(rates), limit)
    planned = [Planned(str(case), str(case), repeats) for case in range(len(rates))]
    launch = {"early_stop": True}
    run = Source("", "", "", lambda: iter(()), planned=planned, manifest={"launches": [launch]})
    if len(rates) == 1 and not until_decided:
        rule = EarlyStop(run, limit, SequentialRule(limit))
    else:
        run.manifest["stopping"] = {"rule": RULE, "until_decided": until_decided}
        rule = Checkpoints(run, None, limit, MARGIN)
    failures = (rng.random((len(rates), repeats)) >= rates[:, None]).tolist()
    stored, settled = [], None
    while not settled and not isinstance(batch := rule.next_batch(), str):
        for case, repeat in [(key, repeat) for key in batch for repeat in batch[key]]:
            verdict = {"failure": failures[int(case)][repeat]}
            stored.append(
                Record(condition_id=case, repeat=repeat, status="valid", measurement=verdict)
            )
            if settled := rule.observe(stored[-1]):
                break
    launch["ended"] = "early_stop" if len(stored) < repeats * len(rates) else "complete"
    counts = GateCounts(replace(run, read=lambda: iter(stored)))
    return Gate(counts, None, limit, MARGIN).outcome, len(stored)


def at_limit(rng, rates, sizes):
    """The outcome over looks at these sizes, when the true failure rate is exactly the limit."""
    counts, earlier = None, []
    for repeats in sizes:
        counts = draw(rng, rates, repeats, counts)
        now = FailureRate.of(counts)
        outcome = against_limit(now, 1 - rates.mean(), earlier=earlier).outcome
        if outcome != "inconclusive":
            break
        earlier.append(now)
    return outcome


def covered(rng, rates):
    """Whether each interval holds its truth, for success, pass^3 and pass@3."""
    these = draw(rng, rates, REPEATS)
    similar = draw(rng, rng.choice(rates, len(rates)), REPEATS)
    result = []
    for score, k, truths in (
        (pass_hat_k, 1, rates),
        (pass_hat_k, 3, rates**3),
        (pass_at_k, 3, 1 - (1 - rates) ** 3),
    ):
        intervals = score(these, k).these_cases, score(similar, k).similar_cases
        result.append([low - 1e-12 <= truths.mean() <= high + 1e-12 for low, high in intervals])
    return result


class Study:
    def __init__(self):
        self.runs = 0
        self.misses = []

    def repeat(self, name, function, *arguments, **keywords):
        """Each setting has a seed of its own, so that any one can be run alone."""
        rng = np.random.default_rng(zlib.crc32(f"{name} {function.__name__}".encode()))
        return [function(rng, *arguments, **keywords) for _ in range(self.runs)]

    def share(self, name, results, wanted=True, *, at_most=1.0, at_least=0.0, exactly=False):
        share = Counter(results)[wanted] / len(results)
        error = 2 * math.sqrt(max(share * (1 - share), 1 / self.runs) / self.runs)
        error *= not exactly
        if not at_least - error <= share <= at_most + error:
            self.misses.append(f"{name}: {share:.1%}")
        return f"{share:.1%}"

    def alarms(self, name, results):
        return self.share(name, results, "fail", at_most=ALPHA)

    def mean(self, name, trials, at_most=math.inf):
        if np.mean(trials) > at_most:
            self.misses.append(f"{name}: {np.mean(trials):.1f} trials")
        return f"{np.mean(trials):.0f}"

    def decided(self):
        yield ["Cases", "Success", "Unchanged: fails", "inconclusive", "mean trials",
               "Down 10 points: passes", "mean trials",
               "One case broken: passes", "mean trials"]  # fmt: skip
        settings = [(*each, True) for each in product((10, 20, 50), (0.70, 0.85, 0.95))]
        for cases, success, spread in [*settings, (20, 0.70, False), (20, 0.85, False)]:
            name = f"{cases} cases at {success:.0%}{'' if spread else ' each'}"
            results = (
                self.repeat(f"{name} {change}", two_commands, cases, success, change, spread)
                for change in ("none", "drop", "broken")
            )
            same, drop, broken = (list(zip(*each, strict=True)) for each in results)
            yield [
                str(cases),
                f"{success:.0%}{'' if spread else ' in every case'}",
                self.share(name, same[0], "fail", at_most=0.05, exactly=True),
                self.share(name, same[0], "inconclusive", at_most=0.02, exactly=True),
                self.mean(name, same[1], 175 if success == 0.85 and spread else math.inf),
                self.share(f"{name}, down", drop[0], "pass", at_most=0.05, exactly=True),
                self.mean(name, drop[1]),
                self.share(f"{name}, broken", broken[0], "pass", at_most=0.01, exactly=True),
                self.mean(name, broken[1]),
            ]

    def early(self):
        yield ["Change to the mostly stable suite", "Fails at full size", "Fails with early stop",
               "Mean trials, of 500"]  # fmt: skip
        for name, after, power, early_power, most in (
            ("none", STABLE, 0, 0, 100),
            ("one case breaks", np.r_[0.0, STABLE[1:]], 1.0, 1.0, 100),
            ("three cases fall to 60%", np.r_[[0.6] * 3, STABLE[3:]], 0.785, 0.738, 500),
            ("every case falls 5 points", np.maximum(STABLE - 0.05, 0), 0.985, 0.947, 500),
        ):
            early, trials = zip(*self.repeat(name, stopping, STABLE, after), strict=True)
            yield [
                name,
                self.share(name, self.repeat(name, fixed, STABLE, after), "fail", at_least=power),
                self.share(name, early, "fail", at_least=early_power, exactly=True),
                self.mean(name, trials, most),
            ]

    def unchanged(self):
        yield ["Unchanged suite", "3 repeats: fails", "inconclusive", "10 repeats: fails",
               "inconclusive", "Early stop: fails", "inconclusive", "mean trials",
               "fails if it never passes"]  # fmt: skip
        for name, rates in SUITES.items():
            early, trials = zip(*self.repeat(name, stopping, rates, rates), strict=True)
            endless = self.repeat(f"{name} 2", stopping, rates, rates, margin=NEVER_PASSES)
            small, usual = (self.repeat(name, fixed, rates, rates, n) for n in (3, REPEATS))
            row = [name]
            for results in (small, usual, early):
                row += [self.alarms(name, results), self.share(name, results, "inconclusive")]
            row.append(f"{self.mean(name, trials)} of {REPEATS * len(rates)}")
            yield [*row, self.alarms(name, [outcome for outcome, _ in endless])]

    def small(self):
        yield ["Cases, at 85% and 3 repeats", "Inconclusive", "After the advice: fails",
               "inconclusive"]  # fmt: skip
        for cases in (10, 20):
            name = f"{cases} cases"
            first, last = zip(*self.repeat(name, small_then_decided, cases), strict=True)
            yield [
                str(cases),
                self.share(name, first, "inconclusive"),
                self.alarms(name, last),
                self.share(name, last, "inconclusive", at_most=0.02),
            ]

    def extensions(self):
        yield ["Unchanged suite", "Extended as advised", "The same, with a new baseline file",
               f"{LOOKS} looks", "5 doublings", f"{LOOKS} plain 5% looks",
               "Decided by one extension"]  # fmt: skip
        one_by_one = [(REPEATS, REPEATS + more) for more in range(LOOKS)]
        doublings = [(REPEATS * 2**i, REPEATS * 2**i) for i in range(6)]
        for name, rates in SUITES.items():
            outcomes, looks = zip(*self.repeat(name, advised, rates, rates), strict=True)
            many, plain = zip(*self.repeat(name, extended, rates, rates, one_by_one), strict=True)
            doubled = [o for o, _ in self.repeat(f"{name} 2", extended, rates, rates, doublings)]
            afresh = self.repeat(f"{name} 2", advised, rates, rates, from_file=True)
            renewed = [outcome for outcome, _ in afresh]
            second = [count == 2 for count in looks if count > 1]
            yield [
                name,
                *(self.alarms(name, results) for results in (outcomes, renewed, many, doubled)),
                self.share(name, plain),
                self.share(name, second) if len(second) >= 100 else "-",
            ]

    def limit(self):
        yield ["Suite exactly at its limit", "Fails: one look", f"{LOOKS} looks",
               "Passes: one look", f"{LOOKS} looks"]  # fmt: skip
        for name, rates in AT_A_LIMIT.items():
            first = REPEATS if len(rates) > 1 else 100
            once = self.repeat(name, at_limit, rates, [first])
            sizes = [first * look for look in range(1, LOOKS + 1)]
            many = self.repeat(f"{name} 2", at_limit, rates, sizes)
            yield self.wrong_either_way(name, [once, many])

    def limit_stopping(self):
        yield ["Suite exactly at its limit", "Fails: early stop", "until decided",
               "Passes: early stop", "until decided"]  # fmt: skip
        for name, rates in AT_A_LIMIT.items():
            early, limit = None, 1 - rates.mean()
            if len(rates) > 1:
                early = [o for o, _ in self.repeat(name, stopping_at_limit, rates, limit)]
            results = self.repeat(f"{name} 2", stopping_at_limit, rates, limit, until_decided=True)
            yield self.wrong_either_way(name, [early, [outcome for outcome, _ in results]])

    def wrong_either_way(self, name, columns):
        return [
            name,
            *(self.alarms(name, results) if results else "below" for results in columns),
            *(self.share(name, results, "pass") if results else "below" for results in columns),
        ]

    def sequential(self):
        yield ["True failure rate", "Passes", "Fails", "Inconclusive", "Mean trials"]
        for rate in (0, 0.005, 0.01, 0.025, 0.05, 0.10):
            name = f"{rate:.1%}"
            rates = np.array([1 - rate])
            results = self.repeat(name, stopping_at_limit, rates, 0.05, 234)
            outcomes, trials = zip(*results, strict=True)
            # Wald's bound at a fifth of the limit is 10%. Above that rate a run may fail.
            most_fails = ALPHA if rate < 0.01 else 0.10 if rate == 0.01 else 1
            yield [
                name,
                self.share(name, outcomes, "pass", at_most=ALPHA if rate >= 0.05 else 1),
                self.share(name, outcomes, "fail", at_most=most_fails),
                self.share(name, outcomes, "inconclusive"),
                f"{np.mean(trials):.0f}",
            ]

    def coverage(self):
        yield ["Suite", "These cases", "Similar cases"]
        for name, rates in SUITES.items():
            held = np.array(self.repeat(name, covered, rates))
            worst = held.mean(axis=0).argmin(axis=0)
            yield [
                name,
                *(self.share(name, held[:, worst[i], i].tolist(), at_least=0.94) for i in (0, 1)),
            ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, help="simulated runs for each setting")
    parser.add_argument("--only", nargs="+", choices=RUNS, default=list(RUNS))
    arguments = parser.parse_args()
    study = Study()
    for table in arguments.only:
        study.runs = arguments.runs or RUNS[table]
        for index, row in enumerate(getattr(study, table)()):
            print(f"| {' | '.join(row)} |", flush=True)
            if index == 0:
                print("|" + "---|" * len(row))
        print()
    for miss in study.misses:
        print(f"Missed its target: {miss}")
    return bool(study.misses)


if __name__ == "__main__":
    sys.exit(main())
