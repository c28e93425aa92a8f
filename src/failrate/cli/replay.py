"""`failrate replay`: a stored trial again, with no model call."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from failrate.cli.shell import Exit, Output, command

if TYPE_CHECKING:
    from rich.console import Console

run_argument = click.argument("run", type=click.Path(path_type=Path))
trial_option = click.option(
    "--trial", metavar="N", type=int, required=True, help="The trial's number, as `show` gives it."
)
spec_option = click.option(
    "--spec", metavar="F", type=click.Path(path_type=Path), help="In place of the run's own spec."
)


@click.command()
@run_argument
@trial_option
@spec_option
@click.option("--live", is_flag=True, help="Send the model the requests that the recording lacks.")
@click.option("--keep", is_flag=True, help="Leave the trial's folder, and say where it is.")
@command
def replay(output: Output, run: Path, trial: int, spec: Path | None, live: bool, keep: bool) -> int:
    """Run a trial of RUN again on today's code, with the model's replies from its recording.

    It needs no model and no key. Prints reach the terminal, and breakpoint() works. Exits 0 if the
    trial ran to its end, whether it passed or failed, and 3 if it stopped at a request that
    differs from the recorded one.
    """
    from failrate.api import replay as api
    from failrate.api.result import data_of

    result = data_of(api.replay(run, trial, spec=spec, live=live, keep=keep))

    def render(console: Console) -> None:
        from failrate.report.terminal.replay import print_replay

        print_replay(console, result)

    output.emit(result, render)
    if result["stopped"]:
        return Exit.INCONCLUSIVE
    return Exit.NOT_MEASURED if result["failure"] is None and not result["reproduced"] else Exit.OK
