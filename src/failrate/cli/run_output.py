"""The terminal output of `run` and `demo`, and the exit code for each way that a run can end."""

from __future__ import annotations

import contextlib
import os
import shlex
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
from failrate.text import inert, percent, plural

if TYPE_CHECKING:
    from rich.console import Console

_NO_GATE = "No gate is set. To pass or fail the run, add: --max-failure-rate 5%"


def run_and_print(
    output: Output,
    spec: Path | Prepared,
    options: dict[str, Any],
    allow_inconclusive: bool = False,
) -> int:
    with Launch(spec, options, isolate_python=True) as launch:
        ending = launch.run(show_progress(launch))
    output.emit(ending.to_dict(), lambda console: _print(console, launch, ending))
    if not ending.measured:
        code = Exit.INTERRUPTED if ending.status is Status.INTERRUPTED else Exit.NOT_MEASURED
        if ending.status is Status.ABORTED and ending.saw_a_violation:
            code = Exit.GATE_FAILED
        message = f"{what_went_wrong(launch, ending)}\n{_how_to_continue(launch, ending)}"
        return output.fail(code, message.rstrip())
    if ending.decision is None:
        return Exit.OK
    from failrate.api.gate import exit_code

    return exit_code(ending.decision, allow_inconclusive)


class RunProgress(Progress):
    def close(self) -> None:
        super().close()
        tune_for_analysis()


def show_progress(launch: Launch, forecast: Iterable[str] = ()) -> Watcher:
    """Say what is about to run, and start the progress line."""
    total, remaining = launch.plan.schedule.total, launch.plan.schedule.remaining
    trials = plural(remaining, "trial")
    what = f"Resuming: {trials} to go" if launch.plan.resumed else f"Running {trials}"
    if open_ended := launch.plan.gate.until_decided:
        from failrate.api.forecast import before_run

        forecast = before_run(launch)
        what = f"{'Resuming' if launch.plan.resumed else 'Running'} until the gate is decided"
    for line in (
        *forecast,
        f"{what}, {launch.placement.concurrency} at a time, into {launch.path}",
    ):
        click.echo(inert(line), err=True)
    return RunProgress(sys.stderr, total, total - remaining, open_ended=open_ended)


def _print(console: Console, launch: Launch, ending: Ending) -> None:
    from failrate.report.terminal.summary import print_summary

    print_summary(console, ending.to_dict(), str(launch.path))
    if (trial := first_to_explain(ending.source)) is not None:
        from failrate.report.terminal.replay import print_next_steps

        print_next_steps(console, str(launch.path), trial)
    console.print()
    if ending.decision is not None:
        from failrate.report.terminal.gate import print_decision

        print_decision(console, ending.decision, ending.summary)
    elif launch.plan.gate.is_set:
        console.print(
            "One shard is never gated alone. Give `failrate gate` all the shards' folders."
        )
    else:
        console.print(_NO_GATE, style="dim", soft_wrap=True)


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
        f"{invalid:,} of {plural(tried, 'slot')} hold no valid trial, which is over "
        f"trial.max_invalid ({percent(launch.design.max_invalid)}).\n"
        f"See why with: failrate show {shlex.quote(str(launch.path))} --invalid"
    )


def _how_to_continue(launch: Launch, ending: Ending) -> str:
    lines = [remeasure_advice(ending)]
    checks = (check for condition in launch.design.conditions for check in condition.checks)
    if lines[0] and any(check.kind == "command" for check in checks):
        lines.append("If it was a `command` check that broke, start a new run instead.")
    if ending.slots.remaining:
        lines.insert(0, resume_advice(launch.design, launch.options, launch.path, ending))
    return "\n".join(lines)


def resume_advice(design: Design, options: RunOptions, folder: Path, ending: Ending) -> str:
    words = ["run", relative(design.spec_path or ""), "--out", str(folder), "--resume"]
    budgets = () if ending.status is Status.LIMIT_REACHED else ("max_cost", "max_tokens")
    for name in ("concurrency", "isolation", "max_rate", "dask", *budgets):
        if (value := getattr(options, name)) is not None:
            words += [f"--{name.replace('_', '-')}", str(value)]
    return f"Continue it with: failrate {shlex.join(words)}"


def remeasure_advice(ending: Ending) -> str:
    """Empty unless some stored result couldn't be measured."""
    if not (stored := ending.slots.unmeasured):
        return ""
    return (
        f"To measure {plural(stored, 'stored result')} again, without running the system: "
        f"failrate remeasure {shlex.quote(ending.source.path)}"
    )


def relative(path: str) -> str:
    with contextlib.suppress(ValueError):
        return min(os.path.relpath(path), path, key=len)
    return path
