"""`failrate gate`: pass or fail a run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import click

from failrate.analysis.shapes.gate import DecisionJson
from failrate.api.gate import Request, VariantsRequest, exit_code, request_of, worst_exit_code
from failrate.cli.report_files import report_file_options, write_report_files
from failrate.cli.shell import RATE, Output, command, full_option
from failrate.cli.source_options import source_options
from failrate.errors import BadInput
from failrate.sources import ImportOptions

if TYPE_CHECKING:
    from rich.console import Console

_R = TypeVar("_R", Request, VariantsRequest)

_OPTIONS = (
    click.option("--max-failure-rate", type=RATE, help="A limit: 0.01 or 1%. 0 allows no failure."),
    click.option(
        "--margin",
        type=RATE,
        help="The drop from the baseline that a pass must rule out.  [default: 10%]",
    ),
    click.option(
        "--max-increase",
        metavar="NAME=RATE",
        multiple=True,
        help="A limit on the rise in mean cost, tokens or duration, as cost=20%. Repeatable.",
    ),
    click.option(
        "--max-score-drop", metavar="DROP", help="A limit on the fall in each check's mean score."
    ),
    click.option(
        "--allow-inconclusive", is_flag=True, help="Exit 0, not 3, if only repeats are lacking."
    ),
    click.option("--baseline-system", metavar="NAME", help="The baseline's system, of several."),
    report_file_options,
    full_option,
)


def gate_options(function: Callable[..., None]) -> Callable[..., None]:
    """The flags that `gate` and `compare` share."""
    for option in reversed(_OPTIONS):
        function = option(function)
    return function


@click.command()
@click.argument("candidate", metavar="CANDIDATE...", nargs=-1, required=True)
@click.option(
    "--baseline",
    metavar="SOURCE",
    multiple=True,
    help="An earlier run, or a baseline file. Repeat it for more repeats.",
)
@click.option(
    "--extended",
    is_flag=True,
    help="Each CANDIDATE was added after the gate was inconclusive on those before it.",
)
@gate_options
@source_options
@command
def gate(
    output: Output,
    candidate: Sequence[str],
    baseline: Sequence[str],
    extended: bool,
    options: ImportOptions,
    **flags: Any,
) -> int:
    """Pass or fail a run against a baseline, a limit, or both.

    With neither flag, the `gate:` block of the run's spec applies. Several CANDIDATE sources
    are more repeats, or the shards of one run. A run's variants are each gated.

    The exit code is 0 for a pass, 1 for a fail, 3 if inconclusive, and 4 if too little was
    measured.
    """
    request = request_of(
        list(candidate),
        list(baseline) or None,
        flags["max_failure_rate"],
        flags["margin"],
        extended=extended,
        options=options,
        baseline_system=flags["baseline_system"],
    )
    if isinstance(request, VariantsRequest):
        arguments = [*candidate, *options.flags()]
        return _conclude_variants(output, with_mean_limits(request, flags), arguments, flags)
    request = with_mean_limits(request, flags)
    return conclude(output, request, request.decide(), flags)


def with_mean_limits(request: _R, flags: Mapping[str, Any]) -> _R:
    """Apply --max-increase and --max-score-drop."""
    rises = {}
    for text in flags["max_increase"]:
        name, equals, rises[name] = text.partition("=")
        if not equals:
            raise BadInput("--max-increase must say what it limits.", "Write it as cost=20%.")
    return request.limiting(rises, flags["max_score_drop"])


def _conclude_variants(
    output: Output, request: VariantsRequest, arguments: Sequence[str], flags: Mapping[str, Any]
) -> int:
    report = request.decide()

    def page() -> str:
        from failrate.report.html.pages import run_page

        return run_page(request.sources, report)

    baselines = filter(None, (each.baseline for each in request.requests.values()))
    files = write_report_files(flags, [*request.sources, *baselines], page, summary=report)

    def render(console: Console) -> None:
        from failrate.report.terminal.summary import View, print_summary

        print_summary(console, report, View(arguments[0], arguments[1:], output.full))
        for path in files:
            console.print(f"Wrote {path}", soft_wrap=True)

    output.emit(report, render)
    return worst_exit_code(report["gates"].values(), flags["allow_inconclusive"])


def conclude(
    output: Output, request: Request, decision: DecisionJson, flags: Mapping[str, Any]
) -> int:
    """Write the files that were asked for, print the decision, and give its exit code."""

    def page() -> str:
        from failrate.report.html.pages import comparison_page

        return comparison_page(request.baseline, request.candidate, decision)

    sources = [request.candidate, *filter(None, [request.baseline])]
    files = write_report_files(flags, sources, page, decision=decision)

    def render(console: Console) -> None:
        from failrate.report.terminal.gate import print_gate

        print_gate(console, decision, output.full)
        for path in files:
            console.print(f"Wrote {path}", soft_wrap=True)

    output.emit(decision, render)
    return exit_code(decision, flags["allow_inconclusive"])
