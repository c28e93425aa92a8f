"""A summary on one screen, or in full, for a reader who is no statistician."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import ReportJson, SummaryJson, SystemsJson, is_advisory
from failrate.report.terminal.causes import print_causes
from failrate.report.terminal.layout import brief, print_command, print_hanging, print_warning, safe
from failrate.report.terminal.next_steps import print_debugging, print_reading
from failrate.report.terminal.release import print_release
from failrate.report.terminal.screen import FULL, Detail, print_fitted
from failrate.report.terminal.tables import failing_cases, print_cases, print_slices, print_systems
from failrate.report.words import figures
from failrate.report.words.summary import failed_of, ranked_systems, shared_warnings
from failrate.text import as_argument, listing

_LABEL_WIDTH = 15
_WORST_CASES = 3


@dataclass(frozen=True)
class View:
    """What a command wants printed with its summary."""

    path: str
    arguments: Sequence[str] = ()
    """What must follow `path` to open the same source."""
    full: bool = False
    k: Sequence[int] = ()
    by: Sequence[str] = ()
    """This and `k` are what the flags of those names asked for, which is always shown."""
    decision: DecisionJson | None = None
    suggest_gate: bool = False
    to_explain: int | None = None
    """A failed trial that can be replayed."""
    page: str | None = None
    """The HTML report that the command wrote."""
    other_lines: Sequence[str] = ()
    """What else the command prints, which shares the screen."""

    @property
    def source(self) -> list[str]:
        return [as_argument(self.path), *self.arguments]


def print_summary(console: Console, summary: ReportJson, view: View) -> None:
    """Print a summary, of one system or of several."""
    if "systems" in summary:
        _print_several(console, summary, view)
    elif view.full:
        _print_one(summary, view, console, FULL)
    else:
        print_fitted(console, partial(_print_one, summary, view), view.other_lines)


def _print_one(summary: SummaryJson, view: View, console: Console, detail: Detail) -> None:
    _print_figures(console, summary, view, detail)
    for key, rows in summary["slices"].items() if view.full or view.by else ():
        print_slices(console, key, rows)
    print_causes(console, summary, detail)
    if view.full:
        print_release(console, summary)
    if detail.extras and (summary["warnings"] or summary.get("read_as") or view.decision):
        console.print()
    _print_read_as(console, summary)
    for warning in summary["warnings"]:
        print_warning(console, warning["message"])
    if view.decision:
        from failrate.report.terminal.gate import print_decision

        print_decision(console, view.decision, summary, full=view.full, rate_given=True)
    if detail.extras:
        console.print()
    _print_next(console, summary, view, detail)


def _print_figures(console: Console, summary: SummaryJson, view: View, detail: Detail) -> None:
    if view.full:
        rows = [*figures.figure_rows(summary, view.k), *figures.population_rows(summary)]
    else:
        rows = [*figures.main_rows(summary, view.k), *_worst_cases(summary, console.width)]
        if detail.extras:
            rows += [*figures.extra_rows(summary), *figures.population_rows(summary)]
    for label, figure, words in rows:
        style = "bold red" if label == "Violations" else "bold"
        print_hanging(console, label, Text.assemble((figure, style), safe(words)), _LABEL_WIDTH)
    if view.full:
        print_cases(console, summary)


def _worst_cases(summary: SummaryJson, width: int) -> list[figures.Row]:
    """As many of the worst cases as fit one line."""
    cases = failing_cases(summary)
    named = [
        f"{brief(case['id'], 40)} ({failed_of(case)}{', advisory' * is_advisory(case)})"
        for case in cases[:_WORST_CASES]
    ]
    named += [""] * (len(cases) - len(named))
    lines = [listing(named, most) for most in range(_WORST_CASES, 0, -1)]
    line = next((line for line in lines if cell_len(line) <= width - _LABEL_WIDTH), lines[-1])
    return [figures.Row("Worst cases", "", line)] if cases else []


def _print_next(console: Console, summary: SummaryJson, view: View, detail: Detail) -> None:
    """The command that matters most comes last."""
    source, measured = view.source, summary["trials"]["valid"]
    if view.page and measured and detail.extras:
        console.print(f"Open in a browser: {safe(view.page)}", soft_wrap=True)
    if not view.full and measured:
        asked = [*(f"--k={k}" for k in view.k), *(f"--by={key}" for key in view.by)]
        print_command(console, "See every figure:", "report", *source, *asked, "--full")
    if view.suggest_gate and measured and detail.extras:
        print_command(console, "Gate on a limit:", "gate", *source, "--max-failure-rate", "5%")
    print_reading(console, summary, source)
    if view.to_explain is not None:
        print_debugging(console, view.path, view.to_explain, replay=detail.behaviour)
    if view.decision:
        from failrate.report.terminal.gate import print_next_step

        print_next_step(console, view.decision)


def _print_read_as(console: Console, *summaries: SummaryJson) -> None:
    for line in dict.fromkeys(line for each in summaries for line in each.get("read_as", ())):
        console.print(Text(safe(line)), soft_wrap=True)


def _print_several(console: Console, report: SystemsJson, view: View) -> None:
    if "ranking" in report:
        from failrate.report.terminal.variants import print_variants

        print_variants(console, report, view.source, view.full)
        return
    systems = report["systems"]
    print_systems(console, systems)
    _print_read_as(console, *systems.values())
    for message in shared_warnings(systems):
        print_warning(console, message)
    best = f"--system={ranked_systems(systems)[0]}"
    print_command(console, "See one in full:", "report", *view.source, best, "--full")
