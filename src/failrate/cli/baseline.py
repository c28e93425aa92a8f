"""`failrate baseline`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from failrate.cli.run import run
from failrate.cli.shell import FILE, RATE, Exit, Output, command, full_option
from failrate.cli.tuning import lasting_imports
from failrate.text import command_line

if TYPE_CHECKING:
    from rich.console import Console

    from failrate.api.baselining import BaselineLaunch
    from failrate.api.ending import Ending

_AS_IN_RUN = ("concurrency", "seed", "isolation", "max_cost", "max_tokens", "max_time", "max_rate")


@click.command(params=[option for option in run.params if option.name in _AS_IN_RUN])
@click.argument("spec", type=click.Path(path_type=Path), default="experiment.yaml")
@click.option(
    "--out",
    "file",
    metavar="F",
    type=FILE,
    default="baseline.json",
    help="The baseline file to write.  [default: baseline.json]",
)
@click.option("--run", "out", metavar="DIR", help="The run's folder; by default one under runs/.")
@click.option(
    "--trials",
    type=click.IntRange(min=1),
    metavar="N",
    help="Trials of each case. By default, as many as later gates will need.",
)
@click.option("--margin", type=RATE, help="The drop that later gates must detect. [default: 10%]")
@click.option("--resume", is_flag=True, help="Continue the run in --run, or the latest in runs/.")
@full_option
@command
def baseline(output: Output, spec: Path, file: Path, **options: Any) -> int:
    """Run the experiment in SPEC, and write a baseline file to gate later runs against.

    Run it on the main branch and commit the file. Then gate each change with
    `failrate run --baseline F --until-decided`.
    """
    with lasting_imports():
        from failrate.api.baselining import BaselineLaunch
        from failrate.api.ending import Status
        from failrate.api.forecast import before_baseline
        from failrate.cli.run_output import opening_lines, relative, show_progress, what_went_wrong

    with BaselineLaunch(spec, file, options, isolate_python=True) as launch:
        opening = [*before_baseline(launch), *opening_lines(launch)]
        ending = launch.run(show_progress(launch, opening))
    written = launch.write(ending)

    def render(console: Console) -> None:
        _print(console, launch, ending, written, output.full, opening)

    output.emit(ending.to_dict(), render)
    if written:
        return Exit.OK
    words = ["baseline", relative(str(spec)), "--out", str(file), "--run", str(launch.path)]
    words += ["--trials", str(options["trials"])] if options["trials"] else []
    words += ["--margin", f"{launch.margin:.15g}"] if options["margin"] else []
    return output.fail(
        Exit.INTERRUPTED if ending.status is Status.INTERRUPTED else Exit.NOT_MEASURED,
        f"{what_went_wrong(launch, ending)}\nNo baseline was written. "
        f"Continue with: {command_line(*words, '--resume')}",
    )


def _print(
    console: Console,
    launch: BaselineLaunch,
    ending: Ending,
    written: bool,
    full: bool,
    opening: list[str],
) -> None:
    from failrate.api.forecast import after_baseline
    from failrate.cli.run_output import relative
    from failrate.report.terminal.layout import print_command, print_hanging
    from failrate.report.terminal.summary import View, print_summary
    from failrate.stats.gate import DEFAULT_MARGIN

    if not written:
        print_summary(console, ending.summary, View(str(launch.path), full=full))
        return
    words = ["run", relative(launch.design.spec_path or ""), "--baseline", str(launch.file)]
    words += ["--margin", f"{launch.margin:.15g}"] * (launch.margin != DEFAULT_MARGIN)
    words.append("--until-decided")
    lead = "Gate each change:"
    closing = ["", f"Wrote the baseline to {launch.file}. Commit it."]
    closing += after_baseline(launch, ending.source)
    others = [*opening, *closing, f"{lead} {command_line(*words)}"]
    print_summary(console, ending.summary, View(str(launch.path), full=full, other_lines=others))
    for line in closing:
        print_hanging(console, "", line)
    print_command(console, lead, *words)
