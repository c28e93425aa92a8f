"""Whether a run measured all that it set out to, and what to say if it didn't."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from failrate.analysis.counts import Counts
from failrate.experiment.defaults import DEFAULT_MAX_INVALID
from failrate.records import Notice, Source
from failrate.text import clip, listing, parse_rate, percent, plural


def stopped_early(source: Source) -> bool:
    """Whether the run, or one that was pooled into it, was last ended by its stopping rule."""
    return source.last_launch.get("ended") == "early_stop" or any(map(stopped_early, source.parts))


def max_invalid(source: Source) -> float:
    """The share of its slots that may hold no valid trial."""
    given = source.spec_block("trial").get("max_invalid")
    return DEFAULT_MAX_INVALID if given is None else parse_rate(given)


def unmeasured_slots(tallies: Iterable[Counts], early: bool) -> int:
    """Slots with no valid trial. Those that an early stop skipped were never needed."""
    return sum(min(tally.unfilled, tally.invalid) if early else tally.unfilled for tally in tallies)


def why_incomplete(source: Source, tallies: Sequence[Counts]) -> str | None:
    if source.incomplete:
        return source.incomplete
    missing = sum(max(0, tally.unfilled - tally.invalid) for tally in tallies)
    if not missing or stopped_early(source):
        return None
    return (
        f"{missing:,} of {plural(sum(tally.slots for tally in tallies), 'planned trial')} never ran"
    )


def completeness_notices(source: Source, tallies: Sequence[Counts]) -> Iterator[Notice]:
    early = stopped_early(source)
    if early:
        yield Notice(
            "stopped_early",
            "The run stopped once its gate was decided. The decision holds, but the ranges are "
            "approximate. To quote them, run a fixed number of trials.",
        )
    if reason := why_incomplete(source, tallies):
        yield Notice(
            "incomplete",
            f"The run is incomplete: {reason.rstrip('.')}. The figures cover only what ran.",
        )


def unmeasured_notices(source: Source, tallies: Sequence[Counts]) -> Iterator[Notice]:
    lost = unmeasured_slots(tallies, early=True)
    tried = lost + sum(tally.valid for tally in tallies)
    if lost < tried and lost / tried > max_invalid(source):
        yield Notice(
            "many_invalid",
            f"{lost:,} of {tried:,} trials ({percent(lost / tried)}) could not be measured. If "
            "those were the hard ones, the real failure rate is higher.",
        )
    if lost < tried and (names := [clip(tally.id, 60) for tally in tallies if not tally.valid]):
        yield Notice(
            "unmeasured_cases",
            f"The figures leave out {plural(len(names), 'case')} with no valid trial: "
            f"{listing(names)}.",
        )
