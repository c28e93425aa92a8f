"""Keep repeats under pinned decoding from passing for independent evidence."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from failrate.analysis.counts import Counts
from failrate.records import Source


def battery_version(source: Source) -> str | None:
    """The version of the probe battery that `source` ran, or None for any other experiment."""
    for part in (source, *source.parts):
        if (version := part.spec_block("metadata").get("battery_version")) is not None:
            return str(version)
    return None


def independent_counts(source: Source, counts: Mapping[str, Counts]) -> Mapping[str, Counts]:
    """The counts that an interval or a test may rest on: `counts` itself, unless a probe ran.

    A probe asks the same question at temperature 0, so ten repeats that agree are one answer
    heard ten times, and count as one trial. Repeats that disagree show real chance at work,
    and all count. Each case keeps its success rate and its unfilled slots.
    """
    if battery_version(source) is None:
        return counts
    result = {name: _once_if_unanimous(tally) for name, tally in counts.items()}
    if result != counts:
        source.notify(
            "identical_repeats",
            "The temperature and seed were fixed, so a probe whose repeats all agree counts as "
            "one trial in every interval and test. More repeats won't narrow them.",
        )
    return result


def _once_if_unanimous(tally: Counts) -> Counts:
    if tally.valid < 2 or 0 < tally.failed < tally.valid:
        return tally
    return replace(tally, valid=1, failed=min(tally.failed, 1), planned=1 + tally.unfilled)
