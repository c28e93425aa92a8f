"""`failrate calibrate`: compare a run's verdicts with labels."""

from __future__ import annotations

from pathlib import Path

import click

from failrate.cli.report_files import html_option, write_report_files
from failrate.cli.shell import FILE, Exit, Output, command
from failrate.cli.source_options import source_options
from failrate.errors import BadInput
from failrate.importers.options import ImportOptions


@click.command()
@click.argument("run")
@click.option(
    "--labels",
    metavar="F",
    type=FILE,
    required=True,
    help="The sheet from `export --what labels`, with pass or fail filled in.",
)
@html_option
@source_options
@command
def calibrate(
    output: Output, run: str, labels: Path, html: Path | None, options: ImportOptions
) -> int:
    """Compare a run's verdicts with labels, and correct its failure rate.

    If the labels can't tell the judge from chance, it prints the comparison, gives no corrected
    rate, and exits 2.
    """
    from failrate.analysis.judges.calibration import calibrate_source
    from failrate.api.labelling import read_labels
    from failrate.api.load import only_source, sources_of
    from failrate.report.terminal.judge import print_calibration

    if html and html.resolve() == labels.resolve():
        raise BadInput("--html would overwrite the labels.", "Choose another name.", file=html)
    source = only_source(sources_of(run, options))
    calibration = calibrate_source(source, read_labels(labels, source))
    output.emit(calibration, lambda console: print_calibration(console, calibration))
    if html:
        from failrate.report.html.pages import calibration_page

        write_report_files({"html": html}, [source], lambda: calibration_page(source, calibration))
    if calibration["refused"]:
        return output.fail(Exit.BAD_INPUT, f"refused: {calibration['refused']}.")
    return Exit.OK
