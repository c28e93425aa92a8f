"""The summary of one system's trials, or of several systems side by side."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence

from failrate.analysis.shapes.summary import ReportJson, SummaryJson
from failrate.analysis.slices import known_keys, slice_key
from failrate.analysis.summary import summarise
from failrate.api.result import Result
from failrate.errors import BadInput
from failrate.records import FORMAT, Source
from failrate.store.variants import shared_variant
from failrate.text import clip, suggest


class Summary(Result[ReportJson]):
    """What `failrate report --json` prints."""


def summary_of(
    sources: Sequence[Source],
    k: int | Iterable[int] | None = None,
    by: str | Sequence[str] = (),
) -> ReportJson:
    """The summary of one source or, of several, each one's summary under `systems`."""
    ks = _read_ks(k)
    keys = [by] if isinstance(by, str) else list(by)
    systems: dict[str, SummaryJson] = {}
    for source in sources:
        name = source.name
        while name in systems:
            name += "'"
        systems[name] = summarise(source, k=ks, by=keys)
    for key in map(slice_key, keys):
        if not any(key in summary["slices"] for summary in systems.values()):
            known = set().union(*(known_keys(source.cases) for source in sources))
            raise BadInput(
                f"no case has a tag or metadata key `{clip(key)}` to slice by.",
                suggest(key, known) or "Give the cases `tags` or `metadata`, or leave out --by.",
            )
    if len(systems) == 1:
        return next(iter(systems.values()))
    if shared_variant(sources):
        from failrate.analysis.ranking import ranking

        named = dict(zip(systems, sources, strict=True))
        return {"format": FORMAT, "systems": systems, "ranking": ranking(named, systems)}
    return {"format": FORMAT, "systems": systems}


def _read_ks(k: int | Iterable[int] | None) -> list[int]:
    if k is None:
        return []
    try:
        ks = [operator.index(value) for value in (k if isinstance(k, Iterable) else [k])]
    except TypeError:
        raise BadInput(f"k must be whole numbers, not {k!r}.", "Write k=5 or k=[3, 5].") from None
    if ks and min(ks) < 1:
        raise BadInput(f"k must be at least 1, not {min(ks)}.", "k is a number of trials.")
    return ks
