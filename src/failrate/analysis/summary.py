"""Build a source's summary, in one streamed pass over its records."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from failrate.analysis.check_scores import ScoreCollector
from failrate.analysis.completeness import (
    completeness_notices,
    stopped_early,
    unmeasured_slots,
    why_incomplete,
)
from failrate.analysis.conversations import ConversationCollector
from failrate.analysis.counts import Counts, count_trials
from failrate.analysis.failures import FailureCollector
from failrate.analysis.figures import Figures
from failrate.analysis.release.collector import ReleaseCollector
from failrate.analysis.run_warnings import RunWarnings
from failrate.analysis.shapes.release import PerturbationEffect
from failrate.analysis.shapes.summary import ConditionFigures, HasReuse, SummaryJson
from failrate.analysis.slices import TAG, slice_figures, slice_key, weighted_figures
from failrate.records import FORMAT, Notice, Source
from failrate.text import clip, listing, percent, plural

POPULATIONS = {
    "regression": ("a regression set", "which doesn't tell how often it fails in production"),
    "benchmark": ("a benchmark", "which doesn't tell how often it fails on your own tasks"),
    "stress": ("a stress set", "which doesn't tell how often it fails in normal use"),
    "production_sample": ("a production sample", "which speaks only for traffic like that sample"),
}


def summarise(
    source: Source, *, k: Sequence[int] | None = None, by: Sequence[str] = ()
) -> SummaryJson:
    """Every figure of one system. `k` adds to the usual values, and `by` to the spec's slices."""
    failures, release = FailureCollector(), ReleaseCollector(source)
    warnings, conversations = RunWarnings(source), ConversationCollector()
    scores = ScoreCollector()
    counts = count_trials(source, [failures, release, scores, conversations, *warnings.collectors])
    tallies, figures = list(counts.values()), Figures(source, counts)
    effects = release.perturbation_blocks(counts)
    groups: defaultdict[str | None, list[Counts]] = defaultdict(list)
    for tally in tallies:
        groups[tally.perturbation].append(tally)

    def figures_under(perturbation: str | None) -> ConditionFigures:
        group = groups[perturbation]
        return {
            **figures.rates(group),
            "unmeasured_slots": unmeasured_slots(group, stopped_early(source)),
            "weighted": weighted_figures(figures, group),
            **figures.repeats(group, k or ()),
            **figures.cases(group),
            **failures.blocks(perturbation),
        }

    keys = _slice_keys(source, by, any(figures.case(tally).get("tags") for tally in groups[None]))
    slices = {key: slice_figures(figures, groups[None], key) for key in keys}
    population: Any = source.spec_block("population")  # Stored JSON, which is passed on whole.
    reuse: HasReuse = {"reuse": warnings.reuse.calls} if warnings.reuse else {}
    summary: SummaryJson = {
        "format": FORMAT,
        "experiment_id": source.experiment_id,
        "claim": "",  # Filled in below, from the rest.
        "system": source.system,
        "population": {"kind": None, **population},
        "trial_unit": source.spec_block("trial").get("unit"),
        "failure_definition": source.spec.get("failure_definition"),
        "stopped_early": stopped_early(source),
        "incomplete": why_incomplete(source, tallies),
        **figures_under(None),
        "scores": scores.block(),
        "slices": {key: rows for key, rows in slices.items() if rows},
        "perturbations": {
            name: {**figures_under(name), **effects.get(name, PerturbationEffect())}
            for name in dict.fromkeys([*effects, *filter(None, groups)])
        },
        **release.blocks(counts),
        **conversations.blocks(),
        **reuse,
        "read_as": source.read_as,
        "warnings": [],
    }
    if never_ran := source.manifest.get("imported", {}).get("never_ran"):
        # Planned trials of cases that an imported file never reached, and so doesn't list.
        summary["trials"]["planned"] = (summary["trials"]["planned"] or 0) + never_ran
        summary["unmeasured_slots"] += never_ran
    notices = [
        *completeness_notices(source, tallies),
        *warnings.notices(tallies),
        *_short_cases(figures, tallies, k or ()),
        *(_no_slice(key) for key, rows in slices.items() if not rows),
        *release.notices,
    ]
    if not summary["read_as"]:
        del summary["read_as"]
    summary["claim"] = _claim(summary)
    summary["warnings"] = [notice.to_dict() for notice in dict.fromkeys(notices)]
    return summary


def _claim(summary: SummaryJson) -> str:
    """The result in one sentence, which claims no more than the experiment can support."""
    opening = f"In experiment {clip(summary['experiment_id'], 200)}"
    if summary["stopped_early"]:
        opening += ", which stopped early"
    elif summary["incomplete"]:
        opening += ", which is incomplete"
    trials, states = summary["trials"], summary["case_states"]
    population, bound = "", "and other cases may differ"
    if stated := POPULATIONS.get(summary["population"]["kind"] or ""):
        population, bound = f" from {stated[0]}", stated[1]
    plain = "unperturbed " if summary["perturbations"] else ""
    if not trials["valid"]:
        return (
            f"{opening}, no {plain}trial{population} was valid ({trials['attempted']:,} "
            "attempted), so nothing can be said about how often the system fails."
        )
    invalid = f"; {trials['invalid']:,} invalid left out" if trials["invalid"] else ""
    measured = len(summary["cases"]) - states["unmeasured"]
    cases = plural(len(summary["cases"]), "case")
    return (
        f"{opening}, the system failed {trials['failed']:,} of "
        f"{plural(trials['valid'], f'valid {plain}trial')} ({percent(summary['failure_rate'])}"
        f"{invalid}) on {f'{measured:,} of ' if states['unmeasured'] else ''}{cases}"
        f"{population}, {bound}."
    )


def _slice_keys(source: Source, by: Sequence[str], tagged: bool) -> list[str]:
    """The keys to slice by: those asked for and the spec's, or else the tags."""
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
