"""`failrate history`: runs by date, and where the failure rate changed."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from failrate.api.history import Gathered
from failrate.cli.report_files import html_option, markdown_option, write_files
from failrate.cli.shell import FILE, Output, command
from failrate.cli.source_options import source_options
from failrate.report.html.history import render_history
from failrate.report.markdown import history_markdown
from failrate.sources import ImportOptions

if TYPE_CHECKING:
    from rich.console import Console


@click.command()
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--append", metavar="F", type=FILE, help="Add the runs to this history file.")
@click.option("--experiment", metavar="ID", help="Read only the runs of this experiment.")
@html_option
@markdown_option
@source_options
@command
def history(
    output: Output,
    sources: tuple[str, ...],
    append: Path | None,
    experiment: str | None,
    options: ImportOptions,
    **flags: Any,
) -> None:
    """Put runs in order of date, and find where the failure rate changed.

    A SOURCE is a run folder, another tool's results, a folder of those, or a history file that
    --append wrote. It finds a step, a slow slide, and a single case that changed.
    """
    gathered = Gathered(sources, options, experiment, append)
    result = gathered.history()
    written = write_files(
        flags,
        {"html": lambda: render_history(result), "markdown": lambda: history_markdown(result)},
        gathered.sources,
        [*gathered.files, *filter(None, [append])],
    )

    def render(console: Console) -> None:
        from failrate.report.terminal.history import print_history

        print_history(console, result, written, append, gathered.added)

    output.emit(result, render)
