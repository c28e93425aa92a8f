"""`failrate explain`: find the model call that decided a failure."""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from failrate.cli.replay import run_argument, spec_option, trial_option
from failrate.cli.report_files import write_files
from failrate.cli.shell import FILE, Exit, Output, command
from failrate.text import inert, plural

if TYPE_CHECKING:
    from rich.console import Console

_COUNT = click.IntRange(min=1)
_AMOUNT = click.FloatRange(min=0, min_open=True)


@click.command()
@run_argument
@trial_option
@spec_option
@click.option(
    "--max-trials",
    type=_COUNT,
    metavar="N",
    default=80,
    show_default=True,
    help="At most this many.",
)
@click.option("--max-cost", type=_AMOUNT, metavar="AMOUNT", help="Stop once it has cost this much.")
@click.option("--max-tokens", type=_COUNT, metavar="N", help="Stop after this many live tokens.")
@click.option("--max-time", metavar="TIME", help="Start no trial after this long: 90s, 15m, 2h.")
@click.option("--max-rate", type=_AMOUNT, metavar="N", help="At most this many requests a second.")
@click.option("--concurrency", type=_COUNT, metavar="N", help="Confirming trials at once.")
@click.option("--seed", type=int, metavar="N", help="For the live calls' seeds; drawn by default.")
@click.option("--html", metavar="F", type=FILE, help="The page's file; by default a temporary one.")
@command
def explain(
    output: Output, run: Path, trial: int, spec: Path | None, html: Path | None, **options: Any
) -> int:
    """Find the model call that decided a failed trial of RUN.

    It replays the trial up to a step and lets the model go on, many times, to see where the
    failure rate jumps. Those are live calls, and it says first what they are likely to cost.
    Exits 0 with a step, and 3 with none.
    """
    from failrate.api.explain import Explainer
    from failrate.report.html.explanation import render_explanation
    from failrate.report.words.replay import forecast_lines

    explainer = Explainer(run, trial, spec, options)
    steps = plural(explainer.steps, "model call")
    for line in (
        f"Trial {explainer.stored.number} made {steps}. Looking for the one that decided it.",
        *forecast_lines(explainer.forecast, explainer.currency),
    ):
        click.echo(inert(line), err=True)
    if counting := sys.stderr.isatty():
        explainer.on_trial = lambda n: click.echo(f"\r{plural(n, 'trial')} run", err=True, nl=False)
    try:
        found = explainer.run()
    finally:
        click.echo("\r\033[K" if counting else "", err=True)
    if html is None and not output.as_json and len(found["rates"]) > 1:
        html = Path(tempfile.mkdtemp(prefix="failrate-page-"), f"trial-{found['trial']}.html")
    written: list[Path] = []

    def render(console: Console) -> None:
        from failrate.report.terminal.replay import print_explanation

        print_explanation(console, found, written)

    try:
        page = {"html": lambda: render_explanation(found)}
        written += write_files({"html": html}, page, [explainer.stored.source])
    finally:  # What was paid for is shown, even if the page can't be written.
        output.emit(found, render)
    return Exit.OK if found["step"] else Exit.INCONCLUSIVE
