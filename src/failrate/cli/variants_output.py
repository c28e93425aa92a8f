"""The terminal output of `run` for an experiment with variants, and its exit code."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

import click

from failrate.api.adjusting import Prepared
from failrate.api.ending import Status
from failrate.api.gate import worst_exit_code
from failrate.api.variants import VariantsEnding, VariantsLaunch
from failrate.cli.run_output import (
    ONE_SHARD,
    RunProgress,
    remeasure_advice,
    resume_advice,
    what_went_wrong,
)
from failrate.cli.shell import Exit, Output
from failrate.text import clip, inert, plural

if TYPE_CHECKING:
    from rich.console import Console

_NO_GATE = "No gate is set. To gate the others against one variant, name it: gate.baseline_variant"


def run_variants(output: Output, prepared: Prepared, allow_inconclusive: bool) -> int:
    """Run the trials, print the result, and give the exit code."""
    with VariantsLaunch(prepared, isolate_python=True) as launch:
        ending = launch.run(_show_progress(launch))
    output.emit(ending.report, lambda console: _print(console, launch, ending, output.full))
    if (name := ending.trouble) is None:
        return worst_exit_code(ending.report["gates"].values(), allow_inconclusive)
    worst, endings = ending.endings[name], ending.endings.values()
    code = Exit.INTERRUPTED if worst.status is Status.INTERRUPTED else Exit.NOT_MEASURED
    if worst.status is Status.ABORTED and any(each.saw_a_violation for each in endings):
        code = Exit.GATE_FAILED
    lines = [what_went_wrong(launch.launches[name], worst)]
    if worst.status in (Status.ABORTED, Status.TOO_MANY_INVALID):
        lines[0] = f"in the variant `{clip(name, 60)}`, {lines[0]}"
    if any(each.slots.remaining for each in endings):
        lines.append(resume_advice(launch.design, launch.options, launch.path, worst))
    lines += filter(None, map(remeasure_advice, endings))
    return output.fail(code, "\n".join(lines))


def _show_progress(launch: VariantsLaunch) -> RunProgress:
    schedules = [each.plan.schedule for each in launch.launches.values()]
    total, left = sum(each.total for each in schedules), sum(each.remaining for each in schedules)
    trials = f"{plural(left, 'trial')} of {len(schedules)} variants"
    what = f"Resuming: {trials} to go" if launch.first.plan.resumed else f"Running {trials}"
    at_once = launch.first.placement.concurrency
    click.echo(inert(f"{what}, {at_once} at a time, into {launch.path}"), err=True)
    return RunProgress(sys.stderr, total, total - left)


def _print(console: Console, launch: VariantsLaunch, ending: VariantsEnding, full: bool) -> None:
    from failrate.report.terminal.summary import View, print_summary

    print_summary(console, ending.report, View(str(launch.path), full=full))
    if not ending.report["gates"]:
        gate = launch.first.plan.gate
        console.print()
        if gate.is_set or gate.settings.get("baseline_variant") is not None:
            console.print(ONE_SHARD)
        else:
            console.print(_NO_GATE, style="dim", soft_wrap=True)
