"""`failrate show`: read trials."""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import click

from failrate.api.browsing import Found, Selection, can_be_explained, find_trials
from failrate.api.load import sources_of
from failrate.cli.shell import Exit, Output, command
from failrate.cli.source_options import source_options
from failrate.errors import BadInput
from failrate.jsondata import UNLIMITED, dump_json, to_json
from failrate.records import FORMAT, Source
from failrate.redaction import redact_json
from failrate.sources import ImportOptions
from failrate.text import plural

if TYPE_CHECKING:
    from rich.console import Console

_USUAL_LIMIT = 20
_USUAL_LINES = 600


@click.command()
@click.argument("paths", metavar="SOURCE...", nargs=-1, required=True)
@click.option("--failed", is_flag=True, help="Valid trials that failed.")
@click.option("--invalid", is_flag=True, help="Trials that couldn't be measured.")
@click.option("--passed", is_flag=True, help="Valid trials that passed.")
@click.option("--case", "cases", metavar="ID", multiple=True, help="Trials of this case.")
@click.option("--trial", "trials", metavar="N", multiple=True, help="The trial with this number.")
@click.option("--check", "checks", metavar="NAME", multiple=True, help="Trials that failed it.")
@click.option("--group", "groups", metavar="N", multiple=True, help="A report's group of failures.")
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(min=1),
    help=f"Stop after N trials.  [default: {_USUAL_LIMIT}, or fewer long ones; all with --json]",
)
@click.option("--all", "every", is_flag=True, help="Show every trial that matches.")
@click.option("--full", is_flag=True, help="Don't shorten long values and lists.")
@source_options
@command
def show(
    output: Output,
    paths: Sequence[str],
    cases: Sequence[str],
    trials: Sequence[str],
    checks: Sequence[str],
    groups: Sequence[str],
    limit: int | None,
    every: bool,
    full: bool,
    options: ImportOptions,
    **outcomes: bool,
) -> int:
    """Read trials, with their evidence and verdicts.

    SOURCE is a run folder, a record file or another tool's results. --failed, --invalid and
    --passed add up; --case, --trial, --check and --group narrow them, and can be repeated.
    """
    sources = sources_of(list(paths), options)
    selection = Selection(
        frozenset(name for name, chosen in outcomes.items() if chosen),
        frozenset(cases),
        frozenset(part.strip() for text in trials for part in text.split(",")),
        frozenset(checks),
        frozenset(groups),
    )
    found = find_trials(sources, selection)
    most = sys.maxsize if every else limit
    if output.as_json:
        with contextlib.suppress(BrokenPipeError):  # As when piped to `head`.
            _stream_json(output, found, most, sources)
    else:
        output.emit({}, lambda console: _print(console, found, most, sources, full, bool(trials)))
    return Exit.OK


def _stream_json(
    output: Output, found: Iterator[Found], limit: int | None, sources: Sequence[Source]
) -> None:
    """One record a line. A damaged line met on the way still leaves a whole JSON document."""
    first = list(itertools.islice(found, 1))
    output.emitted = True
    output.file.write(f'{{"format": {FORMAT}, "trials": [')
    count, ending = 0, {}
    try:
        for count, trial in enumerate(itertools.chain(first, found), 1):
            if limit is None or count <= limit:
                output.file.write(f"{',' * (count > 1)}\n{_line(trial, len(sources) > 1)}")
        warnings = [notice.to_dict() for source in sources for notice in source.notices]
        ending = {"count": count, "warnings": warnings}
    except BadInput as error:
        ending = {"error": {"exit_code": 2, "message": str(error)}}
        raise
    finally:
        if ending:
            output.file.write(f"\n], {_dumps(ending)[1:]}\n")
            output.file.flush()


def _line(trial: Found, several: bool) -> str:
    record = trial.record
    added = {"trial_id": trial.number} if record.trial_id is None else {}
    system = {"system": trial.source.name} if several else {}
    return _dumps({**record, **added, **system})


def _dumps(value: object) -> str:
    try:
        return dump_json(redact_json(value)).decode()
    except TypeError:
        return _dumps(to_json(value, UNLIMITED))


def _print(
    console: Console,
    found: Iterator[Found],
    limit: int | None,
    sources: Sequence[Source],
    full: bool,
    close_up: bool,
) -> None:
    from failrate.report.terminal.layout import print_hanging, print_warning
    from failrate.report.terminal.next_steps import print_debugging
    from failrate.report.terminal.trial import CLOSE_UP, EVERYTHING, OVERVIEW, TrialPrinter

    printer = TrialPrinter(console, EVERYTHING if full else CLOSE_UP if close_up else OVERVIEW)
    count = shown = 0
    recorded = None
    for trial in found:
        count += 1
        usual = close_up or (shown < _USUAL_LIMIT and printer.lines < _USUAL_LINES)
        if usual if limit is None else shown < limit:
            shown += 1
            source = trial.source
            system = source.name if len(sources) > 1 else None
            case = source.cases.get(trial.record.case_id) or {}
            printer.print(trial.number, trial.record, case, system)
            if recorded is None and can_be_explained(trial.record, source):
                recorded = trial
    for line in dict.fromkeys(line for source in sources for line in source.read_as):
        print_hanging(console, "", line)
    for notice in dict.fromkeys(notice for source in sources for notice in source.notices):
        print_warning(console, notice.message)
    words = f"{plural(count, 'trial')} shown." if count else "No trial matches."
    if count > shown:
        words = f"The first {shown:,} of {count:,} trials. Add --all, or narrow them with --case."
    if printer.shortened:
        words += " Add --full for the parts that aren't shown."
    print_hanging(console, "", words)
    if recorded is not None:
        print_debugging(console, recorded.source.path, recorded.number)
