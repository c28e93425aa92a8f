"""Figures for parts of a suite, and for a mix in which some cases weigh more."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence

from failrate.analysis.counts import Counts
from failrate.analysis.figures import Figures, score_json
from failrate.analysis.shapes.summary import SliceRow, WeightedScore
from failrate.jsondata import Json, JsonObject, as_text, dig, mapping
from failrate.stats.weighted import effective_cases, weighted_success

TAG = "tag"
"""The key that slices by every tag."""


def slice_key(text: str) -> str:
    """The one spelling of a key that users may write in several ways."""
    key = text.strip()
    return TAG if key == "tags" else key


def known_keys(cases: Mapping[str, JsonObject]) -> set[str]:
    """Everything that these cases can be sliced by."""
    tags = {tag for case in cases.values() for tag in _as_values(case.get("tags"))}
    keys = {key for case in cases.values() for key in mapping(case.get("metadata"))}
    return tags | keys | ({TAG} if tags else set())


def slice_figures(figures: Figures, tallies: Sequence[Counts], key: str) -> list[SliceRow]:
    """One row for each value of `key`, then one (value null) for the cases that have none.

    A case with several values is in several rows. There are no rows if no case has a value.
    """
    groups: defaultdict[str, list[Counts]] = defaultdict(list)
    rest = []
    for tally in tallies:
        values = _values(figures.case(tally), key)
        for value in values:
            groups[value].append(tally)
        if not values:
            rest.append(tally)
    rows = [*groups.items(), *([(None, rest)] if groups and rest else [])]
    return [{"value": value, "cases": len(part), **figures.rates(part)} for value, part in rows]


def weighted_figures(figures: Figures, tallies: Sequence[Counts]) -> WeightedScore | None:
    """The success rate of the mix that the weights describe. A case without one weighs 1."""
    given = [_weight(figures.case(tally)) for tally in tallies]
    if all(weight is None for weight in given):
        return None
    weights = [1.0 if weight is None else weight for weight in given]
    largest = max(weights) or 1.0
    mix = [(tally, weight / largest) for tally, weight in zip(tallies, weights, strict=True)]
    counts = [figures.count(tally) for tally, weight in mix if tally.valid and weight]
    measured = [weight for tally, weight in mix if tally.valid and weight]
    score = weighted_success(counts, measured) if counts else None
    total = math.fsum(weight for _, weight in mix)
    return {
        **score_json(score),
        "failure_rate": 1 - score.estimate if score else None,
        "effective_cases": effective_cases(measured) if measured else None,
        "unmeasured_share": 1 - math.fsum(measured) / total if total else None,
    }


def _weight(case: JsonObject) -> float | None:
    weight = case.get("weight")
    return float(weight) if isinstance(weight, (int, float)) and 0 <= weight < math.inf else None


def _values(case: JsonObject, key: str) -> list[str]:
    """`key` is `tag`, a metadata key (with dots, for a nested one), or the name of one tag."""
    tags = _as_values(case.get("tags"))
    if key == TAG and tags:
        return tags
    metadata = mapping(case.get("metadata"))
    if key in metadata:
        return _as_values(metadata[key])
    value = dig(metadata, *key.removeprefix("metadata.").split("."))
    return _as_values(value) or ([key] if key in tags else [])


def _as_values(value: Json) -> list[str]:
    items = value if isinstance(value, (list, tuple)) else [value]
    return list(dict.fromkeys(as_text(item) for item in items if item not in (None, "")))
