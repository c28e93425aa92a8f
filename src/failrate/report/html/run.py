"""The pages of a run and of a comparison, and the frame of those that study a run."""

from __future__ import annotations

from failrate.analysis.shapes.common import HasWarnings
from failrate.analysis.shapes.gate import DecisionJson
from failrate.analysis.shapes.summary import SummaryJson, blocks_of
from failrate.report.html.causes import causes, example_trials
from failrate.report.html.comparison import before_and_now, changes, differences, means
from failrate.report.html.decision import verdict
from failrate.report.html.document import document
from failrate.report.html.grid import grid
from failrate.report.html.headline import headline, high_severity, violating_trials
from failrate.report.html.markup import Content, tag
from failrate.report.html.parts import CANDIDATE, PageData, side_by_side, warnings
from failrate.report.html.plots import plots
from failrate.report.html.provenance import provenance, started
from failrate.report.html.rates import both_runs, slices
from failrate.report.html.release import perturbations, release_pair, release_table
from failrate.report.words.summary import warnings_of
from failrate.text import plural


def cited_trials(summary: SummaryJson) -> list[int]:
    """The numbers of the trials that a page links to, which its sample must hold."""
    return [*example_trials(summary), *violating_trials(summary)]


def _about(page: PageData) -> list[str | None]:
    source, summary = page.overview.source, page.summary
    size = [plural(len(summary["cases"]), "case"), plural(page.overview.attempted, "trial")]
    if summary["perturbations"]:
        size.insert(1, plural(len(summary["perturbations"]), "perturbation"))
    return [source.system, *size, started(source)]


def render_run(page: PageData, decision: DecisionJson | None) -> str:
    title = page.summary["experiment_id"]
    return document("report", title, _about(page), run_sections(page, decision), [page])


def render_comparison(baseline: PageData, candidate: PageData, comparison: DecisionJson) -> str:
    body = [
        _top(candidate, comparison),
        differences(comparison),
        grid(candidate, comparison, baseline),
        both_runs(baseline.summary, candidate.summary),
        perturbations(candidate.summary),
        _details(candidate),
        release_pair(baseline.summary, candidate.summary),
        side_by_side(provenance(baseline), provenance(candidate)),
    ]
    title = candidate.summary["experiment_id"]
    return document("comparison", title, _about(candidate), body, [baseline, candidate])


def render_finding(
    kind: str, page: PageData, sentence: str, result: HasWarnings, top: Content, body: Content
) -> str:
    """A page on which something else was found of a run, with the run's own trials below it."""
    sections = [
        tag("section.card", tag("p.sentence", sentence), top, aria_label="Summary"),
        warnings(warnings_of(result)),
        body,
        grid(page),
        causes(page),
        provenance(page),
    ]
    return document(kind, page.summary["experiment_id"], _about(page), sections, [page])


def run_sections(page: PageData, decision: DecisionJson | None) -> Content:
    """The sections of a run's page. With no valid trial, what broke comes first, with no plots."""
    summary = page.summary
    top = _top(page, decision)
    if not any(block["trials"]["valid"] for block in blocks_of(summary).values()):
        return [top, causes(page), grid(page, decision), provenance(page)]
    cases = [perturbations(summary), grid(page, decision)]
    return [top, cases, _details(page), release_table(summary), provenance(page)]


def _top(page: PageData, decision: DecisionJson | None) -> Content:
    """Against a baseline, both runs' rates take the place of the one run's headline."""
    callouts = [high_severity(page), warnings(warnings_of(decision, page.summary))]
    if not (decision and decision["baseline"]):
        return [verdict(decision) if decision else None, headline(page), callouts]
    lead = verdict(decision, figures=before_and_now(decision, page))
    own = None if page.label == CANDIDATE else headline(page, "This run by itself")
    return [lead, callouts, changes(decision, page), means(decision), own]


def _details(page: PageData) -> Content:
    return [causes(page), slices(page.summary), side_by_side(*plots(page.overview))]
