"""`failrate run`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from failrate.cli.shell import RATE, Output, command, full_option, out_option
from failrate.cli.tuning import lasting_imports


def _by_case(context: click.Context, parameter: click.Parameter, values: tuple[str, ...]) -> Any:
    pairs = [value.rpartition("=") for value in values]
    if any(not case or not count.isdecimal() for case, _, count in pairs):
        raise click.BadParameter("write it as CASE=N, as in refund-large=300.")
    return {case: int(count) for case, _, count in pairs}


_COUNT = click.IntRange(min=1)
_AMOUNT = click.FloatRange(min=0, min_open=True)


@click.command()
@click.argument("spec", type=click.Path(path_type=Path), default="experiment.yaml")
@out_option
@click.option("--case", multiple=True, metavar="ID", help="Run only this case. Repeatable.")
@click.option("--tag", multiple=True, metavar="T", help="Run only cases with this tag. Repeatable.")
@click.option(
    "--set",
    multiple=True,
    metavar="PATH=VALUE",
    help="Override one key of the spec, as in system.chat.model=small. Repeatable.",
)
@click.option("--label", multiple=True, metavar="NAME=VALUE", help="Label the system. Repeatable.")
@click.option(
    "--trials", type=_COUNT, metavar="N", help="Trials of each case that doesn't set its own."
)
@click.option(
    "--trials-for",
    multiple=True,
    callback=_by_case,
    metavar="CASE=N",
    help="Trials of one case. Repeatable.",
)
@click.option("--concurrency", type=_COUNT, metavar="N", help="Trials at once.")
@click.option("--seed", type=int, metavar="N", help="The run's seed; drawn if none is given.")
@click.option(
    "--isolation",
    type=click.Choice(["process", "none"]),
    help="By default, process for a Python system and none for others.",
)
@click.option(
    "--capture",
    is_flag=True,
    help="See the system's model calls and tool calls, as `capture: true` does.",
)
@click.option(
    "--resume",
    is_flag=True,
    help="Continue the run in --out, or the latest under runs/. More --trials extend it.",
)
@click.option("--baseline", metavar="SOURCE", help="Gate against this earlier run.")
@click.option("--max-failure-rate", type=RATE, help="Gate against this limit: 0.01 or 1%.")
@click.option(
    "--margin",
    type=RATE,
    help="The drop from the baseline that a pass must rule out. [default: 10%]",
)
@click.option(
    "--reuse",
    is_flag=True,
    help="Answer each model request that equals the baseline's from the baseline's recording.",
)
@click.option("--early-stop", is_flag=True, help="Stop once the gate's outcome is settled.")
@click.option("--until-decided", is_flag=True, help="Run trials until the gate passes or fails.")
@click.option(
    "--max-trials",
    type=_COUNT,
    metavar="N",
    help="With --until-decided, the most trials of one case. By default, enough to decide.",
)
@click.option("--allow-inconclusive", is_flag=True, help="Exit 0, not 3, on an inconclusive gate.")
@click.option(
    "--max-cost", type=_AMOUNT, metavar="AMOUNT", help="Stop once the run has cost this much."
)
@click.option(
    "--max-tokens", type=_COUNT, metavar="N", help="Stop once the run has used this many tokens."
)
@click.option(
    "--max-time",
    metavar="TIME",
    help="Start no trial after this long: 90s, 15m, 2h.",
)
@click.option("--max-rate", type=_AMOUNT, metavar="N", help="At most this many requests a second.")
@click.option(
    "--shard", metavar="I/N", help="Run one of N parts, counted from 1. Needs a common seed."
)
@click.option("--dask", metavar="ADDRESS", help="Run the trials on this Dask scheduler's workers.")
@full_option
@command
def run(output: Output, spec: Path, allow_inconclusive: bool, **options: Any) -> int:
    """Run the experiment in SPEC (experiment.yaml by default)."""
    with lasting_imports():
        from failrate.api.adjusting import prepare
        from failrate.cli.run_output import run_and_print

    prepared = prepare(spec, options)
    if prepared.design is None:
        from failrate.cli.variants_output import run_variants

        return run_variants(output, prepared, allow_inconclusive)
    return run_and_print(output, prepared, options, allow_inconclusive)
