"""`failrate compare`: what changed between two runs."""

from __future__ import annotations

from typing import Any

import click

from failrate.api.gate import Request
from failrate.cli.gate import conclude, gate_options, with_mean_limits
from failrate.cli.shell import Output, command
from failrate.cli.source_options import source_options
from failrate.sources import ImportOptions


@click.command()
@click.argument("baseline")
@click.argument("candidate")
@gate_options
@source_options
@command
def compare(
    output: Output, baseline: str, candidate: str, options: ImportOptions, **flags: Any
) -> int:
    """Show what changed between two runs, and whether CANDIDATE is worse than BASELINE.

    Cases are paired by id. The decision and the exit code are those of `failrate gate`.
    """
    request = Request.of(
        candidate,
        baseline,
        flags["max_failure_rate"],
        flags["margin"],
        options=options,
        baseline_system=flags["baseline_system"],
    )
    request = with_mean_limits(request, flags)
    return conclude(output, request, request.compare(), flags)
