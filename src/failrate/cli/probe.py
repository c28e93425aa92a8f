"""`failrate probe`."""

from __future__ import annotations

import contextlib
import functools
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from failrate.api.result import data_of
from failrate.cli.report_files import html_option, write_report_files
from failrate.cli.shell import Exit, Output, command, out_option
from failrate.errors import RunAborted


@click.command()
@click.option("--base-url", required=True, metavar="URL", help="The server, including /v1.")
@click.option("--model", required=True, metavar="NAME", help="The model's name at that server.")
@click.option(
    "--protocol",
    type=click.Choice(["openai", "responses", "anthropic"], case_sensitive=False),
    help="The server's API. [default: openai]",
)
@click.option("--api-key-env", metavar="NAME", help="The variable that holds the key, if any.")
@click.option("--repeats", type=int, metavar="N", help="Trials of each probe. [default: 3]")
@click.option(
    "--context",
    metavar="N",
    help="The window to test, as 8192 or 8k; 0 skips it. [default: what the server reports]",
)
@click.option("--quant", metavar="LABEL", help="The quantisation, such as Q4_K_M or AWQ.")
@click.option("--params", metavar="SIZE", help="The model's size in billions: 8, 8B or 135M.")
@out_option
@click.option("--resume", is_flag=True, help="Continue the run in --out, or this model's latest.")
@html_option
@click.option("--concurrency", type=int, metavar="N", help="Requests at once. [default: 4]")
@click.option("--timeout", type=float, metavar="SECONDS", help="For one request. [default: 300]")
@click.option(
    "--max-tokens", type=int, metavar="N", help="One limit for every reply, reasoning included."
)
@click.option("--max-rate", type=float, metavar="N", help="At most this many requests a second.")
@click.option("--seed", type=int, metavar="N", help="Sets the order, and the ladder's facts.")
@command
def probe(output: Output, model: str, html: Path | None, **options: Any) -> int:
    """Measure whether a model can drive an agent loop.

    It scores tool calls, schemas and instructions, finds the usable context, and says what
    scaffolding those call for. Low scores still exit 0: use `failrate gate` on the run's folder.
    """
    from failrate.cli.run_output import opening_lines, show_progress
    from failrate.probes.options import ProbeOptions
    from failrate.probes.probing import Probing
    from failrate.report.terminal.probe import print_probe
    from failrate.store.folder import REPORT, open_run

    checked = ProbeOptions.read(options)
    with contextlib.closing(Probing(model, checked)) as probing:
        folder = probing.launch.path
        resume = f"No score is given. To continue, add: --resume --out {shlex.quote(str(folder))}"
        try:
            approve = functools.partial(_approve, asked_for=bool(checked.context))
            progress = show_progress(probing.launch, opening_lines(probing.launch))
            result = data_of(probing.run(approve, progress))
        except RunAborted as error:
            return output.fail(Exit.NOT_MEASURED, f"{error}\n{resume}", code=error.code)
        except KeyboardInterrupt:
            return output.fail(Exit.INTERRUPTED, f"interrupted.\n{resume}")
    output.emit(result, lambda console: print_probe(console, result))
    write_report_files(
        {"html": html}, [open_run(folder)], lambda: (folder / REPORT).read_text("utf-8")
    )
    return Exit.OK


def _approve(lengths: list[int], asked_for: bool) -> bool:
    """Show the cost. Where the server chose a large window and someone is there to ask, ask."""
    from failrate.probes.context import LARGE_LADDER, describe_cost, ladder_cost

    click.echo(describe_cost(lengths), err=True)
    attended = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
    if asked_for or not attended or ladder_cost(lengths) <= LARGE_LADDER:
        return True
    try:
        return click.confirm("Climb it? (--context N sets a lower top)", err=True)
    except click.Abort:
        raise KeyboardInterrupt from None
