"""`failrate demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from failrate.cli.shell import Output, command, full_option, out_option

_BUNDLED = Path(__file__).parent.parent / "bundled"
_FOLDERS = {"bank": "demo", "agent": "agent_demo"}


@click.command()
@click.argument("name", type=click.Choice(list(_FOLDERS)), default="bank")
@out_option
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    metavar="N",
    help="Trials of each case.  [default: 100 for bank, 20 for agent]",
)
@click.option("--seed", type=int, metavar="N", help="[default: 42]")
@click.option("--concurrency", type=click.IntRange(min=1), metavar="N", help="[default: 2]")
@full_option
@command
def demo(output: Output, name: str, **options: Any) -> int:
    """Run a built-in experiment. It needs no key and no network.

    `bank`, the default, measures a simulated bank assistant. Its dispute tool fails one time in
    ten, and half of those times it claims success anyway.

    `agent` measures a tool-using refund agent through capture. Its scripted model sometimes
    refunds the wrong amount, and you can replay and explain those failures.
    """
    from failrate.cli.run_output import run_and_print

    return run_and_print(output, _BUNDLED / _FOLDERS[name] / "experiment.yaml", options)
