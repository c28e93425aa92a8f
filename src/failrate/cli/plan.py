"""`failrate plan`: how many trials a question needs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import click

from failrate.analysis.past_run import PastRun
from failrate.analysis.shapes.plan import PlanJson
from failrate.api import planning
from failrate.api.planning import past_run
from failrate.cli.shell import RATE, Output, command
from failrate.cli.source_options import source_options
from failrate.sources import ImportOptions
from failrate.stats.gate import DEFAULT_MARGIN

if TYPE_CHECKING:
    from rich.console import Console

_ANY_RUN = click.argument("paths", metavar="[RUN]...", nargs=-1)
_A_RUN = click.argument("paths", metavar="RUN...", nargs=-1, required=True)
_CONFIDENCE = click.option("--confidence", type=RATE, default=0.95, show_default=True)


@click.group()
def plan() -> None:
    """Work out how many trials a question needs.

    RUN is a past run, or any other source. Given one, a plan also estimates time and cost.
    """


@plan.command()
@_ANY_RUN
@click.option("--fault-rate", type=RATE, required=True, help="How often the fault shows.")
@click.option(
    "--miss", type=RATE, default=0.05, show_default=True, help="An acceptable chance to miss it."
)
@click.option(
    "--trials",
    type=click.IntRange(1, 10**12),
    metavar="N",
    help="Give the chance of a miss with this many trials.",
)
@source_options
@command
def detect(
    output: Output,
    paths: Sequence[str],
    fault_rate: float,
    miss: float,
    trials: int | None,
    options: ImportOptions,
) -> None:
    """The trials that catch an intermittent fault."""
    _emit(output, planning.plan_detect(fault_rate, miss, _past(paths, options), trials))


@plan.command()
@_ANY_RUN
@click.option("--max-failure-rate", type=RATE, required=True, help="The limit: 0.01 or 1%.")
@click.option(
    "--failures",
    type=click.IntRange(0, 10**6),
    default=0,
    metavar="N",
    help="Leave room for this many failures.",
)
@_CONFIDENCE
@source_options
@command
def prove(
    output: Output,
    paths: Sequence[str],
    max_failure_rate: float,
    failures: int,
    confidence: float,
    options: ImportOptions,
) -> None:
    """The trials that show a failure rate to be within a limit."""
    past = _past(paths, options)
    _emit(output, planning.plan_prove(max_failure_rate, confidence, failures, past))


@plan.command()
@_ANY_RUN
@click.option(
    "--half-width",
    type=RATE,
    default=0.05,
    show_default=True,
    help="How far the interval may reach on either side.",
)
@click.option("--rate", type=RATE, help="The rate that you expect.  [default: RUN's, or 50%]")
@_CONFIDENCE
@source_options
@command
def precision(
    output: Output,
    paths: Sequence[str],
    half_width: float,
    rate: float | None,
    confidence: float,
    options: ImportOptions,
) -> None:
    """The repeats, or the cases, that narrow an interval."""
    _emit(output, planning.plan_precision(half_width, rate, confidence, _past(paths, options)))


@plan.command()
@_ANY_RUN
@click.option("--rate", type=RATE, required=True, help="How often one vote passes.")
@click.option(
    "--votes",
    type=click.IntRange(1, 10**9),
    metavar="N",
    help="The number of votes.  [default: as many as --flip needs]",
)
@click.option(
    "--flip",
    type=RATE,
    default=0.01,
    show_default=True,
    help="How often the majority may go the unlikely way.",
)
@source_options
@command
def votes(
    output: Output,
    paths: Sequence[str],
    rate: float,
    votes: int | None,
    flip: float,
    options: ImportOptions,
) -> None:
    """What a majority of votes does to a wavering verdict."""
    _emit(output, planning.plan_votes(rate, votes, flip, _past(paths, options)))


@plan.command()
@_A_RUN
@click.option(
    "--threshold", "lowest", type=RATE, required=True, help="The lowest success rate accepted."
)
@click.option(
    "--repeats",
    type=click.IntRange(1, 10_000),
    default=1,
    show_default=True,
    metavar="N",
    help="Trials of each case in the run that it judges.",
)
@source_options
@command
def threshold(
    output: Output, paths: Sequence[str], lowest: float, repeats: int, options: ImportOptions
) -> None:
    """How often a raw threshold would reject this unchanged run."""
    _emit(output, planning.plan_threshold(past_run(paths, options), lowest, repeats))


# Every source has a `--threshold` for turning scores into passes. Here it has to give way.
next(param for param in threshold.params if param.name == "threshold").opts = ["--score-threshold"]


@plan.command()
@_A_RUN
@click.option("--drop", type=RATE, required=True, help="The fall in success to catch: 0.05 or 5%.")
@click.option(
    "--cases",
    type=click.IntRange(min=1),
    metavar="N",
    help="Only the best N cases fall, each by --drop.",
)
@click.option(
    "--power", type=RATE, default=0.8, show_default=True, help="How often it should be caught."
)
@click.option(
    "--margin", type=RATE, default=DEFAULT_MARGIN, show_default=True, help="The gate's margin."
)
@source_options
@command
def gate(
    output: Output,
    paths: Sequence[str],
    drop: float,
    cases: int | None,
    power: float,
    margin: float,
    options: ImportOptions,
) -> None:
    """The repeats with which the gate catches a drop on this suite."""
    _emit(output, planning.plan_gate(past_run(paths, options), drop, cases, power, margin))


def _past(paths: Sequence[str], options: ImportOptions) -> PastRun | None:
    return past_run(paths, options) if paths else None


def _emit(output: Output, answer: PlanJson) -> None:
    def render(console: Console) -> None:
        from failrate.report.terminal.plan import print_plan

        print_plan(console, answer)

    output.emit(answer, render)
