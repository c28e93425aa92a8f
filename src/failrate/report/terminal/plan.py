"""A plan, for the terminal."""

from __future__ import annotations

from rich.console import Console

from failrate.analysis.shapes.plan import PlanJson, RunEstimate
from failrate.report.terminal.layout import print_hanging
from failrate.report.words.release import money
from failrate.text import duration, listing, plural
from failrate.usage import total_tokens


def print_plan(console: Console, plan: PlanJson) -> None:
    print_hanging(console, "", plan["sentence"])
    if estimate := plan["estimate"]:
        print_hanging(console, "", _estimate(estimate))


def _estimate(estimate: RunEstimate) -> str:
    needs = []
    if estimate["seconds"] is not None:
        needs.append(f"{duration(estimate['seconds'])} at concurrency {estimate['concurrency']}")
    if tokens := round(total_tokens(estimate)):
        needs.append(plural(tokens, "token"))
    if (cost := estimate["cost"]) is not None:
        needs.append(money(cost, estimate["currency"]))
    run = f"A run of the whole suite at that size is {plural(estimate['trials'], 'trial')}"
    if "judge_calls" in estimate:
        outputs, calls = plural(estimate["trials"], "output"), estimate["judge_calls"]
        run = f"Judging the run's {outputs} that way is {plural(calls, 'judge call')}"
    if not needs:
        return f"{run}. The past run recorded neither time nor cost."
    unknown = "" if cost is not None else " The past run recorded no cost."
    return f"{run}, and takes about {listing(needs)}.{unknown}"
