"""The pages of a run and of a comparison, and the frame of those that study a run."""

from __future__ import annotations

from failrate.report.html.causes import causes, example_trials
from failrate.report.html.data.grid import blocks_of
from failrate.report.html.decision import changes, differences, verdict
from failrate.report.html.document import document
from failrate.report.html.grid import grid
from failrate.report.html.headline import headline, high_severity, violating_trials
from failrate.report.html.markup import Content, short, tag
from failrate.report.html.parts import PageData, side_by_side, warnings
from failrate.report.html.plots import plots
from failrate.report.html.provenance import provenance, started
from failrate.report.html.rates import before_and_now, slices
from failrate.report.html.release import perturbations, release_pair, release_table
from failrate.report.words.gate import Decision
from failrate.report.words.summary import Summary, warnings_of
from failrate.text import plural


def cited_trials(summary: Summary) -> list[int]:
    """Those that a page links to by number, which its sample should therefore hold."""
    return [*example_trials(summary), *violating_trials(summary)]


def _about(shown: PageData) -> list[str | None]:
    source, summary = shown.overview.source, shown.summary
    size = [plural(len(summary["cases"]), "case"), plural(shown.overview.attempted, "trial")]
    if summary["perturbations"]:
        size.insert(1, plural(len(summary["perturbations"]), "perturbation"))
    return [source.system, *size, started(source)]


def render_run(shown: PageData, decision: Decision | None) -> str:
    title = shown.summary["experiment_id"]
    return document("report", title, _about(shown), run_sections(shown, decision), [shown])


def render_comparison(baseline: PageData, candidate: PageData, comparison: Decision) -> str:
    body = [
        _top(candidate, comparison),
        before_and_now(baseline.summary, candidate.summary),
        differences(comparison),
        grid(candidate, baseline),
        perturbations(candidate.summary),
        _details(candidate),
        release_pair(baseline.summary, candidate.summary),
        side_by_side(provenance(baseline), provenance(candidate)),
    ]
    title = candidate.summary["experiment_id"]
    paths = [short(each.overview.source.path, 50) for each in (candidate, baseline)]
    facts = [" against ".join(paths), *_about(candidate)]
    return document("comparison", title, facts, body, [baseline, candidate])


def render_finding(
    kind: str, shown: PageData, sentence: str, result: Summary, top: Content, body: Content
) -> str:
    """A page on which something else was found of a run, with the run's own trials below it."""
    page = [
        tag("section.card", tag("p.sentence", sentence), top, aria_label="Summary"),
        warnings(warnings_of(result)),
        body,
        grid(shown),
        causes(shown),
        provenance(shown),
    ]
    return document(kind, shown.summary["experiment_id"], _about(shown), page, [shown])


def run_sections(shown: PageData, decision: Decision | None) -> Content:
    """With no valid trial, what broke comes first, and there is nothing to plot."""
    summary = shown.summary
    top = _top(shown, decision)
    if not any(block["trials"]["valid"] for block in blocks_of(summary).values()):
        return [top, causes(shown), grid(shown), provenance(shown)]
    cases = [perturbations(summary), grid(shown)]
    return [top, cases, _details(shown), release_table(summary), provenance(shown)]


def _top(shown: PageData, decision: Decision | None) -> Content:
    return [
        decision and verdict(decision),
        headline(shown),
        high_severity(shown),
        warnings(warnings_of(decision, shown.summary)),
        decision and changes(decision, shown),
    ]


def _details(shown: PageData) -> Content:
    return [causes(shown), slices(shown.summary), side_by_side(*plots(shown.overview))]
