"""The answers of `failrate plan`, each with a sentence and, from a past run, time and cost."""

from __future__ import annotations

import math
from collections.abc import Sequence

from failrate.analysis.gate.finding import points
from failrate.analysis.past_run import PastRun
from failrate.analysis.shapes.plan import PlanFigures, PlanJson, Question
from failrate.api.load import only_source, sources_of
from failrate.errors import BadInput
from failrate.records import FORMAT
from failrate.sources import ImportOptions
from failrate.stats import planning
from failrate.text import percent, plural

_SMALLEST_RATE = 1e-9

# Simulated runs for each size that is tried: fewer for large suites, where each takes longer.
_MOST_RUNS, _FEWEST_RUNS, _CASES_SIMULATED = 500, 100, 50_000


def past_run(paths: Sequence[str], options: ImportOptions) -> PastRun:
    return PastRun(only_source(sources_of(paths, options)))


def plan_detect(
    fault_rate: float, miss: float, past: PastRun | None = None, trials: int | None = None
) -> PlanJson:
    """The trials that keep the chance of a miss down to `miss`, or the chance `trials` leave."""
    _above_zero(fault_rate, "--fault-rate", "A fault that never shows can't be found.")
    _inside(miss, "--miss")
    trials = trials or planning.trials_to_detect(fault_rate, miss)
    chance = planning.miss_chance(fault_rate, trials)
    sentence = (
        f"Run {plural(trials, 'trial')} of a case, and fail on any failure. A fault that shows "
        f"in {percent(fault_rate)} of trials is then missed {percent(chance)} of the time."
    )
    figures: PlanFigures = {
        "trials": trials,
        "fault_rate": fault_rate,
        "miss": miss,
        "miss_chance": chance,
    }
    return _plan("detect", sentence, figures, past, trials)


def plan_prove(
    limit: float, confidence: float, failures: int, past: PastRun | None = None
) -> PlanJson:
    _above_zero(limit, "--max-failure-rate", "No number of trials can show a rate of 0.")
    _inside(confidence, "--confidence")
    trials = planning.trials_to_prove(limit, 1 - confidence, failures)
    allowed = f"at most {plural(failures, 'failure')}" if failures else "no failure"
    sentence = (
        f"Run {plural(trials, 'trial')}. With {allowed}, that shows a failure rate of at most "
        f"{percent(limit)}, with {percent(confidence)} confidence."
    )
    repeats = math.ceil(trials / len(past.rates)) if past else trials
    if repeats != trials:
        sentence += f" For this suite as a whole, that is {plural(repeats, 'repeat')} of each case."
    figures: PlanFigures = {"trials": trials, "repeats": repeats, "max_failure_rate": limit}
    figures |= {"confidence": confidence, "failures": failures}
    return _plan("prove", sentence, figures, past, repeats)


def plan_precision(
    half_width: float, rate: float | None, confidence: float, past: PastRun | None = None
) -> PlanJson:
    """Without a rate or a past run it plans for 50%, which needs the most trials."""
    _inside(half_width, "--half-width")
    _inside(confidence, "--confidence")
    rates = past.rates if past and rate is None else [0.5 if rate is None else rate]
    repeats = planning.repeats_for_precision(rates, half_width, 1 - confidence)
    if repeats is None:
        raise BadInput("no practical run is that precise.", "Give a larger --half-width.")
    within = f"to within {points(half_width)}, with {percent(confidence)} confidence"
    cases = None
    if len(rates) == 1:
        sentence = (
            f"Run {plural(repeats, 'trial')} to know a rate near {percent(rates[0])} {within}."
        )
    else:
        cases = planning.cases_for_precision(rates, half_width, 1 - confidence)
        sentence = (
            f"Run {plural(repeats, 'repeat')} of each case to know the rate on these "
            f"{len(rates):,} cases {within}. To know it as well for similar cases takes about "
            f"{cases:,} cases, and repeats don't help."
        )
    figures: PlanFigures = {
        "trials": repeats * len(rates),
        "repeats": repeats,
        "similar_cases": cases,
    }
    figures |= {"half_width": half_width, "confidence": confidence}
    return _plan("precision", sentence, figures, past, repeats)


def plan_votes(
    rate: float, votes: int | None, flip: float, past: PastRun | None = None
) -> PlanJson:
    """What a majority of `votes` does; without `votes`, how many keep flips down to `flip`."""
    _inside(flip, "--flip")
    needed = planning.votes_to_settle(rate, flip)
    votes = votes or needed or 5
    chance = planning.majority_passes(rate, votes)
    sentence = (
        f"If each vote passes {percent(rate)} of the time, a majority of {votes:,} passes "
        f"{percent(chance)} of the time. "
    )
    if needed is None:
        sentence += "No number of votes settles a verdict this even: make the check clearer."
    else:
        sentence += (
            f"It takes {plural(needed, 'vote')} for the majority to go the unlikely way at most "
            f"{percent(flip)} of the time."
        )
    figures: PlanFigures = {"votes": votes, "rate": rate, "pass_probability": chance}
    figures |= {"flip": flip, "votes_needed": needed}
    estimate = past.estimate_judging(votes) if past else None
    if past and estimate is None:
        sentence += " The past run has no judge's votes, so their cost is unknown."
    return {**_plan("votes", sentence, figures, None, votes), "estimate": estimate}


