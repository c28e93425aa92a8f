"""What a baseline or a run until decided can detect and will cost, said before it starts."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator

from failrate.analysis.gate.counts import GateCounts
from failrate.analysis.gate.finding import points
from failrate.analysis.past_run import PastRun
from failrate.api.baselining import BaselineLaunch
from failrate.api.launch import Launch
from failrate.errors import BadInput
from failrate.records import Source
from failrate.report.words.release import money
from failrate.stats import sizing
from failrate.stats.planning import trials_to_prove
from failrate.stats.scores import Count
from failrate.store import folder as store
from failrate.text import duration, listing, percent, plural
from failrate.usage import total_tokens


def before_baseline(launch: BaselineLaunch) -> Iterator[str]:
    trials = launch.plan.schedule.remaining
    needed = sizing.baseline_repeats(launch.deciding, launch.margin)
    if launch.repeats >= needed:
        yield f"With this baseline, a gate can detect {_regressions(launch.margin)}."
    else:
        yield (
            f"With {plural(launch.repeats, 'repeat')}, later gates may be inconclusive. Without "
            f"--trials it runs {needed:,}, enough to detect {_regressions(launch.margin)}."
        )
    cost = _cost(launch, trials) or ". Their cost is unknown so far; --max-cost sets a limit"
    yield f"It takes {plural(trials, 'trial')}, once{cost}."


def after_baseline(launch: BaselineLaunch, source: Source) -> Iterator[str]:
    most = sizing.most_repeats_for_margin(launch.deciding, launch.margin)
    yield from _against(launch, source, launch.margin, most, "A gated run")


def before_run(launch: Launch) -> Iterator[str]:
    gate, schedule = launch.plan.gate, launch.plan.schedule
    if gate.baseline is not None:
        most = max(item["trials"] for item in launch.plan.manifest["conditions"])
        yield from _against(launch, gate.baseline, gate.margin, most, "This run")
    if (limit := gate.max_failure_rate) and limit < 1:
        fewest = trials_to_prove(limit, sizing.USUAL_LIMIT_LEVEL, 0)
        yield (
            f"Showing a failure rate within {percent(limit)} takes about {plural(fewest, 'trial')} "
            f"if none fails{_cost(launch, fewest)}. A rate near the limit may not be decided."
        )
    most = schedule.remaining
    yield f"At most, it runs {plural(most, 'trial')}{_cost(launch, most)}."


def _against(
    launch: Launch, baseline: Source, margin: float, most: int, subject: str
) -> Iterator[str]:
    run = GateCounts(baseline)
    before: list[Count] = [(item.passed, item.valid) for item in run.deciding() if item.valid]
    if not before:
        return
    if sizing.can_decide(before, margin, most):
        trials = sizing.usual_repeats(before, margin, most) * len(before)
        yield (
            f"{subject} can detect {_regressions(margin)}. If nothing has changed, it takes about "
            f"{plural(trials, 'trial')}{_cost(launch, trials, baseline)}."
        )
        return
    remedy = "Raise --max-trials"
    if not sizing.can_decide(before, margin, sizing.most_repeats_for_margin(len(before), margin)):
        remedy = "Make a larger baseline with `failrate baseline`"
    drop = points(sizing.smallest_decided_drop(before, most))
    yield (
        f"{subject} is sure to detect only a drop of about {drop}, which is over the margin of "
        f"{points(margin)}, so it may end inconclusive. {remedy}."
    )


def _regressions(margin: float) -> str:
    return f"a drop of {points(margin)} in success, or one case that breaks"


def _cost(launch: Launch, trials: int, known: Source | None = None) -> str:
    """What so many trials take, going by a run of this experiment, as a phrase to append."""
    latest = store.latest_run_path(launch.design.experiment_id)
    with contextlib.suppress(BadInput):
        if known is None or known.counts_only:
            known = _past_run(launch) or (store.open_run(latest) if latest else known)
        if known is not None:
            estimate = PastRun(known).estimate(trials)
            seconds = (estimate["seconds"] or 0) * estimate["concurrency"]
            seconds /= min(launch.placement.concurrency, max(trials, 1))
            tokens = round(total_tokens(estimate))
            needs = [duration(max(1, round(seconds)))] * (estimate["seconds"] is not None)
            needs += [plural(tokens, "token")] * bool(tokens)
            if (cost := estimate["cost"]) is not None:
                needs.append(money(cost, estimate["currency"]))
            return f" (about {listing(needs)})" if needs else ""
    return ""


def _past_run(launch: Launch) -> Source | None:
    """The run that is being resumed, or the baseline if it has whole records."""
    baseline = launch.plan.gate.baseline
    if launch.plan.resumed:
        return store.open_run(launch.path)
    return None if baseline is None or baseline.counts_only else baseline
