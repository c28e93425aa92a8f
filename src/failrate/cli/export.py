"""`failrate export`: take trials, cases, a baseline or a labelling sheet out of any source."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from failrate.api.exporting import ExportJson, export_to
from failrate.api.load import sources_of
from failrate.cli.shell import FILE, Exit, Output, command
from failrate.cli.source_options import source_options
from failrate.errors import BadInput
from failrate.sources import ImportOptions
from failrate.text import plural

if TYPE_CHECKING:
    from rich.console import Console

_WRITTEN = {
    "trials": ("trial", "{rows}"),
    "cases": ("case", "{rows}"),
    "baseline": ("case", "a baseline of {rows}"),
    "labels": ("trial", "{rows} to label"),
}


@click.command()
@click.argument("paths", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--out",
    metavar="F",
    required=True,
    type=FILE,
    help="The file to write: .csv, .tsv, .xlsx, .jsonl or .json.",
)
@click.option(
    "--what",
    type=click.Choice(list(_WRITTEN)),
    help="What to write.  [default: baseline for .json, otherwise trials]",
)
@click.option("--sample", metavar="N", type=click.IntRange(min=1), help="Trials to label (100).")
@click.option("--seed", metavar="N", type=click.IntRange(0, 2**63), help="The sample's seed (0).")
@source_options
@command
def export(
    output: Output,
    paths: Sequence[str],
    out: Path,
    what: str | None,
    sample: int | None,
    seed: int | None,
    options: ImportOptions,
) -> int:
    """Write trials, cases, a baseline or a labelling sheet.

    \b
    trials    one row for each trial; reading it back gives the same figures
    cases     one row for each case, with its counts; it also serves as a case file
    baseline  each case's counts and no transcripts, to commit and gate against
    labels    a random sample without verdicts, to label for `calibrate`
    """
    if what != "labels" and (sample, seed) != (None, None):
        raise BadInput("--sample and --seed draw a sheet to label.", "Add --what labels.")
    sources = sources_of(list(paths), options)
    result = export_to(sources, out, what, sample, seed)
    read_as = list(dict.fromkeys(line for source in sources for line in source.read_as))
    output.emit(result, lambda console: _print(console, result, read_as))
    return Exit.OK


def _print(console: Console, result: ExportJson, read_as: list[str]) -> None:
    from failrate.report.terminal.layout import print_hanging, print_warning

    for line in read_as:
        print_hanging(console, "", line)
    for warning in result["warnings"]:
        print_warning(console, warning["message"])
    if result["incomplete"]:
        print_warning(console, f"The run is incomplete: {result['incomplete']}.")
    noun, phrase = _WRITTEN[result["what"]]
    written = phrase.format(rows=plural(result["rows"], noun))
    console.print(f"Wrote {written} to {result['out']}", soft_wrap=True)
