"""The entry points of the HTML report. Each gathers a page's data, and then renders it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.judges import CalibrationJson, StudyJson
from failrate.analysis.shapes.probe import ProbeJson
from failrate.analysis.shapes.summary import ReportJson, SummaryJson
from failrate.analysis.summary import summarise
from failrate.records import Source
from failrate.report.html import run
from failrate.report.html.data.grid import Row, matching_rows, worst_rows
from failrate.report.html.data.overview import MOST_ROWS, Overview
from failrate.report.html.parts import BASELINE, CANDIDATE, PageData
from failrate.report.html.systems import render_systems
from failrate.report.words.summary import ranked_systems
from failrate.store.folder import REPORT

_MOST_SYSTEMS_IN_FULL = 50
_BASELINE_SHARE = 0.4


def run_page(
    sources: Sequence[Source], summary: ReportJson, decision: DecisionJson | None = None
) -> str:
    """The page of a run, or of several systems. `summary` is of these sources, in their order."""
    if "systems" not in summary:
        rows = worst_rows(summary, MOST_ROWS, decision)
        return run.render_run(PageData(_overview(sources[0], summary, rows)), decision)
    systems = summary["systems"]
    named = dict(zip(systems, sources, strict=True))
    names = ranked_systems(systems)[:_MOST_SYSTEMS_IN_FULL]
    pages = []
    for number, name in enumerate(names, 1):
        rows = worst_rows(systems[name], MOST_ROWS // len(names))
        overview = _overview(named[name], systems[name], rows, share=1 / len(names))
        pages.append(PageData(overview, f"system-{number}-", name, system_flag=True))
    return render_systems(summary, pages)


def comparison_page(baseline: Source | None, candidate: Source, comparison: DecisionJson) -> str:
    """The page of a gate. Without a baseline it is the candidate's own, under the outcome."""
    summary = summarise(candidate)
    if baseline is None:
        return run_page([candidate], summary, comparison)
    rows = worst_rows(summary, MOST_ROWS, comparison)
    now = _overview(candidate, summary, rows, share=1 - _BASELINE_SHARE)
    earlier = summarise(baseline)
    before = Overview(
        baseline,
        earlier,
        matching_rows(earlier, rows),
        troubled=rows,
        share=_BASELINE_SHARE,
    )
    pages = PageData(before, "baseline-", BASELINE), PageData(now, label=CANDIDATE)
    return run.render_comparison(*pages, comparison)


def judge_page(source: Source, study: StudyJson) -> str:
    """The page of `remeasure`: `source`, as it was stored, shown under the new measurement."""
    from failrate.report.html import judge
    from failrate.store.measurements import apply_measurement

    measured = apply_measurement(source, study["measurement"])
    return judge.render_study(
        _page_data(measured, summarise(measured), judge.cited_trials(study)), study
    )


def calibration_page(source: Source, calibration: CalibrationJson) -> str:
    from failrate.report.html.calibration import cited_trials, render_calibration

    return render_calibration(
        _page_data(source, summarise(source), cited_trials(calibration)), calibration
    )


def probe_page(source: Source, summary: SummaryJson, probe: ProbeJson) -> str:
    from failrate.report.html.probe import render_probe

    return render_probe(_page_data(source, summary), probe)


def notebook_view(
    sources: Sequence[Source], summary: ReportJson, decision: DecisionJson | None
) -> str:
    from failrate.report.html.notebook import render_notebook

    report = Path(sources[0].path, REPORT)
    whole = len(sources) == 1 and sources[0].format == "failrate" and not sources[0].parts
    where = str(report) if whole and report.is_file() else None
    return render_notebook(summary, decision, where)


def _page_data(source: Source, summary: SummaryJson, cited: Iterable[int] = ()) -> PageData:
    return PageData(_overview(source, summary, worst_rows(summary, MOST_ROWS), cited))


def _overview(
    source: Source,
    summary: SummaryJson,
    rows: Sequence[Row],
    cited: Iterable[int] = (),
    share: float = 1.0,
) -> Overview:
    cited = [*cited, *run.cited_trials(summary)]
    return Overview(source, summary, rows, cited=cited, share=share)
