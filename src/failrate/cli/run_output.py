"""Run an experiment in the terminal: progress, the summary, the gate and the exit code."""

from __future__ import annotations

import contextlib
import os
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from failrate.api.launch import Launch
from failrate.api.run import conclude, prepare
from failrate.cli.shell import Exit, Output
from failrate.cli.tuning import tune_for_analysis
from failrate.jsondata import JsonObject
from failrate.report.terminal.progress import Progress
from failrate.runner.blocking import run_blocking
from failrate.runner.engine import Ending
from failrate.runner.slots import Fill
from failrate.text import inert, percent, plural

if TYPE_CHECKING:
    from rich.console import Console

_NO_GATE = "No gate is set. To pass or fail the run, add: --max-failure-rate 5%"


def run_and_print(
    output: Output,
    spec: Path,
    options: dict[str, Any],
    allow_inconclusive: bool = False,
) -> int:
    with contextlib.closing(prepare(spec, isolate_python=True, **options)) as launch:
        ending = run_with_progress(launch)
        tune_for_analysis()
        _, summary = conclude(launch)
    output.emit(summary, lambda console: _print(console, summary, launch))
    if trouble := _trouble(launch, ending, summary):
        code = Exit.INTERRUPTED if ending.how == "interrupted" else Exit.NOT_MEASURED
        return output.fail(code, trouble.rstrip())
    if "gate" not in summary:
        return Exit.OK
    from failrate.api.gate import exit_code

    return exit_code(summary["gate"], allow_inconclusive)


def run_with_progress(launch: Launch) -> Ending:
    schedule = launch.schedule
    remaining = schedule.remaining
    trials = plural(remaining, "trial")
    what = f"Resuming: {trials} to go" if launch.resumed else f"Running {trials}"
    click.echo(
        inert(f"{what}, {launch.placement.concurrency} at a time, into {launch.path}"), err=True
    )
    progress = Progress(sys.stderr, schedule.total, schedule.total - remaining)
    with contextlib.closing(progress):
        return run_blocking(launch.run(progress), launch.interrupt)


def _print(console: Console, summary: JsonObject, launch: Launch) -> None:
    from failrate.report.terminal.summary import print_summary

    print_summary(console, summary, str(launch.path))
    console.print()
    if "gate" in summary:
        from failrate.report.terminal.gate import print_decision

        print_decision(console, summary["gate"])
    elif launch.gate.is_set:
        console.print(
            "One shard is never gated alone. Give `failrate gate` all the shards' folders."
        )
    else:
        console.print(_NO_GATE, style="dim", soft_wrap=True)


def _trouble(launch: Launch, ending: Ending, summary: JsonObject) -> str | None:
    """Why the run can't count as measured. A gate that failed on valid trials stands anyway."""
    resume = _how_to_continue(launch)
    if ending.error is not None:
        return f"the run was aborted: {ending.error}\n{resume}"
    if ending.how == "interrupted":
        return f"the run was interrupted. Every finished trial is kept.\n{resume}"
    if summary.get("gate", {}).get("outcome") == "fail":
        return None
    if ending.how == "limit":
        return f"the run stopped before its end: {ending.reason}.\n{resume}"
    unmeasured = launch.schedule.count(Fill.INVALID, Fill.UNMEASURED)
    slots = unmeasured + launch.schedule.count(Fill.VALID)
    if unmeasured > launch.design.max_invalid * slots + 1e-9:
        return (
            f"{unmeasured:,} of {plural(slots, 'slot')} hold no valid trial, which is over "
            f"trial.max_invalid ({percent(launch.design.max_invalid)}).\n"
            f"See why with: failrate show {shlex.quote(str(launch.path))} --invalid\n{resume}"
        )
    return None


def _how_to_continue(launch: Launch) -> str:
    folder, lines = str(launch.path), []
    if launch.schedule.remaining:
        words = ["run", _relative(launch.design.spec_path or ""), "--out", folder, "--resume"]
        limited = launch.ending is not None and launch.ending.how == "limit"
        budgets = () if limited else ("max_cost", "max_tokens")
        for name in ("concurrency", "isolation", "max_rate", "dask", *budgets):
            if (value := getattr(launch.options, name)) is not None:
                words += [f"--{name.replace('_', '-')}", str(value)]
        lines.append(f"Continue it with: failrate {shlex.join(words)}")
    if stored := launch.schedule.count(Fill.UNMEASURED):
        lines.append(
            f"To measure {plural(stored, 'stored result')} again, without running the system: "
            f"failrate remeasure {shlex.quote(folder)}"
        )
    return "\n".join(lines)


def _relative(path: str) -> str:
    with contextlib.suppress(ValueError):
        return min(os.path.relpath(path), path, key=len)
    return path
