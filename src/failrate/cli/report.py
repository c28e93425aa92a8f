"""`failrate report`: the figures of a run, or of another tool's results."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from failrate.analysis.shapes.summary import ReportJson, blocks_of
from failrate.api.load import sources_of
from failrate.api.summarising import summary_of
from failrate.cli.report_files import report_file_options, write_report_files
from failrate.cli.shell import Exit, Output, command, full_option
from failrate.cli.source_options import source_options
from failrate.errors import BadInput
from failrate.records import Source
from failrate.sources import ImportOptions
from failrate.text import as_argument, clip

if TYPE_CHECKING:
    from rich.console import Console


@click.command()
@click.argument("paths", metavar="SOURCE...", nargs=-1, required=True)
@report_file_options
@click.option("--k", metavar="K", multiple=True, help="Add pass^K and pass@K: 20, or 20,50.")
@click.option("--by", metavar="KEY", multiple=True, help="Give figures by `tag` or a metadata key.")
@full_option
@source_options
@command
def report(
    output: Output,
    paths: Sequence[str],
    k: Sequence[str],
    by: Sequence[str],
    options: ImportOptions,
    **files: Path | None,
) -> int:
    """Say how often a run, or another tool's results, failed.

    SOURCE is a run folder, a record file, or any file or folder that failrate imports. Several
    sources of one system are more repeats; different systems are listed side by side.

    It never gates. The exit code is 0, or 4 if no trial was valid.
    """
    ks = _read_ks(k)
    sources = sources_of(list(paths), options)
    summary = summary_of(sources, ks, by)
    written = write_report_files(files, sources, lambda: _page(sources, summary), summary=summary)

    def render(console: Console) -> None:
        from failrate.report.terminal.summary import View, print_summary

        wrote = [f"Wrote {path}" for path in written]
        arguments = [*map(as_argument, paths[1:]), *options.flags()]
        view = View(paths[0], arguments, output.full, ks, by, other_lines=wrote)
        print_summary(console, summary, view)
        for line in wrote:
            console.print(line, soft_wrap=True)

    output.emit(summary, render)
    return Exit.OK if _measured_anything(summary) else Exit.NOT_MEASURED


def _read_ks(texts: Sequence[str]) -> list[int]:
    words = [word for text in texts for word in re.split(r"[,\s]+", text.strip(" ,"))]
    for word in words:
        if not re.fullmatch(r"\d{1,9}", word):
            raise BadInput(f"--k `{clip(word)}` is not a number of trials.", "Write --k 5 or 3,5.")
    return [int(word) for word in words]


def _page(sources: Sequence[Source], summary: ReportJson) -> str:
    from failrate.report.html.pages import run_page

    return run_page(sources, summary)


def _measured_anything(summary: ReportJson) -> bool:
    """Whether any trial of any system was valid."""
    systems = summary["systems"].values() if "systems" in summary else [summary]
    return any(block["trials"]["valid"] for each in systems for block in blocks_of(each).values())
