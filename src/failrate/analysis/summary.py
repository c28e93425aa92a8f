"""Records in, summary.json out, in one streamed pass."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from failrate.analysis.claim import bounded_claim
from failrate.analysis.comparability import OrderCollector
from failrate.analysis.completeness import (
    completeness_notices,
    stopped_early,
    unmeasured_slots,
    why_incomplete,
)
from failrate.analysis.counts import Collector, Counts, count_trials
from failrate.analysis.failures import FailureCollector
from failrate.analysis.figures import Figures
from failrate.analysis.release.collector import ReleaseCollector
from failrate.analysis.slices import TAG, slice_figures, slice_key, weighted_figures
from failrate.analysis.system_changes import SystemChangeCollector
from failrate.jsondata import JsonObject
from failrate.records import FORMAT, Notice, Source
from failrate.text import clip, listing, plural


def summarise(
    source: Source, *, k: Sequence[int] | None = None, by: Sequence[str] = ()
) -> JsonObject:
    """Every figure of one system. `k` adds to the usual values, and `by` to the spec's slices."""
    failures, release = FailureCollector(), ReleaseCollector(source)
    changes, order = SystemChangeCollector(), OrderCollector()
    in_order: list[Collector] = [changes, order] if source.ordered else []
    counts = count_trials(source, [failures, release, *in_order])
    tallies, figures = list(counts.values()), Figures(source, counts)
    robustness = release.perturbation_blocks(counts)
    groups: defaultdict[str | None, list[Counts]] = defaultdict(list)
    for tally in tallies:
        groups[tally.perturbation].append(tally)

    def blocks(name: str | None) -> JsonObject:
        return {**_blocks(source, figures, groups[name], k or ()), **failures.blocks(name)}

    keys = _slice_keys(source, by, any(figures.case(tally).get("tags") for tally in groups[None]))
    slices = {key: slice_figures(figures, groups[None], key) for key in keys}
    summary: JsonObject = {
        **_heading(source, tallies),
        **blocks(None),
        "slices": {key: rows for key, rows in slices.items() if rows},
        "perturbations": {
            name: {**blocks(name), **robustness.get(name, {})}
            for name in dict.fromkeys([*robustness, *filter(None, groups)])
        },
        **release.blocks(counts),
    }
    if never_ran := source.manifest.get("imported", {}).get("never_ran"):
        # Planned trials of cases that an imported file never reached, and so doesn't list.
        summary["trials"]["planned"] = (summary["trials"]["planned"] or 0) + never_ran
        summary["unmeasured_slots"] += never_ran
    notices = [
        *completeness_notices(source, tallies),
        *source.notices,
        *changes.notices(),
        *(order.notices(tallies) if source.ordered else ()),
        *_short_cases(figures, tallies, k or ()),
        *(_no_slice(key) for key, rows in slices.items() if not rows),
        *release.notices,
    ]
    summary["claim"] = bounded_claim(summary)
    summary["warnings"] = [notice.to_dict() for notice in dict.fromkeys(notices)]
    return summary


def _heading(source: Source, tallies: Sequence[Counts]) -> JsonObject:
    return {
        "format": FORMAT,
        "experiment_id": source.experiment_id,
        "claim": None,  # Written last, but read first.
        "system": source.system,
        "population": {"kind": None, **source.spec_block("population")},
        "trial_unit": source.spec_block("trial").get("unit"),
        "failure_definition": source.spec.get("failure_definition"),
        "stopped_early": stopped_early(source),
        "incomplete": why_incomplete(source, tallies),
    }


def _blocks(
    source: Source, figures: Figures, tallies: Sequence[Counts], k: Sequence[int]
) -> JsonObject:
    return {
        **figures.rates(tallies),
        "unmeasured_slots": unmeasured_slots(tallies, stopped_early(source)),
        "weighted": weighted_figures(figures, tallies),
        **figures.repeats(tallies, k),
        **figures.cases(tallies),
    }


def _slice_keys(source: Source, by: Sequence[str], tagged: bool) -> list[str]:
    """Those asked for and the spec's, or else the tags."""
    in_spec = source.spec_block("release").get("slices") or ()
    keys = [*by, *([in_spec] if isinstance(in_spec, str) else in_spec)]
    if not keys and tagged:
        return [TAG]
    return list(dict.fromkeys(map(slice_key, keys)))


def _no_slice(key: str) -> Notice:
    return Notice(
        "unknown_slice", f"No case has a tag or metadata key `{clip(key, 60)}` to slice by."
    )


def _short_cases(
    figures: Figures, tallies: Sequence[Counts], asked: Sequence[int]
) -> Iterator[Notice]:
    for k in sorted(set(asked)):
        sizes = ((tally.id, figures.count(tally)[1]) for tally in tallies)
        short = [f"{clip(name, 60)} ({size:,})" for name, size in sizes if 0 < size < k]
        if short:
            yield Notice(
                "k_too_large",
                f"pass^{k} and pass@{k} are not available: they need {k:,} valid trials of every "
                f"case, and {plural(len(short), 'case has', 'cases have')} fewer: "
                f"{listing(short, 10)}. Run more trials, or ask for a smaller k.",
            )
