"""How often do identical variants raise a false alarm, when the service wobbles over time?

    python benchmarks/variants_simulation.py [RUNS]

Cases' success rates are Beta, with a mean of 85% and a concentration of 3. A shift with a standard
deviation of 4 points is added to all of them, and latency moves with it. The shift is drawn once
for the run, or anew after every so many trials. The order of the trials, the gates and the ranking
are the shipped ones. "One after another" runs each variant whole, under a shift of its own,
and gets a quarter of the runs.
"""

import random
import sys

from failrate.analysis.ranking import ranking
from failrate.api.gate import Request
from failrate.experiment.case import Case
from failrate.experiment.parts import Condition
from failrate.records import Planned, Source, outcome_record
from failrate.runner.interleaving import in_turns
from failrate.runner.seeds import variant_seed
from failrate.runner.slots import Schedule

WOBBLE, CASES, REPEATS = 0.04, 30, 5
CONDITIONS = [Condition(f"c{n}", Case(f"c{n}"), ()) for n in range(CASES)]
PLANNED = [Planned(item.id, item.id, REPEATS) for item in CONDITIONS]
NO_FIGURES = {
    "trials": {"valid": 0, "failed": 0},
    "success": {"estimate": None, "these_cases": None},
}


def one_run(seed, count, period, interleaved):
    """Whether any gate failed, and whether the table called any variant better."""
    rng, names = random.Random(seed), [f"v{n}" for n in range(count)]
    rates = {item.id: rng.betavariate(2.55, 0.45) for item in CONDITIONS}
    schedules = [Schedule(CONDITIONS, PLANNED, variant_seed(seed, name)) for name in names]
    apart = ((place, slot) for place, schedule in enumerate(schedules) for slot in schedule)
    records = [[] for _ in names]
    for time, (place, slot) in enumerate(in_turns(schedules, seed) if interleaved else apart):
        if time % period == 0:
            shift = rng.gauss(0, WOBBLE)
        failed = rng.random() >= rates[slot.condition.id] + shift
        record = outcome_record(slot.condition.id, failed, repeat=slot.repeat)
        record.execution["duration_s"] = rng.lognormvariate(-5 * shift, 0.5)
        record.execution["usage"] = {"cost": rng.lognormvariate(0, 0.5)}
        records[place].append(record)
    sources = {
        name: Source(
            name,
            "failrate",
            "wobble",
            own.__iter__,
            name,
            PLANNED,
            manifest={"variant": {"name": name, "names": names, "seed": seed}},
        )
        for name, own in zip(names, records, strict=True)
    }
    baseline, *others = sources.values()
    alarm = any(Request(each, baseline, None, 0.1)._gate().outcome == "fail" for each in others)
    rows = ranking(sources, dict.fromkeys(names, NO_FIGURES))
    return alarm, any(any(row["ahead_of"].values()) for row in rows)


def main(runs):
    print(f"{CASES} cases x {REPEATS} repeats, {runs:,} runs a setting\n")
    print('| Variants | Order | A new shift | False alarms | A wrong "better" |')
    print("|---|---|---|---|---|")
    for count in (2, 4):
        for order, when, period in (
            ("in turns", "for each run", count * CASES * REPEATS),
            ("in turns", "every 25 trials", 25),
            ("one after another", "for each variant", CASES * REPEATS),
        ):
            turns = order == "in turns"
            seeds = range(runs if turns else runs // 4)
            results = [one_run(seed, count, period, turns) for seed in seeds]
            alarms, better = (sum(column) / len(seeds) for column in zip(*results, strict=True))
            print(f"| {count} | {order} | {when} | {alarms:.1%} | {better:.1%} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
