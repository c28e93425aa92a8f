"""The terminal output of `run` and `demo`, and the exit code for each way that a run can end."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from failrate.api.adjusting import Prepared
from failrate.api.browsing import first_to_explain
from failrate.api.ending import Ending, Status
from failrate.api.launch import Launch, Watcher
from failrate.api.options import RunOptions
from failrate.cli.shell import Exit, Output
from failrate.cli.tuning import tune_for_analysis
from failrate.experiment.parts import Design
from failrate.report.terminal.progress import Progress
from failrate.store.folder import REPORT
from failrate.text import as_argument, command_line, inert, percent, plural

if TYPE_CHECKING:
    from rich.console import Console

ONE_SHARD = "One shard is never gated alone. Give `failrate gate` all the shards' folders."


def run_and_print(
    output: Output,
    spec: Path | Prepared,
    options: dict[str, Any],
    allow_inconclusive: bool = False,
) -> int:
    with Launch(spec, options, isolate_python=True) as launch:
        opening = opening_lines(launch)
        ending = launch.run(show_progress(launch, opening))
    trouble = "" if ending.measured else _trouble(launch, ending)
    others = [*opening, *f"failrate: {trouble}".splitlines() * bool(trouble)]
    output.emit(ending.to_dict(), lambda console: _print(console, launch, ending, output, others))
    if not ending.measured:
        code = Exit.INTERRUPTED if ending.status is Status.INTERRUPTED else Exit.NOT_MEASURED
        if ending.status is Status.ABORTED and ending.saw_a_violation:
            code = Exit.GATE_FAILED
        return output.fail(code, trouble)
    if ending.decision is None:
        return Exit.OK
    from failrate.api.gate import exit_code

    return exit_code(ending.decision, allow_inconclusive)


class RunProgress(Progress):
    def close(self) -> None:
        super().close()
        tune_for_analysis()


def opening_lines(launch: Launch) -> list[str]:
    """What is about to run."""
    trials = plural(launch.plan.schedule.remaining, "trial")
    what = f"Resuming: {trials} to go" if launch.plan.resumed else f"Running {trials}"
    forecast = []
    if launch.plan.gate.until_decided:
        from failrate.api.forecast import before_run

        forecast = list(before_run(launch))
        what = f"{'Resuming' if launch.plan.resumed else 'Running'} until the gate is decided"
    return [*forecast, f"{what}, {launch.placement.concurrency} at a time, into {launch.path}"]


def show_progress(launch: Launch, opening: Iterable[str]) -> Watcher:
    """Print the opening lines, and start the progress line."""
    for line in opening:
        click.echo(inert(line), err=True)
    total, remaining = launch.plan.schedule.total, launch.plan.schedule.remaining
    open_ended = launch.plan.gate.until_decided
    return RunProgress(sys.stderr, total, total - remaining, open_ended=open_ended)


def _print(
    console: Console, launch: Launch, ending: Ending, output: Output, others: list[str]
) -> None:
    from failrate.analysis.shapes.summary import blocks_of
    from failrate.report.terminal.summary import View, print_summary

    is_shard = launch.plan.gate.is_set and ending.decision is None
    page = launch.path / REPORT
    failed = any(block["trials"]["failed"] for block in blocks_of(ending.summary).values())
    view = View(
        str(launch.path),
        full=output.full,
        decision=ending.decision,
        suggest_gate=ending.measured and not launch.plan.gate.is_set,
        to_explain=first_to_explain(ending.source) if failed else None,
        page=str(page) if page.exists() else None,
        other_lines=[*others, *[ONE_SHARD] * is_shard],
    )
    print_summary(console, ending.summary, view)
    if is_shard:
        console.print(ONE_SHARD)


def what_went_wrong(launch: Launch, ending: Ending) -> str:
    match ending.status:
        case Status.ABORTED:
            return f"the run was aborted: {ending.error}"
        case Status.INTERRUPTED:
            return "the run was interrupted. Every finished trial is kept."
        case Status.LIMIT_REACHED:
            return f"the run stopped before its end: {ending.reason}."
    invalid, tried = ending.slots.invalid, ending.slots.invalid + ending.slots.valid
    return (
        f"{invalid:,} of {plural(tried, 'trial')} couldn't be measured, and `trial.max_invalid` "
        f"allows {percent(launch.design.max_invalid)}.\n"
        f"See why with: {command_line('show', as_argument(launch.path), '--invalid')}"
    )


def _trouble(launch: Launch, ending: Ending) -> str:
    """Why the run wasn't measured, and how to continue."""
    lines = [remeasure_advice(ending)]
    checks = (check for condition in launch.design.conditions for check in condition.checks)
    if lines[0] and any(check.kind == "command" for check in checks):
        lines.append("If it was a `command` check that broke, start a new run instead.")
    if ending.slots.remaining:
        lines.insert(0, resume_advice(launch.design, launch.options, launch.path, ending))
    return "\n".join(filter(None, [what_went_wrong(launch, ending), *lines]))


def resume_advice(design: Design, options: RunOptions, folder: Path, ending: Ending) -> str:
    words = ["run", relative(design.spec_path or ""), "--out", str(folder), "--resume"]
    budgets = () if ending.status is Status.LIMIT_REACHED else ("max_cost", "max_tokens")
    for name in ("concurrency", "isolation", "max_rate", "dask", *budgets):
        if (value := getattr(options, name)) is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return f"Continue it with: {command_line(*words)}"


def remeasure_advice(ending: Ending) -> str:
    """Empty unless some stored result couldn't be measured."""
    if not (stored := ending.slots.unmeasured):
        return ""
    return (
        f"To measure {plural(stored, 'stored result')} again, without running the system: "
        f"{command_line('remeasure', as_argument(ending.source.path))}"
    )


def relative(path: str) -> str:
    with contextlib.suppress(ValueError):
        return as_argument(min(os.path.relpath(path), path, key=len))
    return path