def plan_threshold(past: PastRun, threshold: float, repeats: int) -> PlanJson:
    versions = planning.possible_rates(past.rates, past.repeats) if past.is_short else [past.rates]
    rejected, safe = planning.threshold_risks(versions, threshold, repeats)
    mean = math.fsum(past.seen_rates) / len(past.rates)
    sentence = (
        f"With nothing changed, a threshold of {percent(threshold)} rejects {percent(rejected)} "
        f"of runs of {plural(repeats, 'repeat')}, since the score varies around {percent(mean)}. "
        f"The highest threshold that rejects at most 5% of them is {percent(safe)}."
    )
    if not past.is_short and past.repeats < 5 * repeats:
        sentence += " That takes the past run's score as exact, so leave some room below it."
    figures: PlanFigures = {
        "false_rejection_rate": rejected,
        "threshold": threshold,
        "success": mean,
    }
    figures |= {"safe_threshold": safe, "repeats": repeats, "trials": repeats * len(past.rates)}
    return _plan("threshold", sentence, figures, past, repeats)


def plan_gate(
    past: PastRun, drop: float, cases: int | None, power: float, margin: float
) -> PlanJson:
    """The repeats on each side with which the gate catches a drop, by simulating the gate."""
    _above_zero(drop, "--drop", "Give the fall in success that the gate should catch.")
    _inside(power, "--power")
    _refuse_impossible(past.seen_rates, drop, cases)
    before = past.rates
    if past.is_short and math.fsum(before) > len(before) / 2:
        # Plan for its lower quartile, since a drop shows more easily in a run that was lucky.
        versions = planning.possible_rates(before, past.repeats)
        before = versions[len(versions) // 4]
    after = planning.lowered(before, drop, cases)
    runs = max(_FEWEST_RUNS, min(_MOST_RUNS, _CASES_SIMULATED // len(before)))
    found = planning.repeats_to_catch(before, after, power, runs)
    if found is None:
        raise BadInput(
            f"not even {planning.MOST_GATE_REPEATS:,} repeats would catch so small a drop.",
            "Plan for a larger --drop, or add cases.",
        )
    repeats, caught = found
    unchanged = planning.outcome_chances(before, before, repeats, margin, runs)
    where = "the suite's success" if cases is None else f"each of {plural(cases, 'case')}"
    sentence = (
        f"Run {plural(repeats, 'repeat')} of each case, for the baseline and for the candidate. "
        f"The gate then catches a drop of {points(drop)} in {where} {_about(caught)} of the time. "
        f"An unchanged system passes {_about(unchanged['pass'])} "
        f"of the time, and is inconclusive {unchanged['inconclusive']:.0%}."
    )
    figures: PlanFigures = {
        "repeats": repeats,
        "trials": repeats * len(before),
        "drop": drop,
        "cases": cases,
    }
    figures |= {"power": caught, "margin": margin, "simulated_runs": runs}
    return _plan("gate", sentence, {**figures, "unchanged": unchanged}, past, repeats)


def _refuse_impossible(rates: Sequence[float], drop: float, cases: int | None) -> None:
    best = sorted(rates, reverse=True)
    if cases is not None and cases > len(rates):
        raise BadInput(f"--cases is {cases}, and the run has {plural(len(rates), 'case')}.")
    room = math.fsum(rates) / len(rates) if cases is None else best[cases - 1]
    if drop > room + 1e-9:
        raise BadInput(
            f"a success rate of {percent(room)} can't fall by {points(drop)}.",
            "Give a smaller --drop.",
        )


def _about(share: float) -> str:
    """A share of simulated runs, which can't show that something always happens."""
    return "over 99%" if share > 0.99 else f"about {share:.0%}"


def _plan(
    question: Question, sentence: str, figures: PlanFigures, past: PastRun | None, repeats: int
) -> PlanJson:
    estimate = past.estimate(repeats * past.conditions) if past else None
    if past and past.is_short and question in ("precision", "threshold", "gate"):
        sentence += (
            f" With as few as {plural(past.repeats, 'repeat')}, the past run hides flaky cases and "
            "its own luck, and this allows for both. A run of 5 repeats or more may ask for less."
        )
    return {
        "format": FORMAT,
        "question": question,
        "sentence": sentence,
        **figures,
        "estimate": estimate,
    }


def _above_zero(rate: float, flag: str, remedy: str) -> None:
    if rate < _SMALLEST_RATE:
        raise BadInput(f"{flag} must be above 0, and at least {_SMALLEST_RATE:g}.", remedy)


def _inside(rate: float, flag: str) -> None:
    if not 0 < rate < 1 or 1 - rate == 1:
        raise BadInput(f"{flag} must be above 0 and below 1.", "Write it as 0.05 or 5%.")
