"""The pages of a run, of several systems, and of a comparison."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from failrate.analysis.grid import Summary
from failrate.report.gate_rows import Decision
from failrate.report.html.causes import causes, example_trials
from failrate.report.html.decision import changes, differences, verdict
from failrate.report.html.document import document
from failrate.report.html.grid import grid
from failrate.report.html.headline import headline, high_severity, violating_trials, way_in
from failrate.report.html.markup import Content, short, tag
from failrate.report.html.parts import Shown, note, section, side_by_side, the_rest, warnings
from failrate.report.html.plots import plots
from failrate.report.html.provenance import provenance, started
from failrate.report.html.rates import RANGES, before_and_now, mean_failure, rates_table, slices
from failrate.report.html.release import perturbations, release_pair, release_table
from failrate.text import listing, plural

_MOST_SYSTEMS_LISTED = 500


def cited_trials(summary: Summary) -> list[int]:
    """Those that a page links to by number, which its sample should therefore hold."""
    return [*example_trials(summary), *violating_trials(summary)]


def _about(shown: Shown) -> list[str | None]:
    source, summary = shown.overview.source, shown.summary
    size = [plural(len(summary["cases"]), "case"), plural(shown.overview.attempted, "trial")]
    if summary["perturbations"]:
        size.insert(1, plural(len(summary["perturbations"]), "perturbation"))
    return [source.system, *size, started(source)]


def render_run(shown: Shown, decision: Decision | None) -> str:
    title = shown.summary["experiment_id"]
    return document("report", title, _about(shown), _run(shown, decision), [shown])


def render_comparison(baseline: Shown, candidate: Shown, comparison: Decision) -> str:
    body = [
        verdict(comparison, way_in(candidate)),
        high_severity(candidate),
        warnings(comparison, candidate.summary),
        changes(comparison, candidate),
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
    kind: str, shown: Shown, sentence: str, result: Summary, top: Content, body: Content
) -> str:
    """A page on which something else was found of a run, with the run's own trials below it."""
    page = [
        tag("section.card", tag("p.sentence", sentence), top, aria_label="Summary"),
        warnings(result),
        body,
        grid(shown),
        causes(shown),
        provenance(shown),
    ]
    return document(kind, shown.summary["experiment_id"], _about(shown), page, [shown])


def ranked_systems(systems: Mapping[str, Summary]) -> list[str]:
    """The most reliable first, and those with no valid trial last."""
    rates = {name: mean_failure(summary) for name, summary in systems.items()}
    return sorted(rates, key=lambda name: (rates[name] is None, rates[name]))


def render_systems(systems: Mapping[str, Summary], shown: Sequence[Shown]) -> str:
    """`shown` are those that get a part of their own."""
    anchors = {each.label: f"#{each.prefix}report" for each in shown}
    rows = [
        (
            tag("a", short(name), href=anchors[name]) if name in anchors else short(name),
            systems[name],
        )
        for name in ranked_systems(systems)[:_MOST_SYSTEMS_LISTED]
    ]
    lead = f"Each is measured alone. {RANGES} Where two ranges overlap, the order may be chance."
    left_out = f"The first {len(shown)} are shown in full. For another, report with --system NAME."
    warned = [short(name, 60) for name, summary in systems.items() if summary["warnings"]]
    body = [
        section(
            f"{plural(len(systems), 'system')}, most reliable first",
            lead,
            rates_table("System", rows),
            the_rest(len(systems), _MOST_SYSTEMS_LISTED),
            note(left_out) if len(shown) < len(systems) else None,
        ),
        tag("p.callout.warning", f"See the warnings of {listing(warned)}.") if warned else None,
        [
            tag(
                "details.system",
                tag("summary", short(each.label)),
                tag("div.stack", _run(each, None)),
                id=f"{each.prefix}report",
            )
            for each in shown
        ],
    ]
    title = listing(
        list(dict.fromkeys(summary["experiment_id"] for summary in systems.values())), 3
    )
    return document("report", title, [plural(len(systems), "system")], body, shown)


def _run(shown: Shown, decision: Decision | None) -> Content:
    return [
        decision and verdict(decision),
        headline(shown),
        high_severity(shown),
        warnings(decision, shown.summary),
        decision and changes(decision, shown),
        perturbations(shown.summary),
        grid(shown),
        _details(shown),
        release_table(shown.summary),
        provenance(shown),
    ]


def _details(shown: Shown) -> Content:
    return [causes(shown), slices(shown.summary), side_by_side(*plots(shown.overview))]
