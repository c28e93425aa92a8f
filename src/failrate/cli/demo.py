"""`failrate demo`."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from failrate.cli.shell import Output, command, out_option

_SPEC = Path(__file__).parent.parent / "bundled" / "demo" / "experiment.yaml"


@click.command()
@out_option
@click.option("--trials", type=click.IntRange(min=1), metavar="N", help="[default: 100]")
@click.option("--seed", type=int, metavar="N", help="[default: 42]")
@click.option("--concurrency", type=click.IntRange(min=1), metavar="N", help="[default: 2]")
@command
def demo(output: Output, **options: Any) -> int:
    """Measure a simulated bank assistant, with no model and no key.

    Its dispute tool fails one time in ten, and half of those times it claims success anyway.
    """
    from failrate.cli.run_output import run_and_print

    return run_and_print(output, _SPEC, options)
