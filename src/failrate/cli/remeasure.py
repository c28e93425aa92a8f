"""`failrate remeasure`: apply checks to a run's stored evidence."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Any

import click

from failrate.cli.report_files import html_option, write_report_files
from failrate.cli.shell import RATE, Exit, Output, command

_MOST_REPEATS = 10_000
_MOST_AT_ONCE = 4096


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.option(
    "--spec",
    metavar="F",
    type=click.Path(path_type=Path),
    help="Take the checks from this spec, not as the run stored them.",
)
@click.option(
    "--repeats",
    metavar="N",
    type=click.IntRange(1, _MOST_REPEATS),
    help="Judge each output N times, to measure the judge's noise.",
)
@click.option("--name", metavar="NAME", help="What to call the measurement; m1, m2... by default.")
@click.option("--resume", is_flag=True, help="Continue the named measurement, or the latest.")
@click.option(
    "--threshold",
    metavar="SCORE",
    type=RATE,
    help="Say how often the judge's noise alone would put the success rate below this.",
)
@click.option(
    "--seed",
    metavar="N",
    type=click.IntRange(0, 2**63 - 1),
    help="What the judges' seeds derive from; drawn if none is given.",
)
@click.option(
    "--concurrency", metavar="N", type=click.IntRange(1, _MOST_AT_ONCE), help="Trials at once."
)
@html_option
@command
def remeasure(output: Output, run: Path, html: Path | None, **options: Any) -> int:
    """Apply checks again to a run's stored evidence, without running the system.

    The verdicts go under RUN/measurements/, and the records stay as they are. Other commands
    use them when given --measurement NAME.
    """
    from failrate.api.remeasuring import Remeasurement, RemeasureOptions
    from failrate.report.terminal.judge import print_study
    from failrate.report.terminal.progress import Progress

    work = Remeasurement(run, RemeasureOptions(**options))
    progress = Progress(sys.stderr, sum(1 for _ in work.jobs()))
    try:
        study = work.run(progress)
    finally:
        progress.close()
    if study is None:
        raise KeyboardInterrupt
    output.emit(study, lambda console: print_study(console, study))
    if html:
        from failrate.report.html.pages import judge_page

        write_report_files({"html": html}, [work.source], lambda: judge_page(work.source, study))
    if work.interrupted:
        return output.fail(Exit.INTERRUPTED, "interrupted.")
    if work.too_broken(study):
        return output.fail(
            Exit.NOT_MEASURED, "more judgings broke than `trial.max_invalid` allows."
        )
    return Exit.OK
